"""Shows where a fit's time goes on a GPU, kernel by kernel."""

from collections import defaultdict
from typing import Any
from unittest import mock

import cupy
from common import Data, data_sets, parser, print_header, print_row, seconds

from deepforest_gpu import DeepForestClassifier, ForestClassifier
from deepforest_gpu.engines.cuda.kernels import Kernels


def kernel_times(model: Any, data: Data) -> dict[str, list[float]]:
    """The milliseconds of each launch of one fit."""
    events, launch = [], Kernels.launch

    def timed_launch(kernels: Kernels, name: str, *arguments: Any) -> None:
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        launch(kernels, name, *arguments)
        end.record()
        events.append((name, start, end))

    with mock.patch.object(Kernels, "launch", timed_launch):
        model.fit(data.X_train, data.y_train)
    times = defaultdict(list)
    for name, start, end in events:
        times[name].append(cupy.cuda.get_elapsed_time(start, end))
    return times


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--forest", metavar="KIND", help="one forest, not a deep forest")
    options = arguments.parse_args()
    model = ForestClassifier(kind=options.forest) if options.forest else DeepForestClassifier()
    model.set_params(device=options.device, engine=options.engine, random_state=0)
    for name, data in data_sets(options):
        data = data.flat() if options.forest else data
        model.fit(data.X_train, data.y_train)
        print(f"\n{name}: {seconds(model.fit, data.X_train, data.y_train):.3f} s\n")
        print_header("kernel", "launches", "total, ms", "longest, ms")
        for kernel, times in sorted(
            kernel_times(model, data).items(), key=lambda item: -sum(item[1])
        ):
            print_row(kernel, len(times), sum(times), max(times))


if __name__ == "__main__":
    main()

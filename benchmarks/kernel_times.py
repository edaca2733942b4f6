"""Shows where a fit's time goes on a GPU, kernel by kernel."""

import argparse
from collections import defaultdict
from pathlib import Path
from typing import Any
from unittest import mock

import cupy
from data import Data, load
from measure import seconds
from report import table

from deepforest_gpu import DeepForestClassifier, ForestClassifier
from deepforest_gpu.engines.cuda.kernels import Kernels


def kernel_times(model: Any, data: Data) -> dict[str, list[float]]:
    """The milliseconds of each launch of one fit. On an idle card, with the host's few µs."""
    events, launch = [], Kernels.launch

    def timed_launch(kernels: Kernels, name: str, *arguments: Any, **options: Any) -> None:
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        launch(kernels, name, *arguments, **options)
        end.record()
        events.append((name, start, end))

    with mock.patch.object(Kernels, "launch", timed_launch):
        model.fit(data.X_train, data.y_train)
    times = defaultdict(list)
    for name, start, end in events:
        times[name].append(cupy.cuda.get_elapsed_time(start, end))
    return times


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("names", nargs="+", help="data sets, as data.py names them")
    arguments.add_argument("--data", type=Path, default=Path(), help="the folder of .npz files")
    arguments.add_argument("--forest", metavar="KIND", help="one forest, not a deep forest")
    options = arguments.parse_args()
    model = ForestClassifier(kind=options.forest) if options.forest else DeepForestClassifier()
    model.set_params(device="cuda", engine="native", random_state=0)
    for name in options.names:
        data = load(name, options.data)
        data = data.flat() if options.forest else data
        model.fit(data.X_train, data.y_train)
        print(f"\n{name}: {seconds(model.fit, data.X_train, data.y_train):.3f} s\n")
        by_kernel = sorted(kernel_times(model, data).items(), key=lambda item: -sum(item[1]))
        rows = [(kernel, len(times), sum(times), max(times)) for kernel, times in by_kernel]
        print(table(("kernel", "launches", "total, ms", "longest, ms"), rows))


if __name__ == "__main__":
    main()

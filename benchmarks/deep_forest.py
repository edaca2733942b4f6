"""Fits the default deep forest, beside one scikit-learn random forest on the flat input.

Peak memory is the whole process's on the host, so far: give one data set to measure it.
"""

import resource

from common import accuracy, data_sets, parser, print_header, print_row, seconds
from sklearn.ensemble import RandomForestClassifier

from deepforest_gpu import DeepForestClassifier, MultiGrainedScanner


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--signals", nargs="*", default=["semg"], help="2-D sets to scan")
    options = arguments.parse_args()
    DeepForestClassifier(device=options.device).fit([[0], [1]], [0, 1])  # compiles the kernels
    print_header(
        *("data", "device", "fit, s", "predict, s", "peak, GB", "levels", "accuracy, %"),
        *("one scikit-learn forest, s", "its accuracy, %"),
    )
    for name, data in data_sets(options):
        scanner = MultiGrainedScanner() if name in options.signals else "auto"
        model = DeepForestClassifier(
            scanner=scanner, device=options.device, engine=options.engine, random_state=0
        )
        fit = seconds(model.fit, data.X_train, data.y_train)
        predict = seconds(model.predict, data.X_test)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        own = model.device_, fit, predict, peak, model.n_levels_, accuracy(model, data)
        peer, flat = RandomForestClassifier(n_jobs=-1, random_state=0), data.flat()
        print_row(name, *own, seconds(peer.fit, flat.X_train, flat.y_train), accuracy(peer, flat))


if __name__ == "__main__":
    main()

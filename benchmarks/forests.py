"""Fits 100 trees of each kind, beside scikit-learn's forest of that kind on all cores.

Times are medians, and accuracies means, over the seeds. The two take turns, so that a machine
whose speed drifts slows both.
"""

import numpy as np
from common import data_sets, parser, print_header, print_row, seconds
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from deepforest_gpu import ForestClassifier

PEERS = {
    "random": RandomForestClassifier(n_jobs=-1),
    "extra": ExtraTreesClassifier(n_jobs=-1),
    "completely_random": ExtraTreesClassifier(max_features=1, n_jobs=-1),
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--kinds", nargs="+", choices=PEERS, default=list(PEERS))
    arguments.add_argument("--seeds", type=int, default=3)
    options = arguments.parse_args()
    ForestClassifier(device=options.device).fit([[0], [1]], [0, 1])  # compiles the kernels
    print_header(
        "data",
        "kind",
        "device",
        "fit, s",
        "scikit-learn, s",
        "ratio",
        "accuracy, %",
        "scikit-learn, %",
    )
    for name, data in data_sets(options):
        data = data.flat()
        for kind in options.kinds:
            ours = ForestClassifier(kind=kind, device=options.device, engine=options.engine)
            times, scores = np.empty((2, options.seeds, 2))
            for seed, side in np.ndindex(options.seeds, 2):
                model = (ours, PEERS[kind])[side].set_params(random_state=seed)
                times[seed, side] = seconds(model.fit, data.X_train, data.y_train)
                scores[seed, side] = 100 * model.score(data.X_test, data.y_test)
            own, peer = np.median(times, axis=0)
            shown = (f"{score:.2f}" for score in scores.mean(axis=0))
            print_row(name, kind, ours.device_, own, peer, peer / own, *shown)


if __name__ == "__main__":
    main()

"""Fits 100 trees of each kind, beside scikit-learn's forest of that kind on all cores."""

from common import accuracy, data_sets, parser, print_header, print_row, seconds
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from deepforest_gpu import ForestClassifier

PEERS = {
    "random": RandomForestClassifier(n_jobs=-1, random_state=0),
    "extra": ExtraTreesClassifier(n_jobs=-1, random_state=0),
    "completely_random": ExtraTreesClassifier(max_features=1, n_jobs=-1, random_state=0),
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--kinds", nargs="+", choices=PEERS, default=list(PEERS))
    arguments.add_argument("--repeats", type=int, default=3)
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
            ours = ForestClassifier(
                kind=kind, device=options.device, engine=options.engine, random_state=0
            )
            own, peer = (
                seconds(model.fit, data.X_train, data.y_train, repeats=options.repeats)
                for model in (ours, PEERS[kind])
            )
            scores = accuracy(ours, data), accuracy(PEERS[kind], data)
            print_row(name, kind, ours.device_, own, peer, peer / own, *scores)


if __name__ == "__main__":
    main()

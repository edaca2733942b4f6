"""Each section of the benchmarks' page: what is compared, and its table."""

from dataclasses import replace
from itertools import product

from report import plot_ratios, score, table
from trials import Trials

KINDS = ("random", "extra", "completely_random")
# The paper's figure, and the number of seeds.
TABLES = {"letter": ("97.40", 3), "adult": ("86.40", 3), "yeast": ("63.45", 5), "housing": ("", 3)}
SCANS = {
    "orl:5": ("91.0", 3),
    "orl:7": ("96.7", 3),
    "orl:9": ("97.5", 3),
    "semg": ("71.30", 3),
    "cifar_6000": ("", 2),
    "mnist": ("99.26", 2),
    "photos:200": ("", 1),
}
CASCADE = "ours", "cascade"


def tables(trials: Trials) -> str:
    rows = []
    for name, (paper, n_seeds) in TABLES.items():
        (ours,) = trials.compare(name, [CASCADE], n_seeds)
        peers = trials.compare(name, [("LightGBM", "boosting"), ("scikit-learn", "random")], 1)
        scores = score(ours["score"]), score(ours["first_score"])
        others = (cell for peer in peers for cell in (score(peer["score"]), peer["fit"]))
        rows.append((name, ours["seeds"], *scores, ours["levels"], ours["fit"], paper, *others))
    header = "data", "seeds", "score", "first level", "levels", "fit, s", "paper"
    return table((*header, "LightGBM", "its fit, s", "one forest", "its fit, s"), rows)


def boosting(trials: Trials) -> str:
    rows = []
    for name in ("adult", "letter", "housing", "table:200000"):
        ours, peer = trials.compare(name, [("ours", "100 rounds"), ("LightGBM", "100 rounds")], 3)
        ratios = (peer[key] / ours[key] for key in ("fit", "predict"))
        rows.append((name, ours["fit"], *ratios, score(ours["score"]), score(peer["score"])))
    return table(("data", "fit, s", "fit ratio", "predict ratio", "score", "LightGBM"), rows)


def diamonds(trials: Trials) -> str:
    found = trials.compare("tables/diamonds:10000", [CASCADE, ("ours", "forests")], 1)
    rows = [
        (label, own["score"], own["fit"], own["predict"], own["size"])
        for label, own in zip(("default", "forests alone"), found, strict=True)
    ]
    return table(("members", "RMSE", "fit, s", "predict, s", "model, MB"), rows)


def scans(trials: Trials) -> str:
    rows = []
    for name, (paper, n_seeds) in SCANS.items():
        ours, old = trials.compare(name, [CASCADE, ("release", "cascade")], n_seeds)
        scores = score(ours["score"]), ours["levels"], score(old["score"]), paper
        times = (cell for key in ("fit", "predict") for cell in (ours[key], old[key] / ours[key]))
        rows.append((name, ours["seeds"], *scores, *times, ours["process"], ours["size"]))
    header = "data", "seeds", "accuracy", "levels", "release", "paper", "fit, s", "ratio"
    return table((*header, "predict, s", "ratio", "process, MB", "model, MB"), rows)


def encodings(trials: Trials) -> str:
    rows = []
    for name in ("orl:5", "semg", "mnist:5000"):
        counts, vectors = trials.compare(name, [CASCADE, ("ours", "class_vectors")], 1)
        ratios = (vectors[key] / counts[key] for key in ("fit", "predict", "process", "size"))
        rows.append((name, score(counts["score"]), score(vectors["score"]), *ratios))
    return table(("data", "default", "class vectors", "fit", "predict", "process", "model"), rows)


def forests(trials: Trials) -> str:
    rows, names, peers = [], [], ("scikit-learn", "intelex")
    for name, kind in [*product(("letter", "adult", "mnist:20000"), KINDS), ("housing", "random")]:
        ours, usual, intel = trials.compare(name, [(own, kind) for own in ("ours", *peers)], 7)
        ratios = [usual["fit"] / ours["fit"], intel["fit"] / ours["fit"]]
        ratios += [usual[key] / ours[key] for key in ("predict", "one_row", "memory", "size")]
        scores = (score(own["score"]) for own in (ours, usual, intel))
        rows.append((name, kind, ours["seeds"], ours["fit"], *ratios, *scores))
        names.append(f"{name}, {kind}")
    header = "data", "kind", "seeds", "fit, s", "fit ×", "fit × intelex", "predict ×", "one row ×"  # noqa: RUF001
    header += "memory ×", "size ×", "score", *peers  # noqa: RUF001
    by_peer = {peer: [row[4 + number] for row in rows] for number, peer in enumerate(peers)}
    plot = plot_ratios("forests.png", "The peer's time to fit, over ours", names, by_peer)
    return f"{table(header, rows)}\n\n{plot}"


def _against(
    trials: Trials, first_column: str, cases: dict[str, tuple[str, str]], peer: str
) -> str:
    """`cases` holds each row's data and model, by its label."""
    rows = []
    for label, (name, model) in cases.items():
        ours, other = trials.compare(name, [("ours", model), (peer, model)], 3)
        pairs = ((ours[key], other[key] / ours[key]) for key in ("fit", "memory", "size"))
        cells = (cell for pair in pairs for cell in pair)
        rows.append((label, ours["seeds"], *cells, score(ours["score"]), score(other["score"])))
    header = first_column, "seeds", "fit, s", "ratio", "memory, MB", "ratio", "model, MB", "ratio"
    return table((*header, "score", peer), rows)


def level(trials: Trials) -> str:
    """On one core: on more, DF21's threads spend their time waiting for each other."""
    cases = {name: (name, "level") for name in ("letter", "adult", "housing")}
    return _against(replace(trials, one_core=True), "data", cases, "DF21")


def scanning(trials: Trials) -> str:
    cases = {leaf: ("mnist:1000", f"scan:{leaf}") for leaf in ("4", "8")}
    return _against(trials, "fewest windows a leaf", cases, "scikit-learn")


def growth(trials: Trials) -> str:
    rows = []
    for model, n_rows in ("random", 20_000), ("level", 5_000):
        small, large = (
            trials.compare(f"table:{own}", [("ours", model)], 3)[0] for own in (n_rows, 10 * n_rows)
        )
        pairs = ((small[key], large[key] / small[key]) for key in ("fit", "memory"))
        rows.append((model, f"{n_rows:,}", *(cell for pair in pairs for cell in pair)))
    return table(
        ("model", "rows", "fit, s", "with ten times the rows", "memory, MB", "with ten times"), rows
    )


def tenfold(trials: Trials) -> str:
    cases = [("classes", "cascade", 5), ("classes", "cascade", 20)]
    cases += [("classes", "3 levels", 20), ("classes", "3 levels", 200)]
    cases += [("columns", "cascade", 30), ("columns", "cascade", 300), ("length", "cascade", 500)]
    rows = []
    for what, model, count in cases:
        small, large = (
            trials.compare(f"{what}:{own}", [("ours", model)], 3)[0] for own in (count, 10 * count)
        )
        pairs = ((small[key], large[key] / small[key]) for key in ("fit", "memory"))
        rows.append((f"{count} {what}", model, *(cell for pair in pairs for cell in pair)))
    return table(
        ("data", "model", "fit, s", "with ten times", "memory, MB", "with ten times"), rows
    )


def counts(trials: Trials) -> str:
    from counting import count_fits

    return count_fits(trials.folder)


def host(trials: Trials) -> str:
    from host_times import time_the_host

    return time_the_host()


def host_fits(trials: Trials) -> str:
    from host_times import time_default_fits

    return time_default_fits(trials.folder)


def kernels(trials: Trials) -> str:
    from counting import count_resources

    return count_resources()


def _on_gpu(trials: Trials, contests: dict[str, list[tuple[str, str]]], n_seeds: int) -> str:
    rows = []
    for name, entries in contests.items():
        results = trials.compare(name, entries, n_seeds, "cuda")
        for entry, own in zip(entries, results, strict=True):
            rows.append(
                (name, *entry, own["fit"], own["fit"] / results[0]["fit"], score(own["score"]))
            )
    return table(("data", "library", "model", "fit, s", "over ours", "accuracy"), rows)


def _default_models(trials: Trials) -> dict[str, list[tuple[str, str]]]:
    """Made-up data of about the same shape takes the place of a set that is not in the folder."""
    stand_ins = {
        "mnist": "images:60000",
        "series/CricketX": "length:300",
        "covertype": "table:460000",
    }
    images, sequences, large = (
        name if (trials.folder / f"{name}.npz").exists() else stand_in
        for name, stand_in in stand_ins.items()
    )
    return {
        images: [CASCADE],
        sequences: [CASCADE],
        large: [CASCADE, ("ours on auto", "cascade")],
    }


def _forests(*peers: str) -> list[tuple[str, str]]:
    return [(library, "random") for library in ("ours", "ours with cuML", *peers)]


def gpu(trials: Trials) -> str:
    contests = _default_models(trials) | {"letter": [CASCADE], "table:100000": _forests()}
    boosting = [("ours", "100 rounds"), ("XGBoost", "boosting")]
    contests["table:1000000"] = [*_forests("scikit-learn", "cuML"), *boosting]
    return _on_gpu(trials, contests, 2)


def quick(trials: Trials) -> str:
    """What `make gpu-check` times. It writes nothing into the docs."""
    return _on_gpu(trials, _default_models(trials) | {"table:100000": _forests("scikit-learn")}, 1)

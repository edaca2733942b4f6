"""Builds each contestant, importing only its own library: peers run in other environments."""

from typing import Any


def build(library: str, model: str, regression: bool, seed: int, device: str) -> Any:
    """`model` is a kind of forest, or "scan:LEAF", or a name that `_ours` knows.

    All use every core.
    """
    task = "Regressor" if regression else "Classifier"
    if library in ("ours", "release"):
        return _ours(model, task, device=device, engine="native", random_state=seed)
    if library in ("ours with cuML", "ours on auto"):
        from deepforest_gpu.engines.cuml.library import is_usable

        if not is_usable():
            raise ImportError("cuML is absent or too old")
        engine = "cuml" if library == "ours with cuML" else "auto"
        return _ours(model, task, device=device, engine=engine, random_state=seed)
    if library == "DF21":
        import deepforest

        cascade = getattr(deepforest, f"CascadeForest{task}")
        return cascade(max_layers=1, n_jobs=-1, random_state=seed, verbose=0)
    if library == "aeon":
        from resampled_rocket import ResampledRocket

        return ResampledRocket(seed)
    if library == "LightGBM":
        import lightgbm

        like_ours = {"max_depth": 6, "num_leaves": 64} if model == "100 rounds" else {}
        return getattr(lightgbm, f"LGBM{task}")(**like_ours, random_state=seed, verbose=-1)
    if library == "CatBoost":
        import catboost

        return getattr(catboost, f"CatBoost{task}")(
            random_seed=seed, verbose=0, allow_writing_files=False
        )
    if library == "XGBoost":
        import xgboost

        return getattr(xgboost, f"XGB{task}")(device="cuda", random_state=seed)
    if library == "cuML":
        import cuml

        return getattr(cuml.ensemble, f"RandomForest{task}")(random_state=seed)
    if model.startswith("scan:"):
        from plain_scanning import PlainScanner

        return PlainScanner(int(model.removeprefix("scan:")), seed)
    if library == "intelex":
        from sklearnex import ensemble
    else:
        from sklearn import ensemble
    forest = getattr(ensemble, ("RandomForest" if model == "random" else "ExtraTrees") + task)
    features = {"max_features": 1} if model == "completely_random" else {}
    return forest(**features, n_jobs=-1, random_state=seed)


def _ours(model: str, task: str, **settings: Any) -> Any:
    import deepforest_gpu as ours

    if model.startswith("scan:"):
        from plain_scanning import FOLDS, POOL, TREES, WINDOWS

        leaf = int(model.removeprefix("scan:"))
        forest = ours.ForestClassifier(kind="extra", n_estimators=TREES, min_samples_leaf=leaf)
        plan = {"windows": WINDOWS, "stride": 1, "pool": POOL, "cv": FOLDS, "max_windows": None}
        return ours.MultiGrainedScanner(**plan, slopes=False, forests=[forest], **settings)
    if model == "100 rounds":
        like_the_peer: dict[str, Any] = {
            "subsample": 1.0,
            "max_features": 1.0,
            "min_samples_leaf": 20,
            "l2_regularization": 0,
        }
        return getattr(ours, f"Boosting{task}")(n_estimators=100, **like_the_peer, **settings)
    if model == "forests":
        return getattr(ours, f"DeepForest{task}")(
            forests=("random", "random", "extra", "extra"), **settings
        )
    if model == "3 levels":
        deep = {"forests": ("random", "extra"), "max_levels": 3, "patience": 3, "n_trees": 30}
        return getattr(ours, f"DeepForest{task}")(**deep, **settings)
    if model == "class_vectors":
        scanner = ours.MultiGrainedScanner(encoding=model)
        return getattr(ours, f"DeepForest{task}")(scanner=scanner, **settings)
    if model in ("level", "cascade"):
        like_the_peer = {"max_levels": 1, "forests": ("random", "random", "extra", "extra")}
        settings |= like_the_peer if model == "level" else {}
        return getattr(ours, f"DeepForest{task}")(**settings)
    return getattr(ours, f"Forest{task}")(kind=model, **settings)

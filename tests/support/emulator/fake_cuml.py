"""A strict stand-in for cuML 26.10's forest, with its quirks. A test holds it to the real names.

scikit-learn grows the trees, and they leave as a real Treelite model in cuML's layout.
"""

import sys
from types import SimpleNamespace

import numpy as np
import treelite
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from treelite.model_builder import Metadata, ModelBuilder, PostProcessorFunc

_fitted = []


def _treelite_model(trees, n_features, n_columns):
    """A tree is (count, leaf), or (count, feature, threshold, left, right).

    A leaf is class fractions, or with no columns a mean.
    """
    width = n_columns or 1
    task = "kMultiClf" if n_columns else "kRegressor"
    builder = ModelBuilder(
        threshold_type="float32",
        leaf_output_type="float32",
        metadata=Metadata(n_features, task, True, 1, [width], (1, width)),
        tree_annotation=treelite.model_builder.TreeAnnotation(
            len(trees), [0] * len(trees), [-1 if n_columns else 0] * len(trees)
        ),
        postprocessor=PostProcessorFunc("identity_multiclass" if n_columns else "identity"),
        base_scores=[0.0] * width,
    )
    counts = []
    for tree in trees:
        builder.start_tree()
        queue = [tree]  # breadth first, with children side by side
        for number, (_, *rest) in enumerate(queue):
            builder.start_node(number)
            if len(rest) == 1:
                builder.leaf(np.asarray(rest[0], float).tolist())
            else:
                children = {"left_child_key": len(queue), "right_child_key": len(queue) + 1}
                builder.numerical_test(*rest[:2], default_left=True, opname="<=", **children)
                queue += rest[2:]
            builder.end_node()
        builder.end_tree()
        counts.append(np.array([node[0] for node in queue], np.uint64))
    model = builder.commit()
    for number, own in enumerate(counts):  # Treelite 4.6's builder loses them
        model.get_tree_accessor(number).set_field("data_count", own)
        model.get_tree_accessor(number).set_field("data_count_present", np.ones(len(own), np.uint8))
    return model


def _as_tuples(tree, node, X, y, n_columns):
    if tree.children_left[node] < 0:
        return len(y), np.bincount(y, minlength=n_columns) / len(y) if n_columns else y.mean()
    feature = int(tree.feature[node])
    left = X[:, feature] <= tree.threshold[node]
    children = [
        _as_tuples(tree, child[node], X[mask], y[mask], n_columns)
        for child, mask in ((tree.children_left, left), (tree.children_right, ~left))
    ]
    return len(y), feature, float(X[left, feature].max()), *children  # a value, not a midpoint


def _read(array):
    if not isinstance(array, sys.modules["cupy"].ndarray):
        raise TypeError("Host data would be uploaded on every fit.")
    values = array.get()
    if not np.isfinite(values).all():
        raise ValueError("Input contains NaN or infinity.")
    return values


class _Forest:
    def __init__(self, **settings):
        self._settings = SimpleNamespace(**settings)

    def _fit(self, X, y, n_columns):
        own = self._settings
        if X.dtype != np.float32 or own.n_bins > min(len(X), 1024) or own.output_type != "cupy":
            raise ValueError("cuML would copy, warn or refuse.")
        if type(own.max_depth) not in (int, type(None)) or not 0 <= own.random_state < 2**32:
            raise ValueError("max_depth or random_state is not valid.")
        if own.n_streams > 1 and sys.modules["cupy"].cuda.runtime.getDevice():
            raise SystemExit("cuML's threads would work on card 0, and abort the process.")
        least = [
            count if type(count) is int else int(np.ceil(count * len(X)))
            for count in (own.min_samples_leaf, own.min_samples_split)
        ]
        grower = (DecisionTreeClassifier if n_columns else DecisionTreeRegressor)(
            criterion=own.split_criterion.replace("mse", "squared_error"),
            max_depth=own.max_depth,
            max_features=int(np.float32(own.max_features) * np.float32(X.shape[1])),
            min_samples_leaf=least[0],
            min_samples_split=least[1],
            random_state=np.random.RandomState(own.random_state),
        )
        samples = np.random.default_rng(own.random_state).integers(
            len(X), size=(own.n_estimators, round(own.max_samples * len(X)))
        )
        trees = [
            _as_tuples(grower.fit(X[rows], y[rows]).tree_, 0, X[rows], y[rows], n_columns)
            for rows in samples
        ]
        self._model = _treelite_model(trees, X.shape[1], n_columns)
        _fitted.append(SimpleNamespace(X=X.copy(), y=y, settings=own))
        return self

    def as_treelite(self):
        return treelite.Model.deserialize_bytes(self._model.serialize_bytes())

    def _predict(self, X):
        return treelite.gtil.predict(self._model, np.ascontiguousarray(_read(X)))[:, 0]


class _RandomForestClassifier(_Forest):
    as_treelite = _Forest.as_treelite

    def fit(self, X, y):
        self.classes_, y = np.unique(_read(y), return_inverse=True)
        return self._fit(_read(X), y, max(2, len(self.classes_)))

    def predict_proba(self, X):
        return sys.modules["cupy"].asarray(self._predict(X))


class _RandomForestRegressor(_Forest):
    as_treelite = _Forest.as_treelite

    def fit(self, X, y):
        if y.ndim != 1:
            raise ValueError("cuML takes one target.")
        return self._fit(_read(X), _read(y).astype(np.float32), 0)

    def predict(self, X):
        return sys.modules["cupy"].asarray(self._predict(X)[:, 0])


ensemble = SimpleNamespace(
    RandomForestClassifier=_RandomForestClassifier, RandomForestRegressor=_RandomForestRegressor
)

"""A single forest that predicts labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.metrics import accuracy_score

from ..engines import CpuEngine
from ..inputs import check_classes, with_weights
from .base import public
from .forest import BaseForest
from .mixins import ClassifierMixin
from .runtime import with_matched_rows


@public
@dataclass(kw_only=True, eq=False, repr=False)
class ForestClassifier(BaseForest, ClassifierMixin):
    """A forest of decision trees that predicts labels from a table. NaN is a missing value.

    Parameters
    ----------
    kind : {"random", "extra", "completely_random"}, default="random"
        How a tree is grown. A "random" tree draws a bootstrap sample, and finds the best threshold
        of each feature that it tries. An "extra" tree takes all rows, and tries one random
        threshold for each feature. A "completely_random" tree draws both feature and threshold.
    split : {"axis", "oblique", "quadratic"}, default="axis"
        The shape of a node's test. "axis" tests one feature. With "oblique", three candidates in
        four test the sum or the difference of two binned features. With "quadratic", three in four
        test a circle, an ellipse or a hyperbola in two binned features, about a random centre.
    combine : {"mean", "product"}, default="mean"
        Whether the trees' class distributions are averaged or multiplied. A product gives far more
        confident probabilities. In it, a probability of zero counts as `2**-16`.
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy"}, default="gini"
        The impurity by which splits are scored. "log_loss" is another name for "entropy".
    max_features : {"auto", "sqrt", "log2", "third"}, int, float or None, default="auto"
        The number of candidate splits at each node. "auto" is 1 for completely random trees, and
        otherwise the square root of the number of features. None is one for every feature. With
        "auto" or None, a node tries at least 16 oblique or 32 quadratic candidates. "third" is a
        third of the features, but at least 3.
    max_depth : int or None, default=None
        The greatest number of splits from the root to a leaf. None sets no limit.
    min_samples_split : int or float, default=2
        A node with fewer rows than this is not split. A float is a fraction of the samples.
    min_samples_leaf : int or float, default=1
        The least number of rows in a leaf. A float is a fraction of the samples. A row that was
        drawn twice counts twice.
    min_impurity_decrease : float, default=0
        A node is split only if the fall in its impurity, times its share of all rows, is at least
        this much.
    bootstrap : "auto" or bool, default="auto"
        Whether rows are drawn with replacement. "auto" turns it on for the kind "random".
    max_samples : int, float or None, default=None
        The greatest number of rows that a tree draws. A float is a fraction of the samples.
    oob_score : bool or callable, default=False
        Whether to predict each training sample from the trees that did not draw it, and score the
        result. The score is accuracy, unless this is a function `metric(y, predicted)`.
    text_features : list or None, default=None
        The columns to read as prose, which means as words and pairs of words. They are given as
        names, positions or a mask, and then no other column is prose. None takes the columns that
        hold sentences. X may also be one list, array or Series of strings, which is prose.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, by which its samples' weights are multiplied.
    device : str, default="auto"
        Where the work is done: "cpu", "cuda" or "cuda:N". "auto" takes a GPU if there is one,
        unless the CPU would finish before the GPU had started. Input that is on a GPU stays there.
    engine : {"auto", "native", "cuml"}, default="auto"
        What trains "random" forests with axis splits on a GPU. All other forests use this package's
        own, native kernels. "auto" takes cuML from 100,000 rows, and falls back to the native
        kernels with a warning if cuML fails. "cuml" raises an error in that case. It also makes all
        of a cascade's default forests "random", and warns if there is no forest for it.
    n_jobs : int or None, default=-1
        The number of CPU threads. -1 uses all cores.
    memory_limit : int, str or None, default=None
        A bound on the device's working memory, in bytes or as a size such as "2GB". X, the results
        and the trees are not counted. A fit that needs more raises a `MemoryError` before it
        starts.
    client : dask.distributed.Client or None, default=None
        A Dask client, whose workers then share out the rows, to fit and to predict. `device`,
        `n_jobs` and `memory_limit` apply to each worker. The client is neither pickled nor saved.
    random_state : int, RandomState or None, default=None
        The seed. With the native engine, one seed gives the same trees on any device and with any
        number of threads. A cascade's ridge can differ between devices by rounding.
    verbose : bool or None, default=None
        Whether to show a progress bar. With None, a bar appears in a terminal or a notebook once
        the work has taken two seconds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in sorted order.
    device_ : str
        Where the model was trained: "cpu" or "cuda:N".
    engines_ : list of str
        What trained the forest: ["native"] or ["cuml"].
    oob_score_ : float
        The score of the out-of-bag predictions. It is set only with `oob_score`.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        The out-of-bag probabilities. They are set only with `oob_score`.
    n_features_in_ : int
        The length of X's second axis.
    feature_names_in_ : ndarray of str
        The names of X's columns, if it had any.
    feature_types_ : list of str
        If X was a DataFrame or texts, how each column was read: "number", "boolean", "date",
        "prose", or "text" for categories.
    """

    oob_score: Any = False
    class_weight: Any = None

    @with_matched_rows
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grows the trees on X, of shape (n_samples, n_features).

        y has a label for each sample. If a sample can have several labels, y is a matrix of 0 and 1
        with a column for each label. A sample's weight sets how often a tree draws it.
        """
        with self._fitting(X, allow_nd=False, min_samples=1) as X:
            targets = with_weights(check_classes(y, len(X)), sample_weight, self.class_weight)
            if out_of_bag := self._fit(X, targets, self.oob_score):
                rows, output = out_of_bag
                host, decoder = CpuEngine(1), self._class_decoder()
                self.oob_decision_function_ = np.full((len(X), len(self.classes_)), np.nan)
                self.oob_decision_function_[rows] = decoder.probabilities(host, output, output)
                predicted = decoder.labels(host, output, output)
                metric = self.oob_score if callable(self.oob_score) else accuracy_score
                self.oob_score_ = metric(targets.y[rows], predicted)
        return self

    def as_treelite(self) -> Any:
        """Converts the forest to a `treelite.Model`, which needs the extra `treelite`.

        The forest must have axis splits, `combine="mean"`, and no columns of text or dates. Nor
        may it have been fitted on a wide sparse matrix.
        """
        return self._to_treelite()

"""The deep forest that predicts labels."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from ..core import Array
from ..core.data import Targets
from ..inputs import check_classes, with_weights
from ..inputs.positions import has_label_for_each_position
from .base import public
from .deep_forest import BaseDeepForest
from .lean_fit import fit_within_memory
from .mixins import ClassifierMixin
from .runtime import with_matched_rows

MIN_STEPS = 16  # fewer columns of 0 and 1 may match X's shape by chance
USE_SEGMENTER = (
    "y has a label for each step or pixel of X. To predict one for each, use DeepForestSegmenter."
)


@public
@dataclass(kw_only=True, eq=False, repr=False)
class DeepForestClassifier(BaseDeepForest, ClassifierMixin):
    """A deep forest that predicts labels from tables, sequences or images.

    The model is a cascade of levels, and each level is a set of learners called members. Every
    member gives a sample a class vector, which is its estimate of the class probabilities. The next
    level reads the features and these vectors. Levels are added for as long as they help.

    By default the members on a table are boosted trees, a ridge and forests. Sequences and images
    are first scanned. A ridge then learns from the scan's leaf counts and, in images, from the
    responses of filters, while an extra and a random forest learn from summaries of its windows.
    Samples may differ in size: pass a list of arrays, or pad them at the end with NaN. Of prose or
    a wide sparse matrix, the ridge reads every word or column, and trees the most telling ones.

    A setting that cannot change the fit gives a warning that says why.

    Parameters
    ----------
    forests : "auto" or list, default="auto"
        The members of a level. A member is named as "random", "extra" or "completely_random" for
        that kind of forest, "boosted" for boosted trees, or "linear" for a ridge. It may also be a
        `ForestClassifier`, a `BoostingClassifier` or any scikit-learn classifier. "auto" tries
        the default members, and keeps those that earn a share of the vote. After a scan that gives
        class vectors, it is four forests.
    n_trees : int, default=100
        The number of trees in each forest that is named by its kind, summed over its folds. With
        `forests="auto"`, extra forests get up to four times as many. A boosted member grows at most
        20 times this many rounds.
    max_depth, min_samples_leaf : int or None, default=None
        Limits on the members' trees. A member that is given as an estimator keeps its own.
    cv : int, splitter or list of splits, default=5
        The folds that hold samples out. A number gives that many stratified, shuffled folds, or
        fewer if there are too few samples or groups. A splitter must test each sample once. The
        exception is `TimeSeriesSplit`, for samples in time order: only its last test split is then
        used to score the levels and weigh the members.
    max_levels : int, default=20
        The greatest number of levels to grow.
    patience : "auto" or int, default="auto"
        Growth stops after this many levels in a row that are no better than the best. With
        `grains="cycle"`, it counts whole passes over the grains. "auto" is 1, but lets the default
        members stop at once if no forest has earned a further level. A number makes them try one.
    tol : float, default=0.0002
        A level counts as better only if its score is higher by more than this. If the vote is a
        plain mean, the score must also make up for any held-out accuracy that the level loses.
    scoring : str, scorer or None, default=None
        The score that compares levels, as a name or a scorer of scikit-learn. None is one minus
        half the Brier score. That is steadier than accuracy, which often stops a level too soon.
    stop_on : {"held_out", "training"}, default="held_out"
        Whether levels are scored on their held-out predictions, or on the training samples as if
        those were new. If `fit` is given `X_val` and `y_val`, they are scored instead.
    scanner : "auto", "paper", None or MultiGrainedScanner, default="auto"
        "auto" scans sequences and images. It also tries a scan on a table whose rows are smooth
        curves, such as spectra, and keeps it if it predicts better. "paper" scans sequences and
        images with `MultiGrainedScanner.paper()`. None never scans, and flattens each sample. A
        scanner that you give uses this estimator's `device`, `engine`, `n_jobs`, `memory_limit` and
        `client`, and also its seed unless it has one of its own.
    grains : {"concat", "cycle"}, default="concat"
        How the levels read a scan with several sizes of window, or grains. With "concat" every
        level reads all of them. With "cycle" each level reads one, and they take turns.
    class_vector : list, default=("leaf",)
        What each forest passes to the next level. "leaf" is the class distribution in the leaves
        that a sample reaches. Adding "parent" and "sibling" also passes on the distributions of
        those leaves' parents and siblings, and triples the model's size.
    vote : {"auto", "weighted", "mean"}, default="auto"
        How a level combines its members. "weighted" finds the weights with the least held-out loss,
        which also calibrates the probabilities. "auto" is "weighted" if any member is boosted or
        linear, and otherwise "mean".
    categorical_features, monotonic_cst, time_limit
        As in `BoostingClassifier`. With `monotonic_cst`, the cascade has one level, and its members
        are boosted trees.
    static_features : list or None, default=None
        The names or positions of the columns of a 2-D X that are not part of the signal, such as a
        patient's age. The other columns are scanned.
    final_estimator : classifier or None, default=None
        A learner that replaces the last level's vote. It is cloned for each fold, and learns from
        that level's input and held-out class vectors.
    class_weight : dict, "balanced" or None, default=None
        A weight for each class, by which its samples' weights are multiplied.
    checkpoint : path or None, default=None
        A folder in which each member is saved as soon as it is finished. Repeating the same call
        resumes from there. A folder that was made with other data or settings is refused.
    text_features, device, engine, n_jobs, memory_limit, client, random_state, verbose
        As in `ForestClassifier`.

    Attributes
    ----------
    n_levels_ : int
        The number of levels that were kept. The last of them was the best.
    level_scores_ : ndarray
        The score of every level that was grown. Held-out scores are too high from the second level
        on, so they do not estimate the score on new data.
    held_out_proba_ : ndarray of shape (n_samples, n_classes)
        Each training sample's probabilities, from the models that never saw it. Use them to choose
        a threshold, or for stacking. A pickle keeps them, but `save` does not.
    held_out_score_ : float
        The weighted accuracy of the held-out predictions. For samples in time order, it counts only
        the latest period.
    diversity_ : ndarray of shape (levels grown, 3)
        Three figures for each level, from held-out predictions: its squared error, the mean of its
        members' squared errors, and the difference, which is called the ambiguity.
    engines_ : list of list of str
        For each level that was kept, what trained each member: "native", "cuml", "boosted",
        "linear" or a learner's class name. A "carried" member was not fitted again, and repeats its
        class vector from the level before.
    member_weights_ : list of ndarray
        For each level that was kept, its members' shares of the vote.
    scanner_ : MultiGrainedScanner or None
        The fitted scanner, if the input was scanned.
    static_features_ : list of int
        The positions of the columns that were read beside a scan, and not by it.
    invariances_ : list of str
        What the default scan has chosen to ignore, by held-out error. With "brightness", each image
        is first multiplied to the usual brightness. With "mirroring", the ridge reads each image
        together with its left-right mirror image. With "loudness", a sequence is read only by its
        spectrogram, which does not depend on its level.
    time_column_ : int or None
        The column of a table that holds the time, if the targets drift with it. Rows that come
        after all the training rows are then predicted by a second model, fitted in time order.
    classes_, device_, n_features_in_, feature_names_in_, feature_types_
        As in `ForestClassifier`.
    """

    class_weight: Any = None

    @with_matched_rows
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Grows the cascade, after scanning X if it holds sequences or images.

        y has a label for each sample. If a sample can have several labels, y is a matrix of 0 and 1
        with a column for each label. Weights count both in training and in the levels' scores.
        Samples with the same value in `groups` are always held out together, and so are exact
        copies. If `X_val` and `y_val` are given, the levels are scored on them.
        """

        def check_y(n_samples: int) -> Targets:
            return with_weights(_check_labels(X, y, n_samples), sample_weight, self.class_weight)

        fit_within_memory(self, self._fit, X, check_y, groups, (X_val, y_val, sample_weight_val))
        return self

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """Yields the probabilities after each level, and last those of any `final_estimator`."""
        decode = self._class_decoder().probabilities
        return self._staged(X, decode, decode)

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yields the labels after each level, and last those of any `final_estimator`."""
        decoder = self._class_decoder()
        return self._staged(X, decoder.labels, decoder.probabilities, decoder.likeliest)


def _check_labels(X: Any, y: Any, n_samples: int) -> Targets:
    """Checks y, and points to the segmenter if it has the shape of a time axis or of an image."""
    try:
        targets = check_classes(y, n_samples)
    except ValueError:
        if has_label_for_each_position(X, y):
            raise ValueError(USE_SEGMENTER) from None
        raise
    if targets.is_multilabel and has_label_for_each_position(X, y, MIN_STEPS):
        warnings.warn(f"{USE_SEGMENTER} This fit takes them for unrelated labels.", stacklevel=2)
    return targets

"""A quantile forest of one target's held-out errors: its leaves hold their histograms."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from .. import defaults
from ..data import FoldPlan, Targets, TrainingSet, View
from ..engines import Engine
from ..tasks.calibration import LEVELS, weighted_quantiles
from ..trees import Forest, GrowRequest, TreeSize
from ..trees.packing import pack_forest, unpack_forest
from ..utils import Array, Seed, State, read, read_array, require, take, to_host
from ..utils.state import read_list
from .error_bins import EDGE_LEVELS, N_BINS, ErrorBins, Floats

N_EDGES, N_SPLIT_TARGETS = 254, 3
RANKING_ROWS = 2048  # by which a wide table's columns are chosen
NORMAL_SCORES = np.round(ndtri((EDGE_LEVELS[1:] + EDGE_LEVELS[:-1]) / 2).clip(-2.5, 2.5), 3)


class Predictions(NamedTuple):
    """What is known of some samples. The means and variances are one target's, in its units."""

    codes: Array  # uint8 (n_samples, any width) on the engine's device: the model's features
    means: Floats
    variances: Floats


@dataclass(frozen=True)
class ErrorFeatures:
    """What the forest splits on: the prediction, its members' spread, and some of the features."""

    columns: list[int]
    edges: Floats  # (2, N_EDGES), of the first two

    @property
    def order(self) -> NDArray[np.intp]:
        """The first two are listed again and again, so that most nodes try them."""
        repeats = np.arange(2).repeat(1 + len(self.columns) // 8)
        return np.concatenate([repeats, 2 + np.arange(len(self.columns))])

    def view(self, engine: Engine, known: Predictions) -> View:
        codes = engine.arrays.empty((len(known.means), 2 + len(self.columns)), np.uint8)
        own = list(map(np.searchsorted, self.edges, (known.means, known.variances)))
        codes[:, :2] = engine.upload(np.column_stack(own).astype(np.uint8))
        if self.columns:
            codes[:, 2:] = known.codes.take(engine.upload(np.array(self.columns)), axis=1)
        return View.of_table(codes, engine.upload, self.order)


@dataclass(frozen=True)
class QuantileForest:
    bins: ErrorBins
    features: ErrorFeatures
    forest: Forest
    levels: Floats  # the level to read from the leaves, for each of LEVELS to hold
    deviation_factor: float = 1.0

    @classmethod
    def fit(
        cls,
        engine: Engine,
        held_out: Predictions,
        n_features: int,
        units: Floats,
        weights: Floats,
        groups: NDArray[np.intp] | None,
        n_trees: int,
        seed: Seed,
    ) -> Self:
        """Half of the trees learn from each half of the samples, and calibrate on the other."""
        bins = ErrorBins.fit(units, held_out.means, weights)
        classes = bins.classes(units, held_out.means)
        values = _split_targets(classes, len(bins.masses))
        shares = np.arange(1, N_EDGES + 1) / (N_EDGES + 1)
        features = ErrorFeatures(
            _choose_columns(held_out.codes, n_features, values, seed.child("columns")),
            np.quantile(
                [held_out.means, held_out.variances], shares, axis=1, method="lower"
            ).T.copy(),
        )
        targets = Targets(np.arange(bins.n_classes), classes, values, weights)
        groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
        if len(units) > 1:
            plan = FoldPlan(2, groups if groups is not None and groups.any() else None)
            # Folds that are alike in their errors would hide how much those vary.
            folds = plan.draw(Targets(values=units), seed.child("folds"), engine.upload)
        else:
            folds = None
        training = TrainingSet.build(targets, folds, engine.upload)
        view, spec = features.view(engine, held_out), defaults.quantile_forest(n_trees, len(units))
        forest = next(engine.grow([GrowRequest(view, training, spec, seed.child("trees"))]))
        model = cls(bins, features, forest, LEVELS)
        found = _shares(engine, forest, view, training.folds)
        return model._with_levels(found, held_out.means, units, weights)

    def recalibrated(
        self, engine: Engine, known: Predictions, units: Floats, weights: Floats
    ) -> Self:
        """On samples that no model has seen, whose errors are just those of new samples."""
        shares = self._shares(engine, known)
        deviations = np.maximum(self.bins.deviations(shares, known.means), 1)
        ratios = np.minimum(np.abs(units - known.means) / deviations, 6)
        factor = float(np.sqrt(np.average(ratios**2, weights=weights)))
        model = self._with_levels(shares, known.means, units, weights)
        return replace(model, deviation_factor=factor)

    def _with_levels(self, shares: Floats, means: Floats, units: Floats, weights: Floats) -> Self:
        draws = Seed(0).keys(len(units)) / 2.0**64
        levels = weighted_quantiles(self.bins.ranks(shares, means, units, draws), weights, LEVELS)
        return replace(self, levels=np.r_[0, levels[1:-1].clip(0, 1), 1])

    def _shares(self, engine: Engine, known: Predictions) -> Floats:
        return _shares(engine, self.forest, self.features.view(engine, known), None)

    def deviations(self, engine: Engine, known: Predictions) -> Floats:
        shares = self._shares(engine, known)
        return self.bins.deviations(shares, known.means) * self.deviation_factor

    def quantiles(self, engine: Engine, known: Predictions, levels: Floats) -> Floats:
        """Of shape (n_samples, n_levels)."""
        read_at = np.interp(levels, LEVELS, self.levels)
        return self.bins.quantiles(self._shares(engine, known), known.means, read_at)

    def to_state(self) -> State:
        return {
            "bins": self.bins.to_state(),
            "columns": self.features.columns,
            "edges": self.features.edges,
            "forest": pack_forest(self.forest),
            "levels": self.levels,
            "deviation_factor": self.deviation_factor,
        }

    @classmethod
    def from_state(cls, state: State, n_features: int) -> Self:
        bins, columns = ErrorBins.from_state(state["bins"]), read_list(state, "columns", int)
        features = ErrorFeatures(columns, read_array(state, "edges", np.float64, 2, N_EDGES))
        levels = read_array(state, "levels", np.float64, len(LEVELS))
        require(all(0 <= column < n_features for column in columns), "columns")
        require(((levels >= 0) & (levels <= 1)).all(), "calibrations")
        sizes = len(features.order), bins.n_classes, N_SPLIT_TARGETS
        forest = unpack_forest(state["forest"], *sizes)
        return cls(bins, features, forest, levels, read(state, "deviation_factor", float))


def quantile_forest_bytes(engine: Engine, n_samples: int, n_features: int) -> int:
    """The most working memory to fit one, given held-out predictions for so many samples."""
    n_samples = min(n_samples, defaults.MAX_QUANTILE_ROWS)
    n_columns, n_classes = min(n_features, defaults.MAX_QUANTILE_COLUMNS) + 2, N_BINS + 2
    spec = defaults.quantile_forest(2, n_samples)
    size = TreeSize(spec, min(n_samples, spec.max_rows), n_columns, n_classes, N_SPLIT_TARGETS)
    by_sample = n_features + 2 * n_columns + 256
    return n_samples * by_sample + max(engine.tree_bytes(size), n_samples * 3 * 8 * n_classes)


def _shares(engine: Engine, forest: Forest, view: View, folds: Array | None) -> Floats:
    return to_host(engine.probabilities(engine.evaluate("sum_classes", forest, view, folds)[:, 0]))


def _split_targets(classes: NDArray[np.uint16], n_masses: int) -> Floats:
    """Splits should part errors by their side and their size, and point masses from the rest."""
    side = np.r_[NORMAL_SCORES, np.zeros(n_masses)]
    size = np.r_[np.abs(NORMAL_SCORES), np.full(n_masses, 0.8)]  # 0.8 is the others' mean
    mass = np.r_[np.zeros(N_BINS), np.arange(n_masses) % 2 * 2 - 1]
    return np.column_stack([side, size, mass])[classes]


def _choose_columns(codes: Array, n_features: int, values: Floats, seed: Seed) -> list[int]:
    """Of many, those that are most correlated with any of the values."""
    if n_features <= defaults.MAX_QUANTILE_COLUMNS:
        return list(range(n_features))
    rows = seed.choice(len(values), RANKING_ROWS)
    some, centred = to_host(take(codes, rows))[:, :n_features], values[rows] - values[rows].mean(0)
    sums = np.einsum("nt,nf->tf", centred / (centred.std(axis=0) + 1e-9), some)
    squares = np.einsum("nf,nf->f", some, some, dtype=np.float64) / len(rows)
    merits = (sums**2).max(axis=0) / (squares - some.mean(axis=0) ** 2 + 1)
    return sorted(np.argsort(-merits, kind="stable")[: defaults.MAX_QUANTILE_COLUMNS].tolist())

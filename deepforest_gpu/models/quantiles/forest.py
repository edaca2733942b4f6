"""A quantile forest of one target's held-out errors: its leaves hold their histograms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ... import defaults
from ...core import Array, Buffer, Floats, Seed, require, slices, take, to_host
from ...core.data import Targets, TrainingSet, View
from ...core.state import State, read, read_array, read_list
from ...core.trees import Forest, GrowRequest, TreeSize, pack_forest, unpack_forest
from ...engines import Engine
from .error_bins import EDGE_LEVELS, N_BINS, SHARES_BYTES, ErrorBins, Estimates, weighted_quantiles

LEVELS = np.linspace(0, 1, 401)  # of the tabulated quantiles; saved models depend on them
N_EDGES, N_SPLIT_TARGETS = 254, 3
RANKING_ROWS = 2048  # by which a wide table's columns are chosen
MAX_TIME_CORRELATION = 0.5
MAX_RATIO = 6  # of an error to its deviation, so that an outlier does not set their size
MIN_ROWS_AT_ONCE = 32
NORMAL_SCORES = np.round(ndtri((EDGE_LEVELS[1:] + EDGE_LEVELS[:-1]) / 2).clip(-2.5, 2.5), 3)


class Predictions(NamedTuple):
    """Some samples' features, and the model's estimates for them."""

    codes: Array  # uint8 (n_samples, any width) on the engine's device: the model's features
    estimates: Estimates  # of one target, in its units


class CalibrationSamples(NamedTuple):
    """What is known of the held-out samples, whichever target is calibrated."""

    n_features: int  # how many of their first codes are the model's features
    weights: Floats
    groups: NDArray[np.intp] | None = None  # that stay together
    in_time_order: bool = False
    constrained: Sequence[int] = ()  # the features in which every quantile must be monotonic

    def halves(self, seed: Seed) -> NDArray[np.uint32] | None:
        numbers = np.arange(len(self.weights))
        if len(numbers) < 2:
            return None
        if self.in_time_order:
            return (numbers >= len(numbers) // 2).astype(np.uint32)
        if self.groups is not None and np.ptp(self.groups):
            numbers = np.unique(self.groups, return_inverse=True)[1]
        return (seed.permutation(int(numbers.max()) + 1)[numbers] % 2).astype(np.uint32)


def _code_buffer(n_samples: int, n_columns: int) -> Buffer:
    """Declares the codes of the prediction and its spread, and then of `n_columns` features."""
    return Buffer((n_samples, 2 + n_columns), np.uint8)


@dataclass(frozen=True)
class ErrorFeatures:
    """What the forest splits on: the prediction, its members' spread, and some of the features."""

    columns: list[int]
    edges: Floats  # (2, N_EDGES), of the first two

    @property
    def order(self) -> NDArray[np.intp]:
        """The columns in the view. The first two are repeated, so that most nodes try them."""
        repeats = np.arange(2).repeat(1 + len(self.columns) // 8)
        return np.concatenate([repeats, 2 + np.arange(len(self.columns))])

    def view(self, engine: Engine, known: Predictions) -> View:
        codes = _code_buffer(len(known.codes), len(self.columns)).empty(engine.arrays)
        own = list(map(np.searchsorted, self.edges, known.estimates))
        engine.copy(engine.upload(np.column_stack(own).astype(np.uint8)), codes[:, :2])
        upload = partial(engine.resident, owner=self)
        engine.copy(known.codes, codes[:, 2:], columns=upload(np.array(self.columns, np.int32)))
        return View.of_table(codes, upload, self.order)


@dataclass(frozen=True)
class QuantileForest:
    bins: ErrorBins
    features: ErrorFeatures
    forest: Forest
    levels: Floats  # for each of LEVELS, the level to read from the leaves so that it is calibrated
    deviation_factor: float = 1.0

    @classmethod
    def fit(
        cls,
        engine: Engine,
        held_out: Predictions,
        units: Floats,
        samples: CalibrationSamples,
        n_trees: int,
        seed: Seed,
    ) -> Self:
        """Half of the trees learn from each half of the samples, and calibrate on the other."""
        weights, known = samples.weights, held_out.estimates
        if samples.in_time_order:  # one period's bias tells how large the next's is, not its sign
            bias = np.average(units - known.means, weights=weights)
            known = known._replace(means=known.means + np.arange(len(units)) % 2 * 2 * bias)
        bins = ErrorBins.fit(units, known, weights, is_monotonic=bool(samples.constrained))
        classes = bins.classes(units, known)
        values = _split_targets(classes, len(bins.masses))
        shares = np.arange(1, N_EDGES + 1) / (N_EDGES + 1)
        columns = _choose_columns(held_out.codes, samples, values, seed.child("columns"))
        edges = np.quantile(known, shares, axis=1, method="lower").T.copy()
        if samples.constrained:  # the leaves must not change with those features, by any path
            columns = [column for column in columns if column not in samples.constrained]
            edges[:] = np.inf
        features = ErrorFeatures(columns, edges)
        targets = Targets(np.arange(bins.n_classes), classes, values, weights)
        training = TrainingSet.build(targets, samples.halves(seed.child("folds")), engine.upload)
        view, spec = (
            features.view(engine, held_out),
            defaults.forests.quantile_forest(n_trees, len(units)),
        )
        forest = next(engine.trainer.grow([GrowRequest(view, training, spec, seed.child("trees"))]))
        model = cls(bins, features, forest, LEVELS)
        levels, _ = model._calibration(engine, view, training.folds, known, units, weights)
        return replace(model, levels=levels)

    def recalibrated(
        self, engine: Engine, known: Predictions, units: Floats, weights: Floats
    ) -> Self:
        """Returns a copy that is calibrated on samples which no model has seen."""
        view = self.features.view(engine, known)
        levels, factor = self._calibration(engine, view, None, known.estimates, units, weights)
        return replace(self, levels=levels, deviation_factor=factor)

    def _calibration(
        self,
        engine: Engine,
        view: View,
        folds: Array | None,
        known: Estimates,
        units: Floats,
        weights: Floats,
    ) -> tuple[Floats, float]:
        """The `levels` and the `deviation_factor` that suit these samples."""
        draws, (ranks, deviations) = Seed(0).keys(len(units)) / 2.0**64, np.empty((2, len(units)))
        step = max(MIN_ROWS_AT_ONCE, min(len(units), engine.memory_budget / 4 / SHARES_BYTES))
        for rows in slices(len(units), int(step)):
            shares = self._shares(engine, view[rows], None if folds is None else folds[rows])
            ranks[rows] = self.bins.ranks(shares, known.of_rows(rows), units[rows], draws[rows])
            deviations[rows] = self.bins.deviations(shares, known.of_rows(rows))
        levels = weighted_quantiles(ranks, weights, LEVELS)[1:-1].clip(0, 1)
        ratios = np.minimum(np.abs(units - known.means) / np.maximum(deviations, 1), MAX_RATIO)
        return np.r_[0, levels, 1], float(np.sqrt(np.average(ratios**2, weights=weights)))

    def _shares(self, engine: Engine, view: View, folds: Array | None = None) -> Floats:
        sums = engine.forests.evaluate("sum_classes", self.forest, view, folds)
        return to_host(engine.class_vectors.probabilities(sums[:, 0]))

    def deviations(self, engine: Engine, known: Predictions) -> Floats:
        shares = self._shares(engine, self.features.view(engine, known))
        return self.bins.deviations(shares, known.estimates) * self.deviation_factor

    def quantiles(self, engine: Engine, known: Predictions, levels: Floats) -> Floats:
        """Returns the quantiles at these levels, of shape (n_samples, n_levels)."""
        shares = self._shares(engine, self.features.view(engine, known))
        return self.bins.quantiles(shares, known.estimates, np.interp(levels, LEVELS, self.levels))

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
    n_samples = min(n_samples, defaults.forests.MAX_QUANTILE_ROWS)
    codes = _code_buffer(n_samples, min(n_features, defaults.forests.MAX_QUANTILE_COLUMNS))
    spec, n_classes = defaults.forests.quantile_forest(2, n_samples), N_BINS + 2
    size = TreeSize(spec, min(n_samples, spec.max_rows), codes.shape[1], n_classes, N_SPLIT_TARGETS)
    # An estimate of NumPy's arrays: copies of the codes, and each sample's errors and ranks.
    copies = codes.n_bytes + n_samples * (n_features + 256)
    passing = max(engine.trainer.tree_bytes(size), MIN_ROWS_AT_ONCE * SHARES_BYTES)
    return codes.n_bytes + copies + passing


def _split_targets(classes: NDArray[np.uint16], n_masses: int) -> Floats:
    """Splits should part errors by their side and their size, and point masses from the rest."""
    side = np.r_[NORMAL_SCORES, np.zeros(n_masses)]
    size = np.r_[np.abs(NORMAL_SCORES), np.full(n_masses, 0.8)]  # 0.8 is the others' mean
    mass = np.r_[np.zeros(N_BINS), np.arange(n_masses) % 2 * 2 - 1]
    return np.column_stack([side, size, mass])[classes]


def _choose_columns(
    codes: Array, samples: CalibrationSamples, values: Floats, seed: Seed
) -> list[int]:
    """Chooses the features to split on: of many, those most correlated with any of the values.

    For samples in time order, it leaves out features that follow time, since past errors at a date
    say little about later ones.
    """
    if samples.n_features <= defaults.forests.MAX_QUANTILE_COLUMNS and not samples.in_time_order:
        return list(range(samples.n_features))
    rows = seed.choice(len(values), RANKING_ROWS)
    some = to_host(take(codes, rows))[:, : samples.n_features]
    others = np.column_stack([rows, values[rows]])
    others = (others - others.mean(axis=0)) / (others.std(axis=0) + 1e-9)
    squares = np.einsum("nf,nf->f", some, some, dtype=np.float64) / len(rows)
    deviations = np.sqrt(np.maximum(squares - some.mean(axis=0) ** 2, 1e-6))
    with_time, *with_values = np.abs(np.einsum("nt,nf->tf", others, some)) / len(rows) / deviations
    order = np.argsort(-np.max(with_values, axis=0), kind="stable")
    order = order[with_time[order] < MAX_TIME_CORRELATION] if samples.in_time_order else order
    return sorted(order[: defaults.forests.MAX_QUANTILE_COLUMNS].tolist())

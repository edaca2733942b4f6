"""Replaces a table's categorical columns by statistics, and adds the parts of its dates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import defaults
from ..data import Partitioned, Samples, SparseTable, Targets
from ..data.partitioned import calls_on
from ..data.samples import map_blocks, take_columns
from ..utils import Array, Seed, State, get_namespace, on_device_of, read, require, to_host
from ..utils.state import read_list
from .categories import CategoryTable, Floats, Indices, Responses, choose_pairs, joint_keys
from .doubts import warn_of_identifier
from .levels import Levels

HOUR = 3600 * 10**6  # dates are microseconds
DATE_PARTS = "weekday", "month", "hour"


@dataclass(frozen=True)
class TableFeatures:
    """The new table has X's `plain` columns, categories' ranks, their tables, and dates' parts."""

    names: list[str]  # of X's columns, for messages
    plain: list[int]  # that are read as they are
    categorical: list[Levels]
    tables: list[CategoryTable]
    date_parts: list[list[int]]  # each a column, and an index into DATE_PARTS

    @classmethod
    def fit(
        cls,
        X: Samples,
        names: list[str],
        categorical: list[int],
        dates: list[int],
        targets: Targets,
        groups: NDArray[np.intp] | None,
        are_originals: NDArray[np.bool_],
        seed: Seed,
    ) -> tuple[Self, Samples]:
        """Also returns the new table of X, in which no row's value comes from its own target.

        Counts leave out copies: where one class is repeated, they would give it away.
        """
        values = _host_columns(X, [*categorical, *dates])
        kept = []
        for levels in (Levels.fit(column, values[column][are_originals]) for column in categorical):
            if levels.names_rows:
                warn_of_identifier(names[levels.column], is_left_out=True)
            else:
                kept.append(levels)
        if not kept and len(categorical) == X.shape[1]:  # members need a column, if only of zeros
            kept.append(levels)
        indices = [levels.indices(values[levels.column]) for levels in kept]
        responses = _responses(targets, groups, seed)
        singles = [
            [index]
            for index, levels in enumerate(kept)
            if len(levels.values) >= defaults.MIN_LEVELS
        ]
        sets = singles + choose_pairs(indices, responses)
        fitted = [
            CategoryTable.fit(columns, joint_keys(indices, columns), responses, are_originals)
            for columns in sets
        ]
        parts = [[column, part] for column in dates for part in range(len(DATE_PARTS))]
        parts = [
            [column, part]
            for column, part in parts
            if np.ptp(np.nan_to_num(_date_part(values[column], part)))
        ]
        plain = sorted(set(range(X.shape[1])) - set(categorical))
        features = cls(names, plain, kept, [table for table, _ in fitted], parts)
        return features, features._joined(X, values, indices, [rows for _, rows in fitted])

    @cached_property
    def sources(self) -> list[list[int]]:
        """For each new column, those of X that it comes from."""
        ranked = [levels.column for levels in self.categorical if levels.is_ranked]
        tables = [
            [self.categorical[one].column for one in table.columns]
            for table in self.tables
            for _ in table.rows.T
        ]
        return (
            [[column] for column in self.plain + ranked]
            + tables
            + [part[:1] for part in self.date_parts]
        )

    def transform(self, X: Samples) -> Samples:
        columns = [levels.column for levels in self.categorical]
        values = _host_columns(X, [*columns, *(column for column, _ in self.date_parts)])
        indices = [
            levels.indices(values[levels.column], self.names[levels.column])
            for levels in self.categorical
        ]
        statistics = [table.look_up(joint_keys(indices, table.columns)) for table in self.tables]
        return self._joined(X, values, indices, statistics)

    def _joined(
        self,
        X: Samples,
        values: dict[int, Floats],
        indices: list[Indices],
        statistics: list[NDArray[Any]],
    ) -> Samples:
        pairs = zip(self.categorical, indices, strict=True)
        ranks = [levels.ranks(own) for levels, own in pairs if levels.is_ranked]
        parts = [_date_part(values[column], part) for column, part in self.date_parts]
        derived = np.column_stack([np.empty((len(X), 0), np.float32), *ranks, *statistics, *parts])
        join = partial(_join, np.array(self.plain, np.intp))
        if isinstance(X, Partitioned):
            joined = calls_on(
                X.parts, join, [(rows,) for rows in np.split(derived, X.starts[1:-1])]
            )
            return replace(
                X,
                parts=joined,
                shape=(len(X), len(self.sources)),
                dtype=np.result_type(X.dtype, np.float32),
            )
        if isinstance(X, SparseTable):
            return SparseTable(
                sparse.hstack([X.matrix[:, self.plain], sparse.csr_array(derived)], "csr")
            )
        with on_device_of(X):
            return join(X, derived)

    def importances(self, of_features: Floats) -> Floats:
        totals = np.zeros(len(self.names))
        for columns, importance in zip(self.sources, of_features, strict=True):
            totals[columns] += importance / len(columns)
        return totals

    def to_state(self) -> State:
        return {
            "names": self.names,
            "plain": self.plain,
            "categorical": [levels.to_state() for levels in self.categorical],
            "tables": [table.to_state() for table in self.tables],
            "date_parts": self.date_parts,
        }

    @classmethod
    def from_state(cls, state: State, n_columns: int) -> Self:
        categorical = list(map(Levels.from_state, read(state, "categorical", list)))
        tables = [
            CategoryTable.from_state(one, len(categorical)) for one in read(state, "tables", list)
        ]
        parts = [read_list({"part": part}, "part", int) for part in read(state, "date_parts", list)]
        names, plain = read_list(state, "names", str), read_list(state, "plain", int)
        columns = [*plain, *(one.column for one in categorical), *(column for column, _ in parts)]
        require(len(names) == n_columns and all(0 <= one < n_columns for one in columns), "columns")
        require(all(0 <= part < len(DATE_PARTS) for _, part in parts), "columns")
        return cls(names, plain, categorical, tables, parts)


def _host_columns(X: Samples, columns: Sequence[int]) -> dict[int, Floats]:
    if not (wanted := sorted(set(columns))):
        return {}
    values = np.concatenate(list(map_blocks(take_columns(X, np.array(wanted)), to_host)))
    return dict(zip(wanted, np.array(values.T, np.float64, order="C"), strict=True))


def _join(plain: NDArray[np.intp], X: Array, derived: NDArray[np.float32]) -> Array:
    arrays = get_namespace(X)
    return arrays.concatenate([X[:, arrays.asarray(plain)], arrays.asarray(derived)], axis=1)


def _responses(targets: Targets, groups: NDArray[np.intp] | None, seed: Seed) -> Responses:
    """The folds are drawn without the labels, and keep each group whole."""
    if targets.labels is None:
        values = targets.fixed_values[:, : defaults.MAX_RESPONSES] / targets.quantizer.deviation
    else:
        labels = to_host(targets.labels)
        commonest = np.argsort(-np.bincount(labels), kind="stable")[: defaults.MAX_RESPONSES]
        values = 1.0 * (labels[:, None] == (np.sort(commonest) if targets.n_classes > 2 else [1]))
    numbers = np.arange(len(targets)) if groups is None else groups
    folds = seed.permutation(int(numbers.max()) + 1)[numbers] % defaults.STATISTIC_FOLDS
    return Responses(values, targets.relative_weights, folds)


def _date_part(microseconds: Floats, part: int) -> NDArray[np.float32]:
    is_known = np.abs(microseconds) < 2.0**62
    hours = np.where(is_known, microseconds, 0).astype(np.int64) // HOUR
    if DATE_PARTS[part] == "month":
        values = hours.astype("datetime64[h]").astype("datetime64[M]").astype(np.int64) % 12
    else:
        values = hours % 24 if DATE_PARTS[part] == "hour" else (hours // 24 + 3) % 7  # from Monday
    return np.where(is_known, values, np.nan).astype(np.float32)

"""Replaces a table's categorical columns by statistics, and adds the parts of its dates."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, compress, product
from typing import NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ... import defaults
from ...core import Array, Floats, Seed, State, read, read_array, read_list, require, to_host
from ...core.data import (
    WHOLE,
    Partitioned,
    Samples,
    Shard,
    SparseTable,
    Targets,
    calls_on,
    own_samples,
    shard_of,
)
from ...core.data.samples import map_blocks, take_columns
from ...engines import CpuEngine, Engine, concatenate, gather_rows
from .categories import ColumnCategories
from .category_warnings import warn_of_counter, warn_of_identifier
from .parts import RowParts
from .responses import Responses
from .statistics import CategoryTable, Chosen, choose_pairs

HOUR = 3600 * 10**6  # dates are microseconds
DATE_PARTS = "weekday", "month", "hour"


@dataclass(frozen=True)
class TableColumnRoles:
    """Which columns of a table give further features, and how its rows are held out for those."""

    names: list[str]  # of all its columns, for messages
    categorical: list[int]
    dates: list[int]
    groups: NDArray[np.intp] | None  # rows of one number are held out together
    # Counts leave out copies of a row: where one class is repeated, they would give it away.
    are_originals: NDArray[np.bool_]
    follows_folds: bool = False  # whether statistics keep to the training rows of the models' folds
    counters: list[int] = field(default_factory=list)  # which only number the rows
    identifiers: list[int] = field(default_factory=list)  # categorical, and known to be like an ID

    def parts(self, folds: Array | None, in_time_order: bool, seed: Seed) -> RowParts:
        """Divides the rows for their statistics. `folds` has each row's fold, if there are any."""
        groups = np.arange(len(self.are_originals)) if self.groups is None else self.groups
        if folds is None or not (self.follows_folds and self.categorical):
            return RowParts.at_random(groups, seed)
        if in_time_order:
            return RowParts.of_periods(to_host(folds))
        return RowParts.within_folds(to_host(folds), groups, seed)

    def working_bytes(self, targets: Targets, parts: RowParts, shard: Shard = WHOLE) -> int:
        """The most memory that `TrainingFeatures.fit` takes on its device, with the new table."""
        n_responses = min(targets.n_targets or targets.n_classes, defaults.tables.MAX_RESPONSES)
        n_categorical = len(self.categorical)
        n_tables = n_categorical + min(math.comb(n_categorical, 2), defaults.tables.MAX_PAIRS)
        n_derived = n_categorical + n_tables * (n_responses + 1) + len(self.dates) * len(DATE_PARTS)
        working = 32 * (parts.n_parts + n_responses) + parts.n_folds * n_responses * (
            8 + 4 * n_tables
        )
        return shard.largest(len(self.are_originals)) * (
            20 * len(self.names) + 16 * n_derived + working
        )


@dataclass(frozen=True)
class TableFeatures:
    """Makes a new table: X's `plain` columns, categories' ranks and statistics, and date parts."""

    names: list[str]  # of X's columns, for messages
    plain: list[int]  # that are read as they are
    categorical: list[ColumnCategories]
    tables: list[CategoryTable]
    date_parts: list[list[int]]  # each a column, and an index into DATE_PARTS

    @cached_property
    def sources(self) -> list[list[int]]:
        """For each column of the new table, the columns of X that it comes from."""
        ranked = [one.column for one in self.categorical if one.is_ranked]
        sources = [[column] for column in self.plain + ranked]
        for table in self.tables:
            sources += [[self.categorical[one].column for one in table.columns]] * len(table.rows.T)
        return sources + [[column] for column, _ in self.date_parts]

    def mean_columns(self, n_responses: int) -> list[int]:
        """The columns of the new table that hold categories' means, which are made from targets."""
        first = len(self.plain) + sum(one.is_ranked for one in self.categorical)
        columns: list[int] = []
        for table in self.tables:
            columns += range(first, first + n_responses)
            first += table.rows.shape[1]
        return columns

    def transform(self, engine: Engine, X: Samples) -> Samples:
        values = _host_columns(own_samples(X), [column for column, _ in self.date_parts])
        X = on_device(engine, X)
        here = on_device(engine, own_samples(X))
        columns = _device_columns(engine, here, [own.column for own in self.categorical])
        any_unseen = engine.arrays.zeros((len(self.categorical), 1), np.uint64)
        categories = [
            own.find(engine, columns[own.column], flag)
            for own, flag in zip(self.categorical, any_unseen, strict=True)
        ]
        derived, statistics = self._derived(engine, len(here), values, categories)
        for table, own in zip(self.tables, statistics, strict=True):
            table.transform(engine, categories, own)
        for own in compress(self.categorical, to_host(any_unseen)):
            own.warn_of_unseen(to_host(columns[own.column])[:, 0], self.names[own.column])
        return self.joined(engine, X, derived)

    def _derived(
        self, engine: Engine, n_samples: int, dates: dict[int, Floats], categories: list[Array]
    ) -> tuple[Array, list[Array]]:
        """Returns the new columns, as rows, and views of those that each table has yet to fill."""
        derived = engine.arrays.empty((len(self.sources) - len(self.plain), n_samples), np.float32)
        first, statistics = 0, []
        for own, found in zip(self.categorical, categories, strict=True):
            if own.is_ranked:
                own.write_ranks(engine, found, derived[first : first + 1])
                first += 1
        for table in self.tables:
            statistics.append(derived[first : first + table.rows.shape[1]])
            first += table.rows.shape[1]
        if self.date_parts:
            parts = [_date_part(dates[column], part) for column, part in self.date_parts]
            engine.copy(engine.upload(np.array(parts)), derived[first:])
        return derived, statistics

    def joined(self, engine: Engine, X: Samples, derived: Array) -> Samples:
        """Joins X's plain columns and the new ones. An array X must be on the engine's device."""
        dtype, n_plain = np.result_type(X.dtype, np.float32), len(self.plain)
        if not isinstance(X, Partitioned | SparseTable):
            table = engine.arrays.empty((len(X), len(self.sources)), dtype)
            plain = engine.resident(np.array(self.plain, np.int32), owner=self)
            engine.copy(X, table[:, :n_plain], columns=plain)
            engine.copy(derived.T, table[:, n_plain:])
            return cast(Samples, table)
        derived, join = to_host(derived).T, partial(_join, np.array(self.plain, np.intp))
        if isinstance(X, Partitioned):
            joined = calls_on(X.parts, join, [(rows,) for rows in X.beside_parts(derived)])
            return replace(X, parts=joined, shape=(len(X), len(self.sources)), dtype=dtype)
        parts = X.matrix[:, self.plain], sparse.csr_array(derived)
        return SparseTable(sparse.hstack(parts, "csr"))

    def to_columns(self, values: Floats) -> Floats:
        """Shares each feature's value, on the last axis, evenly among its source columns."""
        counts = np.array(list(map(len, self.sources)))
        features, columns = np.arange(len(counts)).repeat(counts), list(chain(*self.sources))
        shape = len(counts), len(self.names)
        shares = sparse.csr_array((1 / counts[features], (features, columns)), shape)
        by_column = values.reshape(-1, len(counts)) @ shares
        return np.ascontiguousarray(by_column).reshape(*values.shape[:-1], -1)

    def to_state(self) -> State:
        return {
            "names": self.names,
            "plain": self.plain,
            "categorical": [one.to_state() for one in self.categorical],
            "tables": [table.to_state() for table in self.tables],
            "date_parts": self.date_parts,
        }

    @classmethod
    def from_state(cls, state: State, n_columns: int) -> Self:
        categorical = list(map(ColumnCategories.from_state, read(state, "categorical", list)))
        saved_tables = read(state, "tables", list)
        tables = [CategoryTable.from_state(one, len(categorical)) for one in saved_tables]
        parts = [read_list({"part": part}, "part", int) for part in read(state, "date_parts", list)]
        names, plain = read_list(state, "names", str), read_list(state, "plain", int)
        columns = [*plain, *(one.column for one in categorical), *(column for column, _ in parts)]
        require(len(names) == n_columns and all(0 <= one < n_columns for one in columns), "columns")
        require(all(0 <= part < len(DATE_PARTS) for _, part in parts), "columns")
        return cls(names, plain, categorical, tables, parts)


class TrainingFeatures(NamedTuple):
    """Fitted features, and the training rows' new columns, which leave out each row's target."""

    features: TableFeatures
    derived: Array  # float32 (n_new_columns, n_samples)
    by_fold: Array  # float32 (n_folds, n_means, n_samples): the means that models learn from
    shard: Shard = WHOLE  # the samples of both

    @classmethod
    def fit(
        cls, engine: Engine, X: Samples, roles: TableColumnRoles, targets: Targets, parts: RowParts
    ) -> Self:
        """An array X must be on the engine's device."""
        shard, X = shard_of(X), on_device(engine, own_samples(X))
        values = _host_columns(X, roles.dates)
        is_counted = engine.upload(roles.are_originals[shard.own])
        columns = _device_columns(engine, X, roles.categorical)
        kept: list[ColumnCategories] = []
        categories = []
        plain = sorted(set(range(X.shape[1])) - {*roles.categorical, *roles.counters})
        for column in roles.counters:
            warn_of_counter(roles.names[column])
        for column in roles.categorical:
            # Members need a column, if only of zeros.
            is_last_left = not (kept or plain) and column == roles.categorical[-1]
            if column in roles.identifiers:  # no peer need list its values
                warn_of_identifier(roles.names[column], is_left_out=True)
                if not is_last_left:
                    continue
                columns[column] = engine.arrays.zeros((len(X), 1), np.float32)
            own, found = ColumnCategories.fit(engine, column, columns[column], is_counted, shard)
            if own.is_identifier:
                warn_of_identifier(roles.names[column], is_left_out=True)
            if is_last_left or not own.is_identifier:
                kept.append(own)
                categories.append(found)
        responses = Responses(engine, targets, parts, shard)
        sizes = [len(one.values) for one in kept]
        chosen = [
            Chosen([at]) for at, size in enumerate(sizes) if size >= defaults.tables.MIN_CATEGORIES
        ]
        chosen += choose_pairs(categories, sizes, responses)
        n_folds, n_responses = parts.n_folds, len(responses.values)
        by_fold = engine.arrays.empty((n_folds, len(chosen), n_responses * len(X)), np.float32)
        fitted = [
            CategoryTable.fit(one, categories, responses, is_counted, by_fold[:, index])
            for index, one in enumerate(chosen)
        ]
        date_parts = [
            [column, part]
            for column, part in product(roles.dates, range(len(DATE_PARTS)))
            if _varies(np.nan_to_num(_date_part(values[column], part)), shard)
        ]
        features = TableFeatures(
            roles.names, plain, kept, [table for table, _ in fitted], date_parts
        )
        derived, statistics = features._derived(engine, len(X), values, categories)
        for (_, held_out), own in zip(fitted, statistics, strict=True):
            engine.copy(held_out, own)
        by_fold = by_fold.reshape(n_folds, len(chosen) * n_responses, len(X))
        return cls(features, derived, by_fold, shard)

    def to_state(self) -> State:
        """Of all peers' samples. Only the first peer, whose state is kept, receives them."""
        rows, arrays = slice(0 if self.shard.peers.rank else None), {}
        for name, own in ("derived", self.derived), ("by_fold", self.by_fold):
            arrays[name] = gather_rows(CpuEngine(1), self.shard, to_host(own).T, rows).T
        return {"features": self.features.to_state()} | arrays

    @classmethod
    def from_state(cls, state: State, n_samples: int, n_columns: int, shard: Shard = WHOLE) -> Self:
        features = TableFeatures.from_state(state["features"], n_columns)
        n_derived = len(features.sources) - len(features.plain)
        derived = read_array(state, "derived", np.float32, n_derived, n_samples)
        by_fold = read_array(state, "by_fold", np.float32, None, None, n_samples)
        own = (np.ascontiguousarray(one[..., shard.own]) for one in (derived, by_fold))
        return cls(features, next(own), next(own), shard)


def _varies(values: NDArray[np.float32], shard: Shard) -> bool:
    return bool(np.ptp(shard.peers.all_gather([values.min(), values.max()])))


def on_device(engine: Engine, X: Samples) -> Samples:
    """Uploads an array. Sparse tables and Dask partitions stay where they are."""
    return X if isinstance(X, Partitioned | SparseTable) else engine.upload(X)


def _host_columns(X: Samples, columns: list[int]) -> dict[int, Floats]:
    if not (wanted := sorted(set(columns))):
        return {}
    values = np.concatenate(list(map_blocks(take_columns(X, np.array(wanted)), to_host)))
    return dict(zip(wanted, np.array(values.T, np.float64, order="C"), strict=True))


def _device_columns(engine: Engine, X: Samples, columns: list[int]) -> dict[int, Array]:
    """Puts some ascending columns on the engine's device, each of shape (n_samples, 1)."""
    if not (columns and isinstance(X, Partitioned | SparseTable)):
        return {column: X[:, column : column + 1] for column in columns}
    blocks = map_blocks(take_columns(X, np.array(columns)), to_host)
    values = concatenate(engine, list(map(engine.upload, blocks)))
    return {column: values[:, place : place + 1] for place, column in enumerate(columns)}


def _join(plain: NDArray[np.intp], X: Array, derived: NDArray[np.float32]) -> Array:
    return np.concatenate([X[:, plain], derived], axis=1)


def _date_part(microseconds: Floats, part: int) -> NDArray[np.float32]:
    is_known = np.abs(microseconds) < 2.0**62
    hours = np.where(is_known, microseconds, 0).astype(np.int64) // HOUR
    if DATE_PARTS[part] == "month":
        values = hours.astype("datetime64[h]").astype("datetime64[M]").astype(np.int64) % 12
    else:
        values = hours % 24 if DATE_PARTS[part] == "hour" else (hours // 24 + 3) % 7  # from Monday
    return np.where(is_known, values, np.nan).astype(np.float32)

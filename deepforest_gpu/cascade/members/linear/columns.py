"""What a linear model reads: leaf counts, or a table. Either becomes integers about zero."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ....core import Array, Floats, abi, to_host
from ....core.data import WHOLE, Shard
from ....encoders.scan import RidgeInput
from ....engines import Engine, Rows, elementwise, gather_rows, upload_indices

Scales: TypeAlias = NDArray[np.int16 | np.float32]  # (n_columns, 2): a column's mean and factor

BYTE_DEVIATION = 127 / 6  # of the widest column of counts
# A table's values have this deviation, and so may lie 64 deviations from the mean.
SHORT_DEVIATION = 250
TABLE_FIT_BYTES = 16  # that a fit takes for each value of the table's rows at hand


@dataclass(frozen=True)
class CountColumns:
    """A scan's leaf counts and responses, read a few rows at a time and standardised to int8."""

    counts: RidgeInput
    item_type: ClassVar = np.int8
    item_bytes: ClassVar = 1  # that each value takes while it is read, scaled and multiplied

    @property
    def shape(self) -> tuple[int, int]:
        return self.counts.shape

    def on(self, engine: Engine) -> Self:
        return replace(self, counts=self.counts.on(engine))

    def read(self, engine: Engine, rows: Rows) -> Array:
        if not isinstance(rows, slice) and not len(rows):
            return engine.arrays.empty((0, self.shape[1]), np.uint8)
        return self.counts.codes(engine, rows)

    def fit_scales(
        self, engine: Engine, values: Array, shard: Shard = WHOLE
    ) -> tuple[Scales, Floats]:
        """Returns ColumnScales (kernels/common/products.h) and variances, from at most 2**16 rows.

        A column is divided only by about the square root of its deviation, so that a leaf which few
        windows reach does not become loud noise. The `values` are this peer's `shard` of the rows.
        """
        totals = engine.arrays.zeros((2, values.shape[1]), np.uint32)
        elementwise.total_codes(
            engine,
            values.shape,
            codes=values,
            sums=totals[0],
            squares=totals[1],
            n_columns=values.shape[1],
        )
        means, squares = to_host(shard.all_reduce(totals)) / shard.total(len(values))
        deviations = np.sqrt(np.maximum(squares - means**2, 0))
        plan = self.counts.stages.plan
        blocks = np.split(deviations, [len(deviations) - plan.n_responses])
        factors = _shared_factors(blocks, plan.response_share)
        fixed = np.column_stack([means * 2**abi.MEAN_BITS, factors * 2**abi.FACTOR_BITS])
        scales = np.rint(fixed).clip(0, 2**15 - 1).astype(np.int16)
        return scales, (deviations * scales[:, 1] / 2**abi.FACTOR_BITS) ** 2

    def standardized(self, engine: Engine, values: Array, scales: Array) -> Array:
        """Standardises the values in place."""
        engine.linalg.standardize(values, scales)
        return values.view(np.int8)


@dataclass(frozen=True)
class TableColumns:
    """Columns of codes, or their unbinned values where those are known, standardised to int16."""

    codes: Array  # uint8 (n_samples, any width)
    columns: Array  # int32
    numbers: Array  # float32 (n_samples, n_numbers)
    first_number: int  # the first of the columns that `numbers` replaces
    # If each fold's model learns from columns of its own: those, as (n_folds, n_columns), and the
    # numbers of the last columns of codes, as `FoldMeans.values`.
    fold_columns: Array | None = None
    fold_numbers: Array | None = None
    item_type: ClassVar = np.int16
    item_bytes: ClassVar = 32

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), len(self.columns)

    def on(self, engine: Engine) -> Self:
        names = "codes", "columns", "numbers", "fold_columns", "fold_numbers"
        arrays = {name: array for name in names if (array := getattr(self, name)) is not None}
        return replace(self, **{name: engine.upload(array) for name, array in arrays.items()})

    def read(self, engine: Engine, rows: Rows) -> Array:
        codes, numbers, indices, first = self.codes, self.numbers, None, 0
        if isinstance(rows, slice):
            codes, numbers, first = codes[rows], numbers[rows], rows.start or 0
        else:
            indices = upload_indices(engine, rows)
        shape = len(codes if indices is None else indices), len(self.columns)
        values = engine.arrays.empty(shape, np.float32)
        n_fold_columns = (
            0 if self.fold_numbers is None else self.fold_numbers.size // len(self.codes)
        )
        elementwise.read_table(
            engine,
            shape,
            codes=codes,
            numbers=numbers,
            rows=indices,
            columns=self.columns,
            values=values,
            n_columns=shape[1],
            first_number=self.first_number,
            n_numbers=numbers.shape[1],
            fold_numbers=None
            if self.fold_numbers is None
            else self.fold_numbers.reshape(-1)[first:],
            first_fold_column=codes.shape[1] - n_fold_columns,
            n_samples=len(self.codes),
        )
        return values

    def fit_scales(
        self, engine: Engine, values: Array, shard: Shard = WHOLE
    ) -> tuple[Scales, Floats]:
        known = np.isfinite(on_host := gather_rows(engine, shard, to_host(values)))
        filled = np.zeros(on_host.shape)  # the only copy, since a memory limit must cover it
        np.copyto(filled, on_host, where=known)
        means = filled.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        np.subtract(filled, means, out=filled, where=known)
        deviations = np.sqrt(np.mean(np.square(filled, out=filled), axis=0))
        varies = deviations > np.maximum(1e-30, 1e-7 * np.abs(means))
        factors = SHORT_DEVIATION / np.where(varies, deviations, np.inf)
        scales = np.column_stack([means, factors]).astype(np.float32)
        return scales, varies * float(SHORT_DEVIATION**2)

    def standardized(self, engine: Engine, values: Array, scales: Array) -> Array:
        shorts = engine.arrays.empty(values.shape, np.int16)
        elementwise.standardize_values(
            engine, values.shape, values=values, scales=scales, shorts=shorts, n_columns=len(scales)
        )
        return shorts


def _count_factors(deviations: Floats) -> Floats:
    factors = 1 / np.sqrt(deviations + deviations.mean() / 2 + 1e-9)
    return np.asarray(factors * (BYTE_DEVIATION / ((deviations * factors).max() or 1)))


def _shared_factors(blocks: list[Floats], share: float) -> Floats:
    """Takes the deviations of counts and of responses, and gives the latter that share of variance.

    The block that is too loud is turned down, so that neither outgrows a byte.
    """
    factors = [_count_factors(deviations) for deviations in blocks if len(deviations)]
    variances = [np.square(np.multiply(*pair)).sum() for pair in zip(blocks, factors, strict=False)]
    if len(variances) == 2 and all(variances):
        loudness = np.divide(variances, (1 - share, share))
        factors = list(map(np.multiply, factors, np.sqrt(loudness.min() / loudness)))
    return np.concatenate(factors)


Columns: TypeAlias = CountColumns | TableColumns

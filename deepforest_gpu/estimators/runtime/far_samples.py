"""Predicts again the samples that lie far outside a model's ranges, and warns of them."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...core import Array, Floats, get_namespace, on_device_of, take, to_host
from ...core.data import FramedArray, ProseTable, Samples, batches, dense
from ...defaults.ranges import N_REFERENCES
from ...encoders.table.category_warnings import without_unseen_warnings
from ...engines import Engine
from ...models.ranges import Copies, Ranges

Results: TypeAlias = tuple[Array, ...]  # each has a row for each sample
Predict: TypeAlias = Callable[[Engine, Samples], Any]  # gives an array, or Results
# Takes the copies, their results and those of the samples themselves, and gives the final results.
Merge: TypeAlias = Callable[[Copies, Results, Results], Results]

NAMED_SAMPLES = 3


@dataclass(frozen=True)
class FarRule:
    """What one method of an estimator asks of a far sample's copies, and what it makes of that."""

    call: Predict
    merge: Merge
    extra_bytes: int = 0  # that the call takes for a copy, beyond the method's own for a sample


@dataclass(frozen=True)
class FarSamples:
    ranges: Ranges
    rule: FarRule
    importances: Callable[[], Floats]
    column_names: Sequence[str] | None
    channel_names: Sequence[str] | None

    def correct(
        self,
        engine: Engine,
        X: Samples,
        rows: NDArray[np.intp],
        results: Results,
        predict_copies: Callable[[Samples], Results],
        batch_size: int,
        whole: str = "X",
    ) -> Results:
        """Replaces the far samples' `rows` in the `results` of X, and returns those.

        `batch_size` copies fit in memory. `whole` is what the warning calls X.
        """
        far = X if len(rows) == len(X) else take(X, rows)
        self._warn(engine, far, _named(rows, whole) if len(X) > 1 else "this sample")
        importances = cache(self.importances)
        for part, samples in batches(far, max(1, batch_size // N_REFERENCES)):
            copies = self.ranges.copies(to_host(dense(samples)), importances)
            with without_unseen_warnings():  # X itself has drawn those
                of_copies = predict_copies(_with_words(copies.samples, samples))
            own = tuple(to_host(take(result, rows[part])) for result in results)
            merged = self.rule.merge(copies, of_copies, own)
            for result, before, after in zip(results, own, merged, strict=True):
                if after is not before:
                    with on_device_of(result):
                        arrays = get_namespace(result)
                        places = arrays.asarray(rows[part]), *map(slice, after.shape[1:])
                        result[places] = arrays.asarray(after)
        return results

    def _warn(self, engine: Engine, far: Samples, named: str) -> None:
        warnings.warn(
            f"The model has seen nothing like {named}, and so is less sure there. "
            + self.ranges.remarks(engine, far, self.column_names, self.channel_names),
            stacklevel=2,
        )


def _with_words(copies: NDArray[Any], originals: Samples) -> Samples:
    """Gives each copy the words of its original, if that has prose."""
    table = originals.values if isinstance(originals, FramedArray) else originals
    if not isinstance(table, ProseTable):
        return copies
    rows = np.arange(len(table)).repeat(N_REFERENCES)
    table = replace(table[rows], values=copies)
    return originals[rows].with_values(table) if isinstance(originals, FramedArray) else table


def _named(rows: NDArray[np.intp], whole: str) -> str:
    n_others = len(rows) - NAMED_SAMPLES
    named = ", ".join(f"{whole}[{row}]" for row in rows[:NAMED_SAMPLES])
    return named + f" and {n_others:,} more" * (n_others > 0)

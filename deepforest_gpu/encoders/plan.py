"""How a fit will encode its samples."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from ..core import MemoryNeed
from ..core.data import Samples, Targets, binning_needs
from ..engines import Engine, Workload
from .blocks import InputLayout
from .scan import ScannerPlan
from .sparse import SparsePlan
from .table import DerivedTable, TablePlan


@dataclass(frozen=True)
class EncoderPlan:
    table: TablePlan | None
    scanner: ScannerPlan | None = None
    static: list[int] = field(default_factory=list)  # the columns that the scanner leaves alone
    cycles: bool = False  # whether each level reads one grain, in turn
    stores_counts: bool = False  # whether leaf counts become columns of codes, for trees to read
    value_dtype: str = "float32"  # in which a user's own learners read the features

    @property
    def free_axes(self) -> tuple[int, ...]:
        """The axes of a sample along which new samples may have any size."""
        return self.scanner.free_axes if self.scanner and not self.static else ()

    @property
    def has_statistics(self) -> bool:
        return self.table is not None and bool(self.table.roles and self.table.roles.categorical)

    @property
    def can_split_rows(self) -> bool:
        """Whether each worker of a cluster can encode its own rows, without the others'."""
        return self.sparse is None

    @property
    def sparse(self) -> SparsePlan | None:
        return self.table.sparse if self.table else None

    def layout(
        self, n_table_features: int, n_entries: int = 0, reads: Collection[str] = ()
    ) -> InputLayout:
        """Returns the blocks of the input. The arguments are as in `InputLayout.of`."""
        widths, counted = [self.sparse.n_chosen] if self.sparse else [], (0, 0)
        if self.scanner and self.scanner.vectors:
            widths = self.scanner.vectors.shape.grain_widths
        if self.scanner and (counts := self.scanner.counts):
            stages = self.scanner.stages
            counted = counts.n_codes + stages.n_responses, math.prod(counts.layout.shape)
            widths += [stages.n_summaries] * bool(stages.summaries)
            widths += [counts.n_codes] * self.stores_counts
        widths = widths if self.cycles or not widths else [sum(widths)]
        sizes, n_sparse = (
            (n_table_features, n_entries),
            self.sparse.columns.width if self.sparse else 0,
        )
        return InputLayout.of(widths, *sizes, reads, self.value_dtype, counted, n_sparse)

    def workload(self, targets: Targets) -> Workload:
        scanning = self.scanner.workload(targets) if self.scanner else Workload()
        return scanning + self.table.workload(targets) if self.table else scanning

    def memory_needs(
        self,
        engine: Engine,
        X: Samples,
        table: DerivedTable | None,
        layout: InputLayout,
        targets: Targets,
        n_folds: int,
        n_others: int = 0,
    ) -> Iterator[MemoryNeed]:
        """Yields the memory to fit on the targets' samples, and encode them and `n_others`."""
        remedy = "the number of samples" + (" or of cells" if self.scanner else "")
        n_bytes = (len(targets) + n_others) * layout.sample_bytes
        yield MemoryNeed(n_bytes, "the levels' input", remedy)
        if table:
            source = table.samples if table.features or self.static or self.sparse else X
            yield from binning_needs(source, len(targets), table.n_features)
        if table and table.fold_means:  # as floats, as codes, and in boosting's copy of those
            n_bytes = 6 * len(targets) * table.fold_means.n_columns
            yield MemoryNeed(n_bytes, "each fold's statistics of categories", "cv")
        if self.sparse:
            yield from self.sparse.memory_needs(targets, n_folds)
        if self.scanner:
            yield from self.scanner.memory_needs(engine, X, targets, n_others)

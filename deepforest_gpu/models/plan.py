"""What a deep forest's fit will do, and the memory that it needs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..cascade import LevelConfig, StoppingRule
from ..data import FoldPlan, Samples, Targets
from ..data.binning import binning_needs
from ..engines import Engine
from ..members import InputLayout, LevelShape
from ..tasks import Task
from ..utils import MemoryNeed
from .scanner import ScannerPlan


@dataclass(frozen=True)
class DeepForestPlan:
    """Everything about a fit that is checked and settled before an engine starts."""

    task: Task
    layout: InputLayout
    config: LevelConfig
    stopping: StoppingRule
    folds: FoldPlan
    scanner: ScannerPlan | None
    static: list[int]  # the columns of X that the scanner leaves alone
    scorer: Callable[[NDArray[np.float64]], float] | None
    validation: tuple[Samples, Targets] | None
    scores_training: bool  # whether levels are scored on the training samples, as if they were new

    def memory_needs(
        self, X: Samples, all_targets: Targets, is_remote: bool, engine: Engine
    ) -> Iterator[MemoryNeed]:
        targets, layout = all_targets.nonzero_weight, self.layout
        n_scored = (
            len(self.validation[1]) if self.validation else len(targets) * self.scores_training
        )
        n_samples = len(targets) + n_scored
        sample_bytes = layout.sample_bytes + is_remote * layout.n_augmented  # a copy to send
        remedy = "the number of samples" + (" or of cells" if self.scanner else "")
        yield MemoryNeed(n_samples * sample_bytes, "the levels' input", remedy)
        if self.scanner is None or self.static:
            yield from binning_needs(X, len(targets), len(self.static) or layout.n_features)
        yield from self.folds.memory_needs(targets)
        held, making = (n_samples * self.task.width * size for size in self.task.entry_bytes)
        yield MemoryNeed(2 * held, "the votes of the last level and the best")
        n_bytes = (self.config.n_outputs + 1) * held + (making if making > held else 0)
        remedy = "the number of forests or the number of samples"
        yield MemoryNeed(n_bytes, "a level's vectors", remedy, transient=not layout.n_counts)
        n_features = max(layout.block_widths) + layout.n_shared + layout.n_augmented
        shape = replace(LevelShape.of(layout, self.task, 1), n_features=n_features)
        for member in (*self.config.members, *self.config.alternative):
            yield from member.memory_needs(engine, targets, shape, self.folds)
        if self.scanner:
            yield from self.scanner.memory_needs(engine, X, targets, n_scored)

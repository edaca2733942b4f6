"""Training data as the kernels read it: byte codes, views on them, targets and folds."""

from .binning import Binning, Bins, binning_needs, value_type
from .framed import FramedArray, FrameTemplate
from .partitioned import Partitioned, calls_on, own_samples, shard_of
from .prose import ProseTable
from .ragged import Ragged, runs_of_like_size
from .samples import (
    Samples,
    batches,
    dense,
    host_rows,
    map_batches,
    map_blocks,
    reshaped,
    row_blocks,
    sparse_rows,
    take_columns,
)
from .shard import WHOLE, Shard
from .sparse import SparseTable
from .target_quantizer import TOP_UNIT, TargetQuantizer
from .targets import Targets
from .training_data import FetchedRows, Groups, TrainingData, share_of
from .training_set import FoldPlan, TrainingSet
from .view import View

"""Engines do the heavy work, on the CPU or a GPU. Their callers do not know which one runs."""

from .base import Engine, reserve_memory, tree_need
from .cpu import CpuEngine
from .gathering import gather_rows
from .operations import Rows, concatenate, count_chunks, sum_rows, take_rows, upload_indices
from .parts import Evaluation, Fitted, Job, Trainer, product_buffer
from .progress import Progress
from .selection import Workload, select_engine

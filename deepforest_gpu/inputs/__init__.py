"""Checks what users pass as X, y and weights, and converts it to what the core reads."""

from .columns import read_words
from .dask import LazyInput
from .dataframe import TableEncoder
from .formats import ColumnFormat, Hints
from .gpu import host_values
from .samples import InputSchema, check_new_samples, check_training_samples
from .targets import check_classes, check_labels, check_targets, with_weights

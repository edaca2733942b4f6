"""Reads the words of prose, and wide sparse matrices, by their stored entries.

A ridge multiplies all of them. Trees read a dense block of the columns that tell the most.
"""

from .columns import Placing, SparseColumns
from .encoder import SparseEncoder, SparsePlan, SparseSamples, write_zeros
from .matrix import ChunkedMatrix, SparseRows
from .moments import ColumnMoments, FoldLanes

"""Ridge models on integer columns. The engine does their products, and the host their solves."""

from .columns import Columns, CountColumns, TableColumns
from .model import LinearModel
from .ridge import RidgeJob, ridge_bytes

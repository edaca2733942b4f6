"""Ridge models on columns of bytes. The engine does their products, and the host their solves."""

from .design import Columns, TableColumns
from .model import LinearModel
from .ridge import RidgeJob, ridge_bytes

"""Ridge models on integer columns. All but their small exact solves runs on the engine's device."""

from .columns import Columns, CountColumns, TableColumns
from .design import Design, as_shorts
from .member import LinearMember, LinearMemberSpec, linear_columns
from .model import LinearArrays
from .ridge import pilot_scores
from .sparse_member import SparseLinearMember, SparseLinearMemberSpec

"""Splits each prediction into what the input values contribute. docs/explaining.md has the methods.

Engines walk the trees and the windows, with the same bits on any device. The host does the rest.
"""

from .cascade import check_explainable
from .models import explain_boosting, explain_deep_forest, explain_forest, explaining_bytes
from .sparse import NamedColumns, sparse_importances

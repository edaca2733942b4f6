"""The distribution of a target about its prediction, learned from held-out errors."""

from .forest import Predictions, QuantileForest, quantile_forest_bytes

"""Whole fitted models, from checked input to outputs. They know nothing of scikit-learn's API."""

from .decoding import TargetDecoder
from .deep_forest import DeepForestModel
from .forest import ForestModel
from .plan import DeepForestPlan

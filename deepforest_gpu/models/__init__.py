"""Whole fitted models, from checked input to outputs. They know nothing of scikit-learn's API."""

from .deep_forest import DeepForestModel
from .forest import ForestModel
from .plan import DeepForestPlan
from .target_decoder import TargetDecoder

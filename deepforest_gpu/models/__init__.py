"""Whole fitted models, from checked input to outputs. They know nothing of scikit-learn's API."""

from typing import TypeAlias

from .boosting import BoostingModel
from .decoding import ClassDecoder, Decode, predict_and_decode
from .deep_forest import DeepForestModel
from .forest import ForestModel
from .held_out import HeldOutOutput
from .multilabel import MultilabelDecoder
from .plan import DeepForestPlan
from .ranges import MeasuringStage, Ranges
from .target_decoder import TargetDecoder

Model: TypeAlias = DeepForestModel | ForestModel | BoostingModel

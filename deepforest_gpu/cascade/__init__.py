"""Levels of members, the loop that grows them, and its stopping rule."""

from .config import LevelConfig, Pruning, StoppingRule
from .growth import Cascade
from .level import Level
from .scoring import LevelScorer, make_scorer

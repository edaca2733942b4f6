"""Levels of members, the loop that grows them, and its stopping rule."""

from .config import LevelConfig, Pruning, StoppingRule
from .growth import Cascade, LevelScorer
from .level import Level, LevelOutput

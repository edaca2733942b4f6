"""Engines grow and evaluate trees. Their callers do not know which one runs."""

from .base import Engine, EngineWrapper, tree_need
from .cpu import CpuEngine
from .progress import Progress

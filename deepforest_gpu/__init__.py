"""Deep forests on the GPU. Only the names here are public; the subpackages may change."""

from importlib.metadata import version

from .estimators.deep_forest import DeepForestClassifier
from .estimators.forest import ForestClassifier
from .estimators.scanner import MultiGrainedScanner

__version__ = version("deepforest-gpu")
__all__ = ["DeepForestClassifier", "ForestClassifier", "MultiGrainedScanner"]

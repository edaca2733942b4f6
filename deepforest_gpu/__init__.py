"""Deep forests on the GPU. Only the names here are public; the subpackages may change."""

from importlib.metadata import version

from .datasets import load_japanese_vowels
from .estimators.base import load
from .estimators.boosting import BoostingClassifier, BoostingRegressor
from .estimators.deep_classifier import DeepForestClassifier
from .estimators.deep_regressor import DeepForestRegressor
from .estimators.forest_classifier import ForestClassifier
from .estimators.forest_regressor import ForestRegressor
from .estimators.joint_forest import JointForest
from .estimators.plots import plot_diversity, plot_explanation, plot_importances, plot_level_scores
from .estimators.scanner import MultiGrainedScanner
from .estimators.segmentation_plot import plot_segmentation
from .estimators.segmenter import DeepForestSegmenter

__version__ = version("deepforest-gpu")
__all__ = [
    "BoostingClassifier",
    "BoostingRegressor",
    "DeepForestClassifier",
    "DeepForestRegressor",
    "DeepForestSegmenter",
    "ForestClassifier",
    "ForestRegressor",
    "JointForest",
    "MultiGrainedScanner",
    "load",
    "load_japanese_vowels",
    "plot_diversity",
    "plot_explanation",
    "plot_importances",
    "plot_level_scores",
    "plot_segmentation",
]

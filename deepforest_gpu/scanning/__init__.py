"""Slides windows over sequences and images, and turns them into features."""

from .layout import SampleLayout
from .leaf_counts import LeafCountModel, LeafCountPlan, LeafCounts, count_values
from .model import ScanModel
from .padded_input import PaddedInput
from .plan import ScanPlan, ScanShape, WindowSpec

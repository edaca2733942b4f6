"""Slides windows over sequences and images, and turns them into features."""

from .layout import SampleLayout
from .model import ScanModel
from .padded_input import PaddedInput
from .plan import ScanPlan, ScanShape, WindowSpec

"""A label for every position: a cascade whose levels read the class maps around each position."""

from .fitting import fit_segmenter
from .labelling import Labeller
from .model import SegmenterModel
from .plan import SegmenterPlan, SegmenterSettings
from .training_positions import LabelMaps

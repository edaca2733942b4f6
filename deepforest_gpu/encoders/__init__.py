"""Turns samples into the input of a level: a table by binning, and signals by scanning."""

from .blocks import (
    CODES,
    LEAF_COUNTS,
    NUMBERS,
    SCAN,
    SCANNED,
    SIGNALS,
    TABLE,
    VALUES,
    VECTORS,
    InputLayout,
)
from .encoded import EncodedSamples
from .encoder import FeatureEncoder
from .plan import EncoderPlan

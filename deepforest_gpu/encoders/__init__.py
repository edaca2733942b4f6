"""Turns samples into the input of a level: a table by binning, and signals by scanning."""

from .blocks import (
    CHOSEN,
    CODES,
    LEAF_COUNTS,
    NUMBERS,
    SCAN,
    SCANNED,
    SIGNALS,
    SPARSE,
    TABLE,
    VALUES,
    VECTORS,
    InputLayout,
)
from .encoded import EncodedSamples
from .encoder import FeatureEncoder
from .plan import EncoderPlan

"""Gradient boosting on binned tables: the loop over rounds, and the fitted model."""

from .booster import WHOLE_MARGIN, Booster
from .data import BoostingData
from .fitting import BoostingJob

"""Gradient boosting on binned tables: the loop over rounds, and the fitted model."""

from .booster import Booster
from .fitting import BoostingJob, boosting_bytes

"""Where and how work runs: the engine of a call, and predictions in batches."""

from .batched_predict import batched_predict
from .far_samples import FarRule, FarSamples, Predict, Results
from .fitting import fit_on_cluster, plan_within_cluster, run_fit
from .matched_rows import with_matched_rows
from .settings import RunParams, RunSettings

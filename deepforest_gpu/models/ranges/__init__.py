"""What a model has seen, and how it predicts a sample that lies far outside that.

Such a sample is predicted as several copies. In each, whatever is far out is replaced by something
from training, and their predictions are then mixed. So the copies agree, and little changes, unless
the prediction rests on what was replaced.
"""

from .columns import MeasuringStage
from .measures import MeasuringUpload
from .mixture import SLICE_LEVELS
from .model import Copies, Ranges

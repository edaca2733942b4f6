"""Uses an installed copy of the package as a newcomer would, and compiles its kernels."""

import sys
import tempfile
from importlib.resources import files
from pathlib import Path

from sklearn.datasets import load_diabetes, load_digits

import deepforest_gpu
from deepforest_gpu import DeepForestClassifier, DeepForestRegressor, load
from deepforest_gpu.engines.cuda import kernels

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from nvrtc import MODULES, compile_kernels

assert Path(deepforest_gpu.__file__).is_relative_to(sys.prefix), deepforest_gpu.__file__
assert kernels.SOURCES.is_relative_to(sys.prefix), kernels.SOURCES
assert files(deepforest_gpu).joinpath("py.typed").is_file()

digits = load_digits()
model = DeepForestClassifier(random_state=0).fit(digits.images[:600], digits.target[:600])
with tempfile.TemporaryDirectory() as folder:
    model.save(Path(folder) / "model.safetensors")
    model = load(Path(folder) / "model.safetensors")
accuracy = model.score(digits.images[600:], digits.target[600:])
assert accuracy > 0.9, accuracy

X, y = load_diabetes(return_X_y=True)
explained = DeepForestRegressor(random_state=0).fit(X[:300], y[:300]).score(X[300:], y[300:])
assert explained > 0.3, explained

for variant in MODULES.values():
    compile_kernels("sm_90", variant)
print(f"Accuracy {accuracy:.2%}, R² {explained:.3f}; {len(MODULES)} modules of kernels compile.")

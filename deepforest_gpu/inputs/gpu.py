"""Takes CuPy arrays, cuDF frames and DLPack tensors as CuPy arrays, where they lie."""

from typing import Any

import numpy as np

from ..core import Array, is_numeric, to_host
from ..engines.cuda.driver import find_driver
from ..engines.cuda.startup import load_cupy

DLPACK_CUDA_DEVICES = (2, 13)  # plain and managed memory


def _library(data: Any) -> str:
    return type(data).__module__.partition(".")[0]


def is_cudf(data: Any) -> bool:
    """Whether it is a cuDF DataFrame or Series. Those of cudf.pandas count as pandas' own."""
    return _library(data) == "cudf"


def is_lazy(data: Any) -> bool:
    """Whether it is a Dask array, DataFrame or Series."""
    return hasattr(type(data), "to_delayed")


def is_gpu_sparse(data: Any) -> bool:
    return _library(data) == "cupyx" and hasattr(data, "tocsr")


def is_on_gpu(data: Any) -> bool:
    # Arrow's arrays of text may raise if they are asked for their device.
    if is_lazy(data) or _library(data) == "pyarrow":
        return False
    if is_cudf(data):
        return True
    if hasattr(data, "__dlpack_device__"):
        return data.__dlpack_device__()[0] in DLPACK_CUDA_DEVICES
    return not hasattr(data, "iloc") and hasattr(data, "__cuda_array_interface__")


def _column_types(frame: Any) -> dict[Any, Any]:
    return dict(frame.dtypes) if frame.ndim == 2 else {frame.name: frame.dtype}


def _frame_values(frame: Any) -> Array:
    types = _column_types(frame)
    if frame.isna().astype(bool).to_cupy().any().item():
        return frame.astype(np.float64).to_cupy(na_value=np.nan)
    if not all(isinstance(dtype, np.dtype) for dtype in types.values()):
        # cuDF would hand a nullable type straight to CuPy, which knows none.
        plain = (getattr(dtype, "numpy_dtype", dtype) for dtype in types.values())
        frame = frame.astype(np.result_type(*plain))
    return frame.to_cupy()


def as_cupy(data: Any, name: str) -> Array:
    cupy = load_cupy(find_driver())
    if is_cudf(data):
        data = _frame_values(data)
    if hasattr(data, "detach"):  # torch exports no tensor that records gradients
        data = data.detach()
    if not isinstance(data, cupy.ndarray):
        # DLPack also orders the producer's stream before ours.
        data = cupy.from_dlpack(data) if hasattr(data, "__dlpack__") else cupy.asarray(data)
    if not is_numeric(data.dtype):
        raise ValueError(f"{name} has type {data.dtype}, but must hold real numbers.")
    return data


def host_frame(data: Any) -> Any:
    return data.to_pandas() if is_cudf(data) else data


def host_frame_unless_numbers(data: Any) -> Any:
    """Moves a cuDF frame to the host if it has text or dates, which CuPy cannot hold."""
    has_others = is_cudf(data) and not all(map(is_numeric, _column_types(data).values()))
    return data.to_pandas() if has_others else data


def computed_values(y: Any) -> Any:
    """Labels, targets or weights, computed if they are lazy, and as CuPy's if they are on a GPU."""
    if is_lazy(y):
        is_series = y.ndim == 1 and _library(y._meta) == "pandas"
        is_plain = is_series and isinstance(y.dtype, np.dtype) and is_numeric(y.dtype)
        y = (y.to_dask_array() if is_plain else y).compute()  # an index would double its size
    y = host_frame_unless_numbers(y)
    return as_cupy(y, "y") if is_on_gpu(y) else y


def host_values(y: Any) -> Any:
    """Labels, targets or weights in a form that scikit-learn reads."""
    y = computed_values(y)
    return to_host(y) if is_on_gpu(y) else y

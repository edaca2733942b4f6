"""The little of cuDF that we touch. A test holds its names to the real cuDF's."""

import sys

import numpy as np


class DataFrame:
    """Wraps a pandas DataFrame or Series."""

    __module__ = "cudf.core.dataframe"

    def __init__(self, data):
        self._data = data

    ndim = property(lambda self: self._data.ndim)
    dtypes = property(lambda self: self._data.dtypes)

    def isna(self):
        return type(self)(self._data.isna())

    def astype(self, dtype):
        return type(self)(self._data.astype(dtype))

    def head(self, n):
        return type(self)(self._data.head(n))

    def to_pandas(self):
        return self._data

    def to_cupy(self, *, na_value=None):
        np.result_type(*np.ravel(self._data.dtypes))  # refuses nullable types
        if self._data.isna().to_numpy().any() and na_value is None:
            raise ValueError("Column must have no nulls.")
        return sys.modules["cupy"].asarray(self._data.to_numpy().copy(order="F"))


class Series(DataFrame):
    __module__ = "cudf.core.series"

    name = property(lambda self: self._data.name)
    dtype = property(lambda self: self._data.dtype)

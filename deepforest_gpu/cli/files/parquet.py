"""What reading one Parquet file and reading a folder of them share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

# What pandas and Dask call an index that has no name.
PANDAS_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


@contextmanager
def open_parquet(path: Path) -> Iterator[pq.ParquetFile]:
    """Any fault of the file, even one that shows later in this context, becomes a ValueError."""
    try:
        with path.open("rb") as file:
            yield pq.ParquetFile(file)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"Cannot read {path}. {str(error).splitlines()[0]}") from None


def plain_type(dtype: pa.DataType) -> pa.DataType:
    """One type for all the ways in which the same values may be stored."""
    dtype = dtype.value_type if pa.types.is_dictionary(dtype) else dtype
    return pa.large_string() if dtype in (pa.string(), pa.string_view()) else dtype


def plain_values(values: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    return values.cast(plain_type(values.type)).combine_chunks()

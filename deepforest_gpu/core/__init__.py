"""What the kernels read and write, in `data` and `trees`, and small tools for all the code."""

from .abi import Record, address, record
from .arrays import (
    Array,
    Floats,
    Upload,
    as_array_of,
    even_slices,
    get_namespace,
    is_numeric,
    on_device_of,
    on_host,
    shape_only,
    slices,
    take,
    to_host,
    to_input_device,
)
from .checks import check_choice, check_integer, is_integer, is_list, is_word, root_seed
from .deadline import Deadline
from .importances import Importances, normalized
from .limits import check_limit
from .memory import Buffer, MemoryNeed, check_budget, check_memory_limit, total_bytes
from .movable import Arrays, Movable
from .peers import ALONE, LostPeerError, Peers
from .seeds import Seed
from .state import FittedParts, State, read, read_array, read_list, require
from .structs import struct

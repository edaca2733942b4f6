"""The one name of RMM that we call. A test holds it to the real RMM's."""

import cupy


class DeviceBuffer:
    def __init__(self, *, size=0):
        if size > cupy.cuda.runtime.memGetInfo()[0]:
            raise MemoryError("std::bad_alloc: out_of_memory")

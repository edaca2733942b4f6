"""The CUDA runtime and driver, as far as CuPy calls them for us. All work is done at once."""

import ctypes
import itertools

from cupy_backends.cuda.api import driver, runtime

from . import library
from .library import KernelError
from .machine import MAX_CARDS, PINNED, machine, meter

OUT_OF_MEMORY, INVALID_DEVICE = 2, 101
UNREGISTERED_MEMORY, HOST_MEMORY, DEVICE_MEMORY = 0, 1, 2
# Threads a block, the warp's size, multiprocessors, and compute capability 7.5, as on a T4.
ATTRIBUTES = {1: 1024, 10: 32, 16: 40, 75: 7, 76: 5}
DOUBLE_SLOWDOWN = 87

_handles = itertools.count(16)  # low numbers name CUDA's own streams
images = {}  # compiled libraries, by the bytes that stand for them
_modules, _kernels = {}, {}


def _nothing(*_):
    pass


def _new_handle(*_):
    return next(_handles)


def _wait(*_):
    machine.wait()


def _attribute(attribute, _card):
    return machine.double_slowdown if attribute == DOUBLE_SLOWDOWN else ATTRIBUTES.get(attribute, 0)


def _is_on_card(address):
    return machine.owner(address) not in (None, PINNED)


def _set_device(card):
    if not 0 <= card < machine.n_cards:
        raise runtime.CUDARuntimeError(INVALID_DEVICE)
    machine.thread.card = card


def _memory_info():
    return machine.capacity - machine.allocated[machine.thread.card], machine.capacity


def _malloc(size):
    if size > _memory_info()[0]:
        raise runtime.CUDARuntimeError(OUT_OF_MEMORY)
    return machine.allocate(size, machine.thread.card)


def _copy(target, source, size, *_):
    is_upload, is_download = not _is_on_card(source), not _is_on_card(target)
    if is_upload or is_download:
        (meter.uploads if is_upload else meter.downloads).append(size)
    machine.has_queued_work |= is_download
    if None in (machine.owner(source), machine.owner(target)):
        machine.wait()  # CUDA copies pageable memory in step with the host
    else:
        machine.has_queued_work = True
    if is_download and machine.replayed is not None:
        source = machine.replayed.popleft()
        if len(source) != size:
            raise RuntimeError("The work downloaded something else than when it was recorded.")
    if is_upload or is_download or not machine.skips_kernels:
        ctypes.memmove(target, source, size)
    if is_download and machine.recorded is not None:
        machine.recorded.append(ctypes.string_at(source, size))


def _copy_between_cards(target, _target_card, source, _source_card, size, *_):
    _copy(target, source, size)


def _fill(address, value, size, *_):
    machine.has_queued_work = True
    if not machine.skips_kernels:
        with meter.on_device():
            ctypes.memset(address, value, size)


def _memory_type(address):
    kinds = {None: UNREGISTERED_MEMORY, PINNED: HOST_MEMORY}
    return kinds.get(machine.owner(address), DEVICE_MEMORY)


def _pointer_attributes(address):
    card = machine.owner(address) if _is_on_card(address) else 0
    return runtime.PointerAttributes(card, address, address, _memory_type(address))


def _load_module(image):
    _modules[handle := _new_handle()] = images[image], machine.thread.card
    return handle


def _get_function(module, name):
    _kernels[handle := _new_handle()] = name, *_modules[module]
    return handle


def _launch(kernel, *settings):
    if machine.skips_kernels:
        return
    grid, block, (shared_bytes, _stream, arguments, _) = settings[:3], settings[3:6], settings[6:]
    (name, compiled, card), sizes = _kernels[kernel], machine.thread.argument_sizes
    with meter.on_device():
        if card != machine.thread.card:
            raise KernelError(f"{name} was loaded on card {card}, but is launched on another")
        if sizes is None:
            meter.cupy_launches.append(name)
        else:
            meter.launches.append((name, sizes))
            _check_pointers(name, arguments, sizes)
        machine.has_queued_work = True
        meter.modules.add(compiled._name)
        if sizes is not None and name in machine.twins:
            values = (ctypes.c_void_p * len(sizes)).from_address(arguments)
            machine.twins[name](grid, *map(ctypes.string_at, values, sizes))
            return
        meter.bytes_read += library.launch(
            compiled, name, grid, block, shared_bytes, arguments, sizes
        )


def _check_pointers(name, arguments, sizes):
    """No word of an argument may point into another card."""
    if machine.n_cards == 1 or machine.peer_access:
        return
    values = (ctypes.c_void_p * len(sizes)).from_address(arguments)
    for value, size in zip(values, sizes, strict=True):
        for word in (ctypes.c_uint64 * (size // 8)).from_address(value):
            if _is_on_card(word) and machine.owner(word) != machine.thread.card:
                raise KernelError(f"{name} is given memory of another card")


def functions():
    """Maps (module, name) to what takes that function's place."""
    of_runtime = {
        "_ensure_context": _nothing,
        "driverGetVersion": runtime.runtimeGetVersion,
        "getDeviceCount": lambda: MAX_CARDS,  # CuPy sizes its tables once, for all that may come
        "getDevice": lambda: machine.thread.card,
        "setDevice": _set_device,
        "deviceGetAttribute": _attribute,
        "getDeviceProperties": lambda _: {"name": b"emulated card", "warpSize": 32},
        "deviceGetPCIBusId": "0000:{:02}:00.0".format,
        "deviceCanAccessPeer": lambda *_: machine.peer_access,
        "memGetInfo": _memory_info,
        "malloc": _malloc,
        "hostAlloc": lambda size, _: machine.allocate(size, PINNED),
        "pointerGetAttributes": _pointer_attributes,
        "pointerGetMemoryType": _memory_type,
    }
    for function, names in {
        machine.free: ("free", "freeHost"),
        _copy: ("memcpy", "memcpyAsync"),
        _copy_between_cards: ("memcpyPeer", "memcpyPeerAsync"),
        _fill: ("memset", "memsetAsync"),
        _wait: ("deviceSynchronize", "streamSynchronize", "eventSynchronize"),
        _new_handle: (
            *("streamCreate", "streamCreateWithFlags", "streamCreateWithPriority"),
            *("eventCreate", "eventCreateWithFlags"),
        ),
        _nothing: (
            *("deviceEnablePeerAccess", "_deviceEnsurePeerAccess"),
            *("streamWaitEvent", "streamDestroy", "eventRecord", "eventDestroy"),
        ),
        (lambda _: 0): ("streamIsCapturing", "eventQuery"),
    }.items():
        of_runtime |= dict.fromkeys(names, function)
    of_driver = {
        "moduleLoadData": _load_module,
        "moduleGetFunction": _get_function,
        "moduleUnload": _nothing,
        "funcGetAttribute": lambda *_: 1024,
        "launchKernel": _launch,
    }
    return {
        (module, name): function
        for module, table in ((runtime, of_runtime), (driver, of_driver))
        for name, function in table.items()
    }

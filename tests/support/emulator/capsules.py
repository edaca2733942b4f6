"""Redirects the functions of a Cython module, for Python callers and Cython callers alike.

Cython modules import each other's C functions from the capsules in `__pyx_capi__`. So whatever is
put there before a module is imported is what that module calls.
"""

import atexit
import ctypes
import re
import sysconfig

from .compiler import compile_library

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
_kept_alive = []  # capsules and the C++ side hold no references


def redirect(functions):
    """`functions` maps (module, name) to the Python function that takes its place."""
    in_capsules = {}
    for (module, name), function in functions.items():
        setattr(module, name, function)
        if name in module.__pyx_capi__:
            in_capsules[module, name] = function
    signatures = [_name_of(module.__pyx_capi__[name]) for module, name in in_capsules]
    types = [_c_types(signature.decode()) for signature in signatures]
    table = ",\n".join(
        f"(void*)forward<{slot}, {', '.join(listed)}>" for slot, (listed, _) in enumerate(types)
    )
    library = compile_library(
        f'#include "forward.h"\nextern "C" {{ void* table[] = {{{table}}}; }}',
        [f"-I{sysconfig.get_paths()['include']}"],
    )
    targets = tuple(
        _taking(n_arguments, function)
        for (_, n_arguments), function in zip(types, in_capsules.values(), strict=True)
    )
    pointer = ctypes.c_void_p.in_dll(library, "targets")
    pointer.value = id(targets)
    atexit.register(setattr, pointer, "value", None)
    _kept_alive.append((targets, signatures))
    addresses = (ctypes.c_void_p * len(targets)).in_dll(library, "table")
    for (module, name), address, signature in zip(in_capsules, addresses, signatures, strict=True):
        module.__pyx_capi__[name] = _new_capsule(address, signature, None)


def _c_types(signature):
    """The result's type and then each parameter's; and how many parameters are not Cython's own."""
    result, listed = re.fullmatch(r"(.*?) ?\((.*)\)", signature).groups()
    parameters = [] if listed == "void" else [part.strip() for part in listed.split(",")]
    types = [
        "void*" if "__pyx_opt_args" in part else part.removesuffix(" __pyx_skip_dispatch")
        for part in parameters
    ]
    n_arguments = sum("__pyx_" not in part for part in parameters)
    return ["PyObject*" if "*" in result else result, *types], n_arguments


def _taking(n_arguments, function):
    return lambda *arguments: function(*arguments[:n_arguments])

"""include/rocm_graph.h, for ctypes. A function that fails raises `Error`."""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_double, c_int, c_int32, c_int64, c_void_p
from typing import Any

from rocm_graph import _files
from rocm_graph._errors import Error

Numbers = POINTER(c_int64)
Pointers = POINTER(c_void_p)


class CTensor(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_char_p),
        ("shape", Numbers),
        ("rank", c_int64),
        ("bytes", c_int64),
    )


class CRange(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("min", c_int64), ("max", c_int64))


class CLayout(ctypes.Structure):
    _fields_ = (
        ("shape", Numbers),
        ("strides", Numbers),
        ("bytes", c_int64),
        ("shared_with", c_int32),
        ("depends_on_data", c_int32),
    )


# Each function's result and arguments. These fail with a status, or with a null pointer.
_FALLIBLE: dict[str, tuple[Any, ...]] = {
    "load": (c_void_p, c_char_p, c_int),
    "load_emulated": (c_void_p, c_char_p, c_char_p, c_char_p),
    "gpu_target": (c_char_p, c_int),
    "input": (c_int, c_void_p, c_int, POINTER(CTensor)),
    "output": (c_int, c_void_p, c_int, POINTER(CTensor)),
    "weight": (c_int, c_void_p, c_int, POINTER(CTensor)),
    "range_at": (c_int, c_void_p, c_int, POINTER(CRange)),
    "find_sizes": (c_int, c_void_p, POINTER(Numbers), Numbers),
    "input_layout": (c_int, c_void_p, Numbers, c_int, POINTER(CLayout)),
    "output_layout": (c_int, c_void_p, Numbers, c_int, POINTER(CLayout)),
    "run_sized": (c_int, c_void_p, c_void_p, Numbers, Pointers, Pointers),
    "wait": (c_int, c_void_p, c_void_p),
    "output_shape": (c_int, c_void_p, c_int, Numbers),
    "replace_weights": (c_int, c_void_p, Pointers),
    "allocate": (c_void_p, c_void_p, c_int64),
    "deallocate": (c_int, c_void_p, c_void_p),
    "upload": (c_int, c_void_p, c_void_p, c_void_p, c_void_p, c_int64),
    "download": (c_int, c_void_p, c_void_p, c_void_p, c_void_p, c_int64),
}
_INFALLIBLE: dict[str, tuple[Any, ...]] = {
    "free": (None, c_void_p),
    "target": (c_char_p, c_void_p),
    "prepare_microseconds": (c_double, c_void_p),
    "input_count": (c_int, c_void_p),
    "output_count": (c_int, c_void_p),
    "weight_count": (c_int, c_void_p),
    "range_count": (c_int, c_void_p),
    "fault_flags": (c_void_p, c_void_p, c_void_p),
    "last_error": (c_char_p,),
}


def _check(result: Any, function: Any, _arguments: Any) -> Any:
    if bool(result) == (function.restype is c_int):
        raise Error(library().rocm_graph_last_error().decode(errors="replace"))
    return result


@functools.cache
def library() -> ctypes.CDLL:
    opened = ctypes.CDLL(str(_files.runtime()))
    for name, (result, *arguments) in (_FALLIBLE | _INFALLIBLE).items():
        function = getattr(opened, f"rocm_graph_{name}")
        function.restype, function.argtypes = result, arguments
        if name in _FALLIBLE:
            function.errcheck = _check
    return opened


def gpu_target(device: int = 0) -> str:
    """The target that suits GPU number `device`, such as "gfx942"."""
    return str(library().rocm_graph_gpu_target(device).decode())

"""The GPU arrays of any library, through DLPack (dlpack.h), used in place."""

import contextlib
import ctypes
import math
from contextlib import AbstractContextManager
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from types import SimpleNamespace
from typing import Any

import numpy as np

from rocm_graph._errors import Error
from rocm_graph._session import ALIGNMENT, Allocation, Layout, Session, Shape, numpy_dtype

# DLDeviceType.
CPU, CUDA, ROCM = 1, 2, 10
# DLDataTypeCode and bits.
TYPES = {
    **{f"int{bits}": (0, bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (1, bits) for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (2, bits) for bits in (16, 32, 64)},
    "bfloat16": (4, 16),
    "bool": (6, 8),
    "float8_e4m3fn": (10, 8),
    "float8_e4m3fnuz": (11, 8),
    "float8_e5m2": (12, 8),
    "float8_e5m2fnuz": (13, 8),
    "float8_e8m0fnu": (14, 8),
}
NAMES = {code: name for name, code in TYPES.items()}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def tensor_in(capsule: object) -> DLTensor:
    return DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))


def device_of(session: Session) -> tuple[int, int]:
    if session.device is None:
        return CPU, 0
    return ROCM if session.target.startswith("gfx") else CUDA, session.device


class DeviceArray:
    """An output on the GPU. Any library's `from_dlpack` takes it with no copy."""

    def __init__(self, memory: Allocation, device: tuple[int, int], dtype: str, shape: Shape):
        self._memory, self._device = memory, device
        self.dtype, self.shape = dtype, shape

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._device

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: object = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or dl_device not in (None, self._device):
            raise BufferError("a DeviceArray cannot copy itself; copy what from_dlpack gives")
        # NumPy makes the capsule, since a deleter must work without Python. It reads no element.
        interface = {
            "version": 3,
            "data": (self._memory.address, False),
            "shape": self.shape,
            "typestr": f"<u{numpy_dtype(self.dtype).itemsize}",
        }
        owner = SimpleNamespace(__array_interface__=interface, memory=self._memory)
        capsule = np.asarray(owner).__dlpack__()
        tensor = tensor_in(capsule)
        tensor.device_type, tensor.device_id = self._device
        tensor.code, tensor.bits = TYPES[self.dtype]
        return capsule


class Borrowed:
    """Another library's array. The capsule is never consumed, so it releases that when it goes."""

    def __init__(self, capsule: object) -> None:
        self._capsule, tensor = capsule, tensor_in(capsule)
        self.dtype = NAMES.get((tensor.code, tensor.bits * tensor.lanes), "an unknown type")
        self.shape = tuple(tensor.shape[: tensor.rank])
        self._address = int((tensor.data or 0) + tensor.byte_offset)
        self._strides = tensor.strides[: tensor.rank] if tensor.strides else None

    def data_ptr(self) -> int:
        return self._address

    def suits(self, layout: Layout) -> bool:
        axes = zip(self.shape, self._strides or layout.strides, layout.strides, strict=True)
        is_dense = all(size == 1 or stride == wanted for size, stride, wanted in axes)
        return math.prod(self.shape) == 0 or (is_dense and self._address % ALIGNMENT == 0)


class DlpackMemory:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.device = device_of(session)

    def turn(self) -> AbstractContextManager[object]:
        return contextlib.nullcontext()

    def stream(self, given: int | None) -> int:
        return given or 0

    def must_wait(self, stream: int | None, out: object) -> bool:
        return stream is None or out is None

    def accept(self, value: Any, name: str, stream: int) -> Borrowed:
        if not hasattr(value, "__dlpack__") or value.__dlpack_device__() != self.device:
            raise Error(f"'{name}' must be an array on DLPack device {self.device}")
        # The producer makes this stream wait for its work. CUDA's default stream is called 1.
        number = {CPU: None, CUDA: stream or 1, ROCM: stream}[self.device[0]]
        return Borrowed(value.__dlpack__(stream=number))

    def place(self, accepted: Borrowed, layout: Layout, stream: int) -> Borrowed:
        if layout.shared_with is not None:
            raise Error(f"'{layout.name}' grows in place, but DLPack does not say what room it has")
        return self.borrow(accepted, layout)

    def borrow(self, accepted: Borrowed, layout: Layout) -> Borrowed:
        if not accepted.suits(layout):
            raise Error(f"'{layout.name}' must be row-major and aligned to {ALIGNMENT} bytes")
        return accepted

    def create(self, layout: Layout, shared: None) -> Allocation:
        return Allocation(self.session, layout.bytes)

    def result(self, buffer: Allocation, layout: Layout, shape: Shape, stream: int) -> Any:
        return DeviceArray(buffer, self.device, layout.dtype, shape)

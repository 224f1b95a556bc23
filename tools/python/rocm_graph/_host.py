"""NumPy arrays, which are copied to the device and back."""

import threading
from contextlib import AbstractContextManager
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from rocm_graph._errors import Error
from rocm_graph._session import Allocation, Layout, Session, Shape, numpy_dtype


def _pitched(layout: Layout) -> tuple[NDArray[Any], NDArray[Any]]:
    """Host memory like a shared buffer, and the port's elements in it."""
    dtype = numpy_dtype(layout.dtype)
    whole = np.empty(layout.bytes, np.uint8)
    strides = [stride * dtype.itemsize for stride in layout.strides]
    return whole, np.ndarray(layout.shape, dtype, whole, strides=strides)


class HostMemory:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._lock = threading.Lock()
        # Kept from run to run: allocating is slow, and a graph is replayed on the same addresses.
        self._inputs: dict[int, Allocation] = {}
        self._outputs: dict[int, Allocation] = {}

    def turn(self) -> AbstractContextManager[object]:
        return self._lock

    def stream(self, given: int | None) -> int:
        return given or 0

    def must_wait(self, stream: int | None, out: object) -> bool:
        return True

    def accept(self, value: Any, name: str, stream: int) -> NDArray[Any]:
        return np.asarray(value, order="C")

    def place(self, accepted: NDArray[Any], layout: Layout, stream: int) -> Allocation:
        source = accepted
        if layout.shared_with is not None:
            source, elements = _pitched(layout)
            elements[...] = accepted
        buffer = self._staging(self._inputs, layout)
        self.session.api.rocm_graph_upload(
            self.session.handle, stream, buffer.address, source.ctypes.data, source.nbytes
        )
        return buffer

    def borrow(self, accepted: Any, layout: Layout) -> NoReturn:
        raise Error("`out` is for GPU tensors; leave it out with NumPy arrays")

    def create(self, layout: Layout, shared: Allocation | None) -> Allocation:
        return shared or self._staging(self._outputs, layout)

    def result(self, buffer: Allocation, layout: Layout, shape: Shape, stream: int) -> Any:
        if layout.shared_with is None:
            whole = elements = np.empty(shape, numpy_dtype(layout.dtype))
        else:
            whole, elements = _pitched(layout)
        self.session.api.rocm_graph_download(
            self.session.handle, stream, whole.ctypes.data, buffer.address, whole.nbytes
        )
        return elements

    def _staging(self, buffers: dict[int, Allocation], layout: Layout) -> Allocation:
        buffer = buffers.get(layout.index)
        if buffer is None or buffer.size < layout.bytes:
            size = max(layout.bytes, 2 * buffer.size if buffer else 0)
            buffer = buffers[layout.index] = Allocation(self.session, size)
        return buffer

"""A loaded package, in terms of addresses and layouts."""

import functools
import os
import threading
import weakref
from collections import defaultdict
from collections.abc import Sequence
from ctypes import c_int64, c_void_p
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from rocm_graph import _files
from rocm_graph._command import AnyPath
from rocm_graph._errors import Error
from rocm_graph._library import CLayout, CRange, CTensor, Numbers, library

Shape = tuple[int, ...]
# The type, as any array library names it, and the shape of each input.
Signature = tuple[tuple[Any, Shape], ...]

ALIGNMENT = 16
# Enough for a decoder, whose cache has another length at every step.
MOST_BINDINGS = 4096


@dataclass(frozen=True)
class Port:
    """An input, an output or a replaceable weight."""

    name: str
    # NumPy's name, or that of ml_dtypes.
    dtype: str
    # The largest, if it varies.
    shape: Shape


@dataclass(frozen=True)
class Layout:
    """How a port lies in its buffer in one run."""

    index: int
    name: str
    dtype: str
    shape: Shape
    strides: Shape
    bytes: int
    shared_with: int | None
    depends_on_data: bool


@dataclass(frozen=True)
class Binding:
    """All that follows from the inputs' shapes."""

    sizes: Any
    inputs: tuple[Layout, ...]
    outputs: tuple[Layout, ...]
    depends_on_data: bool
    # Each input and output that share a buffer.
    shared: tuple[tuple[int, int], ...]


def name_of_dtype(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


def numpy_dtype(name: str) -> np.dtype[Any]:
    # It is slow to import, and most models need none of its types.
    return np.dtype(name if hasattr(np, name) else getattr(import_module("ml_dtypes"), name))


def pointers(addresses: Sequence[int | None]) -> Any:
    array = (c_void_p * len(addresses))()
    array[:] = list(addresses)
    return array


class Session:
    def __init__(self, package: AnyPath, device: int, emulate: bool | str) -> None:
        self.api = api = library()
        # None on the emulator.
        self.device = None if emulate else device
        if emulate:
            target = emulate.encode() if isinstance(emulate, str) else None
            program = bytes(_files.program())
            self.handle = api.rocm_graph_load_emulated(os.fsencode(package), target, program)
        else:
            self.handle = api.rocm_graph_load(os.fsencode(package), device)
        # At exit, another thread may still be running it.
        weakref.finalize(self, api.rocm_graph_free, self.handle).atexit = False

        self.target = str(api.rocm_graph_target(self.handle).decode())
        self.inputs, self.outputs, self.weights = map(self._ports, ("input", "output", "weight"))
        self.ranges: dict[str, tuple[int, int]] = {}
        for index in range(api.rocm_graph_range_count(self.handle)):
            api.rocm_graph_range_at(self.handle, index, found := CRange())
            self.ranges[found.name.decode()] = found.min, found.max
        # Held from a run to its wait, or another thread's sizes and faults could be taken for it.
        self.stream_locks: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)
        # A cycle would keep the GPU's memory until the next collection.
        self.bind = functools.lru_cache(MOST_BINDINGS)(
            functools.partial(Session._bind, weakref.proxy(self))
        )

    def run(self, stream: int, binding: Binding, inputs: Any, outputs: Any) -> None:
        self.api.rocm_graph_run_sized(self.handle, stream, binding.sizes, inputs, outputs)

    def fault_flags(self, stream: int) -> int | None:
        """The address of 16 bytes that a fault makes nonzero; None if there can be none."""
        return self.api.rocm_graph_fault_flags(self.handle, stream)  # type: ignore[no-any-return]

    def wait(self, stream: int) -> None:
        self.api.rocm_graph_wait(self.handle, stream)

    def output_shape(self, index: int) -> Shape:
        shape = (c_int64 * len(self.outputs[index].shape))()
        self.api.rocm_graph_output_shape(self.handle, index, shape)
        return tuple(shape)

    def replace_weights(self, addresses: Sequence[int | None]) -> None:
        self.api.rocm_graph_replace_weights(self.handle, pointers(addresses))

    def _ports(self, kind: str) -> tuple[Port, ...]:
        ports = []
        for index in range(getattr(self.api, f"rocm_graph_{kind}_count")(self.handle)):
            getattr(self.api, f"rocm_graph_{kind}")(self.handle, index, found := CTensor())
            shape = tuple(found.shape[: found.rank])
            ports.append(Port(found.name.decode(errors="replace"), found.type.decode(), shape))
        return tuple(ports)

    def _bind(self, signature: Signature) -> Binding:
        for port, (dtype, shape) in zip(self.inputs, signature, strict=True):
            if name_of_dtype(dtype) != port.dtype or len(shape) != len(port.shape):
                raise Error(
                    f"input '{port.name}' must be {port.dtype} of rank {len(port.shape)}, "
                    f"not {name_of_dtype(dtype)}{list(shape)}"
                )
        shapes: list[Any] = [(c_int64 * len(shape))(*shape) for _, shape in signature]
        sizes = (c_int64 * len(self.ranges))()
        self.api.rocm_graph_find_sizes(self.handle, (Numbers * len(shapes))(*shapes), sizes)
        inputs = self._layouts(self.inputs, self.api.rocm_graph_input_layout, sizes)
        outputs = self._layouts(self.outputs, self.api.rocm_graph_output_layout, sizes)
        shared = tuple(
            (i, x.shared_with) for i, x in enumerate(inputs) if x.shared_with is not None
        )
        return Binding(sizes, inputs, outputs, any(x.depends_on_data for x in outputs), shared)

    def _layouts(self, ports: Sequence[Port], query: Any, sizes: Any) -> tuple[Layout, ...]:
        layouts = []
        for index, port in enumerate(ports):
            require_whole_bytes(port)
            shape, strides = ((c_int64 * len(port.shape))() for _ in range(2))
            query(self.handle, sizes, index, found := CLayout(shape, strides))
            shared_with = found.shared_with if found.shared_with >= 0 else None
            layouts.append(
                Layout(
                    index,
                    port.name,
                    port.dtype,
                    tuple(shape),
                    tuple(strides),
                    found.bytes,
                    shared_with,
                    bool(found.depends_on_data),
                )
            )
        return tuple(layouts)


def require_whole_bytes(port: Port) -> None:
    """Array libraries give each element a byte, where a package packs them."""
    if port.dtype in ("int2", "uint2", "int4", "uint4") or port.dtype[:7] in ("float4_", "float6_"):
        raise Error(f"'{port.name}' is {port.dtype}, which is packed; pass it through the C API")


class Allocation:
    """Device memory. It keeps its session loaded."""

    def __init__(self, session: Session, size: int) -> None:
        self.size = size
        self.address = int(session.api.rocm_graph_allocate(session.handle, size))
        weakref.finalize(self, Allocation._free, session, self.address).atexit = False

    def data_ptr(self) -> int:
        return self.address

    @staticmethod
    def _free(session: Session, address: int) -> None:
        session.api.rocm_graph_deallocate(session.handle, address)

"""Runs a package on PyTorch's tensors and stream, through include/rocm_graph.h."""

import ctypes
from collections.abc import Callable, Mapping
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch

from benchmarks import gpu

# As a float or an integer, a run of this byte is far from any right answer.
POISON = 0x7B


class SessionError(Exception):
    """The runtime refused, or a kernel failed."""


class _CTensor(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_char_p),
        ("shape", POINTER(c_int64)),
        ("rank", c_int64),
        ("bytes", c_int64),
    )


@dataclass(frozen=True)
class Port:
    name: str
    dtype: torch.dtype
    shape: tuple[int, ...]


def _open(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path.resolve()))
    for name, result, arguments in (
        ("load", c_void_p, [c_char_p, c_int]),
        ("free", None, [c_void_p]),
        ("input_count", c_int, [c_void_p]),
        ("output_count", c_int, [c_void_p]),
        ("input", c_int, [c_void_p, c_int, POINTER(_CTensor)]),
        ("output", c_int, [c_void_p, c_int, POINTER(_CTensor)]),
        ("run", c_int, [c_void_p, c_void_p, POINTER(c_void_p), POINTER(c_void_p)]),
        ("wait", c_int, [c_void_p, c_void_p]),
        ("prepare_microseconds", c_double, [c_void_p]),
        ("last_error", c_char_p, []),
    ):
        function = getattr(library, f"rocm_graph_{name}")
        function.restype, function.argtypes = result, arguments
    return library


class Session:
    def __init__(self, library: Path, package: Path) -> None:
        self._library = _open(library)
        self._handle = self._library.rocm_graph_load(bytes(package), 0)
        self._check(not self._handle)
        self.prepare_us = float(self._library.rocm_graph_prepare_microseconds(self._handle))
        self._inputs = self._ports("input")
        self.outputs = {
            port.name: torch.empty(port.shape, dtype=port.dtype, device=gpu.DEVICE)
            for port in self._ports("output")
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._library.rocm_graph_free(self._handle)
        self.outputs = {}

    def bind(self, feeds: Mapping[str, torch.Tensor]) -> Callable[[], None]:
        """Returns a function that queues one run. `feeds` must outlive it."""
        for port in self._inputs:
            fed = feeds[port.name]
            if Port(port.name, fed.dtype, tuple(fed.shape)) != port or not fed.is_contiguous():
                raise SessionError(f"the package takes {port}, not {fed.dtype} {fed.shape}")
        inputs = (c_void_p * len(self._inputs))(*(feeds[p.name].data_ptr() for p in self._inputs))
        outputs = (c_void_p * len(self.outputs))(*(t.data_ptr() for t in self.outputs.values()))
        stream = gpu.stream()
        return lambda: self._check(
            self._library.rocm_graph_run(self._handle, stream, inputs, outputs)
        )

    def run(self, feeds: Mapping[str, torch.Tensor]) -> list[torch.Tensor]:
        """Runs once and waits. An element that no kernel wrote comes back poisoned."""
        for output in self.outputs.values():
            output.view(-1).view(torch.uint8).fill_(POISON)
        self.bind(feeds)()
        self._check(self._library.rocm_graph_wait(self._handle, gpu.stream()))
        return list(self.outputs.values())

    def _ports(self, kind: str) -> list[Port]:
        ports = []
        for index in range(getattr(self._library, f"rocm_graph_{kind}_count")(self._handle)):
            tensor = _CTensor()
            self._check(getattr(self._library, f"rocm_graph_{kind}")(self._handle, index, tensor))
            shape = tuple(tensor.shape[axis] for axis in range(tensor.rank))
            ports.append(Port(tensor.name.decode(), getattr(torch, tensor.type.decode()), shape))
        return ports

    def _check(self, failed: int) -> None:
        if failed:
            raise SessionError(self._library.rocm_graph_last_error().decode(errors="replace"))

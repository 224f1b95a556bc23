"""Runs the kernels that `rocm-graph optimize` generated.

An eager model is often bound by the host, where even a view of a tensor takes microseconds. So
these pass addresses straight to the runtime, and reshape nothing.
"""

import functools
import json
import math
import warnings
from ctypes import c_int64, c_void_p
from pathlib import Path

import torch
from torch import Tensor

from rocm_graph._command import AnyPath
from rocm_graph._library import gpu_target
from rocm_graph._session import ALIGNMENT, Session, Shape, name_of_dtype
from rocm_graph._torch import TorchMemory, keeping_device

# A subclass, such as a sharded or a quantized tensor, need not hold its values at its address.
PLAIN_TYPES = frozenset({Tensor, torch.nn.Parameter})


class ReplacementWarning(UserWarning):
    """A generated kernel is not used."""


def report(work: str, reason: str) -> None:
    warnings.warn(f"rocm_graph leaves {work} as it was: {reason}", ReplacementWarning, stacklevel=2)


def _dense(x: Tensor) -> Tensor:
    if x.is_contiguous() and x.data_ptr() % ALIGNMENT == 0 and not x.is_neg():
        return x
    return x.clone(memory_format=torch.contiguous_format)


def _dense_by_token(x: Tensor) -> Tensor:
    """Of [batch, heads, tokens, width], laid out as a projection leaves it."""
    _, heads, tokens, width = x.shape
    is_in_order = x.stride() == (tokens * heads * width, width, heads * width, 1)
    if is_in_order and x.data_ptr() % ALIGNMENT == 0 and not x.is_neg():
        return x
    return _dense(x.transpose(1, 2)).transpose(1, 2)


class _Launcher:
    """A package at one number of rows. Its caller answers for each tensor's size and layout."""

    def __init__(self, session: Session, rows: int) -> None:
        self._session, self._memory = session, TorchMemory(session)
        self._sizes = (c_int64 * 1)(rows)
        self._reads, self._writes = c_void_p * len(session.inputs), c_void_p * len(session.outputs)

    def __call__(self, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        session, address = self._session, Tensor.data_ptr
        if session.device is not None and session.device != torch.cuda.current_device():
            with self._memory.turn():
                return self(inputs, outputs)
        reads, writes = self._reads(*map(address, inputs)), self._writes(*map(address, outputs))
        stream = self._memory.stream(None)
        session.api.rocm_graph_run_sized(session.handle, stream, self._sizes, reads, writes)


class Kernels:
    """The kernels of a plugin. Each operator gives None for tensors that none was made for."""

    def __init__(self, folder: AnyPath, *, emulate: bool = False) -> None:
        self._folder, self._emulate = Path(folder), emulate
        manifest = json.loads((self._folder / "kernels.json").read_text())
        self._target, self._entries = manifest["target"], manifest["kernels"]
        self._find = functools.lru_cache(4096)(self._search)
        self._load = functools.cache(self._open)
        self._scalar = functools.cache(
            lambda value, device: torch.tensor([value], dtype=torch.float32, device=device)
        )

    def __deepcopy__(self, memo: object) -> "Kernels":
        return self

    def rms_norm(self, x: Tensor, weight: Tensor, epsilon: float) -> Tensor | None:
        results = self._norm("rms_norm", [x], weight, epsilon)
        return results[0] if results else None

    def add_rms_norm(
        self, x: Tensor, residual: Tensor, weight: Tensor, epsilon: float
    ) -> tuple[Tensor, Tensor] | None:
        """The norm of the sum, and the sum."""
        results = self._norm("add_rms_norm", [x, residual], weight, epsilon)
        return (results[0], results[1]) if results else None

    def silu_mul(self, gate: Tensor, up: Tensor) -> Tensor | None:
        launch = gate.shape == up.shape and self._launcher("silu_mul", gate.shape, 1, gate, up)
        if not launch:
            return None
        launch([gate := _dense(gate), _dense(up)], [y := torch.empty_like(gate)])
        return y

    def silu_and_mul(self, x: Tensor) -> Tensor | None:
        """Each row is a gate, and then what it multiplies."""
        shape = *x.shape[:-1], x.shape[-1] // 2
        launch = x.shape[-1] % 2 == 0 and self._launcher("silu_and_mul", shape, 1, x)
        if not launch:
            return None
        launch([_dense(x)], [y := x.new_empty(shape)])
        return y

    def rotary(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor | None:
        """[batch, heads, tokens, width] by [batch or 1, tokens, width], turning half by half."""
        results = self.rotary_each([x], cos, sin)
        return results[0] if results else None

    def rotary_each(self, tensors: list[Tensor], cos: Tensor, sin: Tensor) -> list[Tensor]:
        """`rotary` of all of them, or of none."""
        if cos.ndim != 3 or cos.shape != sin.shape:
            return []
        tables, tokens, width = cos.shape
        work = []
        for x in tensors:
            if len(shape := x.shape) != 4:
                return []
            batch, heads, *rest = shape
            if rest != [tokens, width] or tables not in (1, batch):
                return []
            launch = None
            if tables != batch:
                row = batch, heads, width
                launch = self._launcher("batched_rotary", (tokens, *row), 3, x, cos, sin)
            if not launch:
                launch = self._launcher("rotary", (batch, tokens, heads, width), 2, x, cos, sin)
                if not launch:
                    return []
                if tables != batch:
                    cos, sin = (_dense(each.expand(batch, -1, -1)) for each in (cos, sin))
                    tables = batch
            work.append((launch, [_dense_by_token(x), _dense(cos), _dense(sin)]))
        results = []
        for launch, inputs in work:
            # The result gets the input's strides.
            launch(inputs, [y := torch.empty_like(inputs[0])])
            results.append(y)
        return results

    def _norm(self, name: str, terms: list[Tensor], weight: Tensor, epsilon: float) -> list[Tensor]:
        shape = terms[0].shape
        fits = shape and weight.shape == (shape[-1],) and terms[-1].shape == shape and epsilon >= 0
        launch = fits and self._launcher(name, shape, 1, weight, *terms)
        if not launch:
            return []
        terms = list(map(_dense, terms))
        results = list(map(torch.empty_like, terms))
        launch([*terms, _dense(weight), self._scalar(epsilon, weight.device)], results)
        return results

    def _launcher(
        self, name: str, shape: Shape, rank: int, first: Tensor, *others: Tensor
    ) -> _Launcher | None:
        """The last `rank` extents of the result's `shape` are a row."""
        dtype, device = first.dtype, first.device
        for x in others:
            if x.dtype is not dtype or x.device != device or type(x) not in PLAIN_TYPES:
                return None
        return self._find(name, dtype, device, shape, rank) if type(first) in PLAIN_TYPES else None

    def _search(
        self, name: str, dtype: torch.dtype, device: torch.device, shape: Shape, rank: int
    ) -> _Launcher | None:
        wanted, rows = (name, name_of_dtype(dtype), list(shape[-rank:])), math.prod(shape[:-rank])
        # Each is loaded now, as another number of rows may first come while a graph is captured.
        loaded = [
            (self._load(entry["file"], device), entry["rows"])
            for entry in self._entries
            if (entry["operator"], entry["type"], entry["row"]) == wanted
        ]
        for session, (least, most) in loaded:
            if session and least <= rows <= most:
                return _Launcher(session, rows)
        return None

    def _open(self, file: str, device: torch.device) -> Session | None:
        if device.type != ("cpu" if self._emulate else "cuda"):
            return None
        with keeping_device(device.index):
            if not self._emulate and (target := gpu_target(device.index)) != self._target:
                report("the model", f"the plugin is for {self._target}, and this GPU is {target}")
                return None
            return Session(self._folder / file, device.index or 0, self._emulate)

"""Runs the kernels that `rocm-graph optimize` generated.

An eager model is often bound by the host, where even a view of a tensor takes microseconds. So
these pass addresses straight to the runtime, and reshape nothing.
"""

import functools
import json
import math
import warnings
from pathlib import Path

import torch
from torch import Tensor

from rocm_graph._command import AnyPath
from rocm_graph._library import gpu_target
from rocm_graph._session import ALIGNMENT, Session, Shape, name_of_dtype, pointers
from rocm_graph._torch import TorchMemory, keeping_device


class ReplacementWarning(UserWarning):
    """A generated kernel is not used."""


def report(work: str, reason: str) -> None:
    warnings.warn(f"rocm_graph leaves {work} as it was: {reason}", ReplacementWarning, stacklevel=2)


def _dense(x: Tensor) -> Tensor:
    if x.is_contiguous() and x.data_ptr() % ALIGNMENT == 0 and not x.is_neg():
        return x
    return x.clone(memory_format=torch.contiguous_format)


class _Launcher:
    """A package at one number of rows. Its caller answers for each tensor's size and layout."""

    def __init__(self, session: Session, rows: int) -> None:
        self._session, self._memory = session, TorchMemory(session)
        shapes = [(rows, *p.shape[1:]) if len(p.shape) > 1 else p.shape for p in session.inputs]
        types = [port.dtype for port in session.inputs]
        self._binding = session.bind(tuple(zip(types, shapes, strict=True)))

    def __call__(self, inputs: list[Tensor], outputs: list[Tensor]) -> None:
        if self._session.device is not None and self._session.device != torch.cuda.current_device():
            with self._memory.turn():
                return self(inputs, outputs)
        reads, writes = (pointers([x.data_ptr() for x in side]) for side in (inputs, outputs))
        self._session.run(self._memory.stream(None), self._binding, reads, writes)


class Kernels:
    """The kernels of a plugin. Each operator gives None for tensors that none was made for."""

    def __init__(self, folder: AnyPath, *, emulate: bool = False) -> None:
        self._folder, self._emulate = Path(folder), emulate
        manifest = json.loads((self._folder / "kernels.json").read_text())
        self._target, self._entries = manifest["target"], manifest["kernels"]
        self._find = functools.lru_cache(4096)(self._search)
        self._load = functools.cache(self._open)
        self._epsilons: dict[tuple[float, torch.device], Tensor] = {}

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
        if cos.ndim != 3 or cos.shape != sin.shape or any(x.ndim != 4 for x in tensors):
            return []
        batch, (tables, tokens, width) = tensors[0].shape[0], cos.shape
        launches = []
        for x in tensors:
            heads = x.shape[1]
            fits = x.shape == (batch, heads, tokens, width) and tables in (1, batch)
            shape = batch, tokens, heads, width
            if not (launch := fits and self._launcher("rotary", shape, 2, x, cos, sin)):
                return []
            launches.append(launch)
        angles = [_dense(x if tables == batch else x.expand(batch, -1, -1)) for x in (cos, sin)]
        results = []
        for x, launch in zip(tensors, launches, strict=True):
            # In memory, as a projection leaves it.
            by_token = _dense(x.transpose(1, 2))
            launch([by_token, *angles], [y := torch.empty_like(by_token)])
            results.append(y.transpose(1, 2))
        return results

    def _norm(self, name: str, terms: list[Tensor], weight: Tensor, epsilon: float) -> list[Tensor]:
        shape, device = terms[0].shape, weight.device
        fits = weight.shape == shape[-1:] and terms[-1].shape == shape and epsilon >= 0
        launch = fits and self._launcher(name, shape, 1, weight, *terms)
        if not launch:
            return []
        if (key := (epsilon, device)) not in self._epsilons:
            self._epsilons[key] = torch.tensor([epsilon], dtype=torch.float32, device=device)
        terms = [_dense(x) for x in terms]
        results = [torch.empty_like(x) for x in terms]
        launch([*terms, _dense(weight), self._epsilons[key]], results)
        return results

    def _launcher(
        self, name: str, shape: Shape, rank: int, first: Tensor, *others: Tensor
    ) -> _Launcher | None:
        """The last `rank` extents of the result's `shape` are a row."""
        dtype, device = first.dtype, first.device
        for x in others:
            if x.dtype != dtype or x.device != device:
                return None
        return self._find(name, dtype, device, shape, rank)

    def _search(
        self, name: str, dtype: torch.dtype, device: torch.device, shape: Shape, rank: int
    ) -> _Launcher | None:
        wanted, rows = (name, name_of_dtype(dtype), list(shape[-rank:])), math.prod(shape[:-rank])
        for entry in self._entries:
            least, most = entry["rows"]
            if (entry["operator"], entry["type"], entry["row"]) == wanted and least <= rows <= most:
                session = self._load(entry["file"], device)
                return _Launcher(session, rows) if session else None
        return None

    def _open(self, file: str, device: torch.device) -> Session | None:
        if device.type != ("cpu" if self._emulate else "cuda"):
            return None
        with keeping_device(device.index):
            if not self._emulate and (target := gpu_target(device.index)) != self._target:
                report("the model", f"the plugin is for {self._target}, and this GPU is {target}")
                return None
            return Session(self._folder / file, device.index or 0, self._emulate)

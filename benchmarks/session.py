"""Runs a package on PyTorch's tensors and stream, always into the same outputs."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Self

import torch

import rocm_graph
from benchmarks import gpu
from benchmarks.compiler import use_build

# As a float or an integer, a run of this byte is far from any right answer.
POISON = 0x7B


class Session:
    def __init__(self, library: Path, package: Path, caches: Collection[str] = ()) -> None:
        """`caches` are the inputs that the package extends in place. Each run gets new ones."""
        use_build(library.parents[1])
        self._model = rocm_graph.load(package)
        self.prepare_us = self._model.prepare_microseconds
        self._caches = caches
        self.outputs = {
            port.name: torch.empty(port.shape, dtype=getattr(torch, port.dtype), device=gpu.DEVICE)
            for port in self._model.outputs
            if not caches
        }
        self._bound: rocm_graph.BoundRun

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Frees the GPU's memory, which nothing that `bind` returned holds."""
        vars(self).clear()

    def bind(self, feeds: Mapping[str, torch.Tensor]) -> gpu.Run:
        """Returns a function that queues one run, on the `feeds` that were bound last."""
        self._bound = self._bind(feeds)
        return lambda: self._bound()

    def run(self, feeds: Mapping[str, torch.Tensor]) -> list[torch.Tensor]:
        """Runs once and waits. An element that no kernel wrote comes back poisoned."""
        bound = self._bind(feeds)
        for output in filter(torch.Tensor.is_contiguous, bound.outputs):
            _poison(output)
        bound()
        bound.wait()
        return bound.outputs

    def _bind(self, feeds: Mapping[str, torch.Tensor]) -> rocm_graph.BoundRun:
        inputs = [
            _with_room(feeds[port.name], port.shape)
            if port.name in self._caches
            else feeds[port.name]
            for port in self._model.inputs
        ]
        return self._model.bind(inputs, out=list(self.outputs.values()) or None)


def _poison(tensor: torch.Tensor) -> torch.Tensor:
    tensor.view(-1).view(torch.uint8).fill_(POISON)
    return tensor


def _with_room(cache: torch.Tensor, capacity: tuple[int, ...]) -> torch.Tensor:
    return _poison(cache.new_empty(capacity))[tuple(map(slice, cache.shape))].copy_(cache)

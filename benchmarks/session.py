"""Runs a package on PyTorch's tensors and stream, always into the same outputs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

import torch

import rocm_graph
from benchmarks import gpu
from benchmarks.compiler import use_build

# As a float or an integer, a run of this byte is far from any right answer.
POISON = 0x7B


class Session:
    def __init__(self, library: Path, package: Path) -> None:
        use_build(library.parents[1])
        self._model = rocm_graph.load(package)
        self.prepare_us = self._model.prepare_microseconds
        self.outputs = {
            port.name: torch.empty(port.shape, dtype=getattr(torch, port.dtype), device=gpu.DEVICE)
            for port in self._model.outputs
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
        for output in self.outputs.values():
            output.view(-1).view(torch.uint8).fill_(POISON)
        bound = self._bind(feeds)
        bound()
        bound.wait()
        return bound.outputs

    def _bind(self, feeds: Mapping[str, torch.Tensor]) -> rocm_graph.BoundRun:
        inputs = [feeds[port.name] for port in self._model.inputs]
        return self._model.bind(inputs, out=list(self.outputs.values()))

"""PyTorch's side of a comparison: eager, `torch.compile`, and a graph replay of that."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch._dynamo
import torch._inductor.config

from benchmarks import gpu


class _StoppedBeforeRunningError(Exception):
    pass


@dataclass
class Times:
    microseconds: dict[str, float] = field(default_factory=dict)
    # Why a way of running is missing above, or ran without freezing.
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        times = self.microseconds | {"torch": min(self.microseconds.values())}
        fields = {f"{way}_us": round(value, 2) for way, value in times.items()}
        return fields | {"notes": self.notes} if self.notes else fields


class Baseline:
    """One model at the precision in force. Call its methods with gradients off."""

    def __init__(self, model: torch.nn.Module) -> None:
        self._model = model
        self._times = Times()
        self._may_run = False
        self._freezing = True
        self._compiled = self._wrap()

    def compile(self, inputs: Sequence[torch.Tensor]) -> None:
        """Does Inductor's slow work, and stops before the first run. That run tunes kernels by
        timing them, so it belongs in `time`, which has the GPU to itself."""
        with contextlib.suppress(_StoppedBeforeRunningError):
            self._call(inputs)

    def time(self, inputs: Sequence[torch.Tensor]) -> Times:
        self._may_run = True
        times = self._times.microseconds
        times["eager"] = gpu.median_microseconds(lambda: self._model(*inputs))
        self._call(inputs)
        run = self._model if self._compiled is None else self._compiled
        if self._compiled is not None:
            times["compile"] = gpu.median_microseconds(lambda: run(*inputs))
        try:
            times["replay"] = gpu.replay_microseconds(lambda: run(*inputs))
        except RuntimeError as error:
            self._note("graph capture", error)
        return self._times

    def _wrap(self) -> Callable[..., object] | None:
        def backend(graph: Any, examples: Any) -> Callable[..., object]:
            compiled = torch._dynamo.lookup_backend("inductor")(graph, examples)

            def run(*arguments: Any) -> object:
                if not self._may_run:
                    raise _StoppedBeforeRunningError
                return compiled(*arguments)

            return run

        wrapped: Callable[..., object] = torch.compile(self._model, backend=backend, dynamic=False)
        return wrapped

    def _call(self, inputs: Sequence[torch.Tensor]) -> None:
        """Calls the compiled model. If that fails, drops freezing, and then compilation."""
        while self._compiled is not None:
            torch._inductor.config.freezing = self._freezing
            try:
                self._compiled(*inputs)
                return
            except _StoppedBeforeRunningError:
                raise
            except Exception as error:
                self._note("freezing" if self._freezing else "torch.compile", error)
                self._compiled = self._wrap() if self._freezing else None
                self._freezing = False

    def _note(self, what: str, error: Exception) -> None:
        self._times.notes.append(f"{what} failed: {' '.join(str(error).split())[:200]}")

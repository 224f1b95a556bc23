"""PyTorch's side of a comparison: eager, `torch.compile`, and a graph replay of that."""

import contextlib
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch._dynamo
import torch._inductor.config

from benchmarks import gpu, inductor
from benchmarks.pool import Link, is_out_of_room

TRIAL_RUNS = 5
# Shorter runs are cheap to repeat, and vary more.
SHORTEST_TRIAL_US = 1000


class _StoppedBeforeRunningError(Exception):
    pass


class _NotWholeError(Exception):
    """The model is not one graph."""


@dataclass
class Times:
    # Each run's time, for each way of running.
    microseconds: dict[str, list[float]] = field(default_factory=dict)
    # Why a way of running is missing above, or ran without freezing.
    notes: list[str] = field(default_factory=list)
    runs: int = gpu.RUNS

    def median(self, way: str) -> float:
        return statistics.median(self.microseconds[way])

    def as_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = {f"{w}_us": round(self.median(w), 2) for w in self.microseconds}
        fields["torch_us"] = min(fields.values())
        lost = [way for way, runs in self.microseconds.items() if len(runs) < self.runs]
        extras = {"lost_trial": lost, "notes": self.notes}
        return fields | {key: value for key, value in extras.items() if value}


class Baseline:
    """One model at the precision in force. Call its methods with gradients off."""

    def __init__(self, model: torch.nn.Module, link: Link) -> None:
        self._model, self._link = model, link
        self._times = Times()
        self._may_run = False
        self._freezing = self._whole = True
        self._compiled: Callable[..., object] | None = self._wrap()

    def compile(self, inputs: Sequence[torch.Tensor]) -> None:
        """Does Inductor's slow work, for which only the inputs' shapes matter, and stops before
        the first run. That run tunes kernels by timing them, so it belongs in `time`."""
        try:
            with contextlib.suppress(_StoppedBeforeRunningError):
                self._call([gpu.placeholder(tensor) for tensor in inputs])
        except _NotWholeError:
            # Compiling a model in pieces means running it, so that is left to `time` too.
            self._whole = False
            self._compiled = self._wrap()
            # Others would wait there while Inductor sets itself up, unless it has done so.
            Baseline(torch.nn.ReLU(), self._link).compile([torch.empty(1024, device="meta")])

    def time(
        self, inputs: Sequence[torch.Tensor], trials: bool = False, runs: int = gpu.RUNS
    ) -> Times:
        """With `trials`, a slow way of running stops after a few runs unless it is the fastest."""
        self._may_run = True
        times, ways = self._times, {}
        times.runs, trials = runs, trials and runs > TRIAL_RUNS

        def start(way: str, run: gpu.Run) -> None:
            first = TRIAL_RUNS if trials else runs
            times.microseconds[way] = gpu.microseconds(run, first, gpu.warm_ups_for(runs))
            ways[way] = run

        with gpu.turn(self._link):
            start("eager", lambda: self._model(*inputs))
        with gpu.turn(self._link):
            self._call(inputs)
            model = self._model if self._compiled is None else self._compiled
            if self._compiled is not None:
                start("compile", lambda: model(*inputs))
        with gpu.turn(self._link):
            try:
                start("replay", gpu.capture(lambda: model(*inputs)))
            except RuntimeError as error:
                self._note("graph capture", error)
                self._link.reusable = False  # PyTorch may think that it is still capturing.
            fastest = min(ways, key=times.median)
            for way, run in ways.items():
                if trials and (way == fastest or times.median(way) < SHORTEST_TRIAL_US):
                    times.microseconds[way] += gpu.microseconds(run, runs - TRIAL_RUNS, 1)
        return times

    def _wrap(self) -> Callable[..., object]:
        def backend(graph: Any, examples: Any) -> Callable[..., object]:
            compiled = inductor.compile_graph(graph, examples, self._link)

            def run(*arguments: Any) -> object:
                if not self._may_run:
                    raise _StoppedBeforeRunningError
                return compiled(*arguments)

            return run

        wrapped: Callable[..., object] = torch.compile(
            self._model, backend=backend, dynamic=False, fullgraph=self._whole
        )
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
                traced = isinstance(error, torch._dynamo.exc.BackendCompilerFailed)
                if not traced and not self._may_run:
                    raise _NotWholeError from error
                self._note("freezing" if self._freezing else "torch.compile", error)
                self._compiled = self._wrap() if self._freezing else None
                self._freezing = False

    def _note(self, what: str, error: Exception) -> None:
        if is_out_of_room(str(error)):
            raise error  # Other jobs may be the cause, and PyTorch must not be slower for that.
        self._times.notes.append(f"{what} failed: {' '.join(str(error).split())[:200]}")

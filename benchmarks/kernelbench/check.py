"""Decides whether a package computes what its PyTorch model does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from benchmarks import accuracy
from benchmarks.kernelbench.method import FLOAT64_MARGIN
from benchmarks.kernelbench.problem import converted

SAMPLE_ELEMENTS = 4096


@dataclass
class Verdict:
    correct: bool
    error: accuracy.Error
    # PyTorch's own error against float64, where float64 was consulted.
    torch_error: accuracy.Error | None
    # Some of PyTorch's output, to see whether it depends on the input at all.
    sample: list[float]

    def as_json(self) -> dict[str, Any]:
        fields = {"correct": self.correct, "error": self.error.as_json()}
        if self.torch_error is None:
            return fields
        return fields | {"against": "float64", "torch_error": self.torch_error.as_json()}


def judge(
    got: Sequence[torch.Tensor],
    model: torch.nn.Module,
    inputs: Sequence[torch.Tensor],
    tolerance: float,
) -> Verdict:
    want = model(*inputs)
    sample = [value for output in want for value in _sample(output)]
    error = accuracy.measure(got, want)
    if error.within(tolerance):
        return Verdict(True, error, None, sample)
    try:
        exact = _run_in_float64(model, inputs)
    except RuntimeError as failure:
        raise RuntimeError(f"off by {error}, and float64 cannot decide: {failure}") from failure
    ours, theirs = accuracy.measure(got, exact), accuracy.measure(want, exact)
    # An infinite error of PyTorch's excuses nothing.
    limits = [FLOAT64_MARGIN * e if tolerance < e < float("inf") else tolerance for e in theirs]
    correct = all(value <= limit for value, limit in zip(ours, limits, strict=True))
    return Verdict(correct, ours, theirs, sample)


def _run_in_float64(
    model: torch.nn.Module, inputs: Sequence[torch.Tensor]
) -> Sequence[torch.Tensor]:
    def widen(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.double() if tensor.is_floating_point() else tensor

    torch.cuda.empty_cache()
    searching, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, False
    try:
        return tuple(converted(model, widen)(*map(widen, inputs)))
    finally:
        torch.backends.cudnn.benchmark = searching


def _sample(output: torch.Tensor) -> list[float]:
    return list(output.reshape(-1)[:: max(1, output.numel() // SAMPLE_ELEMENTS)].tolist())

"""Decides whether a package computes what its PyTorch model does."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from benchmarks import accuracy, gpu
from benchmarks.kernelbench.method import FLOAT64_MARGIN
from rocm_graph.problems.problem import Problem, Tensors

SAMPLE_ELEMENTS = 4096


@dataclass
class Verdict:
    correct: bool
    error: accuracy.Error
    # Some of PyTorch's output, to see whether it depends on the input at all.
    sample: list[float]
    # PyTorch's own error against float64, where float64 was consulted.
    torch_error: accuracy.Error | None = None
    details: dict[str, Any] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        fields = {"correct": self.correct, "error": self.error.as_json()}
        if self.torch_error:
            fields |= {"against": "float64", "torch_error": self.torch_error.as_json()}
        return fields | self.details


def judge(
    run: Callable[[Tensors], Tensors], problem: Problem, scale: float, tolerance: float
) -> Verdict:
    verdict = _judge_once(run, problem, scale, tolerance)
    overflowed = verdict.torch_error and verdict.torch_error.element == math.inf
    if not verdict.correct and overflowed and scale > 1:
        # Where a running product overflows depends on its grouping, so there is no right answer.
        verdict = _judge_once(run, problem, math.sqrt(scale), tolerance)
        verdict.details["scale"] = round(math.sqrt(scale), 3)
    return verdict


def _judge_once(
    run: Callable[[Tensors], Tensors], problem: Problem, scale: float, tolerance: float
) -> Verdict:
    inputs = problem.inputs(gpu.DEVICE, scale)
    got, want = run(inputs), problem.run(inputs)
    sample = [value for output in want for value in _sample(output)]
    error = accuracy.measure(got, want)
    if error.within(tolerance):
        return Verdict(True, error, sample)
    try:
        exact = _run_in_float64(problem, inputs)
    except RuntimeError as failure:
        raise RuntimeError(f"off by {error}, and float64 cannot decide: {failure}") from failure
    ours, theirs = accuracy.measure(got, exact), accuracy.measure(want, exact)
    # An infinite error of PyTorch's excuses nothing.
    limits = [FLOAT64_MARGIN * e if tolerance < e < math.inf else tolerance for e in theirs]
    correct = all(value <= limit for value, limit in zip(ours, limits, strict=True))
    verdict = Verdict(correct, ours, sample, theirs)
    if not correct:
        for name, outputs in (("misses", got), ("torch_misses", want)):
            verdict.details[name] = accuracy.count_misses(outputs, exact, tolerance)
    return verdict


def _run_in_float64(problem: Problem, inputs: list[torch.Tensor]) -> Tensors:
    torch.cuda.empty_cache()
    searching, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, False
    try:
        return problem.run_in_float64(inputs)
    finally:
        torch.backends.cudnn.benchmark = searching


def _sample(output: torch.Tensor) -> list[float]:
    return list(output.reshape(-1)[:: max(1, output.numel() // SAMPLE_ELEMENTS)].tolist())

"""Checks a model with its published weights on the emulator, and reports on its AMD code."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks import accuracy
from benchmarks.compiler import Compiler
from benchmarks.models.catalog import TOLERANCE, Model, dim_flags, label, run_onnx_runtime

TARGETS = ("gfx942", "gfx1100")


def compile_at_full_size(
    model: Model, path: Path, compiler: Compiler, scratch: Path
) -> Iterator[dict[str, Any]]:
    """A kernel that spills registers to scratch memory fails this check."""
    package = scratch / "full.rxp"
    for dims in model.full:
        for target in TARGETS:
            seconds = compiler.compile(path, target, package, dim_flags(dims))
            kernels = compiler.inspect(package)["kernels"]
            scratch_bytes = max(kernel["scratch_bytes"] for kernel in kernels)
            yield {
                "model": label(model, dims),
                "device": f"{target}, not run",
                "passed": scratch_bytes == 0,
                "compile_s": round(seconds, 1),
                "kernels": len(kernels),
                "scratch_bytes": scratch_bytes,
            }


def run_at_small_size(
    model: Model, path: Path, compiler: Compiler, scratch: Path
) -> Iterator[dict[str, Any]]:
    inputs = model.inputs(model.small)
    want = run_onnx_runtime(path, inputs)
    feeds = []
    for name, values in inputs.items():
        np.save(scratch / f"{name}.npy", values)
        feeds += ["--input", f"{name}={scratch / name}.npy"]
    for target in TARGETS:
        package, outputs = scratch / "small.rxp", scratch / model.name / target
        compiler.compile(path, target, package, dim_flags(model.small))
        start = time.perf_counter()
        compiler.call("run", package, *feeds, "--emulate", "-o", outputs)
        error = accuracy.measure(
            [torch.from_numpy(np.load(outputs / f"{name}.npy")) for name in want],
            [torch.from_numpy(values) for values in want.values()],
        )
        yield {
            "model": label(model, model.small),
            "device": f"{target}, emulated",
            "passed": error.within(TOLERANCE),
            "error": error.as_json(),
            "emulation_s": round(time.perf_counter() - start, 1),
        }

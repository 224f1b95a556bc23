"""Records the traces that `rocm-graph analyze` reads. It needs PyTorch and a GPU."""

import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.profiler import DeviceType, ProfilerActivity, profile

from rocm_graph._command import AnyPath
from rocm_graph._errors import Error
from rocm_graph._staging import staged

WARMUPS, RUNS = 3, 30


@dataclass(frozen=True)
class Recording:
    # The median time of a call with the profiler off, the host's share included.
    microseconds: float
    # The profiler's own totals of kernels, copies and fills in the one call that was traced.
    gpu_events: int
    gpu_microseconds: float


def median_microseconds(call: Callable[[], object]) -> float:
    """`call` must wait for its work."""
    samples = []
    for _ in range(WARMUPS + RUNS):
        start = time.perf_counter()
        call()
        samples.append(1e6 * (time.perf_counter() - start))
    return statistics.median(samples[WARMUPS:])


def record(path: AnyPath, module: Callable[..., Any], /, *inputs: Any, **named: Any) -> Recording:
    """Times `module(*inputs, **named)`, then traces one call into `path` (.json or .json.gz).

    The profiler can leave later launches slower, so compare only each process's first timing.
    """
    if not torch.cuda.is_available():
        raise Error("PyTorch sees no GPU; install its ROCm build")

    def call() -> None:
        module(*inputs, **named)
        torch.cuda.synchronize()

    with torch.no_grad():
        microseconds = median_microseconds(call)
        activities = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
        with profile(activities=activities, record_shapes=True, acc_events=True) as profiler:
            call()
    with staged(Path(path)) as file:
        profiler.export_chrome_trace(os.fspath(file))
    on_gpu = [
        event.self_device_time_total
        for event in profiler.events()
        if event.device_type == DeviceType.CUDA and not event.is_user_annotation
    ]
    return Recording(microseconds, len(on_gpu), sum(on_gpu))

"""Times work on PyTorch's GPU. ROCm builds of PyTorch answer to the same `torch.cuda` calls."""

import gc
import statistics
from collections.abc import Callable

import torch

DEVICE = "cuda"
WARM_UPS = 3
RUNS = 30
# Twice the largest last-level cache, the MI300X's.
EVICTION_BYTES = 512 << 20


def start() -> None:
    """Creates this process's context, which takes about a second."""
    torch.cuda.mem_get_info()


def name() -> str:
    return str(torch.cuda.get_device_name())


def target() -> str:
    properties = torch.cuda.get_device_properties(0)
    if torch.version.hip:
        return str(properties.gcnArchName).split(":")[0]
    return f"sm_{properties.major}{properties.minor}"


def memory_bytes() -> int:
    return int(torch.cuda.get_device_properties(0).total_memory)


def stream() -> int:
    return int(torch.cuda.current_stream().cuda_stream)


def versions() -> dict[str, str]:
    return {
        "torch": str(torch.__version__),
        "platform": f"HIP {torch.version.hip}"
        if torch.version.hip
        else f"CUDA {torch.version.cuda}",
        "dnn": str(torch.backends.cudnn.version()),
    }


def allow_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = allowed
    torch.backends.cudnn.allow_tf32 = allowed


def release_memory() -> None:
    """Waits for queued work, and hands what PyTorch has cached back to the driver."""
    torch.cuda.synchronize()
    gc.collect()
    torch.cuda.empty_cache()


def median_microseconds(run: Callable[[], object]) -> float:
    """Every timed run starts with a cold cache, so small inputs still come from memory."""
    eviction = torch.ones(EVICTION_BYTES // 4, device=DEVICE)
    for _ in range(WARM_UPS):
        run()
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(RUNS)]
    for before, after in events:
        # Reading leaves clean lines. Writing would charge the run for their write-back.
        eviction.sum()
        before.record()
        run()
        after.record()
    torch.cuda.synchronize()
    return 1e3 * float(statistics.median(before.elapsed_time(after) for before, after in events))


def replay_microseconds(run: Callable[[], object]) -> float:
    """Times `run` as a captured graph that reads its inputs in place."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        run()  # Libraries allocate a workspace per stream, which must precede the capture.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):
            run()
    return median_microseconds(graph.replay)

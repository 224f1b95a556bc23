"""Times work on PyTorch's GPU. ROCm builds of PyTorch answer to the same `torch.cuda` calls."""

import contextlib
import functools
import gc
import statistics
from collections.abc import Callable, Iterator

import torch

from benchmarks.pool import Link, Turn

Run = Callable[[], object]

DEVICE = "cuda"
WARM_UPS = 3
RUNS = 30
FEWEST_RUNS = 3
BRIEF_US = 100_000
# Twice the largest last-level cache, the MI300X's.
EVICTION_BYTES = 512 << 20
COPY_BYTES = 2 << 30
# Aligned as any allocation is, and in the page that is never mapped.
PLACEHOLDER_ADDRESS = 512


def is_present() -> bool:
    return bool(torch.cuda.is_available())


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


def held_bytes() -> int:
    return int(torch.cuda.memory_allocated())


@contextlib.contextmanager
def turn(link: Link) -> Iterator[None]:
    """Keeps every other worker's kernels off the GPU, until ours have ended."""
    with link.turn(Turn.GPU):
        yield
        torch.cuda.synchronize()


def placeholder(like: torch.Tensor) -> torch.Tensor:
    """A GPU tensor with no memory behind it, for a compiler to look at. Never read it."""
    device = torch.empty(0, device=DEVICE).device
    storage = torch._C._construct_storage_from_data_pointer(
        PLACEHOLDER_ADDRESS, device, like.nbytes
    )
    return torch.empty(0, dtype=like.dtype, device=device).set_(storage, 0, like.shape)


def microseconds(run: Run, runs: int, warm_ups: int = WARM_UPS) -> list[float]:
    """Every timed run starts with a cold cache, so small inputs still come from memory."""
    eviction = torch.ones(EVICTION_BYTES // 4, device=DEVICE)
    for _ in range(warm_ups):
        run()
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(runs)]
    for before, after in events:
        # Reading leaves clean lines. Writing would charge the run for their write-back.
        eviction.sum()
        before.record()
        run()
        after.record()
    torch.cuda.synchronize()
    return [1e3 * before.elapsed_time(after) for before, after in events]


def warm_ups_for(runs: int) -> int:
    return WARM_UPS if runs == RUNS else 1


def brief_runs(run: Run) -> int:
    """As many as take about `BRIEF_US`."""
    return min(max(round(BRIEF_US / microseconds(run, 1, 0)[0]), FEWEST_RUNS), RUNS)


def median_microseconds(run: Run, runs: int = RUNS) -> float:
    return statistics.median(microseconds(run, runs, warm_ups_for(runs)))


@functools.cache
def copy_gigabytes_per_second() -> float:
    """Counts what is read and what is written."""
    source = torch.rand(COPY_BYTES // 4, device=DEVICE)
    copy = torch.empty_like(source)
    return 2e-3 * COPY_BYTES / median_microseconds(lambda: copy.copy_(source))


@functools.cache
def _capture_stream() -> torch.cuda.Stream:
    """Libraries keep a workspace for every stream that they have seen."""
    return torch.cuda.Stream()


def capture(run: Run) -> Run:
    """Returns the replay of `run` as a graph, which reads its inputs in place."""
    side = _capture_stream()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()  # What one stream has cached is of no use to another.
    with torch.cuda.stream(side):
        run()  # The libraries' workspaces must precede the capture.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):
            run()
    replay: Run = graph.replay
    return replay

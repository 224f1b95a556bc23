"""One model at one size, for a worker to measure on the GPU."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.compiler import Compiler
from benchmarks.models.catalog import Dims, Model
from benchmarks.pool import Link


@dataclass(frozen=True)
class Job:
    model: Model
    dims: Dims
    stripped: Path
    compiler: Compiler
    folder: Path
    profiling: bool


def work(job: Job, link: Link) -> None:
    from benchmarks.models.on_gpu import measure

    measure(job, link)

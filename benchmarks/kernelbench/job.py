"""What a worker is asked to do, and what it sends back."""

import enum
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.compiler import Compiler
from benchmarks.kernelbench.method import HALF
from benchmarks.pool import Link

Row = dict[str, Any]


class Mode(enum.Enum):
    MEASURE = enum.auto()
    PROFILE = enum.auto()  # One check, and our times alone.
    CONFIRM = enum.auto()  # Only compares code hashes, so it needs no GPU.


@dataclass(frozen=True)
class Variant:
    precision: str
    flags: str = ""

    def compile_flags(self) -> list[str]:
        precision = [] if self.precision == HALF else ["--precision", self.precision]
        return [*precision, *shlex.split(self.flags)]


@dataclass(frozen=True)
class Job:
    id: str
    path: Path
    # Each with its last right row, which stands if the code and the device are still the same.
    variants: dict[Variant, Row | None]
    compiler: Compiler
    folder: Path
    mode: Mode
    trials: bool
    # For each variant; 0 leaves the compiler's database as it is.
    tuning_seconds: float = 0
    # By precision: rows whose PyTorch times stand, if they are of the same kind of GPU.
    baselines: dict[str, Row] = field(default_factory=dict)
    # Where the exported graph is kept from one run to the next, if anywhere.
    graph: Path | None = None
    # Whether long runs are repeated less often.
    brief: bool = False
    times_kernels: bool = False

    @property
    def is_half(self) -> bool:
        return any(variant.precision == HALF for variant in self.variants)


@dataclass(frozen=True)
class Measured:
    variant: Variant
    row: Row
    versions: dict[str, str]


@dataclass(frozen=True)
class Unavailable:
    """This machine can run no job."""

    reason: str


def work(job: Job, link: Link) -> None:
    # Importing PyTorch takes seconds, which the pool's own process need not wait for.
    try:
        from benchmarks.kernelbench import worker
    except ModuleNotFoundError as error:
        link.report(Unavailable(f"{sys.executable} lacks {error.name}; see docs/benchmarks.md"))
    else:
        worker.work(job, link)

"""What a worker is asked to do, and what it sends back."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.compiler import Compiler
from benchmarks.pool import Link

Row = dict[str, Any]


@dataclass(frozen=True)
class Variant:
    precision: str
    flags: str = ""

    def compile_flags(self) -> list[str]:
        return ["--precision", self.precision, *shlex.split(self.flags)]


@dataclass(frozen=True)
class Job:
    id: str
    path: Path
    # Each with its last right row, which stands if the code and the device are still the same.
    variants: dict[Variant, Row | None]
    compiler: Compiler
    folder: Path
    tuning: bool


@dataclass(frozen=True)
class Measured:
    variant: Variant
    row: Row
    versions: dict[str, str]


def work(job: Job, link: Link) -> None:
    # Importing PyTorch takes seconds, which the pool's own process need not wait for.
    from benchmarks.kernelbench.worker import Worker

    Worker(job, link).run()

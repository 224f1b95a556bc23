"""Calls the `rocm-graph` command."""

import hashlib
import os
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import rocm_graph

DEFAULT_BUILD = Path(__file__).resolve().parent.parent / "build"


CompilerError = rocm_graph.CompileError


def use_build(folder: Path) -> None:
    os.environ["ROCM_GRAPH_HOME"] = str(folder.absolute())


@dataclass(frozen=True)
class Compiler:
    folder: Path
    # The tuning database. The user's own never counts.
    database: Path | None = None

    @property
    def program(self) -> Path:
        return self.folder / "bin" / "rocm-graph"

    @property
    def library(self) -> Path:
        return self.folder / "lib" / "librocm_graph.so.0"

    def fingerprint(self) -> str:
        contents = self.program.read_bytes() + self.library.read_bytes()
        return hashlib.sha256(contents).hexdigest()[:16] + ("+tuned" if self.database else "")

    def call(self, *arguments: str | Path, **environment: str) -> str:
        use_build(self.folder)
        return rocm_graph.command(*arguments, environment=environment)

    def compile(self, model: Path, target: str, package: Path, flags: Sequence[str]) -> float:
        """Returns the seconds that it took, with nothing cached."""
        options = ["--target", target, "--db", str(self.database or "none"), *flags]
        with tempfile.TemporaryDirectory() as cache:
            start = time.perf_counter()
            self.call("compile", model, "-o", package, *options, XDG_CACHE_HOME=cache)
            return time.perf_counter() - start

    def tune(self, model: Path, seconds: float, flags: Sequence[str]) -> None:
        assert self.database
        self.call("tune", model, "--db", self.database, "--seconds", str(seconds), *flags)

    def inspect(self, package: Path) -> dict[str, Any]:
        use_build(self.folder)
        return rocm_graph.inspect(package)

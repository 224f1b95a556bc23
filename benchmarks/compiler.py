"""Calls the `rocm-graph` command."""

import hashlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DEFAULT_BUILD = Path(__file__).resolve().parent.parent / "build"


class CompilerError(Exception):
    """`rocm-graph` refused or crashed."""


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
        return self.folder / "lib" / "librocm_graph.so"

    def fingerprint(self) -> str:
        contents = self.program.read_bytes() + self.library.read_bytes()
        return hashlib.sha256(contents).hexdigest()[:16] + ("+tuned" if self.database else "")

    def call(self, *arguments: str | Path, **environment: str) -> str:
        done = subprocess.run(
            [self.program, *arguments],
            capture_output=True,
            text=True,
            errors="replace",
            env=os.environ | environment,
        )
        if done.returncode != 0:
            message = (done.stderr + done.stdout).strip()[:2000]
            raise CompilerError(f"rocm-graph {arguments[0]} gave {done.returncode}: {message}")
        return done.stdout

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
        return dict(json.loads(self.call("inspect", package, "--json")))

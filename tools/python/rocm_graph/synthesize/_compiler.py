"""The commands that describe a model's kernels, check a proposal and compile with it."""

import secrets
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pydantic

from rocm_graph import _files
from rocm_graph._command import command
from rocm_graph.synthesize._settings import CheckSettings

RIGHT = "right"
# The tuner's reward for a kernel that is right, and clearly faster than the generated one.
FASTER_REWARD = 3


class Kernel(pydantic.BaseModel):
    site: str
    name: str
    uses: int
    ir: str
    text: str
    signature: str
    flops: float
    bytes: float
    vgprs: int
    lds_bytes: int
    microseconds: float | None
    modelled_microseconds: float
    roofline_microseconds: float

    @property
    def code(self) -> str:
        """Without the site, which a proposal need not name."""
        return self.text.removeprefix(f"// site: {self.site}\n")

    @property
    def microseconds_to_win(self) -> float:
        time = self.microseconds or self.modelled_microseconds
        return self.uses * (time - self.roofline_microseconds)


class Description(pydantic.BaseModel):
    target: str
    device: str | None
    gpu: dict[str, pydantic.JsonValue]
    kernels: list[Kernel]


class Verdict(pydantic.BaseModel):
    outcome: str
    detail: str = ""
    reward: float | None = None
    microseconds: float | None = None
    generated_microseconds: float | None = None
    config: pydantic.JsonValue = None
    text: str = ""

    @property
    def is_faster(self) -> bool:
        return self.outcome == RIGHT and (self.reward or 0) >= FASTER_REWARD


@dataclass(frozen=True)
class Compiler:
    model: Path
    target: str | None
    model_flags: Sequence[str]
    allows_host_code: bool
    settings: CheckSettings
    scratch: Path

    def describe(self) -> Description:
        return Description.model_validate_json(command("kernels", *self._words()))

    def compile(self, package: Path, overrides: Iterable[Path] = ()) -> None:
        flags = [f"--override={file}" for file in overrides]
        command("compile", *self._words(), f"--output={package}", *flags, *self._limits())

    def check(self, site: str, text: str) -> Verdict:
        flags = [f"--site={site}", *["--allow-host-code"] * self.allows_host_code]
        return self._verdict_of("try", *self._words(), self._write(text), *flags)

    def tune(self, checked: Verdict) -> Verdict:
        """Searches the parameters that a proposal declares. It needs the GPU."""
        flags = [f"--strategy={self.settings.strategy}", f"--trials={self.settings.trials}"]
        file = self._write(checked.text)
        return self._verdict_of("tune", self.model, *self.model_flags, f"--override={file}", *flags)

    def _words(self) -> list[str | Path]:
        return [
            self.model,
            *([f"--target={self.target}"] if self.target else []),
            *self.model_flags,
        ]

    def _limits(self) -> list[str]:
        seconds, mebibytes = self.settings.check_seconds, self.settings.check_mebibytes
        return [f"--timeout={seconds}", f"--memory={mebibytes}"]

    def _write(self, text: str) -> Path:
        file = self.scratch / "proposal.hip"
        file.write_text(text, "utf-8")
        return file

    def _verdict_of(self, *words: str | Path) -> Verdict:
        """On inputs that no earlier check used."""
        done = subprocess.run(
            [_files.program(), *words, f"--seed={secrets.randbits(31)}", *self._limits()],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode in (0, 1) and done.stdout:
            return Verdict.model_validate_json(done.stdout)
        cause = done.stderr.strip().removeprefix("rocm-graph: error: ")
        return Verdict(outcome="check failed", detail=cause or f"status {done.returncode}")

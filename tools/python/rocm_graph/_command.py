"""Calls the `rocm-graph` command."""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from rocm_graph import _files
from rocm_graph._errors import CompileError

AnyPath = str | os.PathLike[str]
Precision = Literal["fp32", "tf32", "fp16", "bf16"]

# The exit code whose message says all.
BAD_INPUT = 2


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


def command(*arguments: AnyPath, environment: Mapping[str, str] | None = None) -> str:
    """Runs `rocm-graph` and returns what it printed. `environment` adds to this process's."""
    done = subprocess.run(
        [_files.program(), *arguments],
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, **(environment or {})},
    )
    if done.returncode != 0:
        message = (done.stderr + done.stdout).strip().removeprefix("rocm-graph: error: ")
        if done.returncode != BAD_INPUT:
            message = f"rocm-graph ended with status {done.returncode}: {message}"
        raise CompileError(message)
    return done.stdout


def compile(
    model: AnyPath | bytes | ModelProto,
    package: AnyPath,
    *,
    target: str | Sequence[str] = (),
    dims: Mapping[str, int | tuple[int, int]] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    precision: Precision = "fp32",
    flags: Sequence[str] = (),
) -> Path:
    """Compiles an ONNX model into the file `package`, and returns that path.

    Without `target`, it is the GPU present. `dims` gives each open dimension a size, or an
    inclusive range. `constants` fixes inputs. `flags` are further words for `rocm-graph compile`.
    """
    words = [f"--output={os.fspath(package)}", f"--precision={precision}", *flags]
    words += [f"--target={name}" for name in ([target] if isinstance(target, str) else target)]
    for name, size in (dims or {}).items():
        words.append(f"--dim={name}={'..'.join(map(str, np.atleast_1d(size)))}")
    with tempfile.TemporaryDirectory(prefix="rocm-graph-") as folder:
        for index, (name, value) in enumerate((constants or {}).items()):
            np.save(f"{folder}/{index}.npy", value, allow_pickle=False)
            words.append(f"--const={name}={folder}/{index}.npy")
        if not isinstance(model, str | os.PathLike):
            contents = model if isinstance(model, bytes) else model.SerializeToString()
            model = Path(folder, "model.onnx")
            model.write_bytes(contents)
        command("compile", *words, Path(model).absolute())
    return Path(package)


def inspect(package: AnyPath) -> dict[str, Any]:
    """What `rocm-graph inspect --json` says of a package."""
    return dict(json.loads(command("inspect", "--json", Path(package).absolute())))

"""Checks ResNet-18 and MiniLM against ONNX Runtime at 1e-4."""

import argparse
import json
import math
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.compiler import DEFAULT_BUILD, Compiler, CompilerError
from benchmarks.models import seeded
from benchmarks.models.catalog import MODELS, Model, label
from benchmarks.models.job import Job, work
from benchmarks.pool import Ended, Pool

Rows = Iterator[dict[str, Any]]


def fetch(options: argparse.Namespace, models: list[Model], _: Path) -> Rows:
    options.folder.mkdir(parents=True, exist_ok=True)
    for model in models:
        path = options.folder / f"{model.name}.onnx"
        model.fetch(path)
        seeded.strip(path, path.with_suffix(".stripped.onnx"))
        yield {"model": model.name, "passed": True, "bytes": path.stat().st_size}


def emulate(options: argparse.Namespace, models: list[Model], scratch: Path) -> Rows:
    from benchmarks.models import emulated

    for model in models:
        arguments = (model, options.folder / f"{model.name}.onnx", Compiler(options.build), scratch)
        for check in (emulated.run_at_small_size, emulated.compile_at_full_size):
            try:
                yield from check(*arguments)
            except CompilerError as error:
                yield {"model": model.name, "passed": False, "failure": str(error)}


def run_on_gpu(options: argparse.Namespace, models: list[Model], scratch: Path) -> Rows:
    deadline = time.monotonic() + options.deadline
    jobs = {
        label(model, dims): Job(
            model,
            dims,
            options.folder / f"{model.name}.stripped.onnx",
            Compiler(options.build),
            scratch / label(model, dims),
            options.profile,
        )
        for model in models
        for dims in model.full
    }
    for job, event in Pool(work, len(jobs), step_seconds=240).run(list(jobs.values()), deadline):
        name = label(job.model, job.dims)
        if isinstance(event, dict):
            yield event
        elif isinstance(event, Ended):
            del jobs[name]
            if event.failure:
                yield {"model": name, "passed": False, "failure": event.failure}
    for name in jobs:
        yield {"model": name, "passed": False, "failure": "stopped at the deadline"}


ACTIONS = {"fetch": fetch, "emulate": emulate, "gpu": run_on_gpu}


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.models", description=__doc__)
    add = parser.add_argument
    add("action", choices=ACTIONS)
    add("folder", type=Path, help="where `fetch` puts the models; `gpu` needs only *.stripped.onnx")
    add("--only", choices=[model.name for model in MODELS])
    add("--build", type=Path, default=DEFAULT_BUILD, help="holds bin/ and lib/")
    add("--out", type=Path, help="also write the rows here, as JSON")
    add("--deadline", type=float, default=math.inf, metavar="SECONDS", help="for `gpu`")
    add(
        "--profile", action="store_true", help="for `gpu`: each kernel's time in place of PyTorch's"
    )
    options = parser.parse_args()
    models = [model for model in MODELS if options.only in (None, model.name)]
    suffix = {"emulate": ".onnx", "gpu": ".stripped.onnx"}.get(options.action)
    for model in models:
        if suffix and not (path := options.folder / f"{model.name}{suffix}").exists():
            parser.error(f"{path} is missing; the `fetch` action makes it")

    rows = []
    with tempfile.TemporaryDirectory(prefix="models-") as scratch:
        for row in ACTIONS[options.action](options, models, Path(scratch)):
            rows.append(row)
            print(json.dumps(row), flush=True)
            if options.out:
                options.out.write_text(json.dumps(rows, indent=2) + "\n")
    return 0 if all(row["passed"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Prepares every interface at once, then times each alone. One that fails stops no other."""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser
from onnx import numpy_helper

import rocm_graph
from benchmarks.compiler import DEFAULT_BUILD
from benchmarks.deploy.worker import EMULATED_TARGET, GPU_IS_FREE, Case, Row

NETWORKS = ("ResNet50", "BertBase")
# The most that an interface may add: this share, or these microseconds.
SHARE, MICROSECONDS = 0.05, 20
TOLERANCE = 1e-4
STEP_SECONDS = 10
LARGE_BYTES = 500 * 10**6
SMALL_MODEL = Path(__file__).parents[2] / "examples" / "classifier" / "model.onnx"
FAILURES = (OSError, subprocess.SubprocessError, rocm_graph.Error)


class Worker:
    def __init__(self, interface: str, case: Case) -> None:
        self.interface, self._stem = interface, case.folder / interface
        words = (interface, case.network, case.batch, case.folder, case.rehearses)
        with self._stem.with_suffix(".log").open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "benchmarks.deploy.worker", *map(str, words)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def prepare(self, deadline: float) -> "Worker":
        start = time.monotonic()
        while self._process.poll() is None and not self._stem.with_suffix(".ready").exists():
            if time.monotonic() > deadline:
                self.stop()
            time.sleep(0.1)
        print(f"{self._stem.parent.name} {self.interface}: {time.monotonic() - start:.0f} s")
        return self

    def stop(self) -> None:
        """With the compilers that it started."""
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def rows(self) -> Iterator[Row]:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=STEP_SECONDS)
        self.stop()
        if (path := self._stem.with_suffix(".rows")).exists():
            yield from map(json.loads, path.read_text().splitlines())
        log = self._stem.with_suffix(".log").read_text(errors="replace")
        if self._process.returncode:
            yield {"name": self.interface, "problem": f"{self._process.returncode}\n{log[-1800:]}"}
        elif "rocm-graph:0" in log:
            yield {"name": self.interface, "problem": log[log.index("rocm-graph:0") :][:600]}


def prepare(
    case: Case, pool: ThreadPoolExecutor, deadline: float, frozen_only: bool
) -> list[Future[Worker]]:
    def start(interface: str, after: Future[Worker] | None = None) -> Future[Worker]:
        def work() -> Worker:
            if after:
                after.result()
            return Worker(interface, case).prepare(deadline)

        return pool.submit(work)

    case.folder.mkdir()
    exported = start("export")
    from_onnx = [start(interface, exported) for interface in ("python", "onnx_runtime")]
    return [exported, *from_onnx, start("frozen"), *([] if frozen_only else [start("unfrozen")])]


def call(program: Path, *arguments: object, seconds: float = STEP_SECONDS) -> dict[str, Any]:
    command = [str(word) for word in (program, *arguments)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=seconds)
    except FAILURES as error:
        return {"problem": str(error)}
    return (
        {"problem": done.stdout + done.stderr} if done.returncode else dict(json.loads(done.stdout))
    )


def native_rows(case: Case, programs: Path) -> Iterator[Row]:
    package = case.folder / "model.rxp"
    bench = call(programs / "rocm-graph", "bench", package, "--json", "--runs", 150)
    client = call(programs / "rocm-graph-c-client", "time", package)
    for name, found, key in (
        ("rocm-graph bench", bench, "median_us"),
        ("C", client, "median_us"),
        ("C, a wait after each call", client, "waited_us"),
    ):
        yield {"name": name} | ({"us": found[key]} if key in found else found)


def load_rows(folder: Path, client: Path, target: tuple[str, ...], seconds: float) -> list[Row]:
    graph = "g(int64[4] rows) => (float[4, 1000] y) { y = Gather(table, rows) }"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')
    table = np.random.default_rng(0).random((LARGE_BYTES // 4000, 1000), np.float32)
    model.graph.initializer.append(numpy_helper.from_array(table, "table"))
    rocm_graph.compile(SMALL_MODEL, folder / "small.rxp", target=target)
    stress = ("stress", folder / "small.rxp", 100_000, 1000, seconds)
    stressed = call(client, *stress, seconds=4 * seconds + STEP_SECONDS)
    print("Stress:", stressed, flush=True)
    rocm_graph.compile(model, folder / "large.rxp", target=target)
    loaded = call(client, "load", folder / "large.rxp")
    print(f"Loading {LARGE_BYTES // 10**6} MB:", loaded, flush=True)
    return [stressed, loaded]


def is_sound(row: Row) -> bool:
    return "problem" not in row and row.get("error", 0) <= TOLERANCE


def describe(row: Row, bench_us: float | None) -> str:
    words = [f"  {row['name']:34}"]
    if "us" in row:
        words.append(f"{row['us']:9.1f} us")
    if "us" in row and bench_us:
        extra = row["us"] - bench_us
        verdict = "within" if extra <= max(SHARE * bench_us, MICROSECONDS) else "over  "
        words.append(f"{extra:+8.1f} us {extra / bench_us:+7.1%} {verdict}")
    if "error" in row:
        words.append(f"host {row['host_us']:7.1f} us  error {row['error']:.1e}")
    if not is_sound(row):
        words.append(f"FAILED {row.get('problem', '')}")
    return " ".join([*words, row.get("note", "")]).rstrip()


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.deploy", description=__doc__)
    parser.add_argument("--build", type=Path, default=DEFAULT_BUILD)
    parser.add_argument("--batch", type=int, nargs="+", default=[1])
    parser.add_argument("--seconds", type=float, default=300, help="the limit on preparing")
    parser.add_argument("--stress-seconds", type=float, default=20, help="for each of two parts")
    parser.add_argument("--frozen-only", action="store_true", help="for torch.compile")
    parser.add_argument("--rehearse", action="store_true", help="a tiny network, on the emulator")
    options = parser.parse_args()
    start, programs = time.monotonic(), options.build / "bin"
    os.environ |= {"ROCM_GRAPH_HOME": str(options.build.absolute()), "OMP_NUM_THREADS": "4"}
    names = ("Tiny",) if options.rehearse else NETWORKS
    rows: list[Row] = []

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1000) as pool:
        folder = Path(scratch)
        cases = [
            Case(name, batch, folder / f"{name}-{batch}", options.rehearse)
            for name in names
            for batch in options.batch
        ]
        deadline = start + options.seconds
        pending = [prepare(case, pool, deadline, options.frozen_only) for case in cases]
        target = (EMULATED_TARGET,) if options.rehearse else ()
        try:
            rows += load_rows(
                folder, programs / "rocm-graph-c-client", target, options.stress_seconds
            )
        except FAILURES as error:
            rows.append({"problem": str(error)})
            print(error)
        (folder / GPU_IS_FREE).touch()
        prepared = [[future.result() for future in futures] for futures in pending]

        for case, workers in zip(cases, prepared, strict=True):
            found = [*native_rows(case, programs), *(row for w in workers for row in w.rows())]
            print(f"{case.network}, batch {case.batch}")
            print(*(describe(row, found[0].get("us")) for row in found), sep="\n", flush=True)
            rows += found
    print(f"All took {time.monotonic() - start:.0f} s")
    return 0 if all(map(is_sound, rows)) else 1


if __name__ == "__main__":
    sys.exit(main())

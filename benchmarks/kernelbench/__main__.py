"""Times a folder of KernelBench-style problems, compiled by us, beside PyTorch."""

import argparse
import math
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.compiler import DEFAULT_BUILD, Compiler
from benchmarks.kernelbench import catalog, method, table
from benchmarks.kernelbench.job import Job, Measured, Row, Variant, work
from benchmarks.kernelbench.results import Results
from benchmarks.pool import Ended, Pool

DEFAULT_OUT = Path(__file__).resolve().parent.parent / "results" / "kernelbench.json"


def comma_list(text: str) -> list[str]:
    return text.split(",")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.kernelbench", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="searched recursively for problem files")
    add("--only", type=comma_list, help="problems or levels, such as 1.5,2")
    add("--precision", type=comma_list, default=list(method.TOLERANCES), help="fp32,tf32")
    add("--out", type=Path, default=DEFAULT_OUT, help="the results to resume and add to")
    add("--build", type=Path, default=DEFAULT_BUILD, help="holds bin/ and lib/")
    add("--workers", type=int, default=max(1, len(os.sched_getaffinity(0)) - 2))
    add("--deadline", type=float, default=math.inf, metavar="SECONDS", help="stop after this long")
    add("--timeout", type=float, default=240, metavar="SECONDS", help="for one step of a problem")
    add("--tune", action="store_true", help="one check, our time and each kernel's; saves nothing")
    add("--flags", action="append", help="with --tune: flags for the compiler; repeat to compare")
    return parser


def plan(
    options: argparse.Namespace, problems: dict[str, Path], results: Results, scratch: Path
) -> Iterator[Job]:
    """Leaves out what this very build has already got right."""
    compiler = Compiler(options.build.resolve())
    build = compiler.fingerprint()
    for index, (problem_id, path) in enumerate(problems.items()):
        variants: dict[Variant, Row | None] = {}
        for precision in options.precision:
            last = results.rows.get((problem_id, precision))
            if options.tune or not last or not last["correct"]:
                variants |= {Variant(precision, flags): None for flags in options.flags or [""]}
            elif last["build"] != build:
                variants[Variant(precision)] = last
        if variants:
            yield Job(problem_id, path, variants, compiler, scratch / str(index), options.tune)


def measure(options: argparse.Namespace, jobs: list[Job], results: Results) -> Iterator[Row]:
    deadline = time.monotonic() + options.deadline
    build = Compiler(options.build).fingerprint()
    pending = {job.id: list(job.variants) for job in jobs}
    for job, event in Pool(work, options.workers, options.timeout).run(jobs, deadline):
        finished: dict[Variant, Row] = {}
        if isinstance(event, Measured):
            results.versions = event.versions
            finished[event.variant] = event.row
        elif isinstance(event, Ended):
            shutil.rmtree(job.folder, ignore_errors=True)
            finished = {v: {"correct": False, "failure": event.failure} for v in pending[job.id]}
        for variant, row in finished.items():
            pending[job.id].remove(variant)
            flags = {"flags": variant.flags} if variant.flags else {}
            yield {"id": job.id, "precision": variant.precision, **row, **flags, "build": build}
    if unfinished := [problem_id for problem_id, variants in pending.items() if variants]:
        print(f"Stopped at the deadline. Not done: {','.join(unfinished)}")


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    if not set(options.precision) <= set(method.TOLERANCES):
        parser.error(f"--precision takes {' and '.join(method.TOLERANCES)}")
    if options.flags and not options.tune:
        parser.error("--flags needs --tune: saved results are for the default flags")
    if options.workers < 1:
        parser.error("--workers takes 1 or more")

    start, rows = time.monotonic(), []
    with tempfile.TemporaryDirectory(prefix="kernelbench-") as scratch:
        try:
            problems = catalog.find_problems(options.folder)
            if not problems:
                raise ValueError(f"{options.folder} holds no file that defines get_init_inputs")
            results = Results(options.out, problems)
            chosen = catalog.select(problems, options.only) if options.only else problems
            jobs = list(plan(options, chosen, results, Path(scratch)))
        except (OSError, ValueError) as error:
            parser.error(str(error))
        for row in measure(options, jobs, results):
            rows.append(row)
            print(f"[{time.monotonic() - start:4.0f} s] {table.format_row(row)}", flush=True)
            if options.tune:
                print(row.get("kernel_times", ""), end="", flush=True)
            else:
                results.add(row)

    print(f"\n{table.HEADER}")
    for row in sorted(rows, key=lambda row: catalog.sort_key(row["id"])):
        print(table.format_row(row, failure_width=120))
    if not options.tune:
        print(table.format_summary(results.summary()))
    return 0 if all(row["correct"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())

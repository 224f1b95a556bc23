"""Times a folder of KernelBench-style problems, compiled by us, beside PyTorch."""

import argparse
import math
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.compiler import DEFAULT_BUILD, Compiler
from benchmarks.kernelbench import catalog, gate, method, page, schedule, table
from benchmarks.kernelbench.job import Job, Mode, Row, Variant, work
from benchmarks.kernelbench.results import Results
from benchmarks.pool import Pool

DEFAULT_OUT = Path(__file__).resolve().parent.parent / "results" / "kernelbench.json"
# Each has a context on the GPU, and more would only wait for it.
MOST_WORKERS = 16


def comma_list(text: str) -> list[str]:
    return text.split(",")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.kernelbench", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="searched recursively for problem files")
    add("--only", type=comma_list, help="problems or levels, in order, such as 1.5,s,2:fp32")
    add("--precision", type=comma_list, default=["fp32", "tf32"], help="of fp32,tf32,fp16")
    add("--out", type=Path, default=DEFAULT_OUT, help="the results to resume and add to")
    add("--build", type=Path, default=DEFAULT_BUILD, help="holds bin/ and lib/")
    add("--workers", type=int, default=min(MOST_WORKERS, len(os.sched_getaffinity(0))))
    add("--deadline", type=float, default=math.inf, metavar="SECONDS", help="stop after this long")
    add("--timeout", type=float, default=900, metavar="SECONDS", help="for one step of a problem")
    add("--trials", action="store_true", help="time only PyTorch's fastest way the full 30 runs")
    add("--brief", action="store_true", help="time long problems fewer times, but at least 3")
    add("--graphs", type=Path, metavar="DIR", help="keep exported graphs here, and reuse them")
    add("--kernels", action="store_true", help="also print each kernel's time")
    add("--db", type=Path, help="compile with this tuning database")
    add("--tune", type=float, default=0, metavar="SECONDS", help="first tune each problem into it")
    add("--keep-baselines", action="store_true", help="reuse PyTorch's times from the results")
    add(
        "--flags", action="append", help="with --profile: flags for the compiler; repeat to compare"
    )
    modes = parser.add_mutually_exclusive_group()
    for flag, mode, meaning in (
        ("--profile", Mode.PROFILE, "one check, our time and each kernel's; saves nothing"),
        ("--confirm", Mode.CONFIRM, "needs no GPU: renews the rows whose code is unchanged"),
    ):
        modes.add_argument(flag, dest="mode", action="store_const", const=mode, help=meaning)
    parser.set_defaults(mode=Mode.MEASURE)
    return parser


def plan(
    options: argparse.Namespace,
    compiler: Compiler,
    problems: dict[str, Path],
    results: Results,
    scratch: Path,
) -> Iterator[Job]:
    chosen = schedule.choose(problems, options.only or list(problems), options.precision)
    for index, (name, precisions) in enumerate(chosen):
        variants: dict[Variant, Row | None]
        if options.mode is Mode.PROFILE:
            variants = {
                Variant(p, flags): None for p in precisions for flags in options.flags or [""]
            }
        else:
            variants = schedule.outstanding(results, name, precisions, options.mode)
        if variants:
            folder = scratch / str(index)
            earlier = {p: results.rows.get((name, p), {}) for p in precisions}
            kept = {p: r for p, r in earlier.items() if options.keep_baselines and "torch_us" in r}
            graph = f"{name}.{method.HALF}.onnx" if method.HALF in precisions else f"{name}.onnx"
            yield Job(
                name,
                problems[name],
                variants,
                compiler,
                folder,
                options.mode,
                options.trials,
                options.tune,
                kept,
                options.graphs and options.graphs / graph,
                options.brief,
                options.kernels or options.mode is Mode.PROFILE,
            )


def main() -> int:
    start, parser = time.monotonic(), make_parser()
    options = parser.parse_args()
    profiling = options.mode is Mode.PROFILE
    if options.flags and not profiling:
        parser.error("--flags needs --profile: saved results are for the default flags")
    if options.tune and (not options.db or options.mode is Mode.CONFIRM):
        parser.error("--tune needs --db, and a GPU")
    if options.workers < 1:
        parser.error("--workers takes 1 or more")

    rows = {}
    with tempfile.TemporaryDirectory(prefix="kernelbench-", ignore_cleanup_errors=True) as scratch:
        try:
            problems = catalog.find_problems(options.folder)
            if not problems:
                raise ValueError(f"{options.folder} holds no file that defines get_init_inputs")
            problems |= catalog.find_own()
            compiler = Compiler(options.build.resolve(), options.db and options.db.resolve())
            results = Results(options.out, problems, compiler.fingerprint())
            jobs = list(plan(options, compiler, problems, results, Path(scratch)))
            pool = Pool(work, options.workers, options.timeout)
            for row in schedule.run(pool, jobs, results, start + options.deadline):
                rows[row["id"], row["precision"], row.get("flags")] = row
                print(f"[{time.monotonic() - start:4.0f} s] {table.format_row(row)}", flush=True)
                print(row.pop("kernel_times", ""), end="", flush=True)
                if not profiling:
                    results.add(row)
        except (OSError, ValueError, schedule.UnavailableError) as error:
            parser.exit(2, f"error: {error}\n")

    print(f"\n{table.HEADER}")
    for row in sorted(rows.values(), key=lambda row: catalog.sort_key(row["id"])):
        print(table.format_row(row, failure_width=120))
    if not profiling and results.rows:
        print(table.format_summary(results.summary()))
        page.write(results.as_json(), options.out)
        gate.write(results.as_json(), options.out.with_suffix(".gate.json"))
    return 0 if all(row["correct"] for row in rows.values()) else 1


if __name__ == "__main__":
    sys.exit(main())

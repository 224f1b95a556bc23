"""python -m benchmarks.amd_code: the AMD code report. See docs/amd-code.md."""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.amd_code.machine import MACHINES
from benchmarks.amd_code.problems import PROBLEMS
from benchmarks.amd_code.rows import OURS, PEERS, Row, our_rows, peer_row
from benchmarks.compiler import DEFAULT_BUILD, Compiler, CompilerError

RESULTS = Path(__file__).resolve().parent.parent / "results" / "amd_code.json"
NOTE = "Modelled from machine code and emulated; nothing here was measured on a GPU."
COLUMNS = {
    "registers": "Registers",
    "waves_per_simd": "Waves",
    "lds_bytes": "LDS",
    "scratch_bytes": "Scratch",
    "lds_conflict_share": "Conflicts",
    "line_use": "Line use",
    "mix": "Mix",
    "matrix_share": "Matrix share",
    "cycles": "Cycles",
}


def table(rows: Sequence[Row]) -> str:
    def cell(row: Row, key: str) -> str:
        if (value := row.get(key)) is None:
            return ""
        if key == "mix":
            return " / ".join(f"{value[u]:.0f}" for u in ("matrix", "vector", "lds", "global"))
        return f"{value:.0%}" if key.endswith(("share", "use")) else f"{value:g}"

    lines = [["Target", "Problem", "Code", *COLUMNS.values()], ["---"] * (3 + len(COLUMNS))]
    for row in rows:
        code = f"{row['compiler']} {row.get('kernel') or row['version']}"
        lines.append([row["target"], row["problem"], code, *(cell(row, key) for key in COLUMNS)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def report(arguments: argparse.Namespace, folder: Path) -> int:
    """Rows that are not made anew are kept from the results file."""
    rows = json.loads(arguments.out.read_text())["rows"] if arguments.out.exists() else []
    names = [problem.name for problem in PROBLEMS]

    def replace(made: list[Row]) -> None:
        keys = ("problem", "target", "compiler")
        rows[:] = [row for row in rows if any(row[key] != made[0][key] for key in keys)] + made
        rows.sort(
            key=lambda row: (
                list(MACHINES).index(row["target"]),
                names.index(row["problem"]),
                (OURS, *PEERS).index(row["compiler"]),
            )
        )
        arguments.out.write_text(json.dumps({"note": NOTE, "rows": rows}, indent=1) + "\n")

    for problem in PROBLEMS:
        if problem.name not in arguments.only:
            continue
        for name in arguments.compilers:
            print(f"{problem.name}: {name}", file=sys.stderr)
            if name != OURS:
                replace([peer_row(name, problem, folder)])
                continue
            for target in arguments.targets:
                replace(list(our_rows(Compiler(arguments.build), problem, target, folder)))
    print(f"{NOTE}\n\n{table(rows)}")
    return 0


def list_scratch(arguments: argparse.Namespace, folder: Path) -> int:
    compiler, package, count = Compiler(arguments.build), folder / "model.rxp", 0
    for model in arguments.models:
        compiler.compile(model, ",".join(arguments.targets), package, arguments.flags.split())
        for program in compiler.inspect(package)["targets"]:
            for kernel in program["kernels"] + program["prepare_kernels"]:
                if kernel["scratch_bytes"]:
                    count += 1
                    place = f"{model}, {program['target']}, {kernel['name']}"
                    print(f"{place}: {kernel['scratch_bytes']} bytes", flush=True)
    print(f"{count} kernels use scratch memory in {len(arguments.models)} models")
    return 1 if count else 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.amd_code", description=NOTE)

    def add_subset(flag: str, names: Sequence[str]) -> None:
        parser.add_argument(flag, nargs="+", choices=names, default=names)

    parser.add_argument("models", nargs="*", type=Path, help="list these models' scratch instead")
    parser.add_argument("--flags", default="", help="for compiling those models")
    add_subset("--only", [problem.name for problem in PROBLEMS])
    add_subset("--compilers", [OURS, *PEERS])
    add_subset("--targets", list(MACHINES))
    parser.add_argument("--build", type=Path, default=DEFAULT_BUILD)
    parser.add_argument("--out", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as folder:
            return (list_scratch if arguments.models else report)(arguments, Path(folder))
    except (CompilerError, ModuleNotFoundError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())

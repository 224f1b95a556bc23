"""Prints rows and summaries for a terminal."""

import math
from typing import Any

from benchmarks.kernelbench.job import Row

HEADER = (
    f"{'problem':8}{'':5}{'ours us':>10}{'torch us':>10}{'eager us':>10}{'speed-up':>9}"
    f"{'error':>9}{'kernels':>8}{'compile s':>10}{'measure s':>10}"
)


def _cell(value: float | None, width: int, style: str) -> str:
    return ("-" if value is None else format(value, style)).rjust(width)


def remarks(row: Row) -> list[str]:
    checks = row.get("checks", {})
    found = [row.get("flags", "")]
    found += [f"WRONG on inputs {name}" for name in checks if not checks[name]["correct"]][:1]
    found += ["by float64"] * any("against" in check for check in checks.values())
    found += [f"{name} eased to x{c['scale']:.2f}" for name, c in checks.items() if "scale" in c]
    found += [f"same as {row['same_as']}"] if "same_as" in row else []
    found += [note.partition(":")[0] for note in row.get("notes", [])]
    if theirs := row.get("migraphx"):
        outcome = "wrong" if "us" in theirs else "failed"
        found.append(
            f"MIGraphX {theirs['us']:.1f} us" if theirs.get("correct") else f"MIGraphX {outcome}"
        )
    return list(filter(None, found))


def format_row(row: Row, failure_width: int | None = None) -> str:
    start = f"{row['id']:8}{row['precision']:5}"
    if "failure" in row:
        return f"{start}FAILED {' '.join(row['failure'].split())[:failure_width]}"
    errors = [check["error"]["norm"] for check in row["checks"].values()]
    return (
        start
        + "".join(_cell(row.get(key), 10, ".1f") for key in ("ours_us", "torch_us", "eager_us"))
        + _cell(row["torch_us"] / row["ours_us"] if "torch_us" in row else None, 9, ".2f")
        + _cell(max(math.inf if error is None else error for error in errors), 9, ".1e")
        + _cell(row["kernels"], 8, "d")
        + _cell(row["compile_s"], 10, ".1f")
        + _cell(row.get("measure_s"), 10, ".1f")
        + f"  {'; '.join(remarks(row))}".rstrip()
    )


def format_summary(summary: dict[str, dict[str, Any]]) -> str:
    return "\n".join(
        f"{precision} {group}: {s['measured']} of {s['problems']} measured, "
        f"{s['pass_rate']:.0%} right, {s['faster_rate']:.0%} faster, geomean {s['geomean']} "
        f"(trimmed {s['geomean_trimmed']}, against eager {s['geomean_against_eager']})"
        for precision, groups in summary.items()
        for group, s in groups.items()
    )

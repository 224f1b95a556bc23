"""The results file: rows that accumulate over runs, and their summary."""

import json
import statistics
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from benchmarks.kernelbench import method
from benchmarks.kernelbench.catalog import MODELS_LEVEL, SHAPES_LEVEL, level_of, sort_key
from benchmarks.kernelbench.job import Row
from benchmarks.kernelbench.roofline import Ceilings


def speedup(row: Row, baseline: str = "torch_us") -> float:
    """A wrong or unsupported problem counts as 1.0 at best."""
    ratio: float = row[baseline] / row["ours_us"] if baseline in row else 1.0
    return ratio if row["correct"] else min(ratio, 1.0)


def speedup_over_migraphx(row: Row) -> float | None:
    """Only where both are right."""
    theirs = row.get("migraphx", {})
    return theirs["us"] / row["ours_us"] if row["correct"] and theirs.get("correct") else None


def group_of(problem_id: str) -> str:
    level = level_of(problem_id)
    return {SHAPES_LEVEL: "shapes", MODELS_LEVEL: "models", "": "others"}.get(
        level, f"level {level}"
    )


def _geomean(values: Sequence[float]) -> float | None:
    return round(statistics.geometric_mean(values), 3) if values else None


def summarize(rows: Sequence[Row], available: int, ceilings: Ceilings) -> dict[str, Any]:
    def rate(flags: Sequence[bool]) -> float:
        return round(sum(flags) / len(rows), 3)

    trimmed = [r for r in rows if speedup(r) <= method.OUTLIER_SPEEDUP and not r.get("constant")]
    rooflines = list(filter(None, map(ceilings.roofline, rows)))
    compile_times = [row["compile_s"] for row in rows if "compile_s" in row]
    return {
        "problems": available,
        "measured": len(rows),
        "pass_rate": rate([row["correct"] for row in rows]),
        "faster_rate": rate([speedup(row) > 1 for row in rows]),
        "faster_than_eager_rate": rate([speedup(row, "eager_us") > 1 for row in rows]),
        "geomean": _geomean([speedup(row) for row in rows]),
        "geomean_trimmed": _geomean([speedup(row) for row in trimmed]),
        "geomean_against_eager": _geomean([speedup(row, "eager_us") for row in rows]),
        "geomean_against_migraphx": _geomean(list(filter(None, map(speedup_over_migraphx, rows)))),
        "slowest": round(min(map(speedup, rows)), 3),
        "roofline_share": _geomean([each.share for each in rooflines if each.share]),
        "median_compile_s": round(statistics.median(compile_times), 2) if compile_times else None,
        "failed": [row["id"] for row in rows if not row["correct"]],
    }


class Results:
    """`build` is the current one. The rows of any other are stale: kept, but not summarised."""

    def __init__(self, path: Path, problem_ids: Collection[str], build: str) -> None:
        self._path, self._problem_ids, self.build = path, problem_ids, build
        saved = json.loads(path.read_text()) if path.exists() else {"problems": [], "versions": {}}
        self.versions: dict[str, str] = saved["versions"]
        self.rows: dict[tuple[str, str], Row] = {
            (row["id"], row["precision"]): row for row in saved["problems"]
        }

    def add(self, row: Row) -> None:
        self.rows[row["id"], row["precision"]] = row
        self._save()

    def summary(self) -> dict[str, dict[str, Any]]:
        current = [row for row in self._sorted_rows() if row["build"] == self.build]
        ceilings = Ceilings(self.rows.values())
        tried = list(dict.fromkeys(group_of(row["id"]) for row in self._sorted_rows()))
        groups = {"all": set(tried) - {"shapes", "models"}} | {name: {name} for name in tried}
        summary: dict[str, dict[str, Any]] = {}
        for precision in method.TOLERANCES:
            for name, members in groups.items():
                rows = [
                    row
                    for row in current
                    if row["precision"] == precision and group_of(row["id"]) in members
                ]
                if rows:
                    available = sum(group_of(each) in members for each in self._problem_ids)
                    summary.setdefault(precision, {})[name] = summarize(rows, available, ceilings)
        return summary

    def as_json(self) -> dict[str, Any]:
        return {
            "hardware": sorted({row["device"] for row in self.rows.values() if "device" in row}),
            "build": self.build,
            "versions": self.versions,
            "method": method.DESCRIPTION,
            "summary": self.summary(),
            "problems": self._sorted_rows(),
        }

    def _sorted_rows(self) -> list[Row]:
        return sorted(self.rows.values(), key=lambda row: (sort_key(row["id"]), row["precision"]))

    def _save(self) -> None:
        head = self.as_json()
        # One row a line keeps the file short and its history readable.
        rows = ",\n".join(f"    {json.dumps(row)}" for row in head.pop("problems"))
        text = json.dumps(head, indent=2).removesuffix("\n}")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        partial = self._path.with_suffix(".partial")
        partial.write_text(f'{text},\n  "problems": [\n{rows}\n  ]\n}}\n')
        partial.replace(self._path)

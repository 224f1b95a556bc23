"""The results file: rows that accumulate over runs, and their summary."""

import json
import statistics
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from benchmarks.kernelbench import method
from benchmarks.kernelbench.catalog import level_of, sort_key
from benchmarks.kernelbench.job import Row


def speedup(row: Row, baseline: str = "torch_us") -> float:
    """A wrong or unsupported problem counts as 1.0 at best."""
    ratio: float = row[baseline] / row["ours_us"] if baseline in row else 1.0
    return ratio if row["correct"] else min(ratio, 1.0)


def _geomean(values: Sequence[float]) -> float | None:
    return round(statistics.geometric_mean(values), 3) if values else None


def summarize(rows: Sequence[Row], available: int) -> dict[str, Any]:
    def rate(flags: Sequence[bool]) -> float:
        return round(sum(flags) / len(rows), 3)

    trimmed = [r for r in rows if speedup(r) <= method.OUTLIER_SPEEDUP and not r.get("constant")]
    return {
        "problems": available,
        "measured": len(rows),
        "pass_rate": rate([row["correct"] for row in rows]),
        "faster_rate": rate([speedup(row) > 1 for row in rows]),
        "faster_than_eager_rate": rate([speedup(row, "eager_us") > 1 for row in rows]),
        "geomean": _geomean([speedup(row) for row in rows]),
        "geomean_trimmed": _geomean([speedup(row) for row in trimmed]),
        "geomean_against_eager": _geomean([speedup(row, "eager_us") for row in rows]),
        "failed": [row["id"] for row in rows if not row["correct"]],
    }


class Results:
    def __init__(self, path: Path, problem_ids: Collection[str]) -> None:
        self._path, self._problem_ids = path, problem_ids
        saved = json.loads(path.read_text()) if path.exists() else {"problems": [], "versions": {}}
        self.versions: dict[str, str] = saved["versions"]
        self.rows: dict[tuple[str, str], Row] = {
            (row["id"], row["precision"]): row for row in saved["problems"]
        }

    def add(self, row: Row) -> None:
        self.rows[row["id"], row["precision"]] = row
        self._save()

    def summary(self) -> dict[str, dict[str, Any]]:
        summary: dict[str, dict[str, Any]] = {}
        for precision in method.TOLERANCES:
            rows = [row for row in self._sorted_rows() if row["precision"] == precision]
            if not rows:
                continue
            summary[precision] = {"all": summarize(rows, len(self._problem_ids))}
            for level in sorted({level_of(row["id"]) for row in rows} - {""}):
                summary[precision][f"level {level}"] = summarize(
                    [row for row in rows if level_of(row["id"]) == level],
                    sum(level_of(problem) == level for problem in self._problem_ids),
                )
        return summary

    def _sorted_rows(self) -> list[Row]:
        return sorted(self.rows.values(), key=lambda row: (sort_key(row["id"]), row["precision"]))

    def _save(self) -> None:
        head = {
            "hardware": sorted({row["device"] for row in self.rows.values() if "device" in row}),
            "versions": self.versions,
            "method": method.DESCRIPTION,
            "summary": self.summary(),
        }
        # One row a line keeps the file short and its history readable.
        rows = ",\n".join(f"    {json.dumps(row)}" for row in self._sorted_rows())
        text = json.dumps(head, indent=2).removesuffix("\n}")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        partial = self._path.with_suffix(".partial")
        partial.write_text(f'{text},\n  "problems": [\n{rows}\n  ]\n}}\n')
        partial.replace(self._path)

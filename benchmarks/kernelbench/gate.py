"""The results in the form that `rocm-graph gate` reads."""

import argparse
import json
from pathlib import Path
from typing import Any

from benchmarks.kernelbench.results import group_of


def timings_of(saved: dict[str, Any]) -> dict[str, Any]:
    """Every right answer of the current build is applied, even one slower than PyTorch's."""
    kernels = [
        {
            "suite": f"{group_of(row['id'])}, {row['precision']}",
            "name": f"{row['id']} {row['name']}",
            "baseline_ns": round(1e3 * row["torch_us"]),
            "optimized_ns": round(1e3 * row["ours_us" if row["correct"] else "torch_us"]),
            "applied": row["correct"],
        }
        for row in saved["problems"]
        if row["build"] == saved["build"] and "torch_us" in row
    ]
    return {"version": 1, "hardware": ", ".join(saved["hardware"]), "kernels": kernels}


def write(saved: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(timings_of(saved), indent=1) + "\n")
    print(f"The timings for rocm-graph gate are {path}")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.kernelbench.gate", description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("timings", type=Path, help="the file to write")
    options = parser.parse_args()
    try:
        write(json.loads(options.results.read_text()), options.timings)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.exit(2, f"error: cannot convert {options.results}: {error!r}\n")


if __name__ == "__main__":
    main()

"""`record` times every candidate of some layers on the GPU; `report` replays them."""

import argparse
import json
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.compiler import DEFAULT_BUILD, Compiler, CompilerError
from benchmarks.tuning import plot, record
from benchmarks.tuning.catalog import LAYERS

DEFAULT_OUT = Path(__file__).resolve().parent.parent / "results" / "tuning.json"
# Tuners take turns on the GPU, and several keep the cores busy.
TUNERS = 3
TRIALS = 30


def record_all(compiler: Compiler, folder: Path, out: Path) -> None:
    def tune(name: str) -> list[record.Row]:
        return record.tune(compiler, LAYERS[name], folder / name)

    with ThreadPoolExecutor(TUNERS) as threads:
        trials = dict(zip(LAYERS, threads.map(tune, LAYERS), strict=True))
    rows = (
        f"{json.dumps(name)}: "
        + json.dumps(
            record.describe(compiler, layer, folder / name, trials[name]), separators=(",", ":")
        )
        for name, layer in LAYERS.items()
    )
    out.write_text('{"layers": {\n' + ",\n".join(rows) + "\n}}\n")


def report(compiler: Compiler, out: Path, jobs: int) -> None:
    layers = json.loads(out.read_text())["layers"]
    replay = [str(compiler.folder / "bin" / "rx-replay"), str(out), "--jobs", str(jobs)]
    curves = json.loads(subprocess.run(replay, stdout=subprocess.PIPE, check=True).stdout)
    default = next(iter(curves))
    print(f"| Layer | Candidates | Untuned, µs | Tuned, µs | `{default}` after {TRIALS} trials |")
    for name, row in layers.items():
        gap = curves[default][name][TRIALS] - 1
        cells = name, len(row["candidates"]), row["untuned_us"], row["tuned_us"], f"{gap:.1%}"
        print("|", " | ".join(map(str, cells)), "|")
    ratios = [row["untuned_us"] / row["tuned_us"] for row in layers.values()]
    print(f"\nUntuned over tuned: {statistics.geometric_mean(ratios):.3f}\n")

    means = {
        strategy: list(map(statistics.geometric_mean, zip(*by_layer.values(), strict=True)))
        for strategy, by_layer in curves.items()
    }
    print(f"| Strategy | 5 trials | 10 | 20 | {TRIALS} | Worst layer at {TRIALS} |")
    for strategy, curve in means.items():
        worst = max(each[TRIALS] for each in curves[strategy].values())
        gaps = (f"{ratio - 1:.1%}" for ratio in (*(curve[n] for n in (5, 10, 20, TRIALS)), worst))
        print(f"| `{strategy}` |", " | ".join(gaps), "|")
    out.with_suffix(".svg").write_text(plot.lines(means) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.tuning", description=__doc__)
    parser.add_argument("action", choices=["record", "report"])
    parser.add_argument("--out", type=Path, default=DEFAULT_OUT, help="the plot goes beside it")
    parser.add_argument("--build", type=Path, default=DEFAULT_BUILD, help="holds bin/")
    parser.add_argument("--work", type=Path, default=DEFAULT_BUILD / "tuning", help="for trials")
    parser.add_argument("--jobs", type=int, default=8, help="candidates in flight in a replay")
    options = parser.parse_args()
    try:
        if options.action == "record":
            record_all(Compiler(options.build), options.work, options.out)
        else:
            report(Compiler(options.build), options.out, options.jobs)
    except (OSError, CompilerError) as error:
        parser.exit(2, f"error: {error}\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())

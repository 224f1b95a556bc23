"""Checks the random graphs of a range of seeds, and reports how often each law fired."""

import argparse
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from fuzz.check import Mode, check_seed

BUILD = Path(__file__).resolve().parents[2] / "build"


def main():
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int, help="one past the last seed")
    parser.add_argument("--target", help="emulate this target's kernels; by default, check the IR")
    parser.add_argument("--build", type=Path, default=BUILD)
    parser.add_argument("--failures", type=Path, default=BUILD / "fuzz", help="keeps what fails")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()

    seeds = range(options.first, options.end)
    # Odd seeds force every legal rewrite: most graphs are too small for the cost model to.
    modes = [Mode(options.build / "bin", options.target, force=seed % 2 == 1) for seed in seeds]
    folders = [options.failures / f"{options.target or 'ir'}-{seed}" for seed in seeds]
    laws, failed = Counter(), []
    with ProcessPoolExecutor(options.jobs) as pool:
        for seed, outcome in zip(seeds, pool.map(check_seed, seeds, modes, folders), strict=True):
            laws.update(outcome.laws)
            if outcome.failure:
                failed.append(seed)
                print(f"Seed {seed}: {outcome.failure.strip()[:1000]}", flush=True)
            if (seed + 1) % 100 == 0:
                print(f"Done up to seed {seed}", flush=True)
    print("Passing graphs on which each law fired:")
    for law, count in laws.most_common():
        print(f"{count:7} {law}")
    print(f"{len(seeds) - len(failed)} passed, {len(failed)} failed", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

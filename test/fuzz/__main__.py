"""Checks the random graphs of a range of seeds, and reports what they covered."""

import argparse
import functools
import itertools
import math
import multiprocessing
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from fuzz.check import Mode, Outcome, check_seeds
from fuzz.generate import BLOCK

BUILD = Path(__file__).resolve().parents[2] / "build"


def parse_options():
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int, nargs="?", help="one past the last seed")
    parser.add_argument("--step", type=int, default=1, help="takes only every so many seeds")
    parser.add_argument("--target", help="emulate this target's kernels; by default, check the IR")
    parser.add_argument("--gpu", action="store_true", help="the GPU runs that target's kernels")
    parser.add_argument("--seconds", type=float, default=math.inf, help="stops after this long")
    parser.add_argument("--build", type=Path, default=BUILD)
    parser.add_argument("--failures", type=Path, default=BUILD / "fuzz", help="keeps what fails")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    if options.gpu and not options.target:
        parser.error("--gpu needs --target")
    return options


def check_apart(seeds, mode):
    """In a process of its own, so that an oracle which crashes costs only one seed."""
    if time.time() > mode.deadline:
        return []
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            return pool.submit(check_seeds, seeds, mode).result()
    except BrokenProcessPool:
        if len(seeds) == 1:
            return [Outcome(seeds[0], "undrawn", "ONNX Runtime or ONNX's evaluator crashed")]
        half = len(seeds) // 2
        return check_apart(seeds[:half], mode) + check_apart(seeds[half:], mode)


def main():
    options = parse_options()
    seeds = range(options.first, options.end or options.first + 1, options.step)
    blocks = [list(block) for _, block in itertools.groupby(seeds, lambda seed: seed // BLOCK)]
    deadline = time.time() + options.seconds
    mode = Mode(options.build / "bin", options.target, options.gpu, options.failures, deadline)
    covered, verdicts = Counter(), {"passed": [], "declined": [], "undrawn": [], "failed": []}
    multiprocessing.set_forkserver_preload(["fuzz.check"])
    with ThreadPoolExecutor(options.jobs) as pool:
        outcomes = pool.map(functools.partial(check_apart, mode=mode), blocks)
        for count, outcome in enumerate(itertools.chain.from_iterable(outcomes), 1):
            covered.update(outcome.covered)
            verdicts[outcome.verdict].append(outcome.seed)
            if outcome.verdict != "passed":
                print(f"Seed {outcome.seed} {outcome.verdict}: {outcome.detail}", flush=True)
            if count % 1000 == 0:
                print(f"Done up to seed {outcome.seed}", flush=True)
    for heading, entries in itertools.groupby(sorted(covered), lambda entry: entry[0]):
        counts = ", ".join(f"{name} {covered[heading, name]}" for _, name in entries)
        print(f"Passing graphs by {heading}: {counts}")
    print(
        ", ".join(f"{len(seeds)} {verdict}" for verdict, seeds in verdicts.items()),
        *verdicts["failed"],
    )
    return 1 if verdicts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())

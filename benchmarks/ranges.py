"""Times a package for ranges of sizes beside packages for exact sizes, and compares their outputs.

python -m benchmarks.ranges bert.onnx --dim batch=1..64 --dim sequence=1..512

Any other option, such as --buckets=8, goes to the compiler.
"""

import argparse
import json
import math
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

import rocm_graph
from benchmarks import accuracy, gpu
from benchmarks.kernelbench import method

Sizes = dict[str, int]
Ranges = dict[str, tuple[int, int]]

TOLERANCES = method.TOLERANCES | {"bf16": 5e-2}


def parse_range(text: str) -> tuple[str, tuple[int, int]]:
    name, _, sizes = text.partition("=")
    ends = [int(end) for end in sizes.split("..")]
    return name, (ends[0], ends[-1])


def parse_sizes(text: str) -> Sizes:
    return {name: ends[0] for name, ends in map(parse_range, text.split(","))}


def draw_sizes(ranges: Ranges, count: int, seed: int) -> list[Sizes]:
    """A Latin hypercube, even in ratio: each range has one size in each of `count` parts."""
    generator = random.Random(seed)
    columns = {}
    for name, (least, most) in ranges.items():
        low, high = math.log(max(least, 1)), math.log(most + 1)
        shares = [(part + generator.random()) / count for part in range(count)]
        generator.shuffle(shares)
        columns[name] = [int(math.exp(low + share * (high - low))) for share in shares]
        columns[name] = [min(max(size, least), most) for size in columns[name]]
    return [{name: column[row] for name, column in columns.items()} for row in range(count)]


def draw_input(port: rocm_graph.Port) -> torch.Tensor:
    """Integers are 0 or 1, which suits both tokens and masks. No row of a mask is empty."""
    dtype = getattr(torch, port.dtype)
    if dtype.is_floating_point:
        return torch.randn(port.shape, device=gpu.DEVICE).to(dtype)
    bits = torch.rand(port.shape, device=gpu.DEVICE) < 0.9
    bits[..., :1] = True
    return bits.to(dtype)


def time_run(model: rocm_graph.Model, inputs: Sequence[Any]) -> tuple[float, list[torch.Tensor]]:
    outputs = [output.fill_(77) for output in model.run(inputs)]
    microseconds = gpu.median_microseconds(lambda: model.run(inputs, out=outputs, check=False))
    model.wait(gpu.stream())
    return microseconds, outputs


def compare(ranged: rocm_graph.Model, package: Path, tolerance: float) -> dict[str, Any]:
    exact = rocm_graph.load(package)
    inputs = [draw_input(port) for port in exact.inputs]
    exact_us, want = time_run(exact, inputs)
    ranged_us, got = time_run(ranged, inputs)
    error = accuracy.measure(got, want)
    return {
        "exact_us": round(exact_us, 1),
        "ranged_us": round(ranged_us, 1),
        "ratio": round(ranged_us / exact_us, 3),
        "error": error.as_json()["norm"],
        "passed": error.norm <= tolerance,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--dim", type=parse_range, action="append", required=True)
    parser.add_argument("--tie", action="append", default=[], help="such as total=past+sequence")
    parser.add_argument("--at", type=parse_sizes, action="append", help="such as a=1,b=2")
    parser.add_argument("--sizes", type=int, default=12, help="how many to draw, without --at")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--precision", choices=TOLERANCES, default="fp32")
    options, flags = parser.parse_known_args()
    ranges: Ranges = dict(options.dim)
    fixed = {name: least for name, (least, most) in ranges.items() if least == most}
    points = [fixed | at for at in options.at or draw_sizes(ranges, options.sizes, options.seed)]

    def build(package: Path, dims: Mapping[str, Any]) -> Path:
        return rocm_graph.compile(
            options.model,
            package,
            target=gpu.target(),
            dims=dims,
            precision=options.precision,
            flags=["--db=none", *(f"--dim={tie}" for tie in options.tie), *flags],
        )

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        start = time.perf_counter()
        ranged = rocm_graph.load(build(Path(folder, "ranged.rxp"), ranges))
        print(f"compiled and loaded the ranges in {time.perf_counter() - start:.1f} s", flush=True)
        paths = [Path(folder, f"{index}.rxp") for index in range(len(points))]
        rows = []
        for sizes, package in zip(points, list(pool.map(build, paths, points)), strict=True):
            rows.append(sizes | compare(ranged, package, TOLERANCES[options.precision]))
            print(json.dumps(rows[-1]), flush=True)
    ratios = [row["ratio"] for row in rows]
    print(f"{gpu.name()}: geomean {statistics.geometric_mean(ratios):.3f}, worst {max(ratios)}")
    return 0 if all(row["passed"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())

"""Compiles the problems from ONNX, as a user would, and counts their traffic on the emulator."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper, parser

from benchmarks.amd_code import problems as p
from benchmarks.amd_code.disassembly import Kernel, read_kernels
from benchmarks.compiler import Compiler

# As `inspect` gives it, with its code.
Launch = tuple[dict[str, Any], Kernel]

MATRIX = f"float[{p.GEMM}, {p.GEMM}]"
IMAGES = f"float[{p.IMAGES}, {p.CHANNELS}, {p.SIDE}, {p.SIDE}]"
HEADS = f"float[{p.HEADS}, {p.LENGTH}, {p.HEAD_SIZE}]"
ROWS = f"float[{p.SOFTMAX_ROWS}, {p.SOFTMAX_COLUMNS}]"
GRAPHS = {
    "gemm": f"({MATRIX} a, {MATRIX} b) => ({MATRIX} y) {{ y = MatMul(a, b) }}",
    "convolution": f"({IMAGES} x) => ({IMAGES} y) {{ y = Conv<pads = [1, 1, 1, 1]>(x, filters) }}",
    "attention": f"""({HEADS} q, {HEADS} k, {HEADS} v) => ({HEADS} y) {{
        keys = Transpose<perm = [0, 2, 1]>(k)
        scale = Constant<value_float = {p.HEAD_SIZE**-0.5}>()
        products = MatMul(q, keys)
        scores = Mul(products, scale)
        weights = Softmax(scores)
        y = MatMul(weights, v)
    }}""",
    "softmax": f"({ROWS} x) => ({ROWS} y) {{ y = Softmax(x) }}",
}
COUNTERS = re.compile(
    r"^  (\w+): .*(?:\n    .*)*?\n    LDS: (\d+) accesses, (\d+) conflicts; "
    r"global: (\d+) bytes, (\d+) lines",
    re.MULTILINE,
)


def write_model(problem: p.Problem, folder: Path) -> Path:
    header = '<ir_version: 10, opset_import: ["" : 20]>'
    model = parser.parse_model(f"{header} {problem.kind} {GRAPHS[problem.kind]}")
    if problem.kind == "convolution":
        shape = (p.CHANNELS, p.CHANNELS, 3, 3)
        filters = np.random.default_rng(0).standard_normal(shape, np.float32)
        model.graph.initializer.append(numpy_helper.from_array(filters, "filters"))
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def compile_model(
    compiler: Compiler, model: Path, target: str, precision: str, folder: Path
) -> list[Launch]:
    """The launches of one call."""
    package, code = folder / "model.rxp", folder / "code"
    compiler.compile(model, target, package, ["--precision", precision, "--emit-dir", str(code)])
    kernels: dict[str, Kernel] = {}
    for code_object in list(code.glob("*.hsaco")):
        kernels |= read_kernels(code_object)
        code_object.unlink()
    return [(launch, kernels[launch["name"]]) for launch in compiler.inspect(package)["kernels"]]


def count_traffic(
    compiler: Compiler, model: Path, target: str, precision: str
) -> dict[str, dict[str, float]]:
    """By kernel. This also checks the values of the blocks that it runs."""
    flags = ["--target", target, "--precision", precision, "--sample-blocks", "--counters"]
    return {
        name: {
            "lds_conflict_share": round(int(conflicts) / max(int(accesses), 1), 4),
            "line_use": round(int(moved) / (128 * int(lines)), 2),
        }
        for name, accesses, conflicts, moved, lines in COUNTERS.findall(
            compiler.call("verify", model, *flags)
        )
    }

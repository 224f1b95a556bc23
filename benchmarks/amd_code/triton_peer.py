"""Compiles the Triton kernels in several configurations."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from benchmarks.amd_code import problems, triton_kernels
from benchmarks.amd_code.disassembly import read_kernels
from benchmarks.amd_code.peer import TARGET, Candidate

PACKAGE = "triton"
# Triton's two ways to fp32 accuracy.
PRODUCTS = {"ieee": 1, "bf16x6": 6}
OTHER_SCHEDULER = {"llvm_fn_attrs": "amdgpu-sched-strategy=iterative-ilp"}
SIZES = {
    "gemm": {"size": problems.GEMM},
    "convolution": {"side": problems.SIDE, "channels": problems.CHANNELS},
    "attention": {"length": problems.LENGTH, "size": problems.HEAD_SIZE},
    "softmax": {"columns": problems.SOFTMAX_COLUMNS},
}
# Rows, columns, depth, waves, the MFMA's rows, kpack, and precision.
TILES = {
    "fp16": [
        (256, 256, 64, 8, 16, 1, "ieee"),
        (256, 256, 64, 8, 32, 2, "ieee"),
        (256, 128, 64, 8, 16, 2, "ieee"),
        (128, 128, 64, 4, 16, 2, "ieee"),
        (256, 128, 32, 4, 16, 2, "ieee"),
        (128, 256, 32, 4, 32, 2, "ieee"),
    ],
    "fp32": [
        (128, 128, 32, 4, 16, 2, "ieee"),
        (256, 128, 16, 4, 32, 2, "ieee"),
        (256, 128, 16, 8, 32, 2, "bf16x6"),
    ],
}
# Queries, keys, waves, the MFMA's rows, kpack, stages, and precision.
ATTENTION_TILES = {
    "fp16": [
        (128, 64, 4, 32, 1, 1, "ieee"),
        (128, 32, 4, 32, 2, 2, "ieee"),
        (128, 64, 4, 16, 2, 1, "ieee"),
        (256, 64, 8, 32, 2, 2, "ieee"),
        (256, 64, 8, 32, 2, 1, "ieee"),
    ],
    "fp32": [
        (128, 32, 4, 32, 2, 1, "ieee"),
        (128, 32, 8, 16, 2, 2, "ieee"),
        (64, 32, 4, 16, 2, 1, "ieee"),
        (128, 32, 8, 16, 2, 1, "bf16x6"),
    ],
}


def _configurations(problem: problems.Problem) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """The kernel's constants, and the compiler's options."""

    def options(waves: int, side: int, kpack: int, stages: int = 2) -> dict[str, Any]:
        matrix = {"matrix_instr_nonkdim": side, "kpack": kpack}
        return {"num_warps": waves, "num_stages": stages, "waves_per_eu": 2, **matrix}

    if problem.kind == "softmax":
        for waves in (1, 4, 8):
            yield {}, {"num_warps": waves}
    elif problem.kind == "attention":
        for rows, columns, *rest, precision in ATTENTION_TILES[problem.precision]:
            tile = {"rows": rows, "columns": columns, "precision": precision}
            yield tile, options(*rest)
            if rest[-1] == 2:
                yield tile, options(*rest) | OTHER_SCHEDULER
    else:
        for rows, columns, depth, *rest, precision in TILES[problem.precision]:
            tile = {"rows": rows, "columns": columns, "depth": depth, "precision": precision}
            yield tile, options(*rest)
            if problem.kind == "convolution" and depth == 32:
                yield tile, options(*rest) | OTHER_SCHEDULER


def candidates(problem: problems.Problem, folder: Path) -> Iterator[Candidate]:
    function = getattr(triton_kernels, problem.kind)
    for tile, options in _configurations(problem):
        constants = SIZES[problem.kind] | tile
        signature = dict.fromkeys(function.arg_names, f"*{problem.precision}")
        signature |= {"out": "*fp32"} | dict.fromkeys(constants, "constexpr")
        # What Triton's launcher finds for aligned tensors under 2 GiB; it enables buffer loads.
        pointer = [["tt.divisibility", 16], ["tt.pointer_range", 32]]
        attributes = {(i,): pointer for i, kind in enumerate(signature.values()) if "*" in kind}
        compiled = triton.compile(
            ASTSource(function, signature, constants, attributes),
            GPUTarget("hip", TARGET, 64),
            options | {"enable_fp_fusion": True},
        )
        (folder / "triton.hsaco").write_bytes(compiled.asm["hsaco"])
        (kernel,) = read_kernels(folder / "triton.hsaco").values()
        yield Candidate(
            " ".join(f"{name}={value}" for name, value in (tile | options).items()),
            replace(kernel, lds_bytes=compiled.metadata.shared),
            PRODUCTS[tile.get("precision", "ieee")],
        )

"""The problems in IREE's input dialects, with k contiguous, compiled under several settings."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from iree.compiler import compile_str

from benchmarks.amd_code import problems as p
from benchmarks.amd_code.disassembly import read_kernels
from benchmarks.amd_code.peer import Candidate

PACKAGE = "iree-base-compiler"
COMMON = ["--iree-hal-target-device=hip", "--iree-rocm-target=mi300x", "--iree-opt-level=O3"]
TUNED = "--iree-codegen-enable-default-tuning-specs"
TWO_WAVES = "--iree-rocm-waves-per-eu=2"
HALF_LDS = "--iree-llvmgpu-shared-memory-limit=32768"
SETTINGS: dict[str, list[list[str]]] = {
    "gemm": [[], [TUNED, "--iree-rocm-enable-tensor-ukernels"], [TWO_WAVES]],
    "convolution": [[], [TWO_WAVES, HALF_LDS], ["--iree-codegen-llvmgpu-use-direct-convolution"]],
    "attention": [
        [],
        [TUNED, TWO_WAVES, "--iree-rocm-denormal-fp-math-f32=preserve-sign"],
        [TWO_WAVES, "--iree-llvmgpu-enable-shared-memory-reuse"],
    ],
    "softmax": [[]],
}


def _tensor(element: str, *shape: int) -> str:
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


def _maps(dimensions: str, *results: str) -> str:
    maps = (f"affine_map<({', '.join(dimensions)}) -> ({', '.join(r)})>" for r in results)
    return f"indexing_maps = [{', '.join(maps)}]"


def _function(inputs: list[str], result: str, body: str) -> str:
    parameters = ", ".join(f"%x{i}: {kind}" for i, kind in enumerate(inputs))
    return f"""func.func @main({parameters}) -> {result} {{
      %empty = tensor.empty() : {result}
      %nothing = arith.constant 0.0 : f32
      %zeros = linalg.fill ins(%nothing : f32) outs(%empty : {result}) -> {result}
      {body}
      return %y : {result}
    }}"""


def _gemm(element: str) -> str:
    x, y = _tensor(element, p.GEMM, p.GEMM), _tensor("f32", p.GEMM, p.GEMM)
    body = f"""%y = linalg.matmul {_maps("mnk", "mk", "nk", "mn")}
        ins(%x0, %x1 : {x}, {x}) outs(%zeros : {y}) -> {y}"""
    return _function([x, x], y, body)


def _convolution(element: str) -> str:
    """The input comes padded already."""
    x = _tensor(element, p.IMAGES, p.SIDE + 2, p.SIDE + 2, p.CHANNELS)
    w = _tensor(element, p.CHANNELS, 3, 3, p.CHANNELS)
    y = _tensor("f32", p.IMAGES, p.SIDE, p.SIDE, p.CHANNELS)
    body = f"%y = linalg.conv_2d_nhwc_fhwc ins(%x0, %x1 : {x}, {w}) outs(%zeros : {y}) -> {y}"
    return _function([x, w], y, body)


def _attention(element: str) -> str:
    """V is transposed."""
    x, y = (_tensor(kind, p.HEADS, p.LENGTH, p.HEAD_SIZE) for kind in (element, "f32"))
    v = _tensor(element, p.HEADS, p.HEAD_SIZE, p.LENGTH)
    body = f"""%scale = arith.constant {p.HEAD_SIZE**-0.5} : {element}
      %y = iree_linalg_ext.attention <{_maps("bmndk", "bmd", "bkd", "bnk", "", "bmn")}>
        ins(%x0, %x1, %x2, %scale : {x}, {x}, {v}, {element}) outs(%empty : {y}) {{
        ^bb0(%score: f32):
          iree_linalg_ext.yield %score : f32
      }} -> {y}"""
    return _function([x, x, v], y, body)


def _softmax(element: str) -> str:
    x = _tensor(element, p.SOFTMAX_ROWS, p.SOFTMAX_COLUMNS)
    body = f"%y = linalg.softmax dimension(1) ins(%x0 : {x}) outs(%empty : {x}) -> {x}"
    return _function([x], x, body)


SOURCES = {"gemm": _gemm, "convolution": _convolution, "attention": _attention, "softmax": _softmax}


def candidates(problem: p.Problem, folder: Path) -> Iterator[Candidate]:
    source = SOURCES[problem.kind](problem.precision.replace("fp", "f"))
    for flags in SETTINGS[problem.kind]:
        dump = Path(tempfile.mkdtemp(dir=folder))
        dumps = f"--iree-hal-dump-executable-binaries-to={dump}"
        compile_str(source, extra_args=[*COMMON, *flags, dumps])
        (code_object,) = dump.glob("*.hsaco")
        (kernel,) = read_kernels(code_object).values()
        yield Candidate(" ".join(flags) or "defaults", kernel)

"""Exports each variant both ways, and prints whether its law fired and its values held."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

from benchmarks.compiler import DEFAULT_BUILD, Compiler, CompilerError
from benchmarks.variants.catalog import Model, Variant, variants
from rocm_graph.problems.export import OPSET

EXPORTERS = ("dynamo", "torchscript")
DECLINED = "declined"
FIRED = "fired"


def export(variant: Variant, exporter: str, path: Path) -> None:
    torch.onnx.export(
        Model(variant).eval(),
        tuple(torch.zeros(shape) for shape in variant.shapes),
        str(path),
        opset_version=OPSET,
        dynamo=exporter == "dynamo",
        optimize=False,
        verbose=False,
    )


def outcome(compiler: Compiler, variant: Variant, model: Path) -> str:
    try:
        module = subprocess.check_output(
            [compiler.program.with_name("rocm-opt"), model, "--rx-algebra"], text=True
        )
        if not variant.is_large:
            compiler.call("verify", "--ir-only", model)
    except (subprocess.CalledProcessError, CompilerError) as error:
        print(error, file=sys.stderr)
        return "FAILED"
    laws = re.findall(r'fired = true,[^}]* law = "([^"]+)"', module)
    if variant.law in laws:
        return FIRED if variant.pays else "UNPAID"
    return "MISSED" if variant.pays else DECLINED


def report(compiler: Compiler, folder: Path) -> bool:
    row = "{:<45}{:<22}{:<10}{}".format
    print(row("variant", "law", *EXPORTERS))
    outcomes: list[str] = []
    for variant in variants():
        for exporter in EXPORTERS:
            model = folder / (re.sub(r"\W+", "-", variant.name) + f".{exporter}.onnx")
            export(variant, exporter, model)
            outcomes.append(outcome(compiler, variant, model))
        print(row(variant.name, variant.law, *outcomes[-len(EXPORTERS) :]), flush=True)
    print(f"{outcomes.count(FIRED)} of {len(outcomes)} fired")
    return set(outcomes) <= {FIRED, DECLINED}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.variants", description=__doc__)
    parser.add_argument("--build", type=Path, default=DEFAULT_BUILD, help="the build folder")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where to leave the ONNX files")
    options = parser.parse_args()
    compiler = Compiler(options.build)
    if not compiler.program.exists():
        parser.error(f"{compiler.program} does not exist: run ./dev build, or pass --build")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        return 0 if report(compiler, folder) else 1


if __name__ == "__main__":
    sys.exit(main())

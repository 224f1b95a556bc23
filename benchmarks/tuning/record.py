"""Times every candidate of a layer on the GPU."""

import json
import tempfile
from pathlib import Path
from typing import Any

import onnx

from benchmarks.compiler import Compiler
from benchmarks.tuning.catalog import Layer

Row = dict[str, Any]


def tune(compiler: Compiler, layer: Layer, folder: Path) -> list[Row]:
    """Returns the trials. They stay in the folder, so an interrupted run resumes."""
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(layer.model(), folder / "model.onnx")
    database = ("--db", folder / "tuning.db")
    compiler.call("tune", folder / "model.onnx", "--strategy", "exhaustive", *database)
    return [json.loads(line) for line in compiler.call("trials", *database).splitlines()]


def describe(compiler: Compiler, layer: Layer, folder: Path, trials: list[Row]) -> Row:
    """The layer's whole time without and with tuning, and the space of its longest kernel."""
    row: Row = {"skeleton": layer.skeleton, "device": trials[0]["device"]}
    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch) / "model.rxp"
        for key, database in (("untuned_us", "none"), ("tuned_us", folder / "tuning.db")):
            compiler.call("compile", folder / "model.onnx", "--db", database, "-o", package)
            timed = json.loads(compiler.call("bench", package, "--json", "--runs", "100"))
            row[key] = round(timed["median_us"], 2)
    kernels = [t for t in trials if not t["config"] and not t["name"].startswith("lowering")]
    # A recurrent layer's or a split product's other kernels are not what it stands for.
    longest = max(kernels, key=lambda trial: trial["microseconds"])
    space = {json.dumps(t["config"]): t for t in trials if t["site"] == longest["site"]}.values()
    parameters = sorted({name for trial in space for name in trial["config"]})
    return row | {
        "kernel": longest["name"],
        "parameters": parameters,
        "candidates": [
            [
                [trial["config"].get(name) for name in parameters],
                round(trial["modelled_microseconds"], 2),
                round(trial["microseconds"], 2) if trial["outcome"] == "right" else None,
                round(trial["jitter"], 3),
            ]
            for trial in space
        ],
    }

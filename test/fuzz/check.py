"""Compares the compiler's results on a random graph with the float64 reference and ONNX Runtime."""

import contextlib
import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from fuzz.generate import Case, draw, make_case
from fuzz.graph import UnfitError

TOLERANCE = 1e-4
TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Mode:
    tools: Path
    # None checks the rewritten IR, and generates no kernels.
    target: str | None
    force: bool

    def flags(self):
        where = ["--target", self.target, "--emulate"] if self.target else ["--ir-only"]
        return where + ["--force-rewrites"] * self.force


@dataclass
class Outcome:
    laws: set[str]
    failure: str | None


def check_seed(seed: int, mode: Mode, folder: Path) -> Outcome:
    """On failure `folder` keeps the first part of the graph that fails, as a backend test."""
    graph, case = draw(seed)
    failure = _verify(case, mode, folder)
    if failure and not _verify(_second_opinion(case), mode, folder):
        print(f"Note: on seed {seed}, ONNX's own evaluator sides with us against ONNX Runtime")
        failure = None
    if not failure:
        laws = _laws_fired(folder / "model.onnx", mode)
        shutil.rmtree(folder)
        return Outcome(laws, None)
    for value in graph.results():
        with contextlib.suppress(UnfitError):
            if smaller := _verify(make_case(graph, [value]), mode, folder):
                return Outcome(set(), smaller)
    _save(case, folder)
    return Outcome(set(), failure)


def _second_opinion(case: Case) -> Case:
    """ONNX Runtime can be the one that is off: it rounds a tiny sigmoid to 0, for one."""
    outputs = ReferenceEvaluator(case.model).run(None, case.inputs)
    return Case(case.model, case.inputs, [np.asarray(array, np.float32) for array in outputs])


def _save(case: Case, folder: Path):
    data = folder / "test_data_set_0"
    shutil.rmtree(folder, ignore_errors=True)
    data.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")

    for name, array in case.inputs.items():
        np.save(folder / f"{name}.npy", array)
    for stem, arrays in (("input", case.inputs.values()), ("output", case.outputs)):
        ports = getattr(case.model.graph, stem)
        for index, (port, array) in enumerate(zip(ports, arrays, strict=True)):
            onnx.save_tensor(numpy_helper.from_array(array, port.name), data / f"{stem}_{index}.pb")
    # One bound serves all outputs. The check against float64 scales to each.
    size = max(float(np.abs(array).max()) for array in case.outputs)
    (folder / "data.json").write_text(json.dumps({"rtol": TOLERANCE, "atol": TOLERANCE * size}))


def _verify(case: Case, mode: Mode, folder: Path) -> str | None:
    _save(case, folder)
    feeds = [word for name in case.inputs for word in ("--input", f"{name}={folder / name}.npy")]
    for subject in ([folder], [folder / "model.onnx", *feeds]):
        command = [str(word) for word in (mode.tools / "rocm-graph", "verify", *subject)]
        command += mode.flags()
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired as error:
            return str(error)
        if done.returncode != 0:
            return f"{' '.join(command)}\nexit {done.returncode}: {done.stdout}{done.stderr}"
    return None


def _laws_fired(model: Path, mode: Mode) -> set[str]:
    pipeline = f"--rx-algebra=force={str(mode.force).lower()}"
    command = [mode.tools / "rocm-opt", model, pipeline, "--remarks-filter-passed=rx-algebra"]
    remarks = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return set(re.findall(r"\[Passed\] ([^|]+?) \|", remarks))

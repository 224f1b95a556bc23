"""Compares the compiler's results on random graphs with the float64 reference and ONNX Runtime."""

import contextlib
import json
import math
import re
import select
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import onnx
from onnx import numpy_helper

from fuzz import oracle
from fuzz.elements import NAMES, REALS
from fuzz.generate import BLOCK, Style, as_output, draw
from fuzz.noise import FINE, MOST_GAIN, largest

TOLERANCE = 1e-4
TIMEOUT_SECONDS = 300
# Where no kernels run, these take turns, out of step with the blocks' options.
TARGETS, SEEDS_PER_TARGET = ("gfx942", "gfx1100", "gfx950", "gfx1201", "sm_90"), 7 * BLOCK
# docs/shapes.md says which operators take no sizes that change.
DECLINED = re.compile(r"refused: .*not supported on a size that (ranges|depends on data)")


@dataclass(frozen=True)
class Mode:
    tools: Path
    # None checks the rewritten IR, and generates kernels without running them.
    target: str | None = None
    uses_gpu: bool = False
    # Keeps what fails.
    failures: Path | None = None
    # By time.time(). Graphs that are not reached by then have no outcome.
    deadline: float = math.inf

    def command(self, seed, folders):
        where = ["--ir-only", "--target", TARGETS[seed // SEEDS_PER_TARGET % len(TARGETS)]]
        if self.target:
            where = ["--target", self.target] + ["--emulate"] * (not self.uses_gpu)
        flags = ["--thorough", "--db=none", *where, *Style.of(seed).flags()]
        return [str(word) for word in (self.tools / "rocm-graph", "verify", *flags, *folders)]


@dataclass
class Outcome:
    seed: int
    # "passed", "declined", "undrawn" or "failed".
    verdict: str
    detail: str = ""
    # What a graph that passed had in it, as pairs of a heading and a name.
    covered: set[tuple[str, str]] = field(default_factory=set)


def check_seeds(seeds, mode: Mode) -> list[Outcome]:
    """The seeds must be of one block."""
    with tempfile.TemporaryDirectory() as scratch:
        graphs = {seed: draw(seed) for seed in seeds if time.time() < mode.deadline}
        folders = [_save(*graphs[seed], Path(scratch, str(seed))) for seed in graphs]
        lines = list(_verify(seeds[0], folders, mode))
        return [
            _judge(seed, *graphs[seed], folder, line, mode)
            for seed, folder, line in zip(graphs, folders, lines, strict=False)
        ]


def _judge(seed, graph, outputs, folder, line, mode):
    if line.startswith("PASS"):
        covered = {("operator", op) for op in graph.operators(outputs)}
        covered |= {("type", NAMES[element]) for element in graph.elements(outputs)}
        covered |= {("option", flag.partition("=")[0]) for flag in Style.of(seed).flags()}
        covered |= {("law or skeleton", name) for name in re.findall(r"(?:by|,) ([\w-]+)", line)}
        return Outcome(seed, "passed", covered=covered)
    if DECLINED.search(line):
        return Outcome(seed, "declined", line.partition("refused: ")[2])
    if not mode.uses_gpu:
        folder, line = _first_wrong_value(seed, graph, folder, mode) or (folder, line)
    detail = line.replace(f"FAIL {folder}: ", "")
    nodes = onnx.load(folder / "model.onnx").graph.node
    detail += f"\n  opset {graph.opset}: " + " ".join(node.op_type for node in nodes)
    if mode.failures:
        kept = mode.failures / f"{mode.target or 'ir'}-{seed}"
        shutil.rmtree(kept, ignore_errors=True)
        shutil.copytree(folder, kept)
        detail += "\n  " + " ".join(mode.command(seed, [kept]))
    return Outcome(seed, "failed", detail)


def _first_wrong_value(seed, graph, folder, mode):
    needed = {name for node in onnx.load(folder / "model.onnx").graph.node for name in node.output}
    for value in [value for value in graph.results if value.name in needed and value.can_be_port]:
        with contextlib.suppress(oracle.UnfitError):
            part = _save(graph, [as_output(graph, value)], folder.with_name(f"{seed}-{value.name}"))
            for line in _verify(seed, [part], mode):
                if not line.startswith("PASS"):
                    return part, line
    return None


def _save(graph, outputs, folder):
    """As one of ONNX's backend tests."""
    model = graph.model(outputs)
    inputs = [graph[port.name] for port in model.graph.input]
    for data_set in range(graph.data_sets):
        data = folder / f"test_data_set_{data_set}"
        data.mkdir(parents=True)
        for stem, values in (("input", inputs), ("output", outputs)):
            for index, value in enumerate(values):
                tensor = numpy_helper.from_array(value.stored(data_set), value.name)
                (data / f"{stem}_{index}.pb").write_bytes(tensor.SerializeToString())
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    # One bound serves all outputs. The check against float64 scales to each.
    noise = max(value.noise for value in outputs)
    bound = MOST_GAIN * noise if noise > FINE else TOLERANCE
    sizes = [largest(array) for y in outputs if y.element in REALS for array in y.arrays]
    (folder / "data.json").write_text(
        json.dumps({"rtol": bound, "atol": bound * max(sizes, default=0)})
    )
    return folder


def _verify(seed, folders, mode):
    """A line for each folder, until the deadline. One process takes them all, unless it dies."""
    while folders and time.time() < mode.deadline:
        with contextlib.closing(_run(mode.command(seed, folders), mode)) as lines:
            for line in lines:
                # A crash in one of several threads may not be that of the next folder.
                if not line.startswith(("PASS", "FAIL")) and len(folders) > 1:
                    line = next(_verify(seed, folders[:1], mode), line)
                    folders = folders[1:]
                    yield line
                    break
                folders = folders[1:]
                yield line
                # A fault stays with the GPU's context.
                if not folders or (mode.uses_gpu and not re.search("^PASS|refused: ", line)):
                    break


def _run(command, mode):
    """Its verdicts, and then what became of it."""
    pipe, said = subprocess.PIPE, []
    with subprocess.Popen(command, stdout=pipe, stderr=subprocess.STDOUT, bufsize=0) as process:
        try:
            while select.select([process.stdout], [], [], _patience(mode))[0]:
                if not (line := process.stdout.readline().decode(errors="replace")):
                    yield f"exit {process.wait()}: {''.join(said)[:1500]}"
                    return
                assert not (mode.uses_gpu and "on the CPU emulator" in line), line
                if line.startswith(("PASS", "FAIL")):
                    yield line.strip()
                else:
                    said.append(line)
            if time.time() < mode.deadline:
                yield f"no answer in {TIMEOUT_SECONDS} seconds"
        finally:
            process.kill()


def _patience(mode):
    return max(min(TIMEOUT_SECONDS, mode.deadline - time.time()), 0)

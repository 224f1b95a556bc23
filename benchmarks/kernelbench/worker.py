"""Takes one problem from its file to its rows: export, compile, check, time."""

import gc
from dataclasses import dataclass
from pathlib import Path

import onnx
import torch

from benchmarks import gpu
from benchmarks.baseline import Baseline
from benchmarks.compiler import CompilerError
from benchmarks.kernelbench import check, method
from benchmarks.kernelbench.job import Job, Measured, Row, Variant
from benchmarks.kernelbench.problem import Problem, converted, export, feeds
from benchmarks.pool import OUR_STEP_SECONDS, Link, Turn
from benchmarks.session import Session


@dataclass
class Candidate:
    variant: Variant
    package: Path
    row: Row
    baseline: Baseline | None = None


class Worker:
    def __init__(self, job: Job, link: Link) -> None:
        torch.set_grad_enabled(False)
        torch.backends.cudnn.benchmark = not job.tuning
        self._job, self._link = job, link
        link.step("build the model")
        self._problem = Problem(job.path)
        gpu.start()
        with link.turn(Turn.BRIEF):
            self._model = self._problem.model(gpu.DEVICE)
            self._host_model = converted(self._model, torch.Tensor.cpu)
            torch.cuda.empty_cache()

    def run(self) -> None:
        self._link.step("export")
        exported = self._job.folder / "model.onnx"
        exported.parent.mkdir()
        export(self._host_model, self._problem.blank_inputs("cpu"), exported)
        del self._host_model
        compiled = [self._compile(exported, *entry) for entry in enumerate(self._job.variants)]
        candidates = [candidate for candidate in compiled if candidate]
        if not candidates:
            return
        if not self._job.tuning:
            self._compile_baselines(candidates)
        gc.collect()
        gc.freeze()  # Later collections keep others waiting; now they have little to search.
        with self._link.turn(Turn.ALONE):
            for candidate in candidates:
                self._measure(candidate)
                self._report(candidate.variant, candidate.row)

    def _report(self, variant: Variant, row: Row) -> None:
        versions = gpu.versions() | {"onnx": onnx.__version__}
        self._link.report(Measured(variant, row, versions))

    def _compile(self, model: Path, index: int, variant: Variant) -> Candidate | None:
        """Returns None, having reported the row, if there is nothing to measure."""
        self._link.step(f"compile for {variant.precision}")
        compiler, package = self._job.compiler, self._job.folder / f"{index}.rxp"
        row: Row = {"correct": False, "device": gpu.name()}
        try:
            seconds = compiler.compile(model, gpu.target(), package, variant.compile_flags())
            contents = compiler.inspect(package)
        except CompilerError as error:
            self._report(variant, row | {"failure": str(error)})
            return None
        row |= {
            "compile_s": round(seconds, 2),
            "code_hash": contents["code_hash"],
            "kernels": len(contents["kernels"]),
            "lds_bytes": max((kernel["lds_bytes"] for kernel in contents["kernels"]), default=0),
            "wgmma": any(kernel["label"].endswith("_wgmma") for kernel in contents["kernels"]),
        }
        last = self._job.variants[variant]
        if last and all(last[key] == row[key] for key in ("code_hash", "device")):
            self._report(variant, last)
            return None
        return Candidate(variant, package, row)

    def _compile_baselines(self, candidates: list[Candidate]) -> None:
        held = (*self._problem.inputs("meta"), *self._model.parameters())
        with self._link.turn(Turn.LONG, sum(x.nbytes for x in held) / gpu.memory_bytes()):
            inputs = self._problem.blank_inputs(gpu.DEVICE)
            for candidate in candidates:
                self._link.step(f"torch.compile for {candidate.variant.precision}")
                gpu.allow_tf32(candidate.variant.precision == "tf32")
                candidate.baseline = Baseline(self._model)
                candidate.baseline.compile(inputs)
            for tensor in inputs:
                tensor.untyped_storage().resize_(0)  # Dynamo may still hold the tensor itself.
            gpu.release_memory()

    def _measure(self, candidate: Candidate) -> None:
        precision, row = candidate.variant.precision, candidate.row
        gpu.allow_tf32(precision == "tf32")
        self._link.step(f"load the {precision} package")
        with Session(self._job.compiler.library, candidate.package) as session:
            row["prepare_us"] = round(session.prepare_us, 1)
            row |= self._check(session, precision)
            row["ours_us"] = round(self._time(session), 2)
        gpu.release_memory()
        if candidate.baseline:
            self._link.step(f"time PyTorch at {precision}")
            row |= candidate.baseline.time(self._problem.inputs(gpu.DEVICE)).as_json()
            gpu.release_memory()
        else:
            self._link.step("time each kernel", OUR_STEP_SECONDS)
            row["kernel_times"] = self._job.compiler.call("bench", candidate.package, "--kernels")

    def _check(self, session: Session, precision: str) -> Row:
        verdicts = {}
        for name, scale in list(method.DISTRIBUTIONS.items())[: 1 if self._job.tuning else None]:
            self._link.step(f"run at {precision} on inputs {name}", OUR_STEP_SECONDS)
            inputs = self._problem.inputs(gpu.DEVICE, scale)
            got = session.run(feeds(inputs))
            self._link.step(f"check at {precision} on inputs {name}")
            verdicts[name] = check.judge(got, self._model, inputs, method.TOLERANCES[precision])
            del inputs
        first, *others = verdicts.values()
        return {
            "correct": all(verdict.correct for verdict in verdicts.values()),
            "constant": bool(others) and all(other.sample == first.sample for other in others),
            "checks": {name: verdict.as_json() for name, verdict in verdicts.items()},
        }

    def _time(self, session: Session) -> float:
        self._link.step("time our kernels", OUR_STEP_SECONDS)
        inputs = self._problem.inputs(gpu.DEVICE)
        return gpu.median_microseconds(session.bind(feeds(inputs)))

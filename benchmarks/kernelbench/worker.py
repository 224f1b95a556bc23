"""Takes one problem from its file to its rows: export, compile, check, time."""

import contextlib
import gc
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import onnx
import torch

from benchmarks import gpu, inductor, migraphx_run
from benchmarks.baseline import Baseline
from benchmarks.compiler import CompilerError
from benchmarks.kernelbench import check, method
from benchmarks.kernelbench.job import Job, Measured, Mode, Row, Unavailable, Variant
from benchmarks.pool import OUR_STEP_SECONDS, Link, Turn, describe
from benchmarks.session import Session
from rocm_graph.problems.export import export, write_weights
from rocm_graph.problems.problem import Problem, Tensors, feeds

BASELINE_KEYS = ("eager_us", "compile_us", "replay_us", "torch_us", "lost_trial", "notes")
LARGE_WEIGHT_BYTES = 2 << 30
# A process that has lost track of more GPU memory than this takes no further job.
MOST_LEAKED_BYTES = 384 << 20


@dataclass
class Candidate:
    variant: Variant
    package: Path
    row: Row
    baseline: Baseline | None = None
    # The variants that differ in nothing that either side runs.
    twins: list[Variant] = field(default_factory=list)


def work(job: Job, link: Link) -> None:
    if job.mode is not Mode.CONFIRM and (reason := _why_unavailable()):
        link.report(Unavailable(reason))
        return
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = job.mode is Mode.MEASURE and len(job.baselines) < len(
        job.variants
    )
    link.step("build the model")
    with _without_downloads(job.path):
        problem = Problem(job.path, job.is_half)
    link.step("export")
    exported = _export(job, problem)
    large = problem.weight_bytes > LARGE_WEIGHT_BYTES
    with link.turn(Turn.DISK) if large else contextlib.nullcontext():
        Worker(job, problem, exported, link).run()
        link.step("clean up")
        del problem
        if job.mode is not Mode.CONFIRM:
            inductor.forget()
            gc.unfreeze()
            gpu.release_memory()
            link.reusable &= gpu.held_bytes() <= MOST_LEAKED_BYTES


def _without_downloads(path: Path) -> contextlib.AbstractContextManager[object]:
    if "from_pretrained" not in path.read_text():
        return contextlib.nullcontext()
    from benchmarks.kernelbench import architectures

    return architectures.in_place_of_downloads()


def _export(job: Job, problem: Problem) -> Path:
    job.folder.mkdir(exist_ok=True)
    path = job.folder / "model.onnx"
    if job.graph and job.graph.exists():
        shutil.copy(job.graph, path)
        return path
    export(problem, path)
    if job.graph:
        job.graph.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, job.graph)
    return path


def _why_unavailable() -> str | None:
    if not gpu.is_present():
        return f"PyTorch {torch.__version__} sees no GPU; install its build for ROCm"
    if gpu.target() not in method.MATRIX_TERAFLOPS:
        return f"the GPU is {gpu.target()}, not one of {', '.join(method.MATRIX_TERAFLOPS)}"
    return None


class Worker:
    def __init__(self, job: Job, problem: Problem, exported: Path, link: Link) -> None:
        self._job, self._problem, self._link = job, problem, link
        self._exported = exported
        self._with_migraphx = job.mode is Mode.MEASURE and migraphx_run.is_installed()

    def run(self) -> None:
        self._link.step("write the weights")
        write_weights(self._problem, self._exported)
        if self._job.tuning_seconds:
            self._tune()
        candidates = self._compile_all()
        if not candidates:
            return
        gpu.start()
        with self._step("upload the weights"):
            self._problem.move_to(gpu.DEVICE)
        if self._job.mode is Mode.MEASURE:
            self._compile_baselines(candidates)
        gc.collect()
        gc.freeze()  # Later collections keep others waiting; now they have little to search.
        with self._link.turn(Turn.GPU_MEMORY):
            for candidate in candidates:
                if self._link.reusable:  # If not, a new process gets the rest.
                    self._measure(candidate)
            for candidate in candidates:
                if self._with_migraphx and candidate.variant.precision == "fp32":
                    self._add_migraphx(candidate)

    @contextlib.contextmanager
    def _step(self, name: str) -> Iterator[None]:
        """One turn on the GPU. Between them, other jobs' compilers get their short ones."""
        self._link.step(name)
        with gpu.turn(self._link):
            yield

    def _report(self, variant: Variant, row: Row) -> None:
        measured = self._job.mode is not Mode.CONFIRM
        versions = gpu.versions() | {"onnx": onnx.__version__} if measured else {}
        self._link.report(Measured(variant, row, versions))

    def _flags(self, variant: Variant) -> list[str]:
        return [*self._problem.compile_flags, *variant.compile_flags()]

    def _tune(self) -> None:
        with self._link.turn(Turn.GPU_MEMORY), self._step("tune"), self._link.all_cores():
            for variant in self._job.variants:
                # A model that the tuner refuses is compiled as it is, or fails there.
                with contextlib.suppress(CompilerError):
                    self._job.compiler.tune(
                        self._exported, self._job.tuning_seconds, self._flags(variant)
                    )

    def _compile_all(self) -> list[Candidate]:
        """Reports the rows that need no measuring, and returns the others."""
        self._link.step("compile")
        packages = [self._job.folder / f"{i}.rxp" for i in range(len(self._job.variants))]
        with ThreadPoolExecutor() as threads:
            rows = list(threads.map(self._compile, self._job.variants, packages))
        candidates: list[Candidate] = []
        for (variant, last), package, row in zip(
            self._job.variants.items(), packages, rows, strict=True
        ):
            same = [c for c in candidates if c.row["code_hash"] == row.get("code_hash")]
            if last and all(last[key] == row.get(key) for key in ("code_hash", "device")):
                self._report(variant, row | last)
            elif self._job.mode is Mode.CONFIRM:
                continue
            elif "failure" in row:
                self._report(variant, row)
            elif same and not self._problem.flops and self._job.mode is Mode.MEASURE:
                same[0].twins.append(variant)
            else:
                candidates.append(Candidate(variant, package, row))
        return candidates

    def _compile(self, variant: Variant, package: Path) -> Row:
        last, compiler, problem = self._job.variants[variant], self._job.compiler, self._problem
        if last and self._job.mode is Mode.CONFIRM:
            device, target = last["device"], last["target"]
        else:
            device, target = gpu.name(), gpu.target()
        row: Row = {"correct": False, "device": device, "target": target}
        row |= {"flops": problem.flops, "bytes": problem.bytes}
        row |= {"kin": problem.kin} if problem.kin else {}
        try:
            seconds = compiler.compile(self._exported, target, package, self._flags(variant))
            contents = compiler.inspect(package)
        except CompilerError as error:
            return row | {"failure": str(error)}
        return row | {
            "compile_s": round(seconds, 2),
            "code_hash": contents["code_hash"],
            "kernels": len(contents["kernels"]),
            "tuning_records": len(contents["tuning"]),
            "lds_bytes": max((kernel["lds_bytes"] for kernel in contents["kernels"]), default=0),
            "wgmma": any(kernel["label"].endswith("_wgmma") for kernel in contents["kernels"]),
        }

    def _compile_baselines(self, candidates: list[Candidate]) -> None:
        for candidate in candidates:
            earlier = self._job.baselines.get(candidate.variant.precision)
            if earlier and earlier["device"] == candidate.row["device"]:
                candidate.row |= {key: earlier[key] for key in BASELINE_KEYS if key in earlier}
                candidate.row["kept_baseline"] = True
                continue
            self._link.step(f"torch.compile for {candidate.variant.precision}")
            gpu.allow_tf32(candidate.variant.precision == "tf32")
            with gpu.turn(self._link):
                timed = self._problem.to_time(gpu.DEVICE)
            candidate.baseline = Baseline(timed, self._link)
            candidate.baseline.compile(self._problem.inputs("meta"))

    def _measure(self, candidate: Candidate) -> None:
        start, precision, row = time.monotonic(), candidate.variant.precision, candidate.row
        gpu.allow_tf32(precision == "tf32")
        with self._step(f"load the {precision} package"):
            row["copy_gbs"] = round(gpu.copy_gigabytes_per_second())
            gpu.release_memory()
            session = Session(self._job.compiler.library, candidate.package, self._problem.caches)
        with session:
            row["prepare_us"] = round(session.prepare_us, 1)
            row |= self._check(session, precision)
            with self._step("draw the inputs"):
                inputs = self._problem.inputs(gpu.DEVICE)
                self._link.step("time our kernels", OUR_STEP_SECONDS)
                run = session.bind(feeds(inputs))
                runs = gpu.brief_runs(run) if self._job.brief else gpu.RUNS
                row["ours_us"] = round(gpu.median_microseconds(run, runs), 2)
                row |= {"runs": runs} if runs != gpu.RUNS else {}
        if candidate.baseline:
            self._link.step(f"time PyTorch at {precision}")
            row |= candidate.baseline.time(inputs, self._job.trials, runs).as_json()
        del inputs
        gpu.release_memory()
        if self._job.times_kernels:
            with gpu.turn(self._link):
                self._link.step("time each kernel", OUR_STEP_SECONDS)
                bench = self._job.compiler.call(
                    "bench",
                    candidate.package,
                    *self._problem.size_flags(),
                    "--kernels",
                    "--runs",
                    "5",
                )
            row["kernel_times"] = bench
        row["measure_s"] = round(time.monotonic() - start, 1)
        self._report(candidate.variant, row)
        for twin in candidate.twins:
            self._report(twin, row | {"same_as": precision})

    def _check(self, session: Session, precision: str) -> Row:
        verdicts = {}
        scales = any(tensor.is_floating_point() for tensor in self._problem.inputs("meta"))
        count = None if scales and self._job.mode is not Mode.PROFILE else 1
        for name, scale in list(method.DISTRIBUTIONS.items())[:count]:
            where = f"at {precision} on inputs {name}"

            def run(inputs: Tensors, where: str = where) -> Tensors:
                self._link.step(f"run {where}", OUR_STEP_SECONDS)
                outputs = session.run(feeds(inputs))
                self._link.step(f"check {where}")
                return outputs

            with self._step(f"check {where}"):
                verdicts[name] = check.judge(
                    run, self._problem, scale, method.TOLERANCES[precision]
                )
        first, *others = verdicts.values()
        return {
            "correct": all(verdict.correct for verdict in verdicts.values()),
            "constant": bool(others) and all(other.sample == first.sample for other in others),
            "checks": {name: verdict.as_json() for name, verdict in verdicts.items()},
        }

    def _add_migraphx(self, candidate: Candidate) -> None:
        """Comes after our rows are saved, which a crash in here then cannot cost."""
        if "ours_us" not in candidate.row:
            return
        with self._step("MIGraphX"):
            gpu.allow_tf32(False)
            try:
                result = self._measure_migraphx()
            except Exception as error:
                result = {"failure": describe(error)}
            gpu.release_memory()
        self._report(candidate.variant, candidate.row | {"migraphx": result})

    def _measure_migraphx(self) -> Row:
        bound = self._problem.inputs(gpu.DEVICE)
        queue, outputs = migraphx_run.load(self._exported, feeds(bound))

        def run(inputs: Tensors) -> Tensors:
            for destination, source in zip(bound, inputs, strict=True):
                destination.copy_(source)
            queue()
            return outputs

        verdict = check.judge(run, self._problem, 1.0, method.TOLERANCES["fp32"])
        return verdict.as_json() | {"us": round(gpu.median_microseconds(queue), 2)}

"""Checks a model with seeded weights on the GPU, and times it beside its PyTorch twin."""

import torch

from benchmarks import accuracy, gpu
from benchmarks.baseline import Baseline
from benchmarks.models import seeded
from benchmarks.models.catalog import TOLERANCE, dim_flags, label, run_onnx_runtime
from benchmarks.models.job import Job
from benchmarks.pool import OUR_STEP_SECONDS, Link
from benchmarks.session import Session


def measure(job: Job, link: Link) -> None:
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    gpu.allow_tf32(False)
    gpu.start()
    job.folder.mkdir()
    path, package = job.folder / "model.onnx", job.folder / "model.rxp"
    link.step("run ONNX Runtime")
    seeded.fill(job.stripped, path)
    inputs = job.model.inputs(job.dims)
    want = run_onnx_runtime(path, inputs)
    link.step("compile")
    seconds = job.compiler.compile(path, gpu.target(), package, dim_flags(job.dims))
    contents = job.compiler.inspect(package)

    link.step("torch.compile")
    twin = None if job.profiling else job.model.twin()
    with gpu.turn(link):
        feeds = {name: torch.from_numpy(values).to(gpu.DEVICE) for name, values in inputs.items()}
        baseline = None if twin is None else Baseline(twin.to(gpu.DEVICE), link)
    if baseline:
        baseline.compile(list(feeds.values()))

    with gpu.turn(link):
        link.step("run our kernels", OUR_STEP_SECONDS)
        with Session(job.compiler.library, package) as session:
            got = [output.cpu() for output in session.run(feeds)]
            ours_us = gpu.median_microseconds(session.bind(feeds))
        error = accuracy.measure(got, [torch.from_numpy(values) for values in want.values()])
        row = {
            "model": label(job.model, job.dims),
            "device": gpu.name(),
            "passed": error.within(TOLERANCE),
            "error": error.as_json(),
            "compile_s": round(seconds, 1),
            "kernels": len(contents["kernels"]),
            "code_hash": contents["code_hash"],
            "ours_us": round(ours_us, 2),
        }
        link.step("time PyTorch" if baseline else "time each kernel")
        if baseline:
            row |= baseline.time(list(feeds.values())).as_json()
        else:
            print(row["model"], job.compiler.call("bench", package, "--kernels"), flush=True)
        link.report(row)

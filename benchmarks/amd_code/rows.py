"""The report's rows: one for each of our kernels, and one for each peer's best."""

import importlib
import importlib.metadata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.amd_code import model, ours, peer
from benchmarks.amd_code.disassembly import Kernel
from benchmarks.amd_code.machine import MACHINES, Machine
from benchmarks.amd_code.problems import Problem
from benchmarks.compiler import Compiler

Row = dict[str, Any]
OURS = "rocm-graph"
PEERS = ("triton", "iree")


def _timing(machine: Machine, kernel: Kernel, problem: Problem, products: float) -> Row:
    if not problem.flops:
        work = model.Work(lambda cost: cost.stored_bytes / 4e3, streams=True)
    else:
        unit = model.product_unit(machine, kernel)
        work = model.Work(lambda cost: cost.flops / products / 1e6 if cost.unit == unit else 0)
    return model.time_main_loop(machine, kernel, work)


def time_ours(
    machine: Machine, problem: Problem, launches: Sequence[ours.Launch]
) -> tuple[str, Row]:
    """The name and the timing of the kernel that does most of the arithmetic."""
    launch, kernel = max(launches, key=lambda pair: pair[0]["flops"])
    if not problem.flops:
        return launch["name"], _timing(machine, kernel, problem, 1)
    # An attention that is not fused has its products in two kernels.
    products = [other for other, _ in launches if other["skeleton"] == launch["skeleton"]]
    useful = problem.flops * launch["flops"] / sum(other["flops"] for other in products)
    issued = model.issued_flops(machine, kernel) * launch["blocks"]
    return launch["name"], _timing(machine, kernel, problem, issued / useful)


def our_rows(compiler: Compiler, problem: Problem, target: str, folder: Path) -> Iterator[Row]:
    machine, path = MACHINES[target], ours.write_model(problem, folder)
    launches = ours.compile_model(compiler, path, target, problem.precision, folder)
    traffic = ours.count_traffic(compiler, path, target, problem.precision)
    main, timing = time_ours(machine, problem, launches)
    for launch, kernel in launches:
        row = {
            "problem": problem.name,
            "target": target,
            "compiler": OURS,
            "kernel": launch["name"],
        }
        row |= model.resources(machine, kernel) | traffic[launch["name"]]
        yield row | timing if launch["name"] == main else row


def peer_row(name: str, problem: Problem, folder: Path) -> Row:
    # Imported late, so that our own rows need neither peer.
    module = importlib.import_module(f"benchmarks.amd_code.{name}_peer")
    machine = MACHINES[peer.TARGET]
    tried = {
        candidate.configuration: model.resources(machine, candidate.kernel)
        | _timing(machine, candidate.kernel, problem, candidate.products)
        for candidate in module.candidates(problem, folder)
        if machine.residents(candidate.kernel) > 0
    }
    best = min(tried, key=lambda configuration: tried[configuration]["cycles"])
    return {
        "problem": problem.name,
        "target": peer.TARGET,
        "compiler": name,
        "version": importlib.metadata.version(module.PACKAGE),
        "configuration": best,
        **tried[best],
        "tried": {configuration: row["cycles"] for configuration, row in tried.items()},
    }

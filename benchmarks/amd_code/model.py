"""Models a kernel's main loop: its instruction mix, and the cycles that a unit of work takes."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from benchmarks.amd_code.disassembly import Instruction, Kernel
from benchmarks.amd_code.machine import SIMDS, Cost, Machine, Unit, cost_of
from benchmarks.amd_code.pipeline import Loop, play
from benchmarks.amd_code.trace import trace

# Each wave is followed for so many instructions, and one to its end.
TRACE_LENGTH, LONGEST_KERNEL = 12_000, 3_000_000
# Timing starts after the first share of these cycles.
PLAYED_CYCLES, WARM_UP = 50_000, 0.2


@dataclass(frozen=True)
class Work:
    """What a kernel is timed by: a million useful FLOPs, or a thousand elements."""

    # How much of it an instruction does.
    of: Callable[[Cost], float]
    streams: bool = False


def product_unit(machine: Machine, kernel: Kernel) -> Unit:
    """FMAs stand in where a kernel has no matrix instructions."""
    units = {cost_of(machine, instruction).unit for instruction in kernel.instructions}
    return Unit.MATRIX if Unit.MATRIX in units else Unit.VECTOR


def issued_flops(machine: Machine, kernel: Kernel) -> int:
    """Of one block's products, useful or not."""
    path, unit = trace(kernel, 0, LONGEST_KERNEL), product_unit(machine, kernel)
    if len(path) == LONGEST_KERNEL:
        raise ValueError("found no end to the kernel")
    costs = (cost_of(machine, instruction) for instruction in path)
    return sum(cost.flops for cost in costs if cost.unit == unit) * machine.waves_of(kernel)


def _main_loops(machine: Machine, kernel: Kernel, work: Work) -> list[Loop]:
    """From the first to the last visit of the first instruction that works more than once."""
    traces = [
        trace(kernel, thread, TRACE_LENGTH)
        for thread in range(0, kernel.threads, machine.wave_size)
    ]

    def costs(instructions: Sequence[Instruction]) -> list[Cost]:
        return [cost_of(machine, instruction) for instruction in instructions]

    if work.streams:
        return [Loop(costs(path)) for path in traces]
    visits = Counter(i for i in traces[0] if work.of(cost_of(machine, i)))
    anchor = next((instruction for instruction, count in visits.items() if count > 1), None)
    if anchor is None:
        raise ValueError("found no main loop")
    places = [[at for at, i in enumerate(path) if i is anchor] for path in traces]
    last = min(map(len, places)) - 1
    bodies = [costs(path[at[0] : at[last]]) for path, at in zip(traces, places, strict=True)]
    barriers = [
        sum(i.opcode == "s_barrier" for i in path[: at[0]])
        for path, at in zip(traces, places, strict=True)
    ]
    return [Loop(body, count - min(barriers)) for body, count in zip(bodies, barriers, strict=True)]


def resources(machine: Machine, kernel: Kernel) -> dict[str, Any]:
    return {
        "threads": kernel.threads,
        "registers": kernel.registers,
        "lds_bytes": kernel.lds_bytes,
        "scratch_bytes": kernel.scratch_bytes,
        "waves_per_simd": machine.residents(kernel) * machine.waves_of(kernel) / SIMDS,
    }


def time_main_loop(machine: Machine, kernel: Kernel, work: Work) -> dict[str, Any]:
    loops = _main_loops(machine, kernel, work)
    rate = machine.memory_rate if work.streams else machine.cache_rate
    # Streaming waves take long to make their first trip, and issue little.
    end = PLAYED_CYCLES * (10 if work.streams else 1)
    unit, done, busy = product_unit(machine, kernel), 0.0, 0.0
    for time, cost in play(machine, loops, machine.residents(kernel), rate):
        if time >= end:
            break
        if time >= WARM_UP * end:
            done += work.of(cost)
            if cost.unit == unit and cost.flops:
                busy += max(cost.matrix, cost.vector)
    cycles = (1 - WARM_UP) * end
    body = [cost for loop in loops for cost in loop.body]
    total, mix = sum(map(work.of, body)), Counter(cost.unit for cost in body)
    return {
        "cycles": round(cycles / done),
        "matrix_share": None if work.streams else round(busy / SIMDS / cycles, 3),
        "mix": {kind.value: round(mix[kind] / total, 1) for kind in Unit},
    }

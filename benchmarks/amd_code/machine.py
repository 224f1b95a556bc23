"""What the model assumes of a processor, and of each instruction. docs/amd-code.md says why."""

import math
import re
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from benchmarks.amd_code.disassembly import Instruction, Kernel

SIMDS = 4


class Unit(StrEnum):
    MATRIX = "matrix"
    VECTOR = "vector"
    SCALAR = "scalar"
    LDS = "lds"
    GLOBAL = "global"
    BARRIER = "barrier"
    WAIT = "wait"


@dataclass(frozen=True)
class Machine:
    """A compute unit, or a work-group processor. Times are cycles, and rates are per cycle."""

    wave_size: int
    # From one of a wave's instructions to its next.
    issue_cycles: int
    most_waves: int
    registers: int
    register_granule: int
    lds_bytes: int
    # FLOPs of one SIMD, on 16-bit and on 32-bit operands.
    half_rate: int
    single_rate: int
    # Whether vector instructions can run during a matrix instruction on 16-bit operands.
    overlaps: bool
    lds_read_rate: int
    lds_write_rate: int
    cache_rate: float
    memory_rate: float
    lds_latency: int = 64
    global_latency: int = 600

    def residents(self, kernel: Kernel) -> int:
        """How many of the kernel's blocks fit."""
        registers = math.ceil(kernel.registers / self.register_granule) * self.register_granule
        waves = SIMDS * min(self.most_waves, self.registers // registers)
        return min(waves // self.waves_of(kernel), self.lds_bytes // max(kernel.lds_bytes, 1))

    def waves_of(self, kernel: Kernel) -> int:
        return math.ceil(kernel.threads / self.wave_size)


MACHINES = {
    "gfx942": Machine(64, 4, 8, 512, 8, 64 << 10, 512, 64, True, 128, 64, 32, 8.3),
    "gfx1100": Machine(32, 1, 16, 1536, 24, 128 << 10, 256, 128, False, 256, 128, 64, 7.2),
}


@dataclass(frozen=True)
class Cost:
    unit: Unit
    # For how long it holds the SIMD's vector unit, its matrix unit and the processor's LDS.
    vector: float = 0
    matrix: float = 0
    lds: float = 0
    global_bytes: int = 0
    stored_bytes: int = 0
    # Of a matrix instruction, or of FMAs.
    flops: int = 0
    # For how long the wave stands still, beyond issuing it.
    idle: int = 0
    # The most global and LDS accesses that may be in flight afterwards.
    awaits: tuple[int | None, int | None] = (None, None)
    priority: int | None = None


def _lane_bytes(opcode: str) -> int:
    if dwords := re.search(r"dwordx(\d)", opcode):
        return 4 * int(dwords[1])
    bits = re.search(r"_[biu](\d+)", opcode)
    pairs = 2 if re.search(r"(read|write|load_|store_)2", opcode) else 1
    return pairs * (int(bits[1]) // 8 if bits else 2 if "short" in opcode else 4)


def _matrix_cost(machine: Machine, opcode: str) -> Cost:
    flops = 2 * math.prod(map(int, re.findall(r"(\d+)x(\d+)x(\d+)", opcode)[0]))
    if blocks := re.search(r"_(\d+)b_", opcode):
        flops *= int(blocks[1])
    is_half = "f16" in opcode
    cycles = flops / (machine.half_rate if is_half else machine.single_rate)
    held = machine.issue_cycles if is_half and machine.overlaps else cycles
    return Cost(Unit.MATRIX, vector=held, matrix=cycles, flops=flops)


def _vector_cost(machine: Machine, instruction: Instruction) -> Cost:
    opcode, issue = instruction.opcode, machine.issue_cycles
    is_slow = re.match(
        r"v_(exp|log|rcp|rsq|sqrt|sin|cos|mul_lo_u32|mul_hi_[iu]32$|mad_.64)", opcode
    )
    is_packed = re.fullmatch(r"v_pk_\w+_f32", opcode) is not None
    fmas = len(re.findall(r"_fmac?_f32", " ".join((opcode, *instruction.operands))))
    return Cost(
        Unit.VECTOR,
        vector=4 * issue if is_slow else issue,
        matrix=issue if is_packed else 0,
        flops=2 * machine.wave_size * fmas * (2 if is_packed else 1),
    )


@cache
def cost_of(machine: Machine, instruction: Instruction) -> Cost:
    opcode, text = instruction.opcode, " ".join(instruction.operands)
    if opcode.startswith(("v_mfma", "v_wmma")):
        return _matrix_cost(machine, opcode)
    if opcode.startswith("v_"):
        return _vector_cost(machine, instruction)
    if opcode.startswith("ds_"):
        writes = "write" in opcode or "store" in opcode
        rate = machine.lds_write_rate if writes else machine.lds_read_rate
        return Cost(Unit.LDS, lds=max(_lane_bytes(opcode), 4) * machine.wave_size / rate)
    if re.match(r"(global|buffer|flat|scratch)_(load|store)", opcode):
        moved = _lane_bytes(opcode) * machine.wave_size
        is_result = "store" in opcode and not opcode.startswith("scratch")
        return Cost(Unit.GLOBAL, global_bytes=moved, stored_bytes=moved if is_result else 0)
    if opcode == "s_barrier":
        return Cost(Unit.BARRIER)
    if opcode == "s_waitcnt":
        counts = {name: int(count) for name, count in re.findall(r"(\w+)cnt\((\d+)\)", text)}
        return Cost(Unit.WAIT, awaits=(counts.get("vm"), counts.get("lgkm")))
    if opcode == "s_nop":
        return Cost(Unit.WAIT, idle=int(text, 0) * machine.issue_cycles)
    if opcode == "s_delay_alu":
        return Cost(Unit.WAIT, idle=-machine.issue_cycles)
    return Cost(Unit.SCALAR, priority=int(text, 0) if opcode == "s_setprio" else None)

"""Finds the instructions that one wave executes, by following its first lane's integers.

That settles loop counters and tests of the wave's number. A branch on anything else is not taken.
"""

import operator
import re
from collections.abc import Callable
from functools import cache

from benchmarks.amd_code.disassembly import Instruction, Kernel


def _extract(value: int, first: int, width: int | None = None) -> int:
    """The scalar instruction has the width in the high half of `first`."""
    return value >> (first & 31) & (1 << (first >> 16 if width is None else width)) - 1


WORD = 0xFFFFFFFF
COMPARISONS = {"lg": operator.ne} | {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
ARITHMETIC: dict[str, Callable[..., int]] = {
    "mov": lambda a: a,
    "movk": lambda a: a,
    "readfirstlane": lambda a: a,
    "add": operator.add,
    "addk": operator.add,
    "sub": operator.sub,
    "subrev": lambda a, b: b - a,
    "mul": operator.mul,
    "mulk": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn2": lambda a, b: a & ~b,
    "and_not1": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "or_not1": lambda a, b: a | ~b,
    "not": operator.invert,
    "lshl": lambda a, b: a << (b & 63),
    "lshr": lambda a, b: a >> (b & 63),
    "ashr": lambda a, b: a >> (b & 63),
    "lshlrev": lambda a, b: b << (a & 63),
    "lshrrev": lambda a, b: b >> (a & 63),
    "mul_hi": lambda a, b: a * b >> 32,
    "bfe": _extract,
    "lshl_or": lambda a, b, c: a << (b & 31) | c,
    "lshl_add": lambda a, b, c: (a << (b & 31)) + c,
    "and_or": lambda a, b, c: a & b | c,
    "or3": lambda a, b, c: a | b | c,
    "add3": lambda a, b, c: a + b + c,
    "xad": lambda a, b, c: (a ^ b) + c,
    **{f"lshl{n}_add": lambda a, b, n=n: (a << n) + b for n in range(1, 5)},
    "min": min,
    "max": max,
    "cndmask": lambda a, b, mask: b if mask else a,
}
KEEP_SCC = ("s_mov", "s_mul", "s_cselect", "s_load", "s_wait", "s_nop", "s_barrier", "s_setprio")
WRITES_NOTHING = re.compile(r"_(store|write)|^s_(wait|nop|barrier|setprio|delay|clause|set_)")


@cache
def _registers(operand: str) -> tuple[str, ...]:
    if span := re.fullmatch(r"([sv])\[(\d+):(\d+)\]", operand):
        return tuple(f"{span[1]}{i}" for i in range(int(span[2]), int(span[3]) + 1))
    return (f"{operand}_lo", f"{operand}_hi") if operand in ("vcc", "exec") else (operand,)


@cache
def _decode(opcode: str) -> tuple[str, str, bool, int]:
    """The unit, the operation, whether it is signed, and its bits."""
    parts = re.fullmatch(r"([sv])_(\w+)_([biu])(32|64)", opcode)
    return (parts[1], parts[2], parts[3] == "i", int(parts[4])) if parts else ("", "", False, 0)


class Wave:
    """Lane masks are all ones or all zeros, as the first lane has it. None is an unknown value."""

    def __init__(self, first_thread: int) -> None:
        self.values: dict[str, int | None] = {"v0": first_thread, "exec_lo": WORD, "exec_hi": WORD}
        # Lanes that may be active are taken to be, but no branch relies on that.
        self.guesses_exec = False
        # One of these is the block's number.
        self.values |= {f"s{i}": 0 for i in range(16)}

    def read(self, operand: str, signed: bool = False, bits: int = 32) -> int | None:
        value = 0
        if re.fullmatch(r"-?\d+|0x[0-9a-f]+", operand):
            value = int(operand, 0) % (1 << bits)
        else:
            for position, name in enumerate(_registers(operand)):
                if (word := self.values.get(name)) is None:
                    return None
                value |= word << 32 * position
        return value - (1 << bits) if signed and value >> bits - 1 else value

    def write(self, operand: str, value: int | None) -> None:
        if operand.startswith("exec"):
            self.guesses_exec, value = value is None, -1 if value is None else value
        for position, name in enumerate(_registers(operand)):
            self.values[name] = None if value is None else value >> 32 * position & WORD

    def takes(self, opcode: str) -> bool:
        if opcode == "s_branch":
            return True
        condition = opcode.removeprefix("s_cbranch_")
        tested = "scc" if "scc" in condition else "vcc_lo" if "vcc" in condition else "exec_lo"
        value = None if tested == "exec_lo" and self.guesses_exec else self.values.get(tested)
        return value is not None and (value != 0) == condition.endswith(("1", "nz"))

    def execute(self, instruction: Instruction) -> None:
        opcode, (target, *sources) = instruction.opcode, instruction.operands
        unit, operation, signed, bits = _decode(opcode)
        if WRITES_NOTHING.search(opcode):
            return
        if unit == "s" and operation.startswith(("cmp", "bitcmp", "addk", "mulk")):
            sources.insert(0, target)
        if operation.endswith("saveexec"):
            sources.append("exec" if bits == 64 else "exec_lo")
        if operation in ("cselect", "addc"):
            sources.append("scc")
        known = [
            v for source in sources if (v := self.read(source, signed, bits or 32)) is not None
        ]
        if signed and operation.partition("_")[0].endswith("k") and len(known) == len(sources):
            known[-1] = (known[-1] + 0x8000) % 0x10000 - 0x8000
        value = self.evaluate(operation, known) if len(known) == len(sources) else None

        if unit == "s" and operation.startswith(("cmp", "bitcmp")):
            self.write("scc", value)
            return
        if operation.endswith("saveexec"):
            self.write(target, self.read(sources[-1], bits=bits))
            target = sources[-1]
        self.write("exec_lo" if opcode.startswith("v_cmpx") else target, value)
        if opcode.startswith("s_") and not opcode.startswith(KEEP_SCC):
            carries = operation in ("add", "addc", "sub")
            self.write("scc", value and int((value >> 32 if carries else value % (1 << bits)) != 0))

    @staticmethod
    def evaluate(operation: str, values: list[int]) -> int | None:
        family, _, test = operation.partition("_")
        if family in ("cmp", "cmpk") and test in COMPARISONS:
            return -int(COMPARISONS[test](*values))
        if operation in ("bitcmp0", "bitcmp1"):
            return int(values[0] >> values[1] & 1 == int(operation[-1]))
        if operation == "cselect":
            return values[0] if values[2] else values[1]
        if operation == "addc":
            return sum(values)
        function = ARITHMETIC.get(operation.removesuffix("_saveexec").removesuffix("_nc"))
        return function(*values) if function else None


def trace(kernel: Kernel, first_thread: int, limit: int) -> list[Instruction]:
    """At most `limit` instructions. A loop that only data can end is followed once."""
    wave, index = Wave(first_thread), 0
    path: list[Instruction] = []
    # How long the path was when each backward branch was first and last taken, and in each state.
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    states: dict[object, int] = {}
    while len(path) < limit and (instruction := kernel.instructions[index]).opcode != "s_endpgm":
        path.append(instruction)
        index += 1
        if not instruction.opcode.startswith(("s_branch", "s_cbranch")):
            wave.execute(instruction)
        elif wave.takes(instruction.opcode):
            source, index = index, kernel.labels[instruction.operands[0]]
            if index >= source:
                continue
            first.setdefault(source, len(path))
            last[source] = len(path)
            since = states.setdefault((source, frozenset(wave.values.items())), len(path))
            if since < len(path):
                return path[: max(first[branch] for branch in last if last[branch] > since)]
    return path

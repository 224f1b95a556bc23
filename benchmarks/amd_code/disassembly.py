"""Reads the kernels of an AMD code object."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, eq=False)
class Instruction:
    opcode: str
    operands: tuple[str, ...]


@dataclass
class Kernel:
    threads: int
    registers: int
    lds_bytes: int
    scratch_bytes: int
    instructions: list[Instruction]
    # The index of the instruction that each label names.
    labels: dict[str, int]


def _output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def parse(listing: str) -> tuple[list[Instruction], dict[str, int]]:
    instructions: list[Instruction] = []
    labels = {}
    for line in listing.splitlines():
        if label := re.search(r"<(\w+)>:$", line):
            labels[label[1]] = len(instructions)
        elif line.startswith(("\t", " ")) and (text := line.partition("//")[0].strip()):
            opcode, _, operands = text.partition(" ")
            instructions.append(
                Instruction(re.sub(r"_e(32|64)$", "", opcode), tuple(operands.split(", ")))
            )
    return instructions, labels


def read_kernels(code_object: Path) -> dict[str, Kernel]:
    notes = _output_of("llvm-readelf-22", "--notes", code_object)
    listing = _output_of("llvm-objdump-22", "-d", "--symbolize-operands", code_object)
    parts = re.split(r"^[0-9a-f]+ <(?!L\d+>)(.+)>:$", listing, flags=re.MULTILINE)
    listings = dict(zip(parts[1::2], parts[2::2], strict=True))
    kernels = {}
    for entry in re.split(r"^  - \.", notes, flags=re.MULTILINE)[1:]:
        fields = dict(re.findall(r"^    \.(\w+): +(\S+)$", entry, flags=re.MULTILINE))
        kernels[fields["name"]] = Kernel(
            int(fields["max_flat_workgroup_size"]),
            int(fields["vgpr_count"]),
            int(fields["group_segment_fixed_size"]),
            int(fields["private_segment_fixed_size"]),
            *parse(listings[fields["name"]]),
        )
    return kernels

"""What a peer compiler hands to the report."""

from dataclasses import dataclass

from benchmarks.amd_code.disassembly import Kernel

TARGET = "gfx942"


@dataclass(frozen=True)
class Candidate:
    configuration: str
    kernel: Kernel
    # Matrix FLOPs for each useful one. Peers are assumed to multiply no padding.
    products: int = 1

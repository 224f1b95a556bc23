"""How close a row comes to what its device can do."""

import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from benchmarks.kernelbench.job import Row
from benchmarks.kernelbench.method import MATRIX_TERAFLOPS


@dataclass(frozen=True)
class Roofline:
    memory_us: float
    matrix_us: float
    ours_us: float

    @property
    def is_memory_bound(self) -> bool:
        return self.memory_us >= self.matrix_us

    @property
    def share(self) -> float:
        return max(self.memory_us, self.matrix_us) / self.ours_us


class Ceilings:
    def __init__(self, rows: Iterable[Row]) -> None:
        readings = defaultdict(list)
        for row in rows:
            if "copy_gbs" in row:
                readings[row["device"]].append(row["copy_gbs"])
        self.copy_gbs = {device: statistics.median(each) for device, each in readings.items()}

    def roofline(self, row: Row) -> Roofline | None:
        """A wrong answer has no share of anything."""
        if not row["correct"] or "bytes" not in row or row["device"] not in self.copy_gbs:
            return None
        return Roofline(
            memory_us=row["bytes"] / self.copy_gbs[row["device"]] / 1e3,
            matrix_us=row["flops"] / MATRIX_TERAFLOPS[row["target"]][row["precision"]] / 1e6,
            ours_us=row["ours_us"],
        )

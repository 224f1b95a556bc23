"""Plays the waves that share one processor against each other, each repeating its loop."""

import heapq
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, cycle

from benchmarks.amd_code.machine import SIMDS, Cost, Machine, Unit

# The hardware's counters of accesses in flight stop at these.
MOST_IN_FLIGHT = (63, 15)


@dataclass(frozen=True)
class Loop:
    """What one wave of a block repeats."""

    body: Sequence[Cost]
    # Where waves take turns, some pass more barriers than others before they enter.
    extra_barriers: int = 0

    def __iter__(self) -> Iterator[Cost]:
        return chain([Cost(Unit.BARRIER)] * self.extra_barriers, cycle(self.body))


@dataclass
class _Wave:
    program: Iterator[Cost]
    next: Cost
    # Those of its block that wait at a barrier.
    arrived: list[int]
    # When its global and its LDS accesses finish.
    in_flight: tuple[deque[float], ...] = field(default_factory=lambda: (deque(), deque()))
    priority: int = 0

    def awaited(self, limits: Sequence[int | None]) -> float:
        time = 0.0
        for queue, limit in zip(self.in_flight, limits, strict=True):
            while limit is not None and len(queue) > limit:
                time = max(time, queue.popleft())
        return time


def play(
    machine: Machine, loops: Sequence[Loop], blocks: int, global_rate: float
) -> Iterator[tuple[float, Cost]]:
    """Yields each instruction with the cycle at which it issues, for ever."""
    waves = []
    for _ in range(blocks):
        arrived: list[int] = []
        waves += [_Wave(program, next(program), arrived) for program in map(iter, loops)]
    vector_free, matrix_free, lds_free, global_free = [0.0] * SIMDS, [0.0] * SIMDS, 0.0, 0.0
    # Of the waves that can issue, the one with the highest priority does, and then the oldest.
    ready = [(0.0, 0, index) for index in range(len(waves))]
    while True:
        time, rank, index = heapq.heappop(ready)
        wave, simd = waves[index], index % SIMDS
        cost = wave.next
        start = max(cost.vector and vector_free[simd], cost.matrix and matrix_free[simd])
        if start > time:
            heapq.heappush(ready, (start, rank, index))
            continue
        yield time, cost
        wave.next = next(wave.program)
        if cost.vector:
            vector_free[simd] = time + cost.vector
        if cost.matrix:
            matrix_free[simd] = time + cost.matrix
        if cost.global_bytes:
            global_free = max(global_free, time) + cost.global_bytes / global_rate
            wave.in_flight[0].append(global_free + machine.global_latency)
        if cost.lds:
            lds_free = max(lds_free, time) + cost.lds
            wave.in_flight[1].append(lds_free + machine.lds_latency)
        if cost.priority is not None:
            wave.priority = cost.priority
        time += machine.issue_cycles + cost.idle
        time = max(time, wave.awaited(cost.awaits if cost.unit == Unit.WAIT else MOST_IN_FLIGHT))
        if cost.unit != Unit.BARRIER:
            heapq.heappush(ready, (time, -wave.priority, index))
            continue
        wave.arrived.append(index)
        if len(wave.arrived) == len(loops):
            for other in wave.arrived:
                heapq.heappush(ready, (time, -waves[other].priority, other))
            wave.arrived.clear()

"""Runs each job in a process of its own, and decides whose turn it is on the GPU.

Jobs spend most of their time on the CPU, side by side. Turns are kept here and not in a lock that
the workers share, so that a crash or a hang gives its turn back and costs that job alone.
"""

import contextlib
import enum
import logging
import multiprocessing
import os
import signal
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Generic, TypeVar

Job = TypeVar("Job")

# The part of the GPU's memory that shared turns may claim together.
SHARED_MEMORY = 0.6
# For steps that run our kernels: one that hangs holds up every other job.
OUR_STEP_SECONDS = 30
# The workers already fill the cores, and their warnings would bury the results.
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "PYTHONWARNINGS": "ignore",
}


class Turn(enum.Enum):
    BRIEF = enum.auto()  # Shared, and short enough to go ahead of waiting measurements.
    LONG = enum.auto()  # Shared, and held back while measurements wait.
    ALONE = enum.auto()


@dataclass(frozen=True)
class _Claim:
    turn: Turn
    memory: float


@dataclass(frozen=True)
class _Step:
    name: str
    seconds: float | None


@dataclass(frozen=True)
class Ended:
    """A job's last event. `failure` is None if it returned."""

    failure: str | None


class Link:
    """A worker's line to the pool."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def step(self, name: str, seconds: float | None = None) -> None:
        """Names what the worker does next, and restarts its time limit."""
        self._connection.send(_Step(name, seconds))

    def report(self, event: object) -> None:
        self._connection.send(event)

    @contextlib.contextmanager
    def turn(self, turn: Turn, memory: float = 0.0) -> Iterator[None]:
        """After an exception the turn lasts until the process, and its GPU work, has ended."""
        self._connection.send(_Claim(turn, memory))
        self._connection.recv()
        yield
        self._connection.send(None)


def describe(error: BaseException) -> str:
    cause = error.__cause__
    text = f"{type(error).__name__}: {str(error).strip()[:1500]}"
    return f"{text} (from {type(cause).__name__}: {str(cause)[:300]})" if cause else text


def _serve(work: Callable[[Any, Link], None], job: object, connection: Connection) -> None:
    os.setpgid(0, 0)  # So that ending the worker ends the compilers that it started.
    logging.disable(logging.WARNING)
    try:
        work(job, Link(connection))
        connection.send(Ended(None))
    except Exception as error:
        connection.send(Ended(describe(error)))


@dataclass
class _Worker(Generic[Job]):
    job: Job
    process: BaseProcess
    connection: Connection
    since: float
    step: _Step
    wants: _Claim | None = None
    holds: _Claim | None = None

    def end(self) -> None:
        assert self.process.pid
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()  # It may not have made its group yet.
        if self.holds:
            self.process.join()  # Until then, its work may still be on the GPU.
        self.connection.close()


class Pool(Generic[Job]):
    def __init__(self, work: Callable[[Job, Link], None], size: int, step_seconds: float) -> None:
        self._work, self._size, self._step_seconds = work, size, step_seconds
        self._workers: list[_Worker[Job]] = []

    def run(self, jobs: Sequence[Job], deadline: float) -> Iterator[tuple[Job, object]]:
        """Yields what jobs report. At `deadline`, on the monotonic clock, the rest are dropped."""
        queue = deque(jobs)
        os.environ.update(WORKER_ENVIRONMENT)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that workers end with us.
        try:
            while (queue or self._workers) and time.monotonic() < deadline:
                while queue and len(self._workers) < self._size:
                    self._start(queue.popleft())
                wait([worker.connection for worker in self._workers], timeout=0.2)
                for worker in list(self._workers):
                    for event in self._read(worker):
                        yield worker.job, event
                self._grant_turns()
        finally:
            while self._workers:
                self._workers.pop().end()

    def _start(self, job: Job) -> None:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(self._work, job, theirs))
        process.start()
        theirs.close()
        self._workers.append(_Worker(job, process, ours, time.monotonic(), _Step("start", None)))

    def _read(self, worker: _Worker[Job]) -> Iterator[object]:
        while worker.connection.poll():
            try:
                message = worker.connection.recv()
            except (EOFError, ConnectionError):
                worker.process.join(1)
                message = Ended(f"the process died with code {worker.process.exitcode}")
            if isinstance(message, Ended):
                yield self._retire(worker, message.failure)
                return
            if isinstance(message, _Step):
                worker.step, worker.since = message, time.monotonic()
            elif isinstance(message, _Claim):
                worker.wants = message
            elif message is None:
                worker.holds = None
            else:
                yield message
        limit = worker.step.seconds or self._step_seconds
        if not worker.wants and time.monotonic() - worker.since > limit:
            yield self._retire(worker, f"not done in {limit:g} s")

    def _retire(self, worker: _Worker[Job], failure: str | None) -> Ended:
        worker.end()
        self._workers.remove(worker)
        return Ended(failure and f"{worker.step.name}: {failure}")

    def _grant_turns(self) -> None:
        for turn in (Turn.BRIEF, Turn.ALONE, Turn.LONG):
            for worker in self._workers:
                if worker.wants and worker.wants.turn is turn and self._is_free_for(worker.wants):
                    worker.holds, worker.wants, worker.since = worker.wants, None, time.monotonic()
                    with contextlib.suppress(ConnectionError):  # `_read` will report its death.
                        worker.connection.send(None)

    def _is_free_for(self, claim: _Claim) -> bool:
        held = [worker.holds for worker in self._workers if worker.holds]
        if not held:
            return True
        if any(other.turn is Turn.ALONE for other in (claim, *held)):
            return False
        # Long turns go in waves: one that starts late would keep the whole wave from measuring.
        waiting = [worker.wants.turn for worker in self._workers if worker.wants]
        if claim.turn is Turn.LONG and Turn.ALONE in waiting:
            return False
        return claim.memory + sum(other.memory for other in held) <= SHARED_MEMORY

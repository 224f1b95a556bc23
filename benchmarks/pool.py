"""Runs jobs in worker processes, and decides whose turn it is on the GPU.

Jobs spend most of their time on the CPU, side by side. Turns are kept here and not in locks that
the workers share, so that a crash or a hang gives its turns back and costs that job alone. A worker
takes job after job, as starting PyTorch and its compilers takes longer than most jobs do.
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
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Generic, TypeVar

Job = TypeVar("Job")

# For steps that run our kernels: one that hangs holds up every other job.
OUR_STEP_SECONDS = 30
# Kept for whoever has the GPU, as a busy core would slow its launches.
RESERVED_CORES = 2
# The workers already fill the cores, and their warnings would bury the results.
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "PYTHONWARNINGS": "ignore",
}


class Turn(enum.Enum):
    """Jobs have each in order of asking. A job asks in the order listed here."""

    DISK = enum.auto()  # For weights so large that several jobs' files would fill the disk.
    GPU_MEMORY = enum.auto()  # For full-size tensors, held across several turns on the GPU.
    GPU = enum.auto()

    @property
    def holders(self) -> int:
        """How many jobs have it at a time."""
        return 2 if self is Turn.DISK else 1


@dataclass(frozen=True)
class _Claim:
    turn: Turn


@dataclass(frozen=True)
class _Release:
    turn: Turn


@dataclass(frozen=True)
class _Step:
    name: str
    seconds: float | None


@dataclass(frozen=True)
class Ended:
    """A job's last event. `failure` is None if it returned."""

    failure: str | None


class _Next:
    """The job returned, and its process can take another."""


class Link:
    """A worker's line to the pool."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._held: set[Turn] = set()
        self._cores = sorted(os.sched_getaffinity(0))
        self._choose_cores()
        # A job clears this to have its process end with it.
        self.reusable = True

    def step(self, name: str, seconds: float | None = None) -> None:
        """Names what the worker does next, and restarts its time limit."""
        self._connection.send(_Step(name, seconds))

    def report(self, event: object) -> None:
        self._connection.send(event)

    def has(self, turn: Turn) -> bool:
        return turn in self._held

    @contextlib.contextmanager
    def turn(self, turn: Turn) -> Iterator[None]:
        """After an exception the turn lasts until the process, and its GPU work, has ended."""
        if self.has(turn):
            yield
            return
        self._connection.send(_Claim(turn))
        self._held.add(turn)
        self._choose_cores()
        self._connection.recv()
        yield
        self._connection.send(_Release(turn))
        self._held.remove(turn)
        self._choose_cores()

    @contextlib.contextmanager
    def all_cores(self) -> Iterator[None]:
        """For a turn that is mostly compiling."""
        os.sched_setaffinity(0, self._cores)
        yield
        self._choose_cores()

    def _choose_cores(self) -> None:
        if len(self._cores) > 2 * RESERVED_CORES:
            reserved, rest = self._cores[-RESERVED_CORES:], self._cores[:-RESERVED_CORES]
            os.sched_setaffinity(0, reserved if self._held - {Turn.DISK} else rest)


def describe(error: BaseException) -> str:
    cause = error.__cause__
    text = f"{type(error).__name__}: {str(error).strip()[:1500]}"
    return f"{text} (from {type(cause).__name__}: {str(cause)[:300]})" if cause else text


def is_out_of_room(failure: str) -> bool:
    return "out of memory" in failure or "No space left" in failure


def _serve(work: Callable[[Any, Link], None], job: object, connection: Connection) -> None:
    os.setpgid(0, 0)  # So that ending the worker ends the compilers that it started.
    logging.disable(logging.WARNING)
    link = Link(connection)
    try:
        work(job, link)
        while link.reusable:
            connection.send(_Next())
            work(connection.recv(), link)
        connection.send(Ended(None))
    except Exception as error:
        connection.send(Ended(describe(error)))


@dataclass(eq=False)
class _Worker(Generic[Job]):
    job: Job
    process: BaseProcess
    connection: Connection
    since: float = field(default_factory=time.monotonic)
    step: _Step = _Step("start", None)

    def send(self, message: object) -> None:
        self.since = time.monotonic()
        with contextlib.suppress(ConnectionError):  # `Pool._read` will report its death.
            self.connection.send(message)

    def kill(self) -> None:
        assert self.process.pid
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()  # It may not have made its group yet.
        self.connection.close()


class Pool(Generic[Job]):
    def __init__(self, work: Callable[[Job, Link], None], size: int, step_seconds: float) -> None:
        self._work, self._size, self._step_seconds = work, size, step_seconds
        self._queue: deque[Job] = deque()
        self._workers: list[_Worker[Job]] = []
        # The first in each line have the turn.
        self._lines: dict[Turn, list[_Worker[Job]]] = {turn: [] for turn in Turn}

    def run(self, jobs: Sequence[Job], deadline: float) -> Iterator[tuple[Job, object]]:
        """Yields what jobs report. At `deadline`, on the monotonic clock, the rest are dropped."""
        self._queue.extend(jobs)
        os.environ.update(WORKER_ENVIRONMENT)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that workers end with us.
        try:
            while (self._queue or self._workers) and time.monotonic() < deadline:
                while self._queue and len(self._workers) < self._size:
                    self._start(self._queue.popleft())
                wait([worker.connection for worker in self._workers], timeout=0.2)
                for worker in list(self._workers):
                    yield from self._read(worker)
        finally:
            while self._workers:
                self._workers.pop().kill()

    def run_next(self, job: Job) -> None:
        """Puts a job ahead of those that `run` has not started."""
        self._queue.appendleft(job)

    def _start(self, job: Job) -> None:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(self._work, job, theirs))
        process.start()
        theirs.close()
        self._workers.append(_Worker(job, process, ours))

    def _read(self, worker: _Worker[Job]) -> Iterator[tuple[Job, object]]:
        while worker.connection.poll():
            try:
                message = worker.connection.recv()
            except (EOFError, ConnectionError):
                worker.process.join(1)
                message = Ended(f"the process died with code {worker.process.exitcode}")
            match message:
                case _Next() if self._queue:
                    done, worker.job = worker.job, self._queue.popleft()
                    worker.step = _Step("start", None)
                    worker.send(worker.job)
                    yield done, Ended(None)
                case _Next():
                    yield worker.job, self._retire(worker, None)
                    return
                case Ended(failure):
                    yield worker.job, self._retire(worker, failure)
                    return
                case _Step():
                    worker.step, worker.since = message, time.monotonic()
                case _Claim(turn):
                    self._lines[turn].append(worker)
                    if len(self._lines[turn]) <= turn.holders:
                        worker.send(None)
                case _Release(turn):
                    self._leave(worker, turn)
                case _:
                    yield worker.job, message
        limit = worker.step.seconds or self._step_seconds
        waiting = any(worker in line[turn.holders :] for turn, line in self._lines.items())
        if not waiting and time.monotonic() - worker.since > limit:
            yield worker.job, self._retire(worker, f"not done in {limit:g} s")

    def _retire(self, worker: _Worker[Job], failure: str | None) -> Ended:
        worker.kill()
        self._workers.remove(worker)
        for turn, line in self._lines.items():
            if worker in line:
                worker.process.join()  # Until then, its work may still be on the GPU.
                self._leave(worker, turn)
        return Ended(failure and f"{worker.step.name}: {failure}")

    def _leave(self, worker: _Worker[Job], turn: Turn) -> None:
        line = self._lines[turn]
        had_turn = worker in line[: turn.holders]
        line.remove(worker)
        if had_turn and len(line) >= turn.holders:
            line[turn.holders - 1].send(None)

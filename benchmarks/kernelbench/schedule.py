"""Decides which rows a run must produce, and sees each through to a result."""

import dataclasses
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.kernelbench import catalog, method
from benchmarks.kernelbench.job import Job, Measured, Mode, Row, Unavailable, Variant
from benchmarks.kernelbench.results import Results
from benchmarks.pool import Ended, Pool, is_out_of_room


class UnavailableError(Exception):
    """This machine lacks what every job needs."""


def choose(
    problems: dict[str, Path], wanted: Sequence[str], precisions: Sequence[str]
) -> Iterator[tuple[str, list[str]]]:
    """Each of `wanted` is a problem or a level, perhaps with one precision, as in "2:tf32". A row
    belongs to the first that names it. The precisions of one job share a model."""
    taken = set()
    for item in wanted:
        name, _, only = item.partition(":")
        asked = [only] if only else precisions
        if unknown := set(asked) - set(method.TOLERANCES):
            raise ValueError(f"'{min(unknown)}' is not {' or '.join(method.TOLERANCES)}")
        for problem_id in catalog.select(problems, name):
            if fresh := [
                p for p in method.TOLERANCES if p in asked and (problem_id, p) not in taken
            ]:
                taken |= {(problem_id, precision) for precision in fresh}
                for is_half in (False, True):
                    if alike := [p for p in fresh if (p == method.HALF) == is_half]:
                        yield problem_id, alike


def outstanding(
    results: Results, problem_id: str, precisions: Sequence[str], mode: Mode
) -> dict[Variant, Row | None]:
    """Leaves out what this very build has already got right."""
    variants: dict[Variant, Row | None] = {}
    for precision in precisions:
        last = results.rows.get((problem_id, precision))
        if not last or not last["correct"]:
            if mode is not Mode.CONFIRM:
                variants[Variant(precision)] = None
        elif last["build"] != results.build and (mode is not Mode.CONFIRM or "target" in last):
            variants[Variant(precision)] = last
    return variants


def run(pool: Pool[Job], jobs: Sequence[Job], results: Results, deadline: float) -> Iterator[Row]:
    pending = {(job.id, variant) for job in jobs for variant in job.variants}
    retried = set()
    for job, event in pool.run(jobs, deadline):
        finished: dict[Variant, Row] = {}
        if isinstance(event, Unavailable):
            raise UnavailableError(event.reason)
        if isinstance(event, Measured):
            results.versions |= event.versions
            finished[event.variant] = event.row
        elif isinstance(event, Ended):
            shutil.rmtree(job.folder, ignore_errors=True)
            rest = {v: last for v, last in job.variants.items() if (job.id, v) in pending}
            if not rest or job.mode is Mode.CONFIRM:
                continue
            # Other jobs may have taken the room. A job that returned early wants a new process.
            if (not event.failure or is_out_of_room(event.failure)) and job.folder not in retried:
                retried.add(job.folder)
                pool.run_next(dataclasses.replace(job, variants=rest))
            else:
                failure = event.failure or "its process had to be replaced twice"
                finished = {variant: {"correct": False, "failure": failure} for variant in rest}
        for variant, row in finished.items():
            pending.discard((job.id, variant))
            names = {"id": job.id, "precision": variant.precision}
            flags = {"flags": variant.flags} if variant.flags else {}
            yield (
                names
                | {"name": catalog.title_of(job.path)}
                | row
                | flags
                | {"build": results.build}
            )
    if pending:
        unfinished = sorted({problem_id for problem_id, _ in pending}, key=catalog.sort_key)
        print(f"No current row for: {','.join(unfinished)}")

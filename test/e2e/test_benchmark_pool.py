import math
import os
import signal
import time

from benchmarks.pool import Ended, Pool, Turn


def misbehave(job, link):
    with link.turn(Turn.ALONE):
        link.step("measure", 0.1 if job == "hang" else None)
        if job == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if job == "hang":
            signal.pause()
        if job == "raise":
            raise ValueError("no good")
        link.report("row")


def take_turn(job, link):
    """Reports the turns that were held at the same time as its own."""
    folder, index, turn, memory = job
    with link.turn(turn, memory):
        mark = folder / f"{index} {turn.name}"
        mark.touch()
        time.sleep(0.3)
        link.report([path.name.split()[1] for path in folder.iterdir() if path != mark])
        mark.unlink()


def test_a_failure_costs_one_job():
    events = list(Pool(misbehave, 2, 600).run(["crash", "hang", "raise", "fine"], math.inf))
    assert {job: event for job, event in events if isinstance(event, Ended)} == {
        "crash": Ended("measure: the process died with code -9"),
        "hang": Ended("measure: not done in 0.1 s"),
        "raise": Ended("measure: ValueError: no good"),
        "fine": Ended(None),
    }
    assert ("fine", "row") in events


def test_measurements_are_alone_and_shared_turns_fit_in_memory(tmp_path):
    claims = [(Turn.ALONE, 0), (Turn.LONG, 0.4), (Turn.BRIEF, 0)] * 2
    jobs = [(tmp_path, index, *claim) for index, claim in enumerate(claims)]
    events = Pool(take_turn, len(jobs), 600).run(jobs, math.inf)
    company = [(job[2], event) for job, event in events if isinstance(event, list)]
    assert len(company) == len(jobs)
    allowed = {Turn.ALONE: set(), Turn.LONG: {"BRIEF"}, Turn.BRIEF: {"BRIEF", "LONG"}}
    assert all(set(others) <= allowed[turn] for turn, others in company)


def test_nothing_starts_after_the_deadline():
    assert not list(Pool(misbehave, 1, 600).run(["fine"], time.monotonic()))

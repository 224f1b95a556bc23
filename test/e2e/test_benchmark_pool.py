import math
import os
import signal
import time

from benchmarks.pool import Ended, Pool, Turn


def misbehave(job, link):
    with link.turn(Turn.GPU_MEMORY), link.turn(Turn.GPU):
        link.step("measure", 0.1 if job == "hang" else None)
        if job == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if job == "hang":
            signal.pause()
        if job == "raise":
            raise ValueError("no good")
        link.report("row")


def take_turns(job, link):
    """Reports who else was on the GPU during each of its turns."""
    folder, name = job
    for _ in range(3):
        with link.turn(Turn.GPU):
            mark = folder / name
            mark.touch()
            time.sleep(0.03)
            link.report([path.name for path in folder.iterdir() if path != mark])
            mark.unlink()


def overlap(job, link):
    """Each waits for the other, so they end only if the GPU is free while memory is held."""
    folder, name = job

    def wait_for(other):
        while not (folder / other).exists():
            time.sleep(0.01)

    if name == "measuring":
        with link.turn(Turn.GPU_MEMORY):
            (folder / name).touch()
            wait_for("compiling")
    else:
        wait_for("measuring")
        with link.turn(Turn.GPU):
            (folder / name).touch()


def share_the_disk(job, link):
    """Waits for a second holder, and reports how many there were."""
    folder, name = job
    with link.turn(Turn.DISK):
        (folder / f"came {name}").touch()
        while len(list(folder.glob("came *"))) < 2:
            time.sleep(0.01)
        link.report(len(list(folder.glob("came *"))) - len(list(folder.glob("left *"))))
        (folder / f"left {name}").touch()


def name_process(job, link):
    link.report(os.getpid())
    link.reusable = job != "spoil"


def test_a_failure_costs_one_job():
    events = list(Pool(misbehave, 2, 600).run(["crash", "hang", "raise", "fine"], math.inf))
    assert {job: event for job, event in events if isinstance(event, Ended)} == {
        "crash": Ended("measure: the process died with code -9"),
        "hang": Ended("measure: not done in 0.1 s"),
        "raise": Ended("measure: ValueError: no good"),
        "fine": Ended(None),
    }
    assert ("fine", "row") in events


def test_one_job_at_a_time_has_the_gpu(tmp_path):
    events = Pool(take_turns, 3, 600).run([(tmp_path, name) for name in "abc"], math.inf)
    assert [event for _, event in events if isinstance(event, list)] == [[]] * 9


def test_two_jobs_at_a_time_have_the_disk(tmp_path):
    events = Pool(share_the_disk, 3, 60).run([(tmp_path, name) for name in "abc"], math.inf)
    holders = [event for _, event in events if isinstance(event, int)]
    assert (len(holders), max(holders)) == (3, 2)


def test_others_get_the_gpu_between_the_steps_of_a_measurement(tmp_path):
    jobs = [(tmp_path, "measuring"), (tmp_path, "compiling")]
    assert [event for _, event in Pool(overlap, 2, 60).run(jobs, math.inf)] == [Ended(None)] * 2


def test_a_process_takes_jobs_until_one_spoils_it():
    events = list(Pool(name_process, 1, 600).run(["first", "spoil", "last"], math.inf))
    process = {job: event for job, event in events if isinstance(event, int)}
    assert process["first"] == process["spoil"] != process["last"]
    assert [event for _, event in events if isinstance(event, Ended)] == [Ended(None)] * 3


def test_nothing_starts_after_the_deadline():
    assert not list(Pool(misbehave, 1, 600).run(["fine"], time.monotonic()))

"""Reads the data sets for training, and judges new replies to their prompts."""

import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import pydantic

from rocm_graph._errors import Error
from rocm_graph.synthesize import _prompt
from rocm_graph.synthesize._chat import Message
from rocm_graph.synthesize._compiler import Compiler, Verdict
from rocm_graph.synthesize._settings import CheckSettings, first_problem
from rocm_graph.synthesize.datasets import REWARDS_FILE, SUPERVISED_FILE

Row = TypeVar("Row", bound=pydantic.BaseModel)


class Example(pydantic.BaseModel):
    prompt: list[Message] = pydantic.Field(min_length=1)
    completion: list[Message] = pydantic.Field(min_length=1)


class Task(pydantic.BaseModel):
    prompt: list[Message] = pydantic.Field(min_length=1)
    model: Path
    model_flags: tuple[str, ...]
    target: str
    site: str


def read_supervised(folder: Path) -> list[Example]:
    return _read(folder / SUPERVISED_FILE, Example, "make it with --with-generated")


def read_tasks(folder: Path) -> list[Task]:
    """The first prompt for each kernel. Later ones recall the mistakes of another model."""
    tasks = _read(folder / REWARDS_FILE, Task, "no reply in its histories was judged")
    firsts = [task.model_copy(update={"prompt": task.prompt[:2]}) for task in tasks]
    return list({task.model_dump_json(): task for task in firsts}.values())


def _read(file: Path, row: type[Row], why_empty: str) -> list[Row]:
    try:
        rows = [row.model_validate_json(line) for line in file.read_bytes().splitlines()]
    except pydantic.ValidationError as error:
        raise Error(f"'{file}' is not a data set: {first_problem(error)}") from None
    if not rows:
        raise Error(f"'{file}' has no examples; {why_empty}")
    return rows


class Judge:
    def __init__(self, tasks: Sequence[Task], allows_host_code: bool) -> None:
        """Fails if a task's model is gone or has changed, as no reply to it could be judged."""
        self.tasks, self._allows_host_code = tasks, allows_host_code
        self.outcomes: Counter[str] = Counter()
        self._scratch = tempfile.TemporaryDirectory(prefix="rocm-graph-")
        compilers = dict.fromkeys(map(self._compiler_for, tasks))
        descriptions = {compiler: compiler.describe() for compiler in compilers}
        for task in tasks:
            kernels = descriptions[self._compiler_for(task)].kernels
            if all(kernel.site != task.site for kernel in kernels):
                raise Error(f"'{task.model}' no longer has site {task.site}; synthesize again")
        if any(description.device is None for description in descriptions.values()):
            most = "is right" if allows_host_code else "builds; see --allow-host-code"
            note = f"without the target's GPU, a reward says only whether a kernel {most}"
            print(f"rocm-graph: note: {note}", file=sys.stderr)

    def reward(self, task: Task, reply: str) -> float | None:
        """None if the check itself failed."""
        code = _prompt.proposal_in(reply)
        verdict = Verdict(outcome="no code", reward=0)
        if code is not None:
            verdict = self._compiler_for(task).check(task.site, code)
        self.outcomes[verdict.outcome] += 1
        return verdict.reward

    def _compiler_for(self, task: Task) -> Compiler:
        words = task.model, task.target, task.model_flags
        return Compiler(*words, self._allows_host_code, CheckSettings(), Path(self._scratch.name))

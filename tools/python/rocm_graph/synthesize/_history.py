"""The log of rounds: a line of JSON for each."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import pydantic

from rocm_graph._errors import Error
from rocm_graph.synthesize._chat import Message
from rocm_graph.synthesize._compiler import RIGHT, Verdict
from rocm_graph.synthesize._settings import first_problem

LINE_START = b'{"format":1,'


class Round(pydantic.BaseModel):
    format: Literal[1] = 1
    model: str
    model_flags: list[str]
    target: str
    device: str | None
    language_model: str
    site: str
    name: str
    # The compiler's own kernel.
    generated: str = ""
    round: int
    prompt: list[Message]
    failed_requests: list[str] = []
    reply: str | None = None
    # Of the reply as it was written; `tuned` is of its best parameters.
    verdict: Verdict
    tuned: Verdict | None = None
    # The last check of a kernel that was about to be adopted.
    confirmed: Verdict | None = None
    adopted: bool = False

    @property
    def final(self) -> Verdict:
        """A search that fails leaves the proposal at its defaults."""
        tuned = self.tuned if self.tuned and self.tuned.outcome == RIGHT else None
        return self.confirmed or tuned or self.verdict


def read_history(file: Path) -> Iterator[Round]:
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                yield Round.model_validate_json(line)
            except pydantic.ValidationError as error:
                # A run that is killed can leave half a line.
                is_ours = LINE_START.startswith(line.rstrip()[: len(LINE_START)])
                if is_ours and error.errors()[0]["type"] == "json_invalid":
                    continue
                cause = first_problem(error)
                raise Error(f"'{file}' is not a history: line {number}: {cause}") from None


def open_history(file: Path) -> list[Round]:
    """Makes the file ready for `append`, and returns what it holds."""
    with file.open("a+b") as stream:
        rounds = list(read_history(file))
        stream.seek(max(stream.tell() - 1, 0))
        if stream.read() not in (b"", b"\n"):
            stream.write(b"\n")
    return rounds


def append(file: Path, record: Round) -> None:
    with file.open("ab") as stream:
        stream.write(record.model_dump_json().encode() + b"\n")

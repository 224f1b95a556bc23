"""Combines histories into data sets, in the conversational form that TRL reads."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from rocm_graph._errors import Error
from rocm_graph._program import Parser, run
from rocm_graph._staging import staged
from rocm_graph.synthesize import _prompt
from rocm_graph.synthesize._compiler import RIGHT
from rocm_graph.synthesize._history import Round, read_history

SUPERVISED_FILE = "supervised.jsonl"
REWARDS_FILE = "rewards.jsonl"


def supervised(rounds: Iterable[Round], least_reward: float) -> Iterator[dict[str, Any]]:
    """Each right kernel answers the first prompt, without the mistakes that led to it."""
    for record in rounds:
        code = _prompt.proposal_in(record.reply or "")
        if code and record.final.outcome == RIGHT and (record.final.reward or 0) >= least_reward:
            yield _example(record, 2, _prompt.fenced(code))


def generated(rounds: Iterable[Round]) -> Iterator[dict[str, Any]]:
    """The compiler's kernel as the answer: right, and no faster. It teaches the form."""
    for record in rounds:
        if record.generated:
            yield _example(record, 2, _prompt.fenced(record.generated))


def rewarded(rounds: Iterable[Round]) -> Iterator[dict[str, Any]]:
    """Every reply that was judged, with what is needed to judge another to the same prompt."""
    for record in rounds:
        verdict = record.final
        if (
            record.reply is not None
            and verdict.reward is not None
            and verdict.outcome != "unchecked"
        ):
            facts = record.model_dump(include={"model", "model_flags", "target", "site"})
            example = _example(record, len(record.prompt), record.reply)
            yield example | facts | {"outcome": verdict.outcome, "reward": verdict.reward}


def _example(record: Round, messages: int, answer: str) -> dict[str, Any]:
    return {
        "prompt": [message.model_dump() for message in record.prompt[:messages]],
        "completion": [{"role": "assistant", "content": answer}],
    }


def main() -> None:
    parser = Parser("python -m rocm_graph.synthesize.datasets", "Makes data sets of histories.")
    add = parser.add_argument
    add("histories", type=Path, nargs="+", metavar="HISTORY")
    add("-o", "--output", type=Path, required=True, metavar="DIR")
    add("--least-reward", type=float, default=2, help="Of a supervised example; 3 means faster")
    add("--with-generated", action="store_true", help="Also answers with the compiler's kernels")
    arguments = parser.parse_args()
    rounds = [record for file in arguments.histories for record in read_history(file)]
    starts = generated(rounds) if arguments.with_generated else ()
    sets = {
        arguments.output / SUPERVISED_FILE: chain(
            starts, supervised(rounds, arguments.least_reward)
        ),
        arguments.output / REWARDS_FILE: rewarded(rounds),
    }
    if {file.resolve() for file in sets} & {file.resolve() for file in arguments.histories}:
        raise Error("a data set would overwrite one of the histories")
    arguments.output.mkdir(parents=True, exist_ok=True)
    for file, examples in sets.items():
        lines = dict.fromkeys(json.dumps(example) + "\n" for example in examples)
        with staged(file) as draft:
            draft.write_text("".join(lines))
        print(f"{len(lines)} examples in {file}")


if __name__ == "__main__":
    run(main, extra="synthesize")

"""Trains a LoRA adapter on the data sets that histories give."""

import argparse
import os
from pathlib import Path

from rocm_graph._errors import Error
from rocm_graph._program import Parser, run


def parse_arguments() -> argparse.Namespace:
    parser = Parser("python -m rocm_graph.synthesize.train", "Trains a model to write kernels.")
    add = parser.add_argument
    add("method", choices=["lora", "grpo"], help="From examples, or from the rewards of `try`")
    add("data", type=Path, metavar="DIR", help="What rocm_graph.synthesize.datasets wrote")
    add("--model", required=True, metavar="NAME", help="A Hugging Face model, or a folder")
    add("--adapter", type=Path, metavar="DIR", help="Goes on from this adapter")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="Gets the adapter")
    for flag, default, meaning in [
        ("--steps", 100, "Updates"),
        ("--rank", 16, "Of a new adapter"),
        ("--learning-rate", 1e-4, "At the start; it falls to 0"),
        ("--replies", 4, "For each prompt, which grpo compares"),
        ("--reply-tokens", 1024, "The limit on each of those"),
    ]:
        add(flag, type=type(default), default=default, help=f"{meaning}; by default {default}")
    add("--allow-host-code", action="store_true", help="Without a GPU, runs replies on the CPU")
    arguments = parser.parse_args()
    for name in ("steps", "rank", "learning_rate", "reply_tokens"):
        if not 0 < getattr(arguments, name) < float("inf"):
            raise Error(f"--{name.replace('_', '-')} must be a positive number")
    if arguments.adapter and not (arguments.adapter / "adapter_config.json").is_file():
        raise Error(f"'{arguments.adapter}' holds no adapter")
    if arguments.replies < 2:
        raise Error("--replies must be at least 2")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    arguments.output.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

    # Imported here, so that `run` can say which extra is missing, and bad data is refused quickly.
    from rocm_graph.synthesize import _examples

    if arguments.method == "lora":
        examples = _examples.read_supervised(arguments.data)
        from rocm_graph.synthesize._trainers import lora

        lora(arguments, examples)
    else:
        tasks = _examples.read_tasks(arguments.data)
        judge = _examples.Judge(tasks, arguments.allow_host_code)
        from rocm_graph.synthesize._trainers import grpo

        grpo(arguments, judge)
    print(f"Wrote {arguments.output}")


if __name__ == "__main__":
    run(main, extra="train")

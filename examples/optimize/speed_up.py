"""Traces an eager PyTorch model, generates kernels for it, applies them and traces it again."""

import argparse
import importlib
import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.qwen2.modeling_qwen2 import Qwen2RMSNorm

import rocm_graph
from rocm_graph import trace

BATCH, TOKENS = 16, 512


def rms_norm() -> tuple[Any, torch.Tensor]:
    return Qwen2RMSNorm(4096).bfloat16(), torch.randn(BATCH, TOKENS, 4096).bfloat16()


def qwen() -> tuple[Any, torch.Tensor]:
    """The layers of Qwen1.5-0.5B, with random weights, reading a batch of prompts."""
    config = transformers.Qwen2Config(
        hidden_size=1024,
        intermediate_size=2816,
        num_hidden_layers=24,
        num_attention_heads=16,
        num_key_value_heads=16,
        use_cache=False,
    )
    model = transformers.AutoModel.from_config(config, dtype=torch.bfloat16)
    return model.eval(), torch.randint(config.vocab_size, (BATCH, TOKENS))


EXAMPLES = {"rms_norm": rms_norm, "qwen": qwen}


def build(example: str) -> tuple[Any, torch.Tensor]:
    torch.manual_seed(0)
    with torch.device("cuda"):
        return EXAMPLES[example]()


def output_of(model: Any, x: torch.Tensor) -> torch.Tensor:
    with torch.no_grad():
        output = model(x)
    return getattr(output, "last_hidden_state", output).float()


def measure(model: Any, x: torch.Tensor, folder: Path) -> float:
    folder.mkdir(parents=True, exist_ok=True)
    recording = trace.record(folder / "trace.json.gz", model, x)
    print(rocm_graph.command("analyze", folder / "trace.json.gz", "-o", folder, "--top=6"))
    summary = json.loads((folder / "analysis_summary.json").read_text())
    events = summary["kernel_count"] + summary["transfer_count"]
    microseconds = summary["kernel_time_us"] + summary["transfer_time_us"]
    print(f"GPU events by analyze: {events}, {microseconds:.1f} us")
    print(f"By the profiler: {recording.gpu_events}, {recording.gpu_microseconds:.1f} us")
    print(f"A call takes {recording.microseconds:.0f} us, with the profiler off.\n", flush=True)
    return recording.microseconds


def measure_original(example: str, folder: Path) -> float:
    return measure(*build(example), folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to optimize.")
    parser.add_argument("example", choices=EXAMPLES)
    parser.add_argument("folder", type=Path)
    options, flags = parser.parse_known_args()
    # A profiler can slow its process's launches for good, so each timing has a process of its own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
        before = other.submit(measure_original, options.example, options.folder / "before").result()
    print(rocm_graph.command("optimize", options.folder / "before", "--no-aiter", *flags))

    model, x = build(options.example)
    expected = output_of(model, x)
    # In place of `pip install`.
    sys.path.append(str(options.folder / "before" / "plugin"))
    replacements = importlib.import_module("rocm_graph_plugin").apply(model)
    output = output_of(model, x)
    after = measure(model, x, options.folder / "after")

    used = sum(each.calls > 0 for each in replacements)
    print(f"{used} of {len(replacements)} replacements are in use: {before / after:.2f}x.")
    exact = output_of(model.float(), x.float() if x.is_floating_point() else x)
    for name, one, base in (
        ("after against before", output, expected),
        ("before against float32", expected, exact),
        ("after against float32", output, exact),
    ):
        print(f"Relative difference, {name}: {(one - base).norm() / base.norm():.1e}")


if __name__ == "__main__":
    main()

"""The part of `rocm-graph analyze --model` that runs a Hugging Face model."""

import argparse
import importlib.util
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from rocm_graph._errors import Error
from rocm_graph._staging import staged

# That vLLM generates after each prompt.
NEW_TOKENS = 8


def _inputs_for(model: Any, batch: int, tokens: int) -> dict[str, Any]:
    import torch

    config, name = model.config, model.main_input_name
    if name == "input_ids":
        ids = torch.randint(config.get_text_config().vocab_size, (batch, tokens))
        names = [name, "decoder_input_ids"] if config.is_encoder_decoder else [name]
        return dict.fromkeys(names, ids.to(model.device))
    if name == "pixel_values":
        side = getattr(config, "image_size", 224)
        shape = batch, getattr(config, "num_channels", 3), side, side
        return {name: torch.randn(shape).to(model.device, model.dtype)}
    raise Error(f"it takes {name}, which cannot be made up; use rocm_graph.trace.record")


def _with_transformers(options: argparse.Namespace, architecture: str) -> float:
    import transformers

    from rocm_graph import trace

    kind = getattr(transformers, architecture, transformers.AutoModel)
    model = kind.from_pretrained(options.name, dtype="auto").to("cuda").eval()
    inputs = _inputs_for(model, options.batch, options.tokens)
    return trace.record(options.trace, model, **inputs).microseconds


def _with_vllm(options: argparse.Namespace, vocabulary: int) -> float:
    import torch
    import vllm

    from rocm_graph import trace

    ids = torch.randint(vocabulary, (options.batch, options.tokens)).tolist()
    prompts = [{"prompt_token_ids": row} for row in ids]
    sampling = vllm.SamplingParams(temperature=0, max_tokens=NEW_TOKENS, ignore_eos=True)
    with tempfile.TemporaryDirectory(prefix="rocm-graph-") as folder:
        profiler = {
            "profiler": "torch",
            "torch_profiler_dir": folder,
            "torch_profiler_record_shapes": True,
            "torch_profiler_with_stack": False,
        }
        # A replayed graph has no shapes, and a cached prefix is not computed again.
        engine = vllm.LLM(
            options.name,
            enforce_eager=True,
            enable_prefix_caching=False,
            max_model_len=options.tokens + NEW_TOKENS,
            profiler_config=profiler,
        )

        def generate() -> None:
            engine.generate(prompts, sampling, use_tqdm=False)

        microseconds = trace.median_microseconds(generate)
        engine.start_profile()
        generate()
        engine.stop_profile()
        written = sorted(Path(folder).glob("*.pt.trace.json.gz"))
        if not written:
            raise Error("vLLM wrote no trace")
        with staged(options.trace) as file:
            shutil.move(written[0], file)
    return microseconds


def _record(options: argparse.Namespace) -> None:
    import torch
    import transformers

    if not torch.cuda.is_available():
        raise Error("PyTorch sees no GPU; install its ROCm build")
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(options.name)
    architecture = (config.architectures or [""])[0]
    if architecture.endswith(("ForCausalLM", "LMHeadModel")) and importlib.util.find_spec("vllm"):
        suite, microseconds = "vllm", _with_vllm(options, config.get_text_config().vocab_size)
    else:
        suite, microseconds = "transformers", _with_transformers(options, architecture)
    name = f"{options.name} {options.batch}x{options.tokens}"
    times = dict.fromkeys(("baseline_ns", "optimized_ns"), round(1e3 * microseconds))
    kernels = [{"suite": suite, "name": name, **times, "applied": True}]
    timings = {"version": 1, "hardware": torch.cuda.get_device_name(), "kernels": kernels}
    with staged(options.baseline) as file:
        file.write_text(json.dumps(timings, indent=2) + "\n")
    print(f"A call takes {microseconds:.0f} us in {suite}, with the profiler off.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    arguments = ("name", str), ("batch", int), ("tokens", int), ("trace", Path), ("baseline", Path)
    for name, kind in arguments:
        parser.add_argument(name, type=kind)
    options = parser.parse_args()
    try:
        _record(options)
    except (Error, ImportError, OSError, RuntimeError, ValueError) as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

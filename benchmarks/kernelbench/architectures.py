"""Stands in for level 4's checkpoints: their architectures, with random weights."""

import contextlib
from typing import Any
from unittest import mock

import transformers

# The library's defaults are the published sizes, but for these.
CONFIGS: dict[str, tuple[str, dict[str, Any]]] = {
    "gpt2": ("gpt2", {}),
    "facebook/bart-large": ("bart", {}),
    "google/bigbird-roberta-base": ("big_bird", {}),
    "google/electra-small-discriminator": ("electra", {}),
    "EleutherAI/gpt-neo-2.7B": (
        "gpt_neo",
        {
            "hidden_size": 2560,
            "num_heads": 20,
            "num_layers": 32,
            "attention_types": [[["global", "local"], 16]],
        },
    ),
    "facebook/opt-1.3b": (
        "opt",
        {"hidden_size": 2048, "ffn_dim": 8192, "num_attention_heads": 32, "num_hidden_layers": 24},
    ),
    "google/reformer-enwik8": (
        "reformer",
        {
            "vocab_size": 258,
            "hidden_size": 1024,
            "feed_forward_size": 4096,
            "num_attention_heads": 8,
            "attention_head_size": 128,
            "attn_layers": ["local", "local", "lsh", "local"] * 3,
            "local_attn_chunk_length": 128,
            "lsh_attn_chunk_length": 256,
            "num_hashes": 4,
            "num_buckets": 512,
            "axial_pos_shape": [128, 512],
            "axial_pos_embds_dim": [256, 768],
            "max_position_embeddings": 65536,
            "is_decoder": True,
        },
    ),
}


def _config(name: str) -> Any:
    kind, sizes = CONFIGS[name]
    return transformers.AutoConfig.for_model(kind, **sizes)


def _model(_name: str, config: Any) -> Any:
    return transformers.AutoModelForCausalLM.from_config(config)


def in_place_of_downloads() -> contextlib.ExitStack:
    patches = contextlib.ExitStack()
    patches.enter_context(mock.patch.object(transformers.AutoConfig, "from_pretrained", _config))
    patches.enter_context(
        mock.patch.object(transformers.AutoModelForCausalLM, "from_pretrained", _model)
    )
    return patches

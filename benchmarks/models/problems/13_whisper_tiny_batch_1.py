"""Whisper-tiny, from 30 seconds of sound to 64 tokens."""

import torch

from benchmarks.models.networks import WhisperTiny

Model = WhisperTiny


def get_inputs() -> list[torch.Tensor]:
    return Model.inputs(batch=1)


def get_init_inputs() -> list[object]:
    return []

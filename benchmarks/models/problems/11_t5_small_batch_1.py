"""T5-small, from 256 tokens to 64."""

import torch

from benchmarks.models.networks import T5Small

Model = T5Small


def get_inputs() -> list[torch.Tensor]:
    return Model.inputs(batch=1)


def get_init_inputs() -> list[object]:
    return []

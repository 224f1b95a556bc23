"""GPT-2, decoding its 512th token."""

import torch

from benchmarks.models.networks import Gpt2

Model = Gpt2


def get_inputs() -> list[torch.Tensor]:
    return Model.inputs(batch=1)


def get_init_inputs() -> list[object]:
    return []

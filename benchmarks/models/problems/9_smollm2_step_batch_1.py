"""SmolLM2-135M, decoding its 512th token."""

import torch

from benchmarks.models.networks import SmolLm2

Model = SmolLm2


def get_inputs() -> list[torch.Tensor]:
    return Model.inputs(batch=1)


def get_init_inputs() -> list[object]:
    return []

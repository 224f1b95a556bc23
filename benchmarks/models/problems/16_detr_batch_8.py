"""DETR on images of 800 by 800."""

import torch

from benchmarks.models.networks import Detr

Model = Detr


def get_inputs() -> list[torch.Tensor]:
    return Model.inputs(batch=8)


def get_init_inputs() -> list[object]:
    return []

"""ViT-base on images of 224 by 224."""

import torch

from benchmarks.models.networks import VitBase

Model = VitBase


def get_inputs() -> list[torch.Tensor]:
    return Model.inputs(batch=1)


def get_init_inputs() -> list[object]:
    return []

"""BERT-base on sentences of 256 tokens."""

import torch

from benchmarks.models.networks import BertBase

Model = BertBase


def get_inputs() -> list[torch.Tensor]:
    return Model.inputs(batch=1)


def get_init_inputs() -> list[object]:
    return []

"""BERT-base's first feed-forward layer, on 32 sequences of 128."""

import torch

KIN = "2.86"  # A product and GELU, bound by arithmetic.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.dense = torch.nn.Linear(768, 3072)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.gelu(self.dense(x))


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(32, 128, 768)]


def get_init_inputs() -> list[object]:
    return []

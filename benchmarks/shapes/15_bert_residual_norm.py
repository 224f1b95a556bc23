"""BERT-base's residual sum and norm, on 32 sequences of 128."""

import torch

KIN = "1.40"  # A layer norm, bound by memory.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = torch.nn.LayerNorm(768, eps=1e-12)

    def forward(self, x: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
        return self.norm(x + residual)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(32, 128, 768), torch.rand(32, 128, 768)]


def get_init_inputs() -> list[object]:
    return []

"""Llama 3 8B's up-projection of a 2,048-token prompt."""

import torch

KIN = "2.76"  # A product with constant weights, bound by arithmetic.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.up = torch.nn.Linear(4096, 14336, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.up(x)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(1, 2048, 4096)]


def get_init_inputs() -> list[object]:
    return []

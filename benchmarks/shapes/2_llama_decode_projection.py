"""Llama 3 8B's down-projection of one token."""

import torch

KIN = "1.4"  # A matrix times a vector, bound by memory.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = torch.nn.Linear(14336, 4096, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.down(x)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(1, 1, 14336)]


def get_init_inputs() -> list[object]:
    return []

"""Llama 3 8B's norm of 8,192 tokens."""

import torch

KIN = "1.36"  # An RMS norm, bound by memory.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = torch.nn.RMSNorm(4096, eps=1e-5)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.norm(x)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(1, 8192, 4096)]


def get_init_inputs() -> list[object]:
    return []

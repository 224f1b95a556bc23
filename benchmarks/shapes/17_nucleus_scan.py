"""The running sum in nucleus sampling of GPT-2's vocabulary, for 256 sequences."""

import torch

KIN = "1.89"  # A scan along rows, bound by memory.


class Model(torch.nn.Module):
    def forward(self, probabilities: torch.Tensor) -> torch.Tensor:
        return probabilities.cumsum(dim=-1)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(256, 50257)]


def get_init_inputs() -> list[object]:
    return []

"""Llama 2 7B's logits for one token of each of 64 sequences."""

import torch

KIN = "2.68"  # Few rows times large weights, bound about equally by both.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.head = torch.nn.Linear(4096, 32000, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(x)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(64, 4096)]


def get_init_inputs() -> list[object]:
    return []

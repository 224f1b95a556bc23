"""The probabilities of Llama 3's vocabulary, for 256 sequences."""

import torch

KIN = "1.23"  # A softmax of long rows, bound by memory.


class Model(torch.nn.Module):
    def forward(self, logits: torch.Tensor) -> torch.Tensor:
        return logits.softmax(dim=-1)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(256, 128256)]


def get_init_inputs() -> list[object]:
    return []

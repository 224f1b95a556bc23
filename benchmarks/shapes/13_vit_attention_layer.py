"""ViT-B/16's attention and its projections, on 32 images."""

import torch

KIN = "3.43"  # Attention between two products, bound by arithmetic.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention = torch.nn.MultiheadAttention(768, 12, batch_first=True)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.attention(x, x, x, need_weights=False)[0]


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(32, 197, 768)]


def get_init_inputs() -> list[object]:
    return []

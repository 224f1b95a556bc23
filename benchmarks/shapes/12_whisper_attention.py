"""The attention of Whisper small's encoder, on four clips."""

import torch

KIN = "1.97"  # Attention alone, bound by arithmetic.


class Model(torch.nn.Module):
    def forward(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.scaled_dot_product_attention(q, k, v)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(4, 12, 1500, 64), torch.rand(4, 12, 1500, 64), torch.rand(4, 12, 1500, 64)]


def get_init_inputs() -> list[object]:
    return []

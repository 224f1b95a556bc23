"""Llama 3 8B's causal attention, with grouped heads, over 2,048 tokens."""

import torch

KIN = "1.97"  # Attention alone, bound by arithmetic.


class Model(torch.nn.Module):
    def forward(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.scaled_dot_product_attention(
            q, k, v, is_causal=True, enable_gqa=True
        )


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(1, 32, 2048, 128), torch.rand(1, 8, 2048, 128), torch.rand(1, 8, 2048, 128)]


def get_init_inputs() -> list[object]:
    return []

"""The last norm of Stable Diffusion's decoder, on one image."""

import torch

KIN = "1.35"  # A group norm with long rows, bound by memory.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = torch.nn.GroupNorm(32, 128)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.silu(self.norm(x))


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(1, 128, 512, 512)]


def get_init_inputs() -> list[object]:
    return []

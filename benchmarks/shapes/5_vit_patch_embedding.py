"""ViT-B/16's patch embedding of 64 images."""

import torch

KIN = "1.50"  # A large strided window over three channels, bound by arithmetic.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = torch.nn.Conv2d(3, 768, 16, stride=16)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.project(x)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(64, 3, 224, 224)]


def get_init_inputs() -> list[object]:
    return []

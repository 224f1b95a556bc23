"""A convolution of Stable Diffusion's U-Net, on one image with guidance."""

import torch

KIN = "1.55"  # A 3x3 convolution, bound by arithmetic.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = torch.nn.Conv2d(320, 320, 3, padding=1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.conv(x)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(2, 320, 64, 64)]


def get_init_inputs() -> list[object]:
    return []

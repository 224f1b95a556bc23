"""A depthwise convolution of ConvNeXt-T's first stage, on 64 images."""

import torch

KIN = "1.82"  # A depthwise convolution, bound by memory.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = torch.nn.Conv2d(96, 96, 7, padding=3, groups=96)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.conv(x)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(64, 96, 56, 56)]


def get_init_inputs() -> list[object]:
    return []

"""A layer of DCGAN's generator, on 128 images."""

import torch

KIN = "1.57"  # A transposed 2-D convolution, bound by arithmetic.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = torch.nn.ConvTranspose2d(256, 128, 4, stride=2, padding=1, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.conv(x)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(128, 256, 8, 8)]


def get_init_inputs() -> list[object]:
    return []

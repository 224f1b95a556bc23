"""YOLOv8s's third strided convolution, on 16 images."""

import torch

KIN = "2.1"  # A 3x3 convolution and a tail, bound by arithmetic.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = torch.nn.Conv2d(64, 128, 3, stride=2, padding=1, bias=False)
        self.norm = torch.nn.BatchNorm2d(128)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.silu(self.norm(self.conv(x)))


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(16, 64, 160, 160)]


def get_init_inputs() -> list[object]:
    return []

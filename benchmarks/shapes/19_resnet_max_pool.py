"""ResNet-50's pooling, on 64 images."""

import torch

KIN = "1.42"  # Overlapping 2-D maxima, bound by memory.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.pool = torch.nn.MaxPool2d(3, stride=2, padding=1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.pool(x)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(64, 64, 112, 112)]


def get_init_inputs() -> list[object]:
    return []

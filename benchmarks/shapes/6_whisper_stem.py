"""Whisper small's second convolution, on eight clips."""

import torch

KIN = "1.67"  # A 1-D convolution, bound by arithmetic.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = torch.nn.Conv1d(768, 768, 3, stride=2, padding=1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.gelu(self.conv(x))


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(8, 768, 3000)]


def get_init_inputs() -> list[object]:
    return []

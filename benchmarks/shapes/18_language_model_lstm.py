"""The medium Penn Treebank language model's two LSTM layers, on 20 runs of 35 words."""

import torch

KIN = "3.36"  # Stacked LSTMs with a small batch, bound by the chain of steps.


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(650, 650, num_layers=2)

    def forward(self, x: torch.Tensor, hidden: torch.Tensor, cell: torch.Tensor) -> torch.Tensor:
        return self.lstm(x, (hidden, cell))[0]


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(35, 20, 650), torch.rand(2, 20, 650), torch.rand(2, 20, 650)]


def get_init_inputs() -> list[object]:
    return []

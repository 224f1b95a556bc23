"""Writes model.onnx, one input, and PyTorch's outputs for it. Needs torch, onnx and onnxscript."""

from pathlib import Path

import onnx
import torch
from torch import nn


class Classifier(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 16, 3, padding=1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(16, 64, 3, padding=1),
            nn.BatchNorm2d(64),
            nn.ReLU(),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
        )
        self.classes = nn.Linear(64, 10)
        self.scorer = nn.Linear(64, 384)

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.features(image)
        return self.classes(features).softmax(1), (self.scorer(features) / 2).sum(1)


def main() -> None:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    model, image = Classifier(), torch.randn(32, 3, 8, 8)
    for _ in range(20):
        model(torch.randn_like(image))  # Gives the norms statistics that are not an identity.
    model.eval()

    folder, outputs = Path(__file__).parent, ["probabilities", "score"]
    # Unlike the dynamo exporter, this one names nodes after their layers and records no paths.
    torch.onnx.export(
        model,
        (image,),
        str(folder / "model.onnx"),
        input_names=["image"],
        output_names=outputs,
        dynamo=False,
        do_constant_folding=False,
    )
    data = folder / "test_data_set_0"
    data.mkdir(exist_ok=True)
    onnx.save_tensor(onnx.numpy_helper.from_array(image.numpy(), "image"), data / "input_0.pb")
    for index, (name, values) in enumerate(zip(outputs, model(image), strict=True)):
        tensor = onnx.numpy_helper.from_array(values.numpy(), name)
        onnx.save_tensor(tensor, data / f"output_{index}.pb")


if __name__ == "__main__":
    main()

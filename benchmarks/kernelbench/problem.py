"""Builds a problem's model and inputs from a seed, and exports it."""

import copy
import importlib.util
import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

SEED = 0
OPSET = 20


class TensorsOnly(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """Holds a model's Python-scalar arguments, and flattens its results."""

    def __init__(self, model: torch.nn.Module, arguments: Sequence[Any]) -> None:
        super().__init__()
        self.model = model
        self.slots = [i for i, value in enumerate(arguments) if isinstance(value, torch.Tensor)]
        self.arguments = [None if i in self.slots else value for i, value in enumerate(arguments)]

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        arguments = list(self.arguments)
        for slot, tensor in zip(self.slots, tensors, strict=True):
            arguments[slot] = tensor
        results = self.model(*arguments)
        return (results,) if isinstance(results, torch.Tensor) else tuple(tree_leaves(results))


class Problem:
    def __init__(self, path: Path) -> None:
        spec = importlib.util.spec_from_file_location("kernelbench_problem", path)
        assert spec and spec.loader
        self.module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.module)

    def model(self, device: str) -> torch.nn.Module:
        arguments = self._arguments("meta")
        with torch.device(device):
            model = self.module.Model(*self.module.get_init_inputs()).to(device)
        with torch.no_grad():
            for layer in model.modules():
                _randomize(layer)
        return TensorsOnly(model, arguments).eval()

    def inputs(self, device: str, scale: float = 1.0) -> list[torch.Tensor]:
        tensors = [x.contiguous() for x in self._arguments(device) if isinstance(x, torch.Tensor)]
        if scale == 1.0:
            return tensors
        return [x * scale if x.is_floating_point() else x for x in tensors]

    def blank_inputs(self, device: str) -> list[torch.Tensor]:
        """Unwritten tensors, for tools that look only at shapes."""
        return [torch.empty_like(x, device=device) for x in self.inputs("meta")]

    def _arguments(self, device: str) -> list[Any]:
        # Weights are drawn after the "meta" call, and must not repeat the inputs' numbers.
        torch.manual_seed(SEED + (device == "meta"))
        with torch.device(device):
            return list(self.module.get_inputs())


def _randomize(layer: torch.nn.Module) -> None:
    """Default weights hide faults: norms are identities, and many outputs are nearly constant."""
    tensors = dict(layer.named_parameters(recurse=False))
    if getattr(layer, "running_var", None) is not None:
        layer.running_var.uniform_(0.5, 1.5)
        layer.running_mean.normal_(0, 0.1)
    if isinstance(layer, torch.nn.Linear | torch.nn.modules.conv._ConvNd):
        weight = tensors.pop("weight")
        fan_in = weight[0].numel()
        if getattr(layer, "transposed", False):
            fan_in = weight.numel() / layer.out_channels / math.prod(layer.stride)
        weight.normal_(0, math.sqrt(2 / fan_in))
    for tensor in tensors.values():
        if tensor.is_floating_point():
            spread = 0.1 * (1.0 if tensor.is_meta else tensor.abs().mean().item() or 1.0)
            tensor.mul_(torch.rand_like(tensor) + 0.5).add_(torch.randn_like(tensor), alpha=spread)


def converted(
    model: torch.nn.Module, convert: Callable[[torch.Tensor], torch.Tensor]
) -> torch.nn.Module:
    """A copy with every tensor converted, those held as plain attributes too."""
    copies: dict[int, Any] = {}
    for layer in model.modules():
        for held in (*layer.parameters(False), *layer.buffers(False), *vars(layer).values()):
            if isinstance(held, torch.nn.Parameter):
                copies[id(held)] = torch.nn.Parameter(convert(held.detach()), requires_grad=False)
            elif isinstance(held, torch.Tensor):
                copies[id(held)] = convert(held.detach())
    return copy.deepcopy(model, copies)


def feeds(inputs: Sequence[torch.Tensor]) -> dict[str, torch.Tensor]:
    return {f"input{index}": tensor for index, tensor in enumerate(inputs)}


def export(model: torch.nn.Module, inputs: Sequence[torch.Tensor], path: Path) -> None:
    # The dynamo exporter cannot keep recurrent layers whole, and its optimiser has wrong rules.
    recurrent = any(isinstance(layer, torch.nn.RNNBase) for layer in model.modules())
    torch.onnx.export(
        model,
        tuple(inputs),
        str(path),
        input_names=list(feeds(inputs)),
        opset_version=OPSET,
        dynamo=not recurrent,
        optimize=False,
        verbose=False,
    )

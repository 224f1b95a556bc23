"""Builds a problem's model and inputs from a seed, and counts the work that it must do."""

import contextlib
import importlib.util
import math
import sys
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

SEED = 0

Tensors = Sequence[torch.Tensor]


class TensorsOnly(torch.nn.Module):
    """Holds a model's Python-scalar arguments, and flattens its results."""

    def __init__(self, model: torch.nn.Module, arguments: Sequence[Any]) -> None:
        super().__init__()
        self.model = model
        self.slots = [i for i, value in enumerate(arguments) if isinstance(value, torch.Tensor)]
        self.arguments = [None if i in self.slots else value for i, value in enumerate(arguments)]
        # The tensors that the model changes. Every call starts from the same values of them.
        self.state: list[tuple[torch.nn.Module, str]] = []

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        arguments = list(self.arguments)
        for slot, tensor in zip(self.slots, tensors, strict=True):
            arguments[slot] = tensor
        saved = [(layer, name, getattr(layer, name)) for layer, name in self.state]
        for layer, name, tensor in saved:
            setattr(layer, name, tensor.clone())
        try:
            results = self.model(*arguments)
        finally:
            for layer, name, tensor in saved:
                setattr(layer, name, tensor)
        return (results,) if isinstance(results, torch.Tensor) else tuple(tree_leaves(results))


class FixedDraws(TorchFunctionMode):
    """Turns what `torch.rand` and `torch.randn` draw into constants, the same on every device."""

    def __init__(self, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self._generator, self._dtype = np.random.default_rng(SEED), dtype
        self.used = False

    def __torch_function__(
        self, function: Any, _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        options = options or {}
        if function not in (torch.rand, torch.randn):
            return function(*arguments, **options)
        self.used = True
        draw = self._generator.random if function is torch.rand else self._generator.standard_normal
        values = draw([int(extent) for extent in tree_leaves(arguments)], np.float32)
        return torch.from_numpy(values).to(options.get("device"), self._dtype)


class NoShortcuts(TorchFunctionMode):
    """Answers no when a model asks about values that it was not given, such as a mask's."""

    def __torch_function__(
        self, function: Any, _: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        if function in (torch.Tensor.__bool__, torch.Tensor.__contains__) and arguments[0].is_meta:
            return False
        return function(*arguments, **(options or {}))


class Problem:
    """The model is built on the host, so its weights are the same whatever the GPU."""

    def __init__(self, path: Path, half: bool = False) -> None:
        self._float = torch.float32
        # Dynamo remembers modules by name, so one that is used again would hold an earlier problem.
        spec = importlib.util.spec_from_file_location(f"problem_{uuid.uuid4().hex}", path)
        assert spec and spec.loader
        self._module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self._module)
        arguments = self._arguments("meta")
        self.model = TensorsOnly(self._module.Model(*self._module.get_init_inputs()), arguments)
        self.kin: str | None = getattr(self._module, "KIN", None)
        # A decoder says which axes grow, and which inputs we extend in place.
        own = self.model.model
        self.compile_flags: list[str] = list(getattr(own, "COMPILE_FLAGS", ()))
        self.named_axes: list[dict[int, str]] = getattr(own, "named_axes", list)()
        self.caches = [_input_name(index) for index in getattr(own, "cache_inputs", list)()]

        self.model.eval()
        # A model of `transformers` draws its matrices at the scales that it was designed for.
        keeps_matrices = any(hasattr(layer, "init_weights") for layer in self.model.modules())
        for layer in self.model.modules():
            _randomize(layer, keeps_matrices)
        self._rehearse()
        self._fit_batch_norms()
        if half:
            self._float = torch.float16
            self.model.half()
            self._rehearse()

    def inputs(self, device: str, scale: float = 1.0) -> list[torch.Tensor]:
        tensors = [x.contiguous() for x in self._arguments(device) if isinstance(x, torch.Tensor)]
        if scale != 1.0:
            for tensor in {id(x): x for x in tensors if x.is_floating_point()}.values():
                tensor.mul_(scale)
        return tensors

    def size_flags(self) -> list[str]:
        """The sizes that the inputs give to the named axes."""
        pairs = zip(self.inputs("meta"), self.named_axes, strict=False)
        sizes = {name: x.shape[axis] for x, axes in pairs for axis, name in axes.items()}
        return [f"--dim={name}={size}" for name, size in sizes.items()]

    def weights(self) -> dict[str, torch.Tensor]:
        """By every name that the exporter may give them."""
        named = self.model.named_parameters, self.model.named_buffers
        return {name: x.detach() for each in named for name, x in each(remove_duplicate=False)}

    def to_time(self, device: str) -> torch.nn.Module:
        """What PyTorch is timed on, which is the model unless it knows a faster form of itself."""
        faster = getattr(self.model.model, "fastest_form", None)
        return faster(*self.inputs(device)) if faster else self.model

    def move_to(self, device: str) -> None:
        self.model.to(device)
        for name, tensor in self._attributes().items():
            setattr(*self._holder_of(name), tensor.to(device))

    def repeatable(
        self, dtype: torch.dtype = torch.float32
    ) -> contextlib.AbstractContextManager[Any]:
        """Within this, a model that draws random numbers draws the same ones every time."""
        return FixedDraws(dtype) if self._draws else contextlib.nullcontext()

    def run(self, inputs: Tensors) -> Tensors:
        with self.repeatable():
            return tuple(self.model(*inputs))

    def run_in_float64(self, inputs: list[torch.Tensor]) -> Tensors:
        """Widens `inputs` in place, as there may be no room for both."""

        def widen(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.double() if tensor.is_floating_point() else tensor

        inputs[:] = map(widen, inputs)
        with self.repeatable(torch.float64):
            return self._run_with(self._converted(widen), inputs)

    def _rehearse(self) -> None:
        """Runs on shapes alone, to count the work and to find the state and the random draws."""
        held, inputs = self._converted(lambda x: x.to("meta")), self.inputs("meta")
        before = {name: (tensor, tensor._version) for name, tensor in held.items()}
        with FlopCounterMode(display=False) as counter, FixedDraws() as draws:
            outputs = self._run_with(held, inputs)
        self.weight_bytes = sum(x.nbytes for x in (*self.model.parameters(), *self.model.buffers()))
        self.flops: int = counter.get_total_flops()
        self.bytes: int = self.weight_bytes + sum(x.nbytes for x in (*inputs, *outputs))
        self._draws = draws.used
        self.model.state = [
            self._holder_of(name)
            for name, (tensor, version) in before.items()
            if held[name] is not tensor or tensor._version != version
        ]

    def _fit_batch_norms(self) -> None:
        """Scales each one's statistics to the size of its input, as training would. Otherwise a
        residual network's activations double with every block."""

        def fit(layer: torch.nn.Module, arguments: Tensors) -> None:
            size = arguments[0].square().mean().sqrt().item() or 1.0
            layer.running_mean.mul_(size)
            layer.running_var.mul_(size * size)

        norms = [layer for layer in self.model.modules() if _has_statistics(layer)]
        if not norms:
            return
        inputs = self.inputs("cpu")
        with contextlib.suppress(RuntimeError):  # If the first axis is no batch, take it whole.
            first = [tensor[:1] if tensor.dim() else tensor for tensor in inputs]
            self._run_with(self._converted(lambda x: x.to("meta")), [x.to("meta") for x in first])
            inputs = first
        with contextlib.ExitStack() as hooks:
            for layer in norms:
                hooks.enter_context(layer.register_forward_pre_hook(fit))
            self.run(inputs)

    def _run_with(self, held: dict[str, torch.Tensor], inputs: Tensors) -> Tensors:
        with NoShortcuts():
            return tuple(torch.func.functional_call(self.model, held, tuple(inputs)))

    def _converted(
        self, convert: Callable[[torch.Tensor], torch.Tensor]
    ) -> dict[str, torch.Tensor]:
        held = dict(self.model.named_parameters()) | dict(self.model.named_buffers())
        return {name: convert(x.detach()) for name, x in (held | self._attributes()).items()}

    def _attributes(self) -> dict[str, torch.Tensor]:
        """The tensors that are neither parameters nor buffers, which PyTorch does not move."""
        return {
            f"{path}.{name}": value
            for path, layer in self.model.named_modules()
            for name, value in vars(layer).items()
            if isinstance(value, torch.Tensor)
        }

    def _holder_of(self, name: str) -> tuple[torch.nn.Module, str]:
        path, _, attribute = name.rpartition(".")
        return self.model.get_submodule(path), attribute

    def _arguments(self, device: str) -> list[Any]:
        # Weights are drawn after the "meta" call, and must not repeat the inputs' numbers.
        torch.manual_seed(SEED + (device == "meta"))
        with torch.device(device):
            arguments = self._module.get_inputs()
        return [x.to(self._float) if _is_float32(x) else x for x in arguments]


def _is_float32(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype == torch.float32


def _has_statistics(layer: torch.nn.Module) -> bool:
    return getattr(layer, "running_var", None) is not None


def _randomize(layer: torch.nn.Module, keeps_matrices: bool) -> None:
    """Default weights hide faults: norms are identities, and many outputs are nearly constant."""
    tensors = dict(layer.named_parameters(recurse=False))
    if _has_statistics(layer):
        layer.running_var.uniform_(0.5, 1.5)
        layer.running_mean.normal_(0, 0.1)
    if keeps_matrices:
        tensors = {name: tensor for name, tensor in tensors.items() if tensor.dim() < 2}
    elif isinstance(layer, torch.nn.Linear | torch.nn.modules.conv._ConvNd):
        weight = tensors.pop("weight")
        fan_in = weight[0].numel()
        if getattr(layer, "transposed", False):
            fan_in = weight.numel() / layer.out_channels / math.prod(layer.stride)
        weight.normal_(0, math.sqrt(2 / fan_in))
    for tensor in tensors.values():
        if tensor.is_floating_point():
            spread = 0.1 * (tensor.abs().mean().item() or 1.0)
            tensor.mul_(torch.rand_like(tensor) + 0.5).add_(torch.randn_like(tensor), alpha=spread)


def _input_name(index: int) -> str:
    return f"input{index}"


def feeds(inputs: Tensors) -> dict[str, torch.Tensor]:
    return {_input_name(index): tensor for index, tensor in enumerate(inputs)}

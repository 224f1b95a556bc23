"""Puts the kernels that `rocm-graph optimize` generated into PyTorch models and vLLM.

A trace shows no data flow, and a class's name proves nothing. So each replacement is compared with
what it replaces on its first call, and steps aside if the two differ.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from rocm_graph._errors import Error
from rocm_graph._generated import Kernels, ReplacementWarning, report

__all__ = [
    "Kernels",
    "Replacement",
    "ReplacementWarning",
    "define_operators",
    "in_model",
    "in_vllm",
]

# A first call's own data can hide a difference, as position 0 does for any rotary embedding. So
# random data of these sizes is tried too.
PROBE_SCALES = 0.001, 1.0, 16.0
# Of float32. A narrower type may be off by its own epsilon.
LEAST_BOUND = 1e-4


def _agree(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, tuple):
        is_alike = isinstance(theirs, tuple) and len(theirs) == len(ours)
        return is_alike and all(map(_agree, ours, theirs))
    if not isinstance(theirs, Tensor) or (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    # A probe may overflow.
    error, size = (
        torch.where(theirs.isfinite(), x, 0).norm(dtype=torch.float64)
        for x in (ours.float() - theirs.float(), theirs.float())
    )
    return bool(error <= max(torch.finfo(ours.dtype).eps, LEAST_BOUND) * size)


def _has_values(result: Any) -> bool:
    """Weights of 0 or NaN make any two functions agree."""
    first = result[0] if isinstance(result, tuple) else result
    return bool(first.nan_to_num(0, 0, 0).any())


def _is_plain_inference() -> bool:
    """PyTorch cannot see our kernels, so nothing may be differentiating, casting or recording."""
    return not (
        torch.compiler.is_compiling()
        or torch.is_grad_enabled()
        or torch.is_autocast_enabled()
        or torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
    )


def _can_check(x: Tensor) -> bool:
    """An expert may get no rows. A check waits for the GPU, which a capture forbids."""
    return x.numel() > 0 and not (x.is_cuda and torch.cuda.is_current_stream_capturing())


class Replacement:
    """Calls `ours` in place of `original`, unless that gives None or has been found to differ."""

    def __init__(
        self, name: str, ours: Callable[..., Any], original: Callable[..., Any], owner: object
    ) -> None:
        self.name, self._ours = name, ours
        self._module = owner if isinstance(owner, torch.nn.Module) else None
        self.original: Callable[..., Any] = (
            original.original if isinstance(original, Replacement) else original
        )
        self.enabled = True
        # That ours has served.
        self.calls = 0
        self._checked: set[tuple[object, ...]] = set()

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        if named or not (_is_plain_inference() and self.enabled and inputs):
            return self.original(*inputs, **named)
        for x in inputs:
            if not isinstance(x, Tensor) or not x.ndim:
                return self.original(*inputs)
        # Training may turn dropout on.
        first, is_training = inputs[0], self._module is not None and self._module.training
        kind = is_training, len(inputs), first.dtype, first.ndim, first.shape[-1]
        is_checked = kind in self._checked
        if not is_checked and not _can_check(first):
            return self.original(*inputs)
        result = self._ours(*inputs)
        if result is None or not (is_checked or self._check(result, inputs, kind)):
            return self.original(*inputs)
        self.calls += 1
        return result

    def _check(self, result: Any, inputs: tuple[Tensor, ...], kind: tuple[object, ...]) -> bool:
        generator = torch.Generator(inputs[0].device).manual_seed(0)
        # The original may work in place.
        agrees, is_telling = _agree(result, self.original(*(x.clone() for x in inputs))), False
        for scale in PROBE_SCALES:
            drawn = [torch.empty_like(x).normal_(0, scale, generator=generator) for x in inputs]
            ours = self._ours(*drawn)
            agrees = agrees and _agree(ours, self.original(*drawn))
            is_telling = is_telling or _has_values(ours)
        self.enabled = agrees and is_telling
        if self.enabled:
            self._checked.add(kind)
        elif agrees:
            report(self.name, "it gives no values to compare; load its weights before it runs")
        else:
            report(self.name, "the generated kernel gives other results")
        return self.enabled


def _norm(kernels: Kernels, module: Any, x: Tensor, *residual: Tensor) -> Any:
    epsilon = getattr(module, "variance_epsilon", None) or getattr(module, "eps", None)
    weight = getattr(module, "weight", None)
    if not isinstance(epsilon, float) or not isinstance(weight, Tensor) or len(residual) > 1:
        return None
    if residual:
        return kernels.add_rms_norm(x, residual[0], weight, epsilon)
    return kernels.rms_norm(x, weight, epsilon)


def _gated_mlp(
    kernels: Kernels, module: Any, activation: Any, x: Tensor, *others: Tensor
) -> Tensor | None:
    # Since the check, the activation may have been swapped or hooked.
    is_hooked = activation._forward_hooks or activation._forward_pre_hooks
    if others or is_hooked or module.act_fn is not activation:
        return None
    gate, up = module.gate_proj(x), module.up_proj(x)
    hidden = kernels.silu_mul(gate, up)
    return module.down_proj(torch.nn.functional.silu(gate) * up if hidden is None else hidden)


def _rotary(kernels: Kernels, *inputs: Tensor) -> tuple[Tensor, ...] | None:
    """Of queries, keys, cosines and sines."""
    turned = kernels.rotary_each(list(inputs[:2]), *inputs[2:]) if len(inputs) == 4 else []
    return tuple(turned) or None


def _is_rms_norm(module: Any) -> bool:
    """A check could not notice a bias that is still 0."""
    is_named = type(module).__name__.endswith("RMSNorm")
    return is_named and all(name == "weight" for name, _ in module.named_parameters())


def _is_gated_by_silu(module: Any) -> bool:
    has_parts = all(hasattr(module, f"{name}_proj") for name in ("gate", "up", "down"))
    return has_parts and "SiLU" in type(getattr(module, "act_fn", None)).__name__


def in_model(model: torch.nn.Module, kernels: Kernels) -> list[Replacement]:
    """Replaces a model's RMSNorms and gated MLPs, as Hugging Face names their parts.

    It also replaces `apply_rotary_pos_emb` in the files that define the model's classes, and so for
    every model of those classes.
    """
    replacements = []

    def put(owner: Any, attribute: str, name: str, ours: Callable[..., Any]) -> None:
        replacements.append(Replacement(name, ours, getattr(owner, attribute), owner))
        setattr(owner, attribute, replacements[-1])

    for name, module in model.named_modules(prefix=type(model).__name__):
        if _is_rms_norm(module):
            put(module, "forward", name, functools.partial(_norm, kernels, module))
        elif _is_gated_by_silu(module):
            ours = functools.partial(_gated_mlp, kernels, module, module.act_fn)
            put(module, "forward", name, ours)
    for name in sorted({type(module).__module__ for module in model.modules()}):
        if hasattr(source := sys.modules.get(name), function := "apply_rotary_pos_emb"):
            put(source, function, f"{name}.{function}", functools.partial(_rotary, kernels))
    return replacements


def in_vllm(kernels: Kernels) -> None:
    """Has vLLM build its RMSNorm and SiluAndMul layers with replacements."""
    from vllm.model_executor.custom_op import CustomOp, op_registry_oot
    from vllm.model_executor.layers.activation import SiluAndMul
    from vllm.model_executor.layers.layernorm import RMSNorm

    def register(layer: Any, ours: Callable[..., Any]) -> None:
        # vLLM may load a plugin twice, and another may have the layer.
        if layer.__name__ in op_registry_oot:
            return

        def build(self: Any, *arguments: Any, **named: Any) -> None:
            layer.__init__(self, *arguments, **named)
            # Around whichever of the layer's methods vLLM has chosen.
            bound = functools.partial(ours, self)
            self.forward = Replacement(layer.__name__, bound, self.forward, self)

        subclass: Any = type(f"RocmGraph{layer.__name__}", (layer,), {"__init__": build})
        CustomOp.register_oot(subclass, name=layer.__name__)
        # Registering renames it, but settings such as "+rms_norm" must still reach it.
        subclass.name = layer.name

    register(RMSNorm, functools.partial(_norm, kernels))
    register(SiluAndMul, lambda _, x: kernels.silu_and_mul(x))


def define_operators(kernels: Kernels) -> None:
    """Makes the kernels `torch.ops.rocm_graph.*`, which raise `Error` where none fits."""

    def define(name: str, schema: str, fake: Callable[..., Any]) -> None:
        def run(x: Tensor, *others: Any) -> Any:
            if (result := getattr(kernels, name)(x, *others)) is None:
                raise Error(f"the plugin has no {name} for {x.dtype}{list(x.shape)} on {x.device}")
            return result

        operator = torch.library.custom_op(f"rocm_graph::{name}", mutates_args=(), schema=schema)
        operator(run).register_fake(fake)

    def dense(x: Tensor, *_: Any) -> Tensor:
        return x.new_empty(x.shape)

    norm = "Tensor weight, float epsilon)"
    define("rms_norm", f"(Tensor x, {norm} -> Tensor", dense)
    define(
        "add_rms_norm",
        f"(Tensor x, Tensor residual, {norm} -> (Tensor, Tensor)",
        lambda x, *_: (dense(x), dense(x)),
    )
    define("silu_mul", "(Tensor gate, Tensor up) -> Tensor", dense)
    define("silu_and_mul", "(Tensor x) -> Tensor", lambda x: dense(x[..., : x.shape[-1] // 2]))
    define(
        "rotary",
        "(Tensor x, Tensor cos, Tensor sin) -> Tensor",
        lambda x, *_: dense(x.transpose(1, 2)).transpose(1, 2),
    )

"""Operators whose formulas in PyTorch's exporter overflow or lose digits, on some values only.

So a first call that agrees with PyTorch says nothing of later ones.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.nn.functional import softplus

aten = torch.ops.aten

# These stay with PyTorch. The rest have formulas below.
INEXACT = {
    *(aten.erfc, aten.special_erfcx, aten.logcumsumexp, aten.special_xlog1py, aten.hypot),
    *(aten.binary_cross_entropy_with_logits, aten.soft_margin_loss, aten.signbit, aten.copysign),
    aten.atan2,
}


def _log1p(x: Tensor) -> Tensor:
    return torch.where(x.abs() < 0.5, 2 * (x / (2 + x)).atanh(), (1 + x).log())


def _expm1(x: Tensor) -> Tensor:
    t = (x / 2).tanh()
    return torch.where(x.abs() < 0.5, 2 * t / (1 - t), x.exp() - 1)


def _logaddexp(a: Tensor, b: Tensor, log_base: float = 1) -> Tensor:
    # Equal infinities have no difference.
    gap = (a - b).abs().masked_fill(a == b, 0)
    return a.maximum(b) + softplus(gap * -log_base) / log_base


def _rounds_down(rest: Tensor, b: Tensor) -> Tensor:
    return (rest != 0) & ((rest < 0) != (b < 0))


def _remainder(a: Tensor, b: Tensor) -> Tensor:
    rest = a.fmod(b)
    return torch.where(_rounds_down(rest, b), rest + b, rest)


def _floor_divide(a: Tensor, b: Tensor) -> Tensor:
    if not a.is_floating_point():
        return a // b
    rest = a.fmod(b)
    quotient = ((a - rest) / b).round() - _rounds_down(rest, b).to(a.dtype)
    return torch.where(b == 0, a / b, quotient)


def _truncating_divide(a: Tensor, b: Tensor) -> Tensor:
    return (a / b).trunc() if a.is_floating_point() else (a - a.fmod(b)) // b


FORMULAS: dict[Any, Callable[..., Tensor]] = {
    aten.log1p: _log1p,
    aten.expm1: _expm1,
    aten.log_sigmoid_forward: lambda x: -softplus(-x),
    aten.logaddexp: _logaddexp,
    aten.logaddexp2: functools.partial(_logaddexp, log_base=math.log(2)),
    aten.sign: lambda x: x.sign().masked_fill(x != x, 0),
    aten.remainder: _remainder,
    aten.floor_divide: _floor_divide,
}
DIVISIONS = {"floor": _floor_divide, "trunc": _truncating_divide}
# The exporter casts a number to the tensor's type, where PyTorch widens the tensor.
SCALINGS = {aten.mul: torch.mul, aten.div: torch.div}


def _is_beyond_half(number: object) -> bool:
    limits = torch.finfo(torch.float16)
    return isinstance(number, int | float) and not limits.tiny <= abs(number) <= limits.max


def formula_of(node: Node) -> Callable[..., Tensor] | None:
    packet = getattr(node.target, "overloadpacket", None)
    if packet is aten.div and (mode := node.kwargs.get("rounding_mode")):
        return DIVISIONS[str(mode)]
    if packet in SCALINGS and any(map(_is_beyond_half, node.args)):
        return SCALINGS[packet] if node.meta["val"].dtype == torch.float16 else None
    return FORMULAS.get(packet)


def evaluate(formula: Callable[..., Tensor], node: Node, operands: Any) -> Any:
    """Narrow floats are widened, as in PyTorch's own kernels."""
    value = node.meta["val"]
    is_list = isinstance(value, list | tuple)
    dtype = (value[0] if is_list else value).dtype
    wide = torch.promote_types(dtype, torch.float32) if dtype.is_floating_point else dtype
    widened = (
        x.to(wide) if isinstance(x, Tensor) else torch.full((), x, dtype=wide) for x in operands
    )
    result = formula(*widened).to(dtype)
    return (result,) if is_list else result

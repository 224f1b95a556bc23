"""Small PyTorch models, each with the law that should take it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.nn import functional


@dataclass(frozen=True)
class Variant:
    name: str
    law: str
    shapes: Sequence[Sequence[int]]
    #: Takes the inputs, then the parts.
    forward: Callable[..., Any]
    parts: Sequence[Any] = ()
    #: Too much work for the float64 reference.
    is_large: bool = False
    #: False where the law applies but would cost more than it saves.
    pays: bool = True


class Model(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, variant: Variant) -> None:
        super().__init__()
        self.variant = variant
        for index, part in enumerate(variant.parts):
            if isinstance(part, nn.Module):
                self.add_module(f"part{index}", part)
            else:
                self.register_buffer(f"part{index}", part)

    def forward(self, *inputs: torch.Tensor) -> Any:
        parts = [getattr(self, f"part{index}") for index in range(len(self.variant.parts))]
        return self.variant.forward(*inputs, *parts)


def _scale(*shape: int) -> torch.Tensor:
    return torch.rand(shape) + 0.5


def _trained(norm: Any) -> Any:
    for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        tensor.data = _scale(norm.num_features)
    return norm


def _sums() -> list[Variant]:
    law = "move-sums"
    return [
        Variant(
            "linear, mean over tokens",
            law,
            [(6, 77, 96)],
            lambda x, linear: linear(x).mean(1),
            [nn.Linear(96, 136)],
        ),
        Variant(
            "batched product, transpose, negate, sum",
            law,
            [(3, 90, 70), (3, 70, 110)],
            lambda a, b: (-(a @ b).transpose(1, 2) / 3).sum(2),
        ),
        Variant(
            "grouped dilated conv1d, channel mean",
            law,
            [(4, 12, 301)],
            lambda x, conv: (conv(x) * 0.7 + 2).mean(1, keepdim=True),
            [nn.Conv1d(12, 48, 5, dilation=3, groups=2, padding=4)],
        ),
        Variant(
            "pointwise conv3d, uneven average pool",
            law,
            [(2, 16, 8, 18, 12)],
            lambda x, conv: functional.avg_pool3d(conv(x), (2, 3, 4)),
            [nn.Conv3d(16, 40, 1)],
        ),
        Variant(
            "strided conv2d, adaptive pool, flatten",
            law,
            [(3, 10, 45, 37)],
            lambda x, conv: functional.adaptive_avg_pool2d(conv(x), 1).flatten(1),
            [nn.Conv2d(10, 44, (3, 5), stride=(2, 1), padding=(1, 2))],
        ),
        Variant(
            "difference of two linears, sum",
            law,
            [(150, 120), (150, 88)],
            lambda x, y, first, second: (first(x) - second(y)).sum(-1),
            [nn.Linear(120, 200), nn.Linear(88, 200)],
        ),
    ]


def _affine_maps() -> list[Variant]:
    return [
        Variant(
            "transposed conv1d, batch norm",
            "fold-into-weights",
            [(4, 14, 211)],
            lambda x, conv, norm: norm(conv(x)).relu(),
            [nn.ConvTranspose1d(14, 22, 3), _trained(nn.BatchNorm1d(22))],
        ),
        Variant(
            "channel scale before a grouped conv2d",
            "fold-into-weights",
            [(2, 18, 33, 29)],
            lambda x, scale, conv: conv(x / scale),
            [_scale(18, 1, 1), nn.Conv2d(18, 24, 3, padding=1, groups=3)],
        ),
        Variant(
            "linear, transpose, batch norm",
            "fold-into-weights",
            [(5, 61, 72)],
            lambda x, linear, norm: norm(linear(x).transpose(1, 2)),
            [nn.Linear(72, 104), _trained(nn.BatchNorm1d(104))],
        ),
        Variant(
            "two linears through a wide middle",
            "reassociate",
            [(7, 30, 56)],
            lambda x, up, down: down(up(x)),
            [nn.Linear(56, 320, bias=False), nn.Linear(320, 40)],
        ),
        Variant(
            "attention without softmax",
            "reassociate",
            [(2, 3, 260, 12)] * 3,
            lambda q, k, v: q @ k.transpose(-1, -2) @ v,
        ),
        Variant(
            "conv2d, pointwise conv2d",
            "reassociate",
            [(2, 6, 31, 27)],
            lambda x, wide, narrow: narrow(wide(x)),
            [nn.Conv2d(6, 64, 3, bias=False), nn.Conv2d(64, 10, 1)],
        ),
        Variant(
            "scales and shifts after a sine",
            "gather-affine",
            [(9, 50, 66)],
            lambda x, scale, shift: (x.sin() * scale - shift) / 1.7 + 0.3,
            [_scale(66), _scale(66)],
        ),
    ]


def _monotone_functions() -> list[Variant]:
    law = "delay-monotone"
    return [
        Variant(
            "tanh, padded max pool in 1-D",
            law,
            [(5, 19, 403)],
            lambda x: functional.max_pool1d(x.tanh(), 5, 3, 2),
        ),
        Variant(
            "negative scale, exp, min over a middle axis",
            law,
            [(11, 130, 47)],
            lambda x: (x * -0.4).exp().amin(1),
        ),
        Variant(
            "sigmoid, max over two axes",
            law,
            [(13, 21, 17, 23)],
            lambda x: x.sigmoid().amax((0, 2)),
        ),
        Variant(
            "leaky relu, max pool in 3-D",
            law,
            [(2, 7, 12, 18, 20)],
            lambda x: functional.max_pool3d(functional.leaky_relu(x, 0.15), (2, 3, 2)),
        ),
    ]


def _ranges() -> list[Variant]:
    law = "apply-ranges"
    return [
        Variant("sigmoid, relu6", law, [(37, 91)], lambda x: functional.relu6(x.sigmoid() * 5)),
        Variant(
            "relu, average pool, abs",
            law,
            [(3, 5, 26, 22)],
            lambda x: functional.avg_pool2d(x.relu(), 2).abs(),
        ),
        Variant(
            "tanh, comparison, where",
            law,
            [(29, 83)],
            lambda x: torch.where(x.tanh() > 1.5, x * x, x + 1),
        ),
    ]


def _dead_work() -> list[Variant]:
    return [
        Variant(
            "max over channels, log softmax over them",
            "drop-unit-reductions",
            [(4, 9, 35, 15)],
            lambda x: x.amax(1, keepdim=True).log_softmax(1) + x,
        ),
        Variant(
            "linear, gelu, first token",
            "drop-unread",
            [(4, 53, 80)],
            lambda x, linear: functional.gelu(linear(x))[:, 0],
            [nn.Linear(80, 112)],
        ),
        Variant(
            "conv2d, strided crop",
            "drop-unread",
            [(2, 8, 41, 39)],
            lambda x, conv: conv(x).relu()[:, 4:, 1::3, 5:20],
            [nn.Conv2d(8, 20, 3, padding=1)],
        ),
    ]


def _siblings_and_masks() -> list[Variant]:
    return [
        Variant(
            "three projections of unequal width",
            "merge-siblings",
            [(3, 45, 96)],
            lambda x, q, k, v: (q(x), k(x), v(x)),
            [nn.Linear(96, width) for width in (96, 24, 24)],
        ),
        Variant(
            "two conv1d branches, gated",
            "merge-siblings",
            [(3, 20, 157)],
            lambda x, value, gate: value(x).tanh() * gate(x).sigmoid(),
            [nn.Conv1d(20, 28, 3, dilation=2) for _ in range(2)],
            pays=False,  # Merged, the gate would need a pass of its own.
        ),
        Variant(
            "product with a batched upper triangle",
            "shrink-masked",
            [(2, 3000, 5000), (2, 5000, 5000)],
            lambda a, b: a @ b.triu(1),
            is_large=True,
        ),
        Variant(
            "wide scores, causal fill",
            "shrink-masked",
            [(2048, 6000), (2048, 6000)],
            lambda q, k: (q @ k.T / 77).masked_fill(
                torch.arange(2048)[:, None] < torch.arange(2048), -math.inf
            ),
            is_large=True,
        ),
        Variant(
            "diagonal of a product, by where",
            "shrink-masked",
            [(190, 140), (140, 190)],
            lambda a, b, eye: torch.where(eye, a @ b, 0.0),
            [torch.eye(190, dtype=torch.bool)],
        ),
    ]


def variants() -> list[Variant]:
    torch.manual_seed(0)
    groups = (_sums, _affine_maps, _monotone_functions, _ranges, _dead_work, _siblings_and_masks)
    return [variant for group in groups for variant in group()]

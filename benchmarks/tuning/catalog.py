"""Layers for every skeleton, at sizes that the cost model was not fitted to."""

import math
from dataclasses import dataclass, field

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layer:
    skeleton: str
    # ONNX's text form. The result is `y`.
    nodes: str
    inputs: dict[str, Shape]
    weights: dict[str, Shape] = field(default_factory=dict)

    def model(self) -> onnx.ModelProto:
        inputs = ", ".join(f"float{list(shape)} {name}" for name, shape in self.inputs.items())
        header = '<ir_version: 10, opset_import: ["": 21]>'
        model = onnx.parser.parse_model(f"{header} g({inputs}) => (float[] y) {{ {self.nodes} }}")
        generator = np.random.default_rng(0)
        for name, shape in self.weights.items():
            scale = np.float32(math.sqrt(shape[0] / math.prod(shape)))
            values = generator.standard_normal(shape, np.float32) * scale
            model.graph.initializer.append(numpy_helper.from_array(values, name))
        return model


def _linear(rows: int, depth: int, columns: int) -> Layer:
    nodes = "p = Gemm<transB = 1>(x, w, b) y = Relu(p)"
    return Layer("contract", nodes, {"x": (rows, depth)}, {"w": (columns, depth), "b": (columns,)})


def _conv(skeleton: str, x: Shape, w: Shape, stride: int = 1) -> Layer:
    pad = w[-1] // 2
    options = f"pads = {[pad] * 4}, strides = {[stride] * 2}, group = {x[1] // w[1]}"
    return Layer(
        skeleton, f"p = Conv<{options}>(x, w, b) y = Relu(p)", {"x": x}, {"w": w, "b": w[:1]}
    )


def _attention(batch: int, heads: int, length: int, depth: int) -> Layer:
    nodes = f"""t = Transpose<perm = [0, 1, 3, 2]>(k) s = MatMul(q, t)
        c = Constant<value_float = {depth**-0.5}>() z = Mul(s, c) p = Softmax(z) y = MatMul(p, v)"""
    return Layer("attention", nodes, dict.fromkeys("qkv", (batch, heads, length, depth)))


def _recurrence(kind: str, gates: int, x: Shape, units: int) -> Layer:
    weights: dict[str, Shape] = {"w": (1, gates * units, x[-1]), "r": (1, gates * units, units)}
    return Layer("recurrence", f"y = {kind}<hidden_size = {units}>(x, w, r)", {"x": x}, weights)


def _along(skeleton: str, nodes: str, x: Shape, value: int) -> Layer:
    return Layer(skeleton, f"a = Constant<value_ints = [{value}]>() {nodes}", {"x": x})


LAYERS = {
    "linear, large": _linear(3000, 1536, 2560),
    "linear, few rows": _linear(48, 2304, 1792),
    "batched product": Layer(
        "contract", "y = MatMul(a, b)", {"a": (24, 360, 200), "b": (24, 200, 440)}
    ),
    "3x3 convolution": _conv("contract", (12, 96, 44, 44), (160, 96, 3, 3)),
    "3x3 convolution, small": _conv("contract", (2, 320, 10, 10), (320, 320, 3, 3)),
    "1x1 convolution": _conv("contract", (20, 144, 38, 38), (48, 144, 1, 1)),
    "strided stem": _conv("contract", (16, 3, 260, 260), (40, 3, 5, 5), stride=2),
    "attention, long": _attention(2, 10, 1200, 64),
    "attention, short": _attention(24, 6, 145, 48),
    "depthwise convolution": _conv("stencil", (24, 144, 60, 60), (144, 1, 5, 5)),
    "max pool": Layer(
        "stencil",
        "y = MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(x)",
        {"x": (20, 96, 109, 109)},
    ),
    "transpose": Layer("stencil", "y = Transpose<perm = [0, 2, 1]>(x)", {"x": (14, 1100, 900)}),
    "gated activation": Layer(
        "map", "s = Sigmoid(a) t = Mul(s, a) y = Mul(t, b)", dict.fromkeys("ab", (1500, 5632))
    ),
    "layer norm": Layer(
        "reduce",
        "y = LayerNormalization(x, w, b)",
        {"x": (9000, 1280)},
        dict.fromkeys("wb", (1280,)),
    ),
    "softmax, long rows": Layer("reduce", "y = Softmax(x)", {"x": (96, 151000)}),
    "column maximum": _along("reduce", "y = ReduceMax(x, a)", (6, 1300, 2100), 1),
    "matrix by vector": Layer("reduce", "y = MatMul(x, w)", {"x": (1, 3584)}, {"w": (3584, 5120)}),
    "running sum": Layer(
        "scan", "a = Constant<value_int = 1>() y = CumSum(x, a)", {"x": (1400, 9000)}
    ),
    "LSTM": _recurrence("LSTM", 4, (120, 12, 80), 192),
    "GRU": _recurrence("GRU", 3, (90, 40, 64), 320),
    "top k": _along("indexed", "y, i = TopK(x, a)", (700, 1500), 200),
}

"""Writes models of any size, whose weights go to an external file as they are drawn."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

ROWS = 64


class Graph:
    """Has one input, `x`, of `ROWS` by `width`."""

    def __init__(self, path: Path, width: int, stored: str = "float32", computed: str = "float32"):
        self.path, self.width = path, width
        self.stored, self.computed = np.dtype(stored), np.dtype(computed)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.data = path.with_suffix(".data").open("wb")
        self.random = np.random.default_rng(0)
        # Each weight is a different stretch of these, as drawing gigabytes would take minutes.
        self.pool = (self.random.standard_normal(5 * width**2, np.float32) / width).astype(stored)

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def shape(self, *extents: int) -> str:
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.array(extents, np.int64), name))
        return name

    def weight(self, *shape: int) -> str:
        values = self.pool[self.random.integers(self.width**2) :][: np.prod(shape)]
        tensor = onnx.TensorProto(
            name=f"w{len(self.weights)}",
            dims=shape,
            data_type=helper.np_dtype_to_tensor_dtype(self.stored),
            data_location=onnx.TensorProto.EXTERNAL,
        )
        where = {"location": Path(self.data.name).name, "offset": self.data.tell()}
        for key, value in (where | {"length": self.data.write(values.data)}).items():
            tensor.external_data.add(key=key, value=str(value))
        self.weights.append(tensor)
        if self.stored == self.computed:
            return tensor.name
        return self.op("Cast", tensor.name, to=helper.np_dtype_to_tensor_dtype(self.computed))

    def save(self, output: str) -> None:
        self.data.close()
        element = helper.np_dtype_to_tensor_dtype(self.computed)
        graph = helper.make_graph(
            self.nodes,
            self.path.stem,
            [helper.make_tensor_value_info("x", element, [ROWS, self.width])],
            [helper.make_tensor_value_info(output, element, None)],
            self.weights,
        )
        opsets = [helper.make_opsetid("", 20)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), self.path)


def linear(g: Graph, x: str, inputs: int, outputs: int) -> str:
    """As PyTorch exports it without folding constants."""
    matrix = g.op("Transpose", g.weight(outputs, inputs))
    return g.op("Add", g.op("MatMul", x, matrix), g.weight(outputs))


def pointwise_step(g: Graph, x: str) -> str:
    return g.op("Tanh", g.op("Add", g.op("Mul", x, g.weight(g.width)), g.weight(g.width)))


def dense_layer(g: Graph, x: str) -> str:
    return g.op("Relu", linear(g, x, g.width, g.width))


def residual_block(g: Graph, x: str) -> str:
    def conv(x: str, size: int) -> str:
        filters, bias = g.weight(ROWS, ROWS, size, size), g.weight(ROWS)
        x = g.op("Conv", x, filters, pads=[size // 2] * 4)
        return g.op("BatchNormalization", x, bias, bias, bias, g.op("Exp", bias))

    image = g.op("Reshape", x, g.shape(1, ROWS, 8, -1))
    hidden = g.op("MaxPool", g.op("Relu", conv(image, 1)), kernel_shape=[3, 3], pads=[1] * 4)
    return g.op("Reshape", g.op("Add", image, conv(hidden, 3)), g.shape(ROWS, -1))


def transformer_layer(g: Graph, x: str) -> str:
    width = g.width

    def norm(x: str) -> str:
        return g.op("LayerNormalization", x, g.weight(width), g.weight(width))

    def heads(x: str, order: Sequence[int]) -> str:
        split = g.op("Reshape", linear(g, x, width, width), g.shape(ROWS, -1, 64))
        return g.op("Transpose", split, perm=order)

    normed = norm(x)
    scores = g.op("MatMul", heads(normed, [1, 0, 2]), heads(normed, [1, 2, 0]))
    mixed = g.op("MatMul", g.op("Softmax", scores), heads(normed, [1, 0, 2]))
    mixed = g.op("Reshape", g.op("Transpose", mixed, perm=[1, 0, 2]), g.shape(ROWS, width))
    x = g.op("Add", x, linear(g, mixed, width, width))
    hidden = g.op("Gelu", linear(g, norm(x), width, 4 * width))
    return g.op("Add", x, linear(g, hidden, 4 * width, width))


Layer = Callable[[Graph, str], str]
Form = Callable[[Graph, Callable[[], bool]], str]


def deep(layer: Layer) -> Form:
    def build(g: Graph, is_full: Callable[[], bool]) -> str:
        x = "x"
        while not is_full():
            x = layer(g, x)
        return x

    return build


def wide(g: Graph, is_full: Callable[[], bool]) -> str:
    """Towers of two layers, which all read the input."""
    towers = []
    while not is_full():
        towers.append(dense_layer(g, dense_layer(g, "x")))
    return g.op("Sum", *towers)


FORMS: dict[str, Form] = {
    "pointwise": deep(pointwise_step),
    "chain": deep(dense_layer),
    "wide": wide,
    "resnet": deep(residual_block),
    "transformer": deep(transformer_layer),
}


def write_with_nodes(path: Path, form: str, nodes: int) -> None:
    g = Graph(path, 128)
    g.save(FORMS[form](g, lambda: len(g.nodes) >= nodes))


def write_with_weights(path: Path, size: int, stored: str, computed: str) -> None:
    """A transformer with at least `size` bytes of weights."""
    g = Graph(path, 2048, stored, computed)
    g.save(FORMS["transformer"](g, lambda: g.data.tell() >= size))

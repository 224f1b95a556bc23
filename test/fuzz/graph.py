"""Builds an ONNX graph node by node, knowing every value's shape."""

from dataclasses import dataclass
from random import Random

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference

OPSET = 21
IR_VERSION = 10
MOST_ELEMENTS = 60_000


class UnfitError(Exception):
    """This step does not suit the value that it was given."""


def require(condition):
    if not condition:
        raise UnfitError


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple[int, ...]
    element: int

    @property
    def rank(self):
        return len(self.shape)

    def info(self):
        return helper.make_tensor_value_info(self.name, self.element, self.shape)


class Graph:
    def __init__(self, random: Random):
        self.random = random
        self._numbers = np.random.default_rng(random.getrandbits(64))
        self._nodes, self._weights, self._values = [], {}, {}
        self.inputs = {}

    def normal(self, shape, spread=1.0):
        return self._numbers.normal(0, spread, shape).astype(np.float32)

    def away_from_zero(self, shape, signs=(1,)):
        sizes = self._numbers.uniform(0.5, 2, shape) * self._numbers.choice(signs, shape)
        return np.asarray(sizes, np.float32)

    def input(self, array):
        value = self._define("x", array.shape, onnx.TensorProto.FLOAT)
        self.inputs[value.name] = np.asarray(array, np.float32)
        return value

    def weight(self, array):
        value = self._define("w", array.shape, helper.np_dtype_to_tensor_dtype(array.dtype))
        self._weights[value.name] = numpy_helper.from_array(array, value.name)
        return value

    def operand(self, array):
        """Usually a weight. As an input it is a side condition: no law may use its value."""
        return self.input(array) if self.random.random() < 0.15 else self.weight(array)

    def integers(self, values):
        return self.weight(np.array(values, np.int64))

    def scalar(self, value):
        return self.weight(np.array(value, np.float32))

    def apply(self, op, *operands, **attributes):
        name = f"v{len(self._values)}"
        names = [operand.name for operand in operands]
        node = helper.make_node(op, names, [name], f"{op}_{name}", **attributes)
        data = {key: self._weights[key] for key in names if key in self._weights}
        types = {operand.name: operand.info().type for operand in operands}
        schema = onnx.defs.get_schema(op, OPSET)
        result = shape_inference.infer_node_outputs(schema, node, types, data)[name].tensor_type
        if op == "GroupNormalization":  # ONNX infers no shape for it.
            result = types[names[0]].tensor_type
        shape = [dim.dim_value for dim in result.shape.dim]
        require(all(size > 0 for size in shape) and np.prod(shape) <= MOST_ELEMENTS)
        self._nodes.append(node)
        return self._define("v", shape, result.elem_type)

    def results(self):
        values = [self._values[node.output[0]] for node in self._nodes]
        return [value for value in values if value.element == onnx.TensorProto.FLOAT]

    def model(self, outputs):
        """Holds only what `outputs` need."""
        outputs = list(dict.fromkeys(outputs))
        needed, nodes = {output.name for output in outputs}, []
        for node in reversed(self._nodes):
            if node.output[0] in needed:
                needed.update(node.input)
                nodes.insert(0, node)
        graph = helper.make_graph(
            nodes,
            "random",
            [self._values[name].info() for name in self.inputs if name in needed],
            [output.info() for output in outputs],
            [weight for name, weight in self._weights.items() if name in needed],
        )
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _define(self, prefix, shape, element):
        value = Value(f"{prefix}{len(self._values)}", tuple(shape), element)
        self._values[value.name] = value
        return value

"""Writes seeded ONNX models: a contraction, then ops that the laws move or must stop at."""

import argparse
import math
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

MAX_ELEMENTS = 20_000


class Chain:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.weights, self.outputs = [], [], []
        spatial = self.between(0, 3)
        longest = [1, 24, 12, 6][spatial]
        self.shape = [self.between(1, 2), self.pick(1, 2, 4, 6)]
        self.shape += [self.between(2, longest) for _ in range(spatial)]
        self.input = helper.make_tensor_value_info("x", TensorProto.FLOAT, self.shape)
        self.value = "x"

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.between(0, len(choices) - 1)]

    def constant(self, array):
        name = f"c{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def weight(self, shape, low=-1.0, high=1.0):
        return self.constant(self.random.uniform(low, high, shape).astype(np.float32))

    def model(self):
        outputs = [helper.make_empty_tensor_value_info(n) for n in {*self.outputs, self.value}]
        outputs.sort(key=lambda output: output.name)
        graph = helper.make_graph(self.nodes, "chain", [self.input], outputs, self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])
        return onnx.shape_inference.infer_shapes(model, strict_mode=True)

    def apply(self, op, *others, **attributes):
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, [self.value, *others], [name], name, **attributes))
        self.value = name
        (output,) = [o for o in self.model().graph.output if o.name == name]
        self.shape = [dim.dim_value for dim in output.type.tensor_type.shape.dim]

    def window(self):
        """Attributes of a window that fits the input."""
        kernel, dilations, before, after = [], [], [], []
        for size in self.shape[2:]:
            dilations.append(self.pick(1, 1, 1, 2, 3))
            kernel.append(self.between(1, min(4, (size - 1) // dilations[-1] + 1)))
            for pads in (before, after):
                pads.append(self.pick(0, self.between(0, kernel[-1] - 1)))
        strides = [self.pick(1, 1, 2, 2, 3) for _ in kernel]
        return {
            "kernel_shape": kernel,
            "dilations": dilations,
            "strides": strides,
            "pads": before + after,
        }

    def contraction(self):
        if len(self.shape) == 2 or self.pick(True, False, False, False):
            return self.apply("MatMul", self.weight([self.shape[-1], self.between(1, 8)]))
        channels = self.shape[1]
        group = self.pick(1, 1, math.gcd(channels, 2), channels)
        filters, window = self.between(1, 4), self.window()
        bias = self.pick([], [self.weight([group * filters])])
        op, shape = "Conv", [group * filters, channels // group]
        if self.pick(True, False):
            op, shape = "ConvTranspose", [channels, filters]
            window["output_padding"] = [self.between(0, s - 1) for s in window["strides"]]
        self.apply(op, self.weight(shape + window["kernel_shape"]), *bias, group=group, **window)

    def affine(self):
        shape = [self.pick(1, 1, size) for size in self.shape]
        low, high = self.pick((0.5, 2.0), (-2.0, -0.5))
        self.apply(self.pick("Add", "Sub", "Mul", "Div"), self.weight(shape, low, high))

    def batch_norm(self):
        channels = [self.shape[1]]
        statistics = [self.weight(channels) for _ in range(3)]
        self.apply("BatchNormalization", *statistics, self.weight(channels, 0.5, 2.0))

    def pool(self):
        if len(self.shape) == 2:
            return
        window = self.window()
        del window["dilations"]
        if self.pick(True, False):
            window = {"kernel_shape": window["kernel_shape"], "strides": window["kernel_shape"]}
        if self.pick(True, False, False, False):
            return self.apply("MaxPool", **window)
        self.apply("AveragePool", count_include_pad=self.pick(0, 1), **window)

    def reduction(self):
        rank = len(self.shape)
        some = [axis for axis in range(rank) if self.pick(True, False)]
        axes = self.pick(some, list(range(2, rank))) or [1]
        op = self.pick("ReduceSum", "ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin")
        self.apply(op, self.constant(axes))

    def layout(self):
        rank = len(self.shape)
        axis = self.between(0, rank - 1)
        match self.between(0, 3):
            case 0:
                self.apply("Transpose", perm=self.random.permutation(rank).tolist())
            case 1:
                self.apply("Reshape", self.constant(self.random.permutation(self.shape)))
            case 2:
                pads = self.constant([self.between(0, 2), self.between(0, 2)])
                fill = self.constant(np.float32(self.pick(0, 0, 0, 1)))
                self.apply("Pad", pads, fill, self.constant([axis]))
            case _:
                size = self.shape[axis]
                bounds = [self.between(0, size - 1), size, axis, self.between(1, 3)]
                self.apply("Slice", *[self.constant([bound]) for bound in bounds])

    def siblings(self):
        source, weight, branches = self.value, [self.shape[-1], self.between(1, 4)], []
        for _ in range(2):
            self.value = source
            self.apply("MatMul", self.weight(weight))
            self.apply("Add", self.weight(weight[1:]))
            branches.append(self.value)
        if self.pick(True, False):
            return self.apply(self.pick("Add", "Sub"), branches[0])
        self.apply("Concat", branches[0], axis=self.between(0, len(self.shape) - 1))

    def activation(self):
        self.apply(self.pick("Relu", "Relu", "Tanh", "Sigmoid", "Neg", "Abs"))

    def second_user(self):
        if self.nodes:
            self.outputs.append(self.value)


def random_model(seed):
    chain = Chain(seed)
    linear = [chain.affine, chain.affine, chain.batch_norm, chain.layout, chain.pool]
    other = [chain.activation, chain.second_user, chain.contraction, chain.siblings]
    steps = [chain.pick(*linear, *other) for _ in range(chain.between(0, 1))] + [chain.contraction]
    steps += [chain.pick(*linear, *linear, *other) for _ in range(chain.between(0, 3))]
    steps += [chain.pick(chain.pool, chain.reduction), chain.pick(*linear)]
    for step in steps:
        if 0 < math.prod(chain.shape) <= MAX_ELEMENTS:
            step()
    return chain.model()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for seed in range(options.first_seed, options.first_seed + options.count):
        onnx.save(random_model(seed), options.folder / f"{seed}.onnx")

"""Quantised operators, and models from ONNX Runtime's quantiser, against ONNX Runtime."""

import json

import numpy as np
import onnxruntime
import pytest
from onnxruntime import quantization
from test_kernels import rng, seed  # noqa: F401
from test_types import graph  # noqa: F401

# ruff: noqa: F811

FORCE = "--force-rewrites"


def normal(*shape, scale=1.0):
    return (scale * rng.standard_normal(shape)).astype(np.float32)


def integers(dtype, *shape):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def scales(*shape, size=0.02):
    return np.asarray(size * rng.uniform(0.5, 1.5, shape), np.float32)


def runtime_outputs(graph):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Without this, some x86 processors saturate sums of pairs at 16 bits.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(graph.source, options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, graph.inputs), strict=True))


def check(graph, names, *flags, target="gfx942", flips=0.0):
    """`flips` is the share of 8-bit results that may round the other way."""
    graph.save(names, opset=21)
    outputs = graph.run(*flags, target=target)
    for name, expected in runtime_outputs(graph).items():
        actual = outputs[name]
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), name
        error = np.abs(actual.astype(float) - expected)
        if expected.dtype.kind == "f":
            assert error.max() <= 2e-6 * np.abs(expected).max(), name
        else:
            assert len(np.unique(expected)) > 8, name
            assert error.max() <= 1 and error.mean() <= (flips if expected.itemsize == 1 else 0), (
                name
            )


def kernels_of(graph):
    return json.loads(graph.rocm_graph("inspect", graph.package, "--json").stdout)["kernels"]


def quantized(graph, dtype, *shape, channels=(), constant=False):
    """A tensor, its scale and its zero point."""
    tensor = (graph.weight if constant else graph.input)(integers(dtype, *shape))
    return tensor, graph.weight(scales(*channels)), graph.weight(integers(dtype, *channels))


def output_scaling(graph, dtype, size):
    return graph.weight(scales(size=size)), graph.weight(integers(dtype) // 8 + dtype(64))


def test_integer_products_are_exact(graph, target):
    a, _, a_zero = quantized(graph, np.uint8, 2, 37, 75)
    b, _, b_zero = quantized(graph, np.uint8, 75, 21, channels=[21], constant=True)
    x, w = graph.input(integers(np.uint8, 2, 20, 9, 7)), integers(np.uint8, 18, 10, 3, 3)
    window = {"group": 2, "pads": [1, 2, 0, 1], "strides": [1, 2], "dilations": [2, 1]}
    zeros = graph.input(np.uint8(200)), graph.weight(np.uint8(3))
    # These sums pass 2^24, where fp32 would round.
    long = [graph.input(integers(np.uint8, *s) | 192) for s in [(17, 1100), (1100, 19)]]
    names = [
        graph.op("MatMulInteger", a, b, a_zero, b_zero),
        graph.op("MatMulInteger", *long),
        graph.op("ConvInteger", x, graph.weight(w), *zeros, **window),
    ]
    check(graph, names, FORCE, target=target)


def test_requantized_products(graph):
    x = quantized(graph, np.uint8, 2, 6, 9, 7)
    w = quantized(graph, np.uint8, 10, 6, 3, 3, constant=True)
    w = w[0], graph.weight(scales(10)), w[2]
    a = quantized(graph, np.uint8, 9, 40)
    b = quantized(graph, np.uint8, 40, 11, channels=[11], constant=True)
    turned = quantized(graph, np.uint8, 11, 40, channels=[11], constant=True)
    y = output_scaling(graph, np.uint8, 1.0)
    bias, shift = (graph.weight(rng.integers(-9999, 9999, n, np.int32)) for n in (10, 11))
    offset = graph.weight(normal(11))
    names = [
        graph.op("QLinearConv", *x, *w, *y, bias, pads=[1, 1, 1, 1]),
        graph.op("QLinearMatMul", *a, *b, *y),
        graph.op("com.microsoft.QGemm", *a, *turned, shift, *y, transB=1, alpha=0.5),
        graph.op("com.microsoft.QGemm", *a, *b),
        graph.op("com.microsoft.MatMulIntegerToFloat", a[0], b[0], a[1], b[1], a[2], b[2], offset),
        graph.op("com.microsoft.DynamicQuantizeMatMul", graph.input(normal(2, 5, 40)), *b, offset),
    ]
    check(graph, names, flips=0.002)


def test_layers_of_bytes(graph):
    x, z = (quantized(graph, np.uint8, 2, 9, 7, 6) for _ in range(2))
    row = quantized(graph, np.uint8, 6)
    y, fine = output_scaling(graph, np.uint8, 0.04), output_scaling(graph, np.uint8, 1 / 200)
    unit = graph.weight(np.float32(1 / 256)), graph.weight(np.uint8(0))
    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
    nodes = [
        ("Add", [*x, *row, *y], {}),
        ("Mul", [*x, *z, *y], {}),
        ("LeakyRelu", [*x, *y], {"alpha": 0.2}),
        ("Sigmoid", [*x, *fine], {}),
        ("Softmax", [*x, *unit], {"axis": 2, "opset": 13}),
        ("Softmax", [*x, *unit], {"axis": 2, "opset": 11}),
        ("AveragePool", [*x, *y], window),
        ("AveragePool", [*x, *y], window | {"channels_last": 1, "count_include_pad": 1}),
        ("GlobalAveragePool", [*x, *y], {}),
        ("Concat", [*y, *x, *z], {"axis": -3}),
        ("Where", [graph.input(rng.random(6) < 0.5), *x, *z, *y], {}),
    ]
    names = [graph.op(f"com.microsoft.QLinear{kind}", *ins, **more) for kind, ins, more in nodes]
    check(graph, names, flips=0.01)


def blocked_product(graph, x, depth, columns, bits=4, block=32, zeros=None):
    blocks = -(-depth // block)
    weights = graph.weight(integers(np.uint8, columns, blocks, block * bits // 8))
    operands = [weights, graph.weight(scales(columns, blocks, size=2 / depth**0.5 / 2**bits))]
    if zeros == "packed":
        operands.append(graph.weight(integers(np.uint8, columns, -(-blocks * bits // 8))))
    elif zeros == "float":
        operands += [graph.weight(8 + normal(columns, blocks)), "", graph.weight(normal(columns))]
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return graph.op("com.microsoft.MatMulNBits", x, *operands, **sizes)


def test_blocked_weights(graph):
    x = graph.input(normal(2, 3, 75))
    names = [blocked_product(graph, x, 75, 19, bits, zeros="packed") for bits in (2, 4, 8)]
    names += [blocked_product(graph, x, 75, 19, block=16, zeros=z) for z in (None, "float")]
    rows = graph.input(np.int64([[4, 0], [-1, 2]]))
    table = graph.weight(integers(np.uint8, 7, 24)), rows, graph.weight(scales(7, 3))
    for zeros in [], [graph.weight(integers(np.uint8, 7, 2))]:
        names.append(graph.op("com.microsoft.GatherBlockQuantized", *table, *zeros, block_size=16))
    check(graph, names)

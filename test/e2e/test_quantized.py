"""Quantised operators, and models from ONNX Runtime's quantiser, against ONNX Runtime."""

import json
import re
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization
from test_kernels import rng, seed  # noqa: F401
from test_types import every, graph  # noqa: F401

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


def test_integer_products_are_exact(graph):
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
    check(graph, names, FORCE)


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
    names.append(blocked_product(graph, graph.input(normal(70, 256)), 256, 200, zeros="packed"))
    rows = graph.input(np.int64([[4, 0], [-1, 2]]))
    table = graph.weight(integers(np.uint8, 7, 24)), rows, graph.weight(scales(7, 3))
    for zeros in [], [graph.weight(integers(np.uint8, 7, 2))]:
        names.append(graph.op("com.microsoft.GatherBlockQuantized", *table, *zeros, block_size=16))
    check(graph, names)


def through_scales(graph, x, w, axis):
    return graph.op("DequantizeLinear", *x), graph.op("DequantizeLinear", *w, axis=axis)


def matrix_instructions(graph):
    """Those in the code that was last compiled."""
    command = ["llvm-objdump-22", "-d", *(graph.folder / "code").glob("*.hsaco")]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert all(kernel["scratch_bytes"] == 0 for kernel in kernels_of(graph))
    return set(re.findall(r"v_(?:mfma|wmma)_\w+", text))


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("gfx942", "v_mfma_i32_16x16x32_i8"),
        ("gfx950", "v_mfma_i32_16x16x64_i8"),
        ("gfx1100", "v_wmma_i32_16x16x16_iu8"),
        ("gfx1201", "v_wmma_i32_16x16x16_iu8"),
    ],
)
def test_dequantized_bytes_use_the_integer_unit(graph, target, instruction):
    x = quantized(graph, np.int8, 2, 20, 9, 7)
    w = quantized(graph, np.int8, 18, 20, 3, 3, channels=[18], constant=True)
    a = quantized(graph, np.uint8, 37, 75)
    b = quantized(graph, np.int8, 75, 21, channels=[21], constant=True)
    names = [
        graph.op("Conv", *through_scales(graph, x, w, 0), pads=[1, 2, 0, 1], strides=[2, 1]),
        graph.op("MatMul", *through_scales(graph, a, b[:2], 1)),
    ]
    check(graph, names, FORCE, target=target)
    assert matrix_instructions(graph) == {instruction}
    if target == "gfx942":
        graph.rocm_graph("verify", graph.source, FORCE, "--target", target, "--sample-blocks")


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("gfx942", "v_mfma_f32_16x16x32_fp8_fp8"),
        # It has that instruction too, but reads the codes as OCP's.
        ("gfx950", "v_mfma_f32_16x16x32_f16"),
        ("gfx1100", "v_wmma_f32_16x16x16_f16"),
    ],
)
def test_fp8_products_keep_every_code(graph, target, instruction):
    expected = {}
    for name in "float8_e4m3fn", "float8_e4m3fnuz":
        codes = every(name)[:-1]
        # Each row meets the identity with one finite code, or with NaN. -0 and 448 are among them.
        a = np.zeros((256, 48), name)
        a[range(256), np.arange(256) % 48] = codes
        dense = rng.choice(codes[np.isfinite(codes.astype("f4"))], (48, 40))
        half = graph.weight(np.float32(0.5))
        operands = (graph.input(a), half), (graph.weight(dense), half)
        product = graph.op("MatMul", *through_scales(graph, *operands, 1))
        expected[product] = np.einsum("mk,kn", a.astype("f4"), dense.astype("f4")) / 4
    graph.save(expected)
    outputs = graph.run(FORCE, target=target)
    for name, values in expected.items():
        np.testing.assert_array_equal(outputs[name], values)
    assert matrix_instructions(graph) == {instruction}


@pytest.mark.parametrize(("target", "dtype"), [("gfx942", "float16"), ("gfx1100", "bfloat16")])
def test_16_bit_models_multiply_as_they_are(graph, target, dtype):
    x, w = normal(2, 24, 9, 7).astype(dtype), normal(20, 24, 3, 3, scale=0.1).astype(dtype)
    hidden = graph.op("Relu", graph.op("Conv", graph.input(x), graph.weight(w), pads=[1] * 4))
    rows = graph.op("Reshape", hidden, graph.weight(np.int64([40, 63])))
    graph.save([graph.op("MatMul", rows, graph.weight(normal(63, 150).astype(dtype)))])
    graph.rocm_graph("verify", graph.source, FORCE, "--target", target)
    graph.compile(FORCE, target=target)
    (instruction,) = matrix_instructions(graph)
    assert re.search("16_bf16$" if dtype == "bfloat16" else "16_f16$", instruction)


@pytest.mark.parametrize("target", ["gfx942", "gfx950", "gfx1100", "gfx1201"])
def test_bf16_precision(graph, target):
    a, b = normal(37, 75, scale=1e20), normal(75, 21, scale=1e-9)
    name = graph.op("MatMul", graph.input(a), graph.weight(b))
    graph.save([name])
    rounded = a.astype("bfloat16").astype(float) @ b.astype("bfloat16").astype(float)
    outputs = graph.run(FORCE, "--precision", "bf16", target=target)
    np.testing.assert_allclose(outputs[name], rounded, atol=1e-6 * np.abs(rounded).max())


def residual_network(graph):
    def conv(x, filters, channels, size, **attributes):
        w = graph.weight(normal(filters, channels, size, size, scale=1.4 / size / channels**0.5))
        bias = graph.weight(normal(filters, scale=0.1))
        return graph.op("Conv", x, w, bias, pads=[size // 2] * 4, **attributes)

    x = graph.op("Relu", conv(graph.input(normal(4, 3, 24, 24)), 16, 3, 5, strides=[2, 2]))
    x = graph.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    branch = conv(graph.op("Relu", conv(x, 32, 16, 3)), 32, 1, 3, group=32)
    x = graph.op("Relu", graph.op("Add", branch, conv(x, 32, 16, 1)))
    x = graph.op("Flatten", graph.op("GlobalAveragePool", x))
    return graph.op("Gemm", x, graph.weight(normal(40, 32)), graph.weight(normal(40)), transB=1)


def transformer_layer(graph, length, width, project):
    def heads(x, order):
        split = graph.op("Reshape", project(x), graph.weight(np.int64([length, 4, -1])))
        return graph.op("Transpose", split, perm=order)

    def norm(x):
        return graph.op("LayerNormalization", x, graph.weight(1 + normal(width, scale=0.1)))

    x = graph.input(normal(length, width))
    scores = graph.op("MatMul", heads(x, [1, 0, 2]), heads(x, [1, 2, 0]))
    weights = graph.op("Softmax", graph.op("Mul", scores, graph.weight(np.float32(0.25))))
    mixed = graph.op("Transpose", graph.op("MatMul", weights, heads(x, [1, 0, 2])), perm=[1, 0, 2])
    mixed = graph.op("Reshape", mixed, graph.weight(np.int64([length, width])))
    x = norm(graph.op("Add", x, project(mixed)))
    return norm(graph.op("Add", x, project(graph.op("Gelu", project(x)))))


def encoder_layer(graph):
    def project(x):
        product = graph.op("MatMul", x, graph.weight(normal(64, 64, scale=1 / 8)))
        return graph.op("Add", product, graph.weight(normal(64, scale=0.1)))

    return transformer_layer(graph, 24, 64, project)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.feeds = iter([feeds])

    def get_next(self):
        return next(self.feeds, None)


@pytest.mark.parametrize(
    ("build", "form"),
    [
        (residual_network, "QDQ"),
        (residual_network, "QOperator"),
        (encoder_layer, "QDQ"),
        (encoder_layer, "dynamic"),
    ],
)
def test_models_from_the_quantizer(graph, build, form):
    name = build(graph)
    graph.save([name], opset=21)
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(graph.source)), graph.source)
    exact = runtime_outputs(graph)[name]
    if form == "dynamic":
        quantization.quantize_dynamic(graph.source, graph.source, per_channel=True)
    else:
        quantization.quantize_static(
            graph.source,
            graph.source,
            Calibration(graph.inputs),
            quantization.QuantFormat[form],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
    expected = runtime_outputs(graph)[name]
    # A value on a tie may round either way, which is far less than quantising costs.
    error = np.linalg.norm(graph.run(*[FORCE] * (form == "QDQ"))[name] - expected)
    assert error < 0.05 * np.linalg.norm(expected - exact)


def test_four_bit_layer_reads_four_bits(graph):
    def project(x):
        return blocked_product(graph, x, 256, 256, zeros="packed")

    check(graph, [transformer_layer(graph, 1, 256, project)])
    # Half a byte a weight, and two floats for each 32. Whole bytes would make it 1.25.
    assert sum(kernel["bytes"] for kernel in kernels_of(graph)) < 6 * 256 * 256 * 0.85

"""Quantisers, and the operators on what they give."""

import math

import numpy as np
from onnx import TensorProto as Type

from fuzz import steps
from fuzz.elements import BYTES, INTEGERS, REALS, allowed, dtype_of, limits
from fuzz.noise import largest
from fuzz.operators.table import draws, draws_fused
from fuzz.oracle import require
from fuzz.parts import (
    SIZES,
    broadcast_shape,
    maybe_bias,
    one_of,
    partner,
    ranked,
    some_axis,
    steady,
    steady_from,
    window,
)

FLOAT = [Type.FLOAT]


def codes(g, shape, element, most=127):
    if element not in INTEGERS:
        return g.operand(g.normal(shape, 2), element)
    low, high = limits(element)
    drawn = g.numbers.integers(max(low, -most), min(high, most) + 1, shape)
    return g.operand(np.asarray(drawn).astype(dtype_of(element)))


def scales(g, shape, size, element=Type.FLOAT):
    return g.weight(g.away_from_zero(shape) * np.float32(size), element)


def zero_point(g, shape, element):
    if element in INTEGERS and g.chance(0.7):
        return codes(g, shape, element, most=g.pick(3, 127))
    return g.weight(np.zeros(shape).astype(dtype_of(element)))


def grid(g, size, element):
    """A scale and a zero point for numbers of about this size."""
    return scales(g, [], size / 30, Type.FLOAT), zero_point(g, [], element)


def quantized(g, x, element=None):
    parameters = grid(g, largest(x.arrays[0]) / 2 or 1, element or g.pick(*BYTES))
    return g.apply("QuantizeLinear", x, *parameters), *parameters


def restored(g, y, *parameters):
    return g.apply("DequantizeLinear", y, *parameters) if g.chance(0.8) else y


def some_granularity(g, x):
    """The shape of the scales, and the attributes that go with it."""
    if g.opset < 13 or x.rank == 0 or g.chance(0.4):
        return [], {}
    axis = some_axis(g, x)
    if g.opset < 21 or g.chance(0.6):
        return [steady(x, axis)], {"axis": axis}
    shape, block = list(steady_from(x, 0).shape), g.pick(2, 4, 16)
    shape[axis] = math.ceil(shape[axis] / block)
    return shape, {"axis": axis, "block_size": block}


@draws("QuantizeLinear", takes=FLOAT)
def quantize(g, x, op):
    element = g.random.choice(allowed(op, g.opset, 2))
    shape, named = some_granularity(g, x)
    parameters = (
        scales(g, shape, (largest(x.arrays[0]) or 1) / g.pick(4, 40)),
        zero_point(g, shape, element),
    )
    y = g.apply(op, x, *parameters, **named)
    return g.apply("DequantizeLinear", y, *parameters, **named) if g.chance(0.7) else y


@draws("DequantizeLinear", takes=REALS[:3])
def quantized_product(g, x, op):
    """As ONNX Runtime's quantiser writes one: on the weight, and perhaps on the other operand."""
    element = g.random.choice(
        [*BYTES, *BYTES, *(e for e in allowed(op, g.opset) if e != Type.INT32)]
    )
    if g.chance():
        x = ranked(g, x, 3, 4)
        consumer, attributes = "Conv", window(g, x)
        shape = [g.random.choice(SIZES[:14]), steady(x, 1), *attributes["kernel_shape"]]
    else:
        x = ranked(g, x, 1, 2, 3)
        consumer, attributes, shape = "MatMul", {}, [steady(x, -1), g.random.choice(SIZES)]
    weight = codes(g, shape, element)
    shape, named = some_granularity(g, weight)
    parameters = scales(g, shape, 0.01, x.element), g.pick(None, zero_point(g, shape, element))
    weight = g.apply(op, weight, *parameters, **named)
    if x.element == Type.FLOAT and g.chance(0.7):
        x = g.apply(op, *quantized(g, x, element if element not in INTEGERS else None))
    return g.apply(consumer, x, weight, **attributes)


@draws("DynamicQuantizeLinear", takes=FLOAT)
def quantize_dynamically(g, x, op):
    require(all(array.any() for array in x.arrays))
    results = g.apply_all(3, op, x)
    return g.apply("DequantizeLinear", *results) if g.chance(0.7) else one_of(g, results)


@draws_fused("QuantizeLinear DequantizeLinear", takes=FLOAT)
def fused_quantize(g, x, op):
    parameters = grid(g, 1, g.pick(*BYTES, Type.INT16, Type.UINT16))
    y = g.apply("com.microsoft.QuantizeLinear", x, *parameters)
    return g.apply("com.microsoft.DequantizeLinear", y, *parameters)


def weight_codes(g, shape, channels, element):
    """With their scales and zero points. Larger ones would saturate ONNX Runtime's sums."""
    return (
        codes(g, shape, element, most=63),
        scales(g, g.pick([], [channels]), 0.01),
        zero_point(g, [], element),
    )


def weight_type(g, x):
    return g.pick(*BYTES) if x.element == Type.UINT8 else Type.INT8


@draws("MatMulInteger QLinearMatMul", takes=FLOAT)
@draws_fused("MatMulIntegerToFloat DynamicQuantizeMatMul QGemm", takes=FLOAT)
def integer_product(g, x, op):
    x, size = ranked(g, x, *[2] if op.endswith("QGemm") else [2, 3]), g.random.choice(SIZES)
    a, a_scale, a_zero = quantized(g, x)
    b, b_scale, b_zero = weight_codes(g, [steady(x, -1), size], size, weight_type(g, a))
    result = grid(g, largest(x.arrays[0]) * math.sqrt(x.shape[-1]) / 4 or 1, a.element)
    match op.rpartition(".")[2]:
        case "MatMulInteger":
            return g.apply(op, a, b, g.pick(None, a_zero), g.pick(None, b_zero))
        case "MatMulIntegerToFloat":
            return g.apply(op, a, b, a_scale, b_scale, a_zero, b_zero, *maybe_bias(g, size))
        case "DynamicQuantizeMatMul":
            g.apply_all(3, "DynamicQuantizeLinear", x)
            return g.apply(op, x, b, b_scale, b_zero, *maybe_bias(g, size))
        case "QGemm":
            bias = g.pick(None, codes(g, [size], Type.INT32))
            return g.apply(op, a, a_scale, a_zero, b, b_scale, b_zero, bias, *g.pick((), result))
    return restored(g, g.apply(op, a, a_scale, a_zero, b, b_scale, b_zero, *result), *result)


@draws("ConvInteger QLinearConv", takes=FLOAT)
def integer_conv(g, x, op):
    (like, *_), attributes = steps.convolution_operands(g, x := ranked(g, x, 3, 4))
    a, a_scale, a_zero = quantized(g, x)
    b, b_scale, b_zero = weight_codes(g, like.shape, like.shape[0], weight_type(g, a))
    if op == "ConvInteger":
        return g.apply(op, a, b, g.pick(None, a_zero), g.pick(None, b_zero), **attributes)
    result = grid(
        g, largest(x.arrays[0]) * math.sqrt(math.prod(like.shape[1:])) / 4 or 1, a.element
    )
    bias = g.pick(None, codes(g, like.shape[:1], Type.INT32))
    return restored(
        g, g.apply(op, a, a_scale, a_zero, b, b_scale, b_zero, *result, bias, **attributes), *result
    )


@draws_fused(
    """QLinearAdd QLinearAveragePool QLinearConcat QLinearGlobalAveragePool QLinearLeakyRelu
    QLinearMul QLinearSigmoid QLinearSoftmax QLinearWhere""",
    takes=FLOAT,
)
def quantized_layer(g, x, op):
    x, kind = ranked(g, x, *[4] if "Pool" in op else [1, 2, 3, 4]), op.partition("QLinear")[2]
    a = quantized(g, x)
    result = grid(
        g, 0.3 if kind in ("Sigmoid", "Softmax") else largest(x.arrays[0]) or 1, a[0].element
    )
    b = (
        quantized(g, partner(g, x), a[0].element)
        if kind in ("Add", "Concat", "Mul", "Where")
        else ()
    )
    operands, named = [*a, *b, *result], {}
    match kind:
        case "AveragePool":
            named = window(g, x, dilate=False) | g.options(op, count_include_pad=[1])
        case "Concat":
            operands, named = [*result, *a, *b], {"axis": some_axis(g, x)}
        case "LeakyRelu":
            named = {"alpha": 0.2}
        case "Softmax":
            # ONNX Runtime's own is coarse.
            y = g.apply("Softmax", g.apply("DequantizeLinear", *a), axis=(axis := some_axis(g, x)))
            return g.restate(
                g.apply("QuantizeLinear", y, *result), op, *operands, axis=axis, opset=13
            )
        case "Where":
            operands.insert(0, g.operand(g.normal(broadcast_shape(g, x)), Type.BOOL))
    return restored(g, g.apply(op, *operands, **named), *result)


def packed(g, *shape):
    return g.weight(g.numbers.integers(0, 256, shape, np.uint8))


@draws_fused("MatMulNBits")
def block_product(g, x, op):
    x, size, bits, block = (
        ranked(g, x, 2, 3),
        g.random.choice(SIZES),
        g.pick(4, 4, 8, 2),
        g.pick(16, 32, 128),
    )
    blocks = math.ceil(steady(x, -1) / block)
    zeros = g.pick(None, packed(g, size, math.ceil(blocks * bits / 8)))
    operands = (
        packed(g, size, blocks, block * bits // 8),
        scales(g, [size, blocks], 2.0**-bits, x.element),
        zeros,
    )
    return g.apply(
        op,
        x,
        *operands,
        None,
        *maybe_bias(g, size),
        K=x.shape[-1],
        N=size,
        bits=bits,
        block_size=block,
    )


@draws_fused("GatherBlockQuantized", takes=FLOAT)
def block_gather(g, x, op):
    x, bits, blocks = ranked(g, x, 2), g.pick(4, 8), g.pick(1, 2)
    indices = g.apply("ArgMax", x, axis=1, keepdims=g.pick(0, 1))
    rows = steady(x, 1)
    zeros = g.pick(None, packed(g, rows, math.ceil(blocks * bits / 8)))
    table = packed(g, rows, blocks * 2 * bits)
    return g.apply(
        op, table, indices, scales(g, [rows, blocks], 0.1), zeros, bits=bits, block_size=16
    )

"""Products, convolutions, pools, reductions, norms and recurrent layers."""

import math

import numpy as np
from onnx import TensorProto as Type

from fuzz import steps
from fuzz.elements import REALS
from fuzz.operators.elementwise import positive
from fuzz.operators.table import FUSED_TYPES, draws, draws_fused
from fuzz.oracle import require
from fuzz.parts import (
    SIZES,
    SMALL_SIZES,
    declared_shape,
    divisor,
    filters,
    fresh,
    maybe_bias,
    norm_weights,
    one_of,
    partner,
    project,
    ranked,
    some_axes,
    some_axis,
    steady,
    steady_from,
    vector,
    window,
)

EPSILONS = (1e-5, 1e-2)
TO_FIRST, TO_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


@draws("MatMul Gemm")
def product(g, x, op):
    return steps.matmul(g, x) if op == "MatMul" else steps.gemm(g, ranked(g, x, 2))


@draws("Einsum", takes=(*REALS[:2], Type.DOUBLE, Type.INT32, Type.INT64))
def einsum(g, x, op):
    x = ranked(g, x, 1, 2, 3, 4)
    terms, operands = ["abcd"[: x.rank]], [x]
    sizes = {name: x.shape[axis] for axis, name in enumerate(terms[0]) if not x.varies(axis)}
    sizes |= {"p": g.random.choice(SMALL_SIZES), "q": g.pick(2, 3)}
    for _ in range(g.pick(0, 1, 1, 1, 2)):
        term = g.random.choices(list(sizes), k=g.pick(1, 2, 2, 3))
        terms.append("".join(term))
        operands.append(filters(g, [sizes[name] for name in term], 4))
    names = sorted(set("".join(terms)))
    result = "->" + "".join(g.random.sample(names, g.random.randint(0, len(names))))
    return g.apply(op, *operands, equation=",".join(terms) + g.pick("", result, result, result))


@draws_fused("FusedMatMul TransposeMatMul")
def fused_matmul(g, x, op):
    x, flip_a, flip_b = ranked(g, x, 2, 3, 4), g.pick(0, 1), g.pick(0, 1)
    depth, size = x.shape[-1 - flip_a], g.random.choice(SIZES)
    weight = filters(g, [size, depth] if flip_b else [depth, size], depth)
    return g.apply(op, x, weight, transA=flip_a, transB=flip_b, alpha=g.pick(1.0, -0.5))


@draws_fused("FusedGemm", takes=[Type.FLOAT])
def fused_gemm(g, x, op):
    x, size = ranked(g, x, 2), g.random.choice(SIZES)
    name = g.pick("Relu", "Tanh", "Sigmoid", "LeakyRelu")
    operands = filters(g, [x.shape[1], size], x.shape[1]), *maybe_bias(g, size)
    return g.apply(
        op, x, *operands, activation=name, activation_alpha=0.2 if name == "LeakyRelu" else None
    )


@draws_fused("GemmFastGelu")
def gemm_gelu(g, x, op):
    x, size = ranked(g, x, 2, 3), g.random.choice(SIZES)
    weight, bias = filters(g, [x.shape[-1], size], x.shape[-1]), maybe_bias(g, size)
    y = g.apply("com.microsoft.FastGelu", g.apply("MatMul", x, weight), *bias)
    return g.restate(y, op, x, weight, *bias)


@draws_fused("BiasSplitGelu")
def split_gelu(g, x, op):
    size = 2 * g.random.choice(SMALL_SIZES)
    x, bias = project(g, ranked(g, x, 3), size), vector(g, size)
    left, right = g.apply_all(2, "Split", g.apply("Add", x, bias), axis=-1, num_outputs=2)
    return g.restate(g.apply("Mul", left, g.apply("Gelu", right)), op, x, bias)


@draws("Det")
def determinant(g, x, op):
    x, size = ranked(g, x, 1, 2, 3), g.pick(1, 2, 3, 4)
    x = g.apply("Reshape", project(g, x, size**2), [0] * (x.rank - 1) + [size, size])
    return g.apply(op, g.apply("Add", x, g.weight(np.eye(size, dtype=np.float32)[::-1] * 3)))


@draws("Conv ConvTranspose")
def convolve(g, x, op):
    x = ranked(g, x, 3, 4, 4, 5)
    operands, attributes = steps.convolution_operands(g, x, op == "ConvTranspose")
    return g.apply(op, x, *operands, **attributes)


@draws_fused("FusedConv", takes=[Type.FLOAT])
def fused_conv(g, x, op):
    operands, attributes = steps.convolution_operands(g, x := ranked(g, x, 4))
    name, numbers = g.pick(
        ("Relu", None), ("Tanh", None), ("LeakyRelu", [0.2]), ("Clip", [-0.5, 1.0])
    )
    return g.apply(op, x, *operands, activation=name, activation_params=numbers, **attributes)


@draws_fused("NhwcConv")
def channels_last_conv(g, x, op):
    first = g.apply("Transpose", x := ranked(g, x, 4), perm=TO_FIRST)
    (weight, *bias), attributes = steps.convolution_operands(g, first)
    y = g.apply("Transpose", g.apply("Conv", first, weight, *bias, **attributes), perm=TO_LAST)
    return g.restate(y, op, x, g.apply("Transpose", weight, perm=TO_LAST), *bias, **attributes)


@draws("CausalConvWithState")
def causal_conv(g, x, op):
    x, taps = steady_from(ranked(g, x, 3), 0), g.pick(2, 3, 4)
    batch, channels, _ = x.shape
    bias, past = (
        g.pick(None, vector(g, channels)),
        g.pick(None, vector(g, batch, channels, taps - 1)),
    )
    operands = x, filters(g, [channels, 1, taps], taps), bias, past
    return one_of(g, g.apply_all(2, op, *operands, **g.options(op, activation=["silu"])))


@draws("AveragePool LpPool MaxPool")
def pool(g, x, op):
    x = ranked(g, x, 3, 4, 4, 5)
    attributes = window(g, x, dilate=g.opset >= 19)
    attributes |= g.options(op, count_include_pad=[1], p=(1, 2, 3))
    if "auto_pad" not in attributes and g.chance():
        attributes |= g.options(op, ceil_mode=[1])
    if op == "MaxPool" and g.chance(0.3):
        return one_of(
            g,
            g.apply_all(2, op, steady_from(x, 1), **attributes, **g.options(op, storage_order=[1])),
        )
    return g.apply(op, x, **attributes)


@draws("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def global_pool(g, x, op):
    return g.apply(op, ranked(g, x, 3, 4, 5), **g.options(op, p=(1, 2, 3)))


@draws("MaxUnpool")
def unpool(g, x, op):
    x = steady_from(ranked(g, x, 3, 4), 0)
    kernel = [divisor(g, math.gcd(size, 12)) for size in x.shape[2:]]
    attributes = {"kernel_shape": kernel, "strides": kernel}
    return g.apply(op, *g.apply_all(2, "MaxPool", x, **attributes), **attributes)


@draws("Col2Im", takes=REALS)
def fold(g, x, op):
    x = ranked(g, x, 3)
    steady(x, 1)
    rows = divisor(g, steady(x, 2))
    places = [rows, x.shape[2] // rows]
    block, strides, dilations = ([g.pick(1, 2, 3) for _ in places] for _ in range(3))
    image = [
        (n - 1) * s + (b - 1) * d + 1
        for n, b, s, d in zip(places, block, strides, dilations, strict=True)
    ]
    pads = [int(size > 1 and g.chance()) for size in image]
    x = g.apply("Tile", x, [1, math.prod(block), 1]) if x.shape[1] % math.prod(block) else x
    image = [size - pad for size, pad in zip(image, pads, strict=True)]
    return g.apply(op, x, image, block, strides=strides, dilations=dilations, pads=[*pads, 0, 0])


@draws("ReduceL1 ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare")
@draws("ReduceL2 ReduceLogSum ReduceLogSumExp", takes=REALS)
def reduce(g, x, op):
    # ONNX's evaluator widens these.
    require(op != "ReduceSumSquare" or x.element != Type.UINT32)
    return steps.reduce_with(g, positive(g, x) if op == "ReduceLogSum" else x, [op])


def near_one(g, x):
    return (
        g.apply("Exp", g.apply("Mul", g.apply("Tanh", x), g.scalar(0.1)))
        if x.element in REALS
        else x
    )


@draws("ReduceProd")
def multiply_out(g, x, op):
    return steps.reduce_with(g, near_one(g, x), [op])


@draws("CumProd CumSum")
def accumulate(g, x, op):
    x = near_one(g, x) if op == "CumProd" else x
    return g.apply(op, x, some_axis(g, x), **g.options(op, exclusive=[1], reverse=[1]))


@draws("ArgMax ArgMin Hardmax LogSoftmax Softmax LpNormalization")
def along_axis(g, x, op):
    named = g.options(op, keepdims=[0], select_last_index=[1], p=[1])
    return g.apply(op, x, axis=some_axis(g, x), **named)


@draws("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(g, x, op):
    x = steady_from(ranked(g, x, 2, 3, 4), 0)
    labels = g.operand(g.numbers.integers(0, x.shape[1], [x.shape[0], *x.shape[2:]]))
    weights = g.pick(None, g.operand(g.away_from_zero(x.shape[1:2])))
    named = g.options(op, reduction=("none", "sum"), ignore_index=(0, 1))
    return one_of(
        g, g.apply_all(g.pick(1, 1 + op.startswith("Soft")), op, x, labels, weights, **named)
    )


@draws("BatchNormalization")
def batch_norm(g, x, op):
    return steps.batch_norm(g, ranked(g, x, 2, 3, 4))


@draws("InstanceNormalization GroupNormalization")
def channel_norm(g, x, op):
    x = ranked(g, x, 3, 4, 5)
    weights, named = norm_weights(g, x.shape[1:2]), g.options(op, epsilon=EPSILONS)
    if op == "InstanceNormalization":
        return steps.instance_norm(g, x, weights, **named)
    return steps.group_norm(g, x, weights, divisor(g, steady(x, 1)), **named)


@draws("LayerNormalization RMSNormalization")
@draws("SimplifiedLayerNormalization", takes=FUSED_TYPES)
def layer_norm(g, x, op):
    axis, is_full = some_axis(g, x), op == "LayerNormalization"
    weights = norm_weights(g, x.shape[axis:])[: g.pick(1, 1 + is_full)]
    # The statistics are in fp32, whatever the input's type.
    count = g.pick(1, 3) if is_full and x.element == Type.FLOAT else 1
    return one_of(g, g.apply_all(count, op, x, *weights, axis=axis, epsilon=g.pick(*EPSILONS)))


@draws("LRN")
def local_norm(g, x, op):
    named = g.options(op, alpha=[0.3], beta=(0.5, 1.25), bias=[2.0])
    return g.apply(op, steady_from(ranked(g, x, 4), 1), size=g.pick(1, 3, 5), **named)


@draws("MeanVarianceNormalization", takes=[Type.FLOAT])
def standardize(g, x, op):
    axes = sorted(axis % x.rank for axis in some_axes(g, x))
    # ONNX defines it by E[x^2] - E[x]^2, which cancels.
    require(
        all(
            (a.var(tuple(axes)) > 0.1 * np.square(a).mean(tuple(axes))).all()
            for a in x.arrays
            if a.size
        )
    )
    return g.apply(op, x, axes=axes)


@draws_fused("SkipLayerNormalization SkipSimplifiedLayerNormalization")
def skip_norm(g, x, op):
    x = ranked(g, x, 3)
    weights = norm_weights(g, [steady(x, 2)])[: 1 if "Simplified" in op else 2]
    return g.apply(op, x, partner(g, x), *weights, *maybe_bias(g, x.shape[2]), epsilon=1e-2)


@draws_fused("GroupNorm SkipGroupNorm")
def fused_group_norm(g, x, op):
    x = ranked(g, x, 4)
    groups, weights = divisor(g, steady(x, 3)), norm_weights(g, x.shape[3:])
    extra = [partner(g, x), *maybe_bias(g, x.shape[3])] if "Skip" in op else []
    first = g.apply("Transpose", g.apply("Sum", x, *extra), perm=TO_FIRST)
    y = steps.group_norm(g, first, weights, groups)
    y, activates = g.apply("Transpose", y, perm=TO_LAST), g.pick(0, 1)
    y = g.apply("Mul", y, g.apply("Sigmoid", y)) if activates else y
    return g.restate(y, op, x, *weights, *extra, groups=groups, activation=activates)


@draws_fused("EmbedLayerNormalization", takes=[Type.FLOAT])
def embed(g, x, op):
    x = steady_from(ranked(g, x, 2), 0)
    shape = [g.pick(1, 3), g.random.choice(SMALL_SIZES)]
    ids, segments = (g.operand(g.numbers.integers(0, n, shape, np.int32)) for n in (x.shape[0], 2))
    tables = x, vector(g, shape[1] + 1, x.shape[1]), vector(g, 2, x.shape[1])
    return g.apply_all(2, op, ids, segments, *tables, *norm_weights(g, x.shape[1:]), epsilon=1e-2)[
        0
    ]


@draws("GRU LSTM RNN", takes=(Type.FLOAT, Type.FLOAT16))
def recur(g, x, op):
    x, size = ranked(g, x, 3), g.pick(1, 3, 8, 16, 17, 33, 64)
    require(min(*x.sizes(0), *x.sizes(1)) > 0 and max(x.sizes(0)) <= 33)
    direction = g.pick("forward", "reverse", "bidirectional")
    ways, rows = 1 + (direction == "bidirectional"), {"RNN": 1, "GRU": 3, "LSTM": 4}[op] * size
    weights = [filters(g, [ways, rows, depth], 2 * depth) for depth in (steady(x, 2), size)]
    batch = declared_shape(g, x)[1]
    optional = {
        "B": vector(g, ways, 2 * rows),
        "sequence_lens": g.input(
            [batch], lambda shape: g.numbers.integers(1, min(x.sizes(0)) + 1, shape, np.int32)
        ),
        "initial_h": fresh(g, [ways, batch, size]),
    }
    if op == "LSTM":
        optional |= {"initial_c": fresh(g, [ways, batch, size]), "P": vector(g, ways, 3 * size)}
    named = {name: value for name, value in optional.items() if g.chance()}
    named |= g.options(op, linear_before_reset=[1], clip=[1.5])
    results = g.apply_all(
        2 + (op == "LSTM"), op, x, *weights, hidden_size=size, direction=direction, **named
    )
    return one_of(g, results)

"""The steps that laws act on. Each takes a graph and a value, and returns a new value."""

import math

from fuzz.elements import REALS
from fuzz.oracle import require
from fuzz.parts import (
    SIZES,
    SMALL_SIZES,
    broadcast_shape,
    divisor,
    either_order,
    filters,
    maybe_bias,
    norm_weights,
    partner,
    some_axes,
    some_axis,
    some_indices,
    steady,
    window,
)


def matmul(g, x):
    require(x.rank > 0)
    size = g.random.choice(SIZES)
    if x.rank > 1 and g.chance(0.2):
        return g.apply("MatMul", filters(g, [size, x.shape[-2]], x.shape[-2]), x)
    depth = x.shape[-1]
    shape = g.random.choice([[depth, size]] * 4 + [[depth], [*x.shape[:-2], depth, size]])
    steady(x, *range(len(shape) - 2))
    return g.apply("MatMul", x, filters(g, shape, depth))


def gemm(g, x):
    require(x.rank == 2)
    flip_a, flip_b = int(g.chance(0.2)), g.random.randint(0, 1)
    depth, size = x.shape[1 - flip_a], g.random.choice(SIZES)
    weight = filters(g, [size, depth] if flip_b else [depth, size], depth)
    alpha, beta = g.random.choice(
        [(1.0, 1.0), (1.0, 1.0), (-0.5 if x.element in REALS else -3.0, 2.0)]
    )
    attributes = {"transA": flip_a, "transB": flip_b, "alpha": alpha, "beta": beta}
    return g.apply("Gemm", x, weight, *maybe_bias(g, size), **attributes)


def convolution_operands(g, x, is_transposed=False):
    attributes = window(g, x)
    kernel, channels = attributes["kernel_shape"], steady(x, 1)
    groups = g.pick(1, 1, divisor(g, channels))
    size = g.random.choice(SIZES[:14] if groups == 1 else SIZES[:3])
    shape = [size * groups, channels // groups, *kernel]
    if is_transposed:
        shape = [channels, size, *kernel]
        attributes["output_padding"] = [g.random.randrange(s) for s in attributes["strides"]]
    weight = filters(g, shape, channels // groups * math.prod(kernel))
    return [weight, *maybe_bias(g, size * groups)], {"group": groups, **attributes}


def conv(g, x):
    op = "ConvTranspose" if g.chance(0.3) else "Conv"
    operands, attributes = convolution_operands(g, x, op == "ConvTranspose")
    return g.apply(op, x, *operands, **attributes)


def scale(g, x):
    signs = g.random.choice([(1,), (-1,), (1, -1)])
    factor = g.operand(g.away_from_zero(broadcast_shape(g, x), signs))
    if g.chance(0.3):
        return g.apply("Div", x, factor)
    return either_order(g, "Mul", x, factor)


def shift(g, x):
    offset = g.operand(g.normal(broadcast_shape(g, x), g.pick(1, 1, 5)))
    return either_order(g, g.pick("Add", "Add", "Sub"), x, offset)


def negate(g, x):
    return g.apply("Neg", x)


def batch_norm(g, x):
    require(x.rank > 1)
    shape = x.shape[1:2]
    statistics = g.weight(g.normal(shape)), g.weight(g.away_from_zero(shape))
    return g.apply("BatchNormalization", x, *norm_weights(g, shape), *statistics)


def transpose(g, x):
    require(x.rank > 1)
    return g.apply("Transpose", x, perm=g.random.sample(range(x.rank), x.rank))


def reshape(g, x):
    shape, axis = list(x.shape), some_axis(g, x) % x.rank
    merged = math.prod(shape[axis : axis + 2])
    part = divisor(g, merged)
    shape[axis : axis + 2] = g.pick([-1], [part, -1], [-1, part])
    require(len(shape) <= 5)
    if not g.dimensions:
        return g.apply("Reshape", x, shape)
    sizes = g.apply("Shape", x)
    ends = [(0, axis), (axis + 2, x.rank)]
    before, after = (
        [g.apply("Slice", sizes, starts=[a], ends=[b])] if a < b else [] for a, b in ends
    )
    middle = shape[axis : len(shape) - max(x.rank - axis - 2, 0)]
    # A size of 0 would stand for that of `x`.
    require(all(array.size for array in x.arrays))
    return g.apply("Reshape", x, g.apply("Concat", *before, middle, *after, axis=0))


def take_slice(g, x):
    axis = some_axis(g, x)
    size = x.shape[axis]
    first, last = sorted(g.random.randrange(size) for _ in range(2))
    step = g.pick(None, None, [2], [-1])
    start, end = (last, first - 1 - size) if step == [-1] else (first, g.pick(last + 1, 2**62))
    return g.apply(
        "Slice", x, starts=[start - g.pick(0, size)], ends=[end], axes=[axis], steps=step
    )


def pad(g, x):
    axes = some_axes(g, x) if g.opset >= 18 and g.chance(0.8) else None
    require(x.rank > 0)
    mode = g.pick("constant", "constant", "constant", "edge", "reflect", "wrap")
    require(mode != "wrap" or g.opset >= 19)
    least = -1 if mode == "constant" and g.chance(0.2) else 0
    room = [min(2, min(x.sizes(axis)) - 1) for axis in axes or range(x.rank)]
    require(min(room) >= 0)
    pads = [g.random.randint(least, 2 if mode == "constant" else most) for most in room * 2]
    fill = g.pick(None, g.scalar(g.pick(0, 1.5, -2)))
    return g.apply("Pad", x, pads=pads, constant_value=fill, axes=axes, mode=mode)


def repeat(g, x):
    require(0 < x.rank < 5)
    if g.chance():
        return g.apply("Tile", x, [g.random.randint(1, 2) for _ in x.shape])
    x = g.apply("Unsqueeze", x, axes=[some_axis(g, x)])
    return g.apply("Expand", x, [3 if max(x.sizes(axis)) == 1 else 1 for axis in range(x.rank)])


def gather(g, x):
    axis = some_axis(g, x)
    shape = g.pick([], [g.random.choice(SMALL_SIZES)], [g.random.choice(SMALL_SIZES)], [2, 3])
    return g.apply("Gather", x, g.operand(some_indices(g, x, axis, shape)), axis=axis)


def reduce_with(g, x, ops):
    axes = some_axes(g, x) if g.chance(0.95) else None
    op = g.random.choice(ops)
    # ONNX leaves the mean of nothing open.
    require(op != "ReduceMean" or all(all(x.sizes(axis)) for axis in axes or range(x.rank)))
    return g.apply(op, x, axes=axes, keepdims=g.random.randint(0, 1))


def total(g, x):
    return reduce_with(g, x, ["ReduceSum", "ReduceMean"])


def average_pool(g, x):
    attributes = window(g, x, dilate=False)
    if g.chance(0.3):
        return g.apply("GlobalAveragePool", x)
    return g.apply("AveragePool", x, count_include_pad=g.random.randint(0, 1), **attributes)


def extreme(g, x):
    return reduce_with(g, x, ["ReduceMax", "ReduceMin"])


def max_pool(g, x):
    return g.apply("MaxPool", x, **window(g, x))


def monotone(g, x):
    ops = ["Relu", "Relu", "Sigmoid", "Tanh", "Softplus", "HardSigmoid", "Elu", "Erf", "Exp"]
    op = g.random.choice(ops)
    require(op != "Erf" or x.element in REALS)
    return g.apply(op, g.apply("Tanh", x) if op == "Exp" else x)


def leaky_relu(g, x):
    return g.apply("LeakyRelu", x, alpha=g.pick(0.1, 1.5, -0.3))


def clamp(g, x):
    low, high = (g.scalar(b) for b in sorted(g.random.sample([-2, -1, 0, 0.5, 1, 6], 2)))
    op, *bounds = g.random.choice([("Clip", low, high), ("Max", low), ("Min", high)])
    return g.apply(op, x, *bounds)


def select(g, x):
    """Continuous at the threshold, so that rounding may decide either way."""
    threshold = g.scalar(g.pick(-1.5, 0, 0.5, 2))
    op = g.pick("Greater", "Less")
    return g.apply("Where", g.defer(op, x, threshold), x, threshold)


def curve(g, x):
    op = g.pick("Abs", "Gelu", "HardSwish", "Mish", "Mul")
    return g.apply(op, *[x] * (2 if op == "Mul" else 1))


def softmax(g, x):
    require(x.element in REALS)
    if g.chance(0.2):
        return reduce_with(g, x, ["ReduceLogSumExp", "ReduceL2"])
    return g.apply(g.pick("Softmax", "LogSoftmax"), x, axis=some_axis(g, x))


def layer_norm(g, x):
    axis = some_axis(g, x)
    return g.apply("LayerNormalization", x, *norm_weights(g, x.shape[axis:]), axis=axis)


def instance_norm(g, x, weights, **attributes):
    steady(x, 1)
    # ONNX Runtime scales before it subtracts the mean, and so is far off on a single pixel.
    has_pixels = all(math.prod(array.shape[2:]) > 1 for array in x.arrays)
    return g.apply("InstanceNormalization", x, *weights, uses_runtime=has_pixels, **attributes)


def group_norm(g, x, weights, groups, **attributes):
    require(x.element in REALS)
    # ONNX defines it by E[x^2] - E[x]^2, which cancels.
    for rows in (array.reshape(len(array) * groups, -1) for array in x.arrays if array.size):
        require(rows.shape[1] == 1 or (rows.var(1) + 1e-5 > 2e-3 * (rows**2).mean(1)).all())
    return g.apply("GroupNormalization", x, *weights, num_groups=groups, **attributes)


def channel_norm(g, x):
    require(x.rank > 2)
    weights = norm_weights(g, x.shape[1:2])
    if g.chance():
        return instance_norm(g, x, weights)
    return group_norm(g, x, weights, divisor(g, steady(x, 1)))


def residual(g, x):
    branch = g.pick(monotone, scale, shift, curve, partner)(g, x)
    return either_order(g, g.pick("Add", "Mul", "Max"), x, branch)


def siblings(g, x):
    require(x.rank > 1)
    depth = x.shape[-1]
    sizes = g.random.choice([[g.random.choice(SIZES)] * 2, g.random.sample(SIZES, 3)])
    parts = [g.apply("MatMul", x, filters(g, [depth, size], depth)) for size in sizes]
    if len(parts) == 2:
        return g.apply("Mul", monotone(g, parts[0]), parts[1])
    return g.apply("Concat", *parts, axis=-1)


def attend(g, x):
    require(x.rank > 1)
    keys = g.apply("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
    scores = g.apply("Div", g.apply("MatMul", x, keys), g.scalar(x.shape[-1]))
    return g.apply("MatMul", g.apply("Softmax", scores), x)


KINDS = {
    "contract": [matmul, gemm, gemm, conv, conv, conv],
    "affine": [scale, scale, shift, shift, negate, batch_norm],
    "view": [transpose, reshape, take_slice, pad, repeat, gather],
    "pick": [take_slice, gather],
    "sum": [total, total, average_pool],
    "extreme": [extreme, max_pool],
    "monotone": [monotone, monotone, leaky_relu, clamp],
    "decide": [clamp, select, curve],
    "norm": [softmax, softmax, layer_norm, channel_norm],
    "branch": [residual, siblings, attend],
}

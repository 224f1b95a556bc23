"""The steps that graphs are made of. Each takes a graph and a value, and returns a new value."""

import math

from fuzz.graph import require

# Either side of vector, wave and tile widths.
SIZES = (1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 31, 32, 33, 64, 65, 96, 130, 257)
SMALL_SIZES = SIZES[:10]
MOST_WEIGHTS = 400_000


def some_axis(g, x):
    require(x.rank > 0)
    return g.random.randrange(-x.rank, x.rank)


def some_axes(g, x):
    require(x.rank > 0)
    count = g.random.choice([1, 1, g.random.randint(1, x.rank)])
    return [axis - g.random.choice([0, x.rank]) for axis in g.random.sample(range(x.rank), count)]


def broadcast_shape(g, x):
    kept = g.random.choice([[], some_axes(g, x), [some_axis(g, x)]]) if x.rank else []
    shape = [size if {i, i - x.rank} & set(kept) else 1 for i, size in enumerate(x.shape)]
    while shape and shape[0] == 1 and g.random.random() < 0.7:
        shape.pop(0)
    return shape


def divisor(g, number):
    return g.random.choice([d for d in range(1, number + 1) if number % d == 0])


def either_order(g, op, a, b):
    return g.apply(op, *g.random.sample([a, b], 2))


def filters(g, shape, fan_in):
    require(math.prod(shape) <= MOST_WEIGHTS)
    return g.operand(g.normal(shape, 1 / math.sqrt(fan_in)))


def maybe_bias(g, size):
    return [g.operand(g.normal([size]))] * g.random.randint(0, 1)


def matmul(g, x):
    require(x.rank > 0)
    size = g.random.choice(SIZES)
    if x.rank > 1 and g.random.random() < 0.2:
        return g.apply("MatMul", filters(g, [size, x.shape[-2]], x.shape[-2]), x)
    depth = x.shape[-1]
    shape = g.random.choice([[depth, size]] * 4 + [[depth], [*x.shape[:-2], depth, size]])
    return g.apply("MatMul", x, filters(g, shape, depth))


def gemm(g, x):
    require(x.rank == 2)
    flip_a, flip_b = int(g.random.random() < 0.2), g.random.randint(0, 1)
    depth, size = x.shape[1 - flip_a], g.random.choice(SIZES)
    weight = filters(g, [size, depth] if flip_b else [depth, size], depth)
    alpha, beta = g.random.choice([(1.0, 1.0), (1.0, 1.0), (-0.5, 2.0)])
    attributes = {"transA": flip_a, "transB": flip_b, "alpha": alpha, "beta": beta}
    return g.apply("Gemm", x, weight, *maybe_bias(g, size), **attributes)


def window(g, x, dilate=True):
    """Attributes of a window that fits, with less padding than its size."""
    require(3 <= x.rank <= 5)
    spatial = x.shape[2:]
    kernel = [g.random.randint(1, min(size, 4)) for size in spatial]
    strides = g.random.choice([[1] * len(kernel), kernel, [g.random.randint(1, 3) for _ in kernel]])
    padded = g.random.random() < 0.5
    pads = [g.random.randrange(size) * padded for size in kernel * 2]
    attributes = {"kernel_shape": kernel, "strides": strides, "pads": pads}
    if dilate and g.random.random() < 0.25:
        fits = [2 * k - 1 <= size for k, size in zip(kernel, spatial, strict=True)]
        attributes["dilations"] = [g.random.randint(1, 1 + fit) for fit in fits]
    return attributes


def conv(g, x):
    attributes = window(g, x)
    kernel, channels = attributes["kernel_shape"], x.shape[1]
    groups = g.random.choice([1, 1, divisor(g, channels)])
    size = g.random.choice(SIZES[:14] if groups == 1 else SIZES[:3])
    fan_in = channels // groups * math.prod(kernel)
    if g.random.random() < 0.3:
        op, shape = "ConvTranspose", [channels, size, *kernel]
        attributes["output_padding"] = [g.random.randrange(s) for s in attributes["strides"]]
    else:
        op, shape = "Conv", [size * groups, channels // groups, *kernel]
    operands = (filters(g, shape, fan_in), *maybe_bias(g, size * groups))
    return g.apply(op, x, *operands, group=groups, **attributes)


def scale(g, x):
    signs = g.random.choice([(1,), (-1,), (1, -1)])
    factor = g.operand(g.away_from_zero(broadcast_shape(g, x), signs))
    if g.random.random() < 0.3:
        return g.apply("Div", x, factor)
    return either_order(g, "Mul", x, factor)


def shift(g, x):
    offset = g.operand(g.normal(broadcast_shape(g, x), g.random.choice([1, 1, 5])))
    return either_order(g, g.random.choice(["Add", "Add", "Sub"]), x, offset)


def negate(g, x):
    return g.apply("Neg", x)


def norm_weights(g, shape):
    return g.weight(g.away_from_zero(shape, (1, 1, -1))), g.weight(g.normal(shape))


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
    shape[axis : axis + 2] = g.random.choice([[merged], [part, merged // part]])
    require(len(shape) <= 5)
    return g.apply("Reshape", x, g.integers(shape))


def take_slice(g, x):
    axis = some_axis(g, x)
    first, last = sorted(g.random.randrange(x.shape[axis]) for _ in range(2))
    step = g.random.choice([1, 1, 2, -1])
    ends = (first, last + 1) if step > 0 else (last, first - 1 - x.shape[axis])
    return g.apply("Slice", x, *(g.integers([value]) for value in (*ends, axis, step)))


def pad(g, x):
    axes = some_axes(g, x)
    pads = g.integers([g.random.randint(0, 2) for _ in axes * 2])
    fill = g.scalar(g.random.choice([0, 0, 1.5, -2]))
    mode = g.random.choice(["constant", "constant", "edge"])
    return g.apply("Pad", x, pads, fill, g.integers(axes), mode=mode)


def repeat(g, x):
    require(0 < x.rank < 5)
    if g.random.random() < 0.5:
        return g.apply("Tile", x, g.integers([g.random.randint(1, 2) for _ in x.shape]))
    x = g.apply("Unsqueeze", x, g.integers([some_axis(g, x)]))
    return g.apply("Expand", x, g.integers([3 if size == 1 else size for size in x.shape]))


def gather(g, x):
    axis = some_axis(g, x)
    size = x.shape[axis]
    indices = [g.random.randrange(-size, size) for _ in range(g.random.choice(SMALL_SIZES))]
    return g.apply("Gather", x, g.integers(g.random.choice([indices, indices[0]])), axis=axis)


def reduce_with(g, x, ops):
    axes = g.integers(some_axes(g, x))
    return g.apply(g.random.choice(ops), x, axes, keepdims=g.random.randint(0, 1))


def total(g, x):
    return reduce_with(g, x, ["ReduceSum", "ReduceMean"])


def average_pool(g, x):
    attributes = window(g, x, dilate=False)
    if g.random.random() < 0.3:
        return g.apply("GlobalAveragePool", x)
    return g.apply("AveragePool", x, count_include_pad=g.random.randint(0, 1), **attributes)


def extreme(g, x):
    return reduce_with(g, x, ["ReduceMax", "ReduceMin"])


def max_pool(g, x):
    return g.apply("MaxPool", x, **window(g, x))


def monotone(g, x):
    ops = ["Relu", "Relu", "Sigmoid", "Tanh", "Softplus", "HardSigmoid", "Elu", "Erf", "Exp"]
    op = g.random.choice(ops)
    return g.apply(op, g.apply("Tanh", x) if op == "Exp" else x)


def leaky_relu(g, x):
    return g.apply("LeakyRelu", x, alpha=g.random.choice([0.1, 1.5, -0.3]))


def clamp(g, x):
    low, high = (g.scalar(b) for b in sorted(g.random.sample([-2, -1, 0, 0.5, 1, 6], 2)))
    op, *bounds = g.random.choice([("Clip", low, high), ("Max", low), ("Min", high)])
    return g.apply(op, x, *bounds)


def select(g, x):
    """Continuous at the threshold, so that rounding may decide either way."""
    threshold = g.scalar(g.random.choice([-1.5, 0, 0.5, 2]))
    op = g.random.choice(["Greater", "Less"])
    return g.apply("Where", g.apply(op, x, threshold), x, threshold)


def curve(g, x):
    op = g.random.choice(["Abs", "Gelu", "HardSwish", "Mish", "Mul"])
    return g.apply(op, *[x] * (2 if op == "Mul" else 1))


def softmax(g, x):
    if g.random.random() < 0.2:
        return reduce_with(g, x, ["ReduceLogSumExp", "ReduceL2"])
    return g.apply(g.random.choice(["Softmax", "LogSoftmax"]), x, axis=some_axis(g, x))


def layer_norm(g, x):
    axis = some_axis(g, x)
    return g.apply("LayerNormalization", x, *norm_weights(g, x.shape[axis:]), axis=axis)


def channel_norm(g, x):
    require(x.rank > 2)
    weights = norm_weights(g, x.shape[1:2])
    if g.random.random() < 0.5:
        return g.apply("InstanceNormalization", x, *weights)
    return g.apply("GroupNormalization", x, *weights, num_groups=divisor(g, x.shape[1]))


def residual(g, x):
    branch = g.random.choice([monotone, scale, shift, curve])(g, x)
    return either_order(g, g.random.choice(["Add", "Mul", "Max"]), x, branch)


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

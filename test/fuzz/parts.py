"""What steps are made from: axes, operands, and a value in the type or the rank that one needs."""

import math

import numpy as np
from onnx import TensorProto as Type

from fuzz.elements import INTEGERS, NATIVE, REALS, allowed, converted, limits
from fuzz.oracle import require

# Either side of vector, wave and tile widths.
SIZES = (1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 31, 32, 33, 64, 65, 96, 130, 257)
SMALL_SIZES = SIZES[:10]
MOST_WEIGHTS = 400_000


def some_axis(g, x):
    require(x.rank > 0)
    return g.random.randrange(-x.rank if g.opset >= 11 else 0, x.rank)


def some_axes(g, x):
    require(x.rank > 0)
    axes = g.random.sample(range(x.rank), g.pick(1, 1, g.random.randint(1, x.rank)))
    return [axis - x.rank * (g.opset >= 11 and g.chance()) for axis in axes]


def steady(x, *axes):
    """The size of the first of `axes`. docs/shapes.md says where none may have a range."""
    require(not any(map(x.varies, axes)))
    return x.shape[axes[0]] if axes else None


def steady_from(x, first):
    steady(x, *range(first, x.rank))
    return x


def some_indices(g, x, axis, shape):
    size = min(x.sizes(axis))
    require(size > 0)
    return np.asarray(g.numbers.integers(-size if g.opset >= 11 else 0, size, shape))


def broadcast_shape(g, x):
    kept = g.pick([], some_axes(g, x), [some_axis(g, x)]) if x.rank else []
    kept = {axis % x.rank for axis in kept if not x.varies(axis)}
    shape = [size if axis in kept else 1 for axis, size in enumerate(x.shape)]
    while shape and shape[0] == 1 and g.chance(0.7):
        shape.pop(0)
    return shape


def declared_size(g, x, axis):
    """A number or a ranged dimension's name, as an input could have it."""
    names = {sizes: name for name, sizes in g.dimensions.items()}
    return names.get(x.sizes(axis)) or steady(x, axis)


def declared_shape(g, x):
    return [declared_size(g, x, axis) for axis in range(x.rank)]


def fresh(g, shape, element=None):
    return g.input(shape, lambda sizes: converted(g.normal(sizes), element or g.element))


def partner(g, x):
    """Another value of the same type and shape."""
    shapes = [array.shape for array in x.arrays]
    earlier = [
        other
        for other in g.results
        if other is not x and other.element == x.element
        if [array.shape for array in other.arrays] == shapes
    ]
    if earlier and g.chance(0.7):
        return g.random.choice(earlier)
    return fresh(g, declared_shape(g, x), x.element)


def other_operand(g, x):
    if g.chance(0.4):
        return partner(g, x)
    return g.operand(g.normal(broadcast_shape(g, x)), x.element)


def one_of(g, values):
    """Goes on with one of a node's results. Others may be outputs."""
    chosen = g.random.choice(values)
    g.outputs += [value for value in values if value is not chosen and g.chance(0.6)]
    return chosen


def divisor(g, number):
    return g.random.choice([d for d in range(1, number + 1) if number % d == 0])


def either_order(g, op, a, b):
    return g.apply(op, *g.random.sample([a, b], 2))


def filters(g, shape, fan_in):
    require(math.prod(shape) <= MOST_WEIGHTS)
    return g.operand(g.normal(shape, 1 / math.sqrt(fan_in) if g.element in REALS else 0.5))


def vector(g, *shape):
    return g.operand(g.normal(shape))


def maybe_bias(g, size):
    return [vector(g, size)] if g.chance() else []


def norm_weights(g, shape):
    return g.weight(g.away_from_zero(shape, (1, 1, -1))), g.weight(g.normal(shape))


def window(g, x, dilate=True):
    """Attributes of a window that fits, with less padding than its size."""
    require(3 <= x.rank <= 5)
    spatial = [min(x.sizes(axis)) for axis in range(2, x.rank)]
    require(min(spatial) > 0)
    kernel = [g.random.randint(1, min(size, 4)) for size in spatial]
    strides = g.pick([1] * len(kernel), kernel, [g.random.randint(1, 3) for _ in kernel])
    padded = g.chance()
    pads = [g.random.randrange(size) * padded for size in kernel * 2]
    attributes = {"kernel_shape": kernel, "strides": strides, "pads": pads}
    if dilate and g.chance(0.25):
        fits = [2 * k - 1 <= size for k, size in zip(kernel, spatial, strict=True)]
        attributes["dilations"] = [g.random.randint(1, 1 + fit) for fit in fits]
    elif g.chance(0.15) and all(s <= k for s, k in zip(strides, kernel, strict=True)):
        attributes |= {"pads": None, "auto_pad": g.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    return attributes


def project(g, x, width):
    return g.apply("MatMul", x, filters(g, [x.shape[-1], width], x.shape[-1]))


def ranked(g, x, *ranks):
    """`x` itself if it has one of these ranks, and else reshaped."""
    rank = x.rank if x.rank in ranks else g.random.choice(ranks)
    if x.rank > rank:
        return g.apply("Reshape", x, [0] * (rank - 1) + [-1])
    while x.rank < rank:
        if x.rank == 0 or x.varies(-1) or g.chance(0.2):
            x = g.apply("Unsqueeze", x, axes=[g.random.randint(0, x.rank)])
        else:
            x = g.apply("Reshape", x, [0] * (x.rank - 1) + [divisor(g, x.shape[-1]), -1])
    return x


def cast(g, x, element, **attributes):
    """ONNX leaves the result open for a float that the type cannot hold, so there is none."""
    g.element = element
    if x.element == element:
        return x
    require(element in allowed("Cast", g.opset, side="outputs"))
    if element == Type.BOOL and x.noise:
        # What is zero but for rounding has no steady sign.
        g.apply("Sign", x)
    is_whole = x.element in (*INTEGERS, Type.BOOL)
    if element != Type.BOOL and not (is_whole and element in INTEGERS):
        least, most = limits(element)
        if least >= 0 and x.element in REALS:
            x = g.apply("Abs", x)
        saturates = element not in NATIVE and element not in INTEGERS and least < 0
        numbers = [array.astype(np.float64) for array in x.arrays]
        require(saturates or all(((least <= a) & (a <= most)).all() for a in numbers))
    return g.apply("Cast", x, to=element, **attributes)


def as_one_of(g, x, elements):
    """fp32 is the likeliest type to be chosen."""
    require(elements)
    if x.element in elements:
        return cast(g, x, x.element)
    is_plain = Type.FLOAT in elements and g.chance(0.7)
    return cast(g, x, Type.FLOAT if is_plain else g.random.choice(elements))

"""Operators that move, pick, sort or scatter elements."""

import math

import numpy as np
from onnx import TensorProto as Type

from fuzz import steps
from fuzz.elements import NATIVE, REALS
from fuzz.operators.table import draws
from fuzz.oracle import require
from fuzz.parts import (
    SMALL_SIZES,
    cast,
    one_of,
    partner,
    ranked,
    some_axes,
    some_axis,
    some_indices,
    steady,
    steady_from,
    vector,
)

SHARED = {
    "Expand": steps.repeat,
    "Gather": steps.gather,
    "Pad": steps.pad,
    "Reshape": steps.reshape,
    "Slice": steps.take_slice,
    "Tile": steps.repeat,
    "Transpose": steps.transpose,
}


@draws(" ".join(SHARED))
def view(g, x, op):
    return SHARED[op](g, x)


@draws("Flatten")
def flatten(g, x, op):
    return g.apply(op, x, axis=g.pick(some_axis(g, x), x.rank))


@draws("Squeeze Unsqueeze")
def unit_axes(g, x, op):
    x = g.apply("Unsqueeze", x, axes=sorted(g.random.sample(range(x.rank + 2), 2)))
    units = [axis for axis in range(x.rank) if set(x.sizes(axis)) == {1}]
    if op == "Unsqueeze":
        return x
    return g.apply(
        op, x, axes=None if not g.dimensions and g.chance(0.3) else units[: g.pick(1, 2)]
    )


@draws("Concat")
def concatenate(g, x, op):
    axis = some_axis(g, x)
    shape = list(x.shape)
    shape[axis] = g.pick(0, 1, 2, 5, 8)
    parts = [
        x,
        *(g.pick(x, partner(g, x), vector(g, *shape)) for _ in range(g.pick(0, 1, 1, 2, 4))),
    ]
    # ONNX Runtime does not look at the shape of an empty part.
    others = set(range(x.rank)) - {axis % x.rank}
    require(all(part.sizes(other) == x.sizes(other) for part in parts for other in others))
    return g.apply(op, *g.random.sample(parts, len(parts)), axis=axis)


def some_parts(g, size):
    cuts = sorted(g.random.sample(range(1, size), min(size - 1, g.pick(1, 1, 2, 3))))
    return np.diff([0, *cuts, size]).tolist()


@draws("Split")
def split(g, x, op):
    axis = some_axis(g, x)
    if g.opset >= 18 and g.chance():
        parts = g.apply_all(count := g.pick(2, 3), op, x, axis=axis, num_outputs=count)
    else:
        sizes = some_parts(g, steady(x, axis))
        parts = g.apply_all(len(sizes), op, x, split=sizes, axis=axis)
    if g.chance():
        return g.apply("Concat", *g.random.sample(parts, len(parts)), axis=axis)
    return one_of(g, parts)


def multiple_of(g, x, factors):
    repeats = [
        factor if any(size % factor for size in x.sizes(axis)) else 1
        for axis, factor in enumerate(factors)
    ]
    return g.apply("Tile", x, repeats) if max(repeats) > 1 else x


@draws("DepthToSpace SpaceToDepth")
def shuffle(g, x, op):
    x, size = ranked(g, x, 4), g.pick(1, 2, 2, 3)
    steady(x, 1)
    x = multiple_of(g, x, [1, size**2, 1, 1] if op == "DepthToSpace" else [1, 1, size, size])
    return g.apply(op, x, blocksize=size, **g.options(op, mode=("CRD", "DCR")))


@draws("CenterCropPad")
def crop(g, x, op):
    axes = some_axes(g, steady_from(x, 0))
    return g.apply(
        op, x, [max(1, x.shape[axis] + g.random.randint(-3, 3)) for axis in axes], axes=axes
    )


@draws("Trilu")
def triangle(g, x, op):
    k = g.pick(None, g.operand(np.int64(g.random.randint(-3, 3))))
    return g.apply(op, ranked(g, x, 2, 3, 4), k=k, upper=g.pick(0, 1))


@draws("ReverseSequence")
def reverse(g, x, op):
    x, time = ranked(g, x, 2, 3, 4), g.pick(0, 1)
    lengths = g.numbers.integers(1, steady(x, time) + 1, steady(x, 1 - time))
    return g.apply(op, x, g.operand(lengths), time_axis=time, batch_axis=1 - time)


def element_indices(g, x):
    axis = some_axis(g, x)
    shape = [min(x.sizes(each)) for each in range(x.rank)]
    require(min(shape) > 0)
    shape = [g.pick(size, size, g.random.randint(1, size)) for size in shape]
    shape[axis] = g.random.choice(SMALL_SIZES)
    return axis, some_indices(g, x, axis, shape).astype(g.pick(np.int32, np.int64))


@draws("GatherElements")
def gather_elements(g, x, op):
    axis, indices = element_indices(g, x)
    return g.apply(op, x, g.operand(indices), axis=axis)


def tuples(g, x, first, shape):
    axes = range(first, g.random.randint(first + 1, x.rank))
    return np.stack([some_indices(g, x, axis, shape) for axis in axes], -1)


@draws("GatherND")
def gather_tuples(g, x, op):
    x = ranked(g, x, 1, 2, 3, 4)
    batch = g.random.randrange(min(x.rank, 3)) if g.opset >= 12 and g.chance(0.4) else 0
    steady(x, *range(batch))
    indices = tuples(g, x, batch, [*x.shape[:batch], *g.pick([], [5], [2, 3])])
    return g.apply(op, x, g.operand(indices), batch_dims=batch or None)


def some_reduction(g, x):
    kinds = ["add", "mul"] * (g.opset >= 16) + ["max", "min"] * (g.opset >= 18)
    return g.pick(None, *kinds) if x.element != Type.BOOL else None


@draws("Scatter ScatterElements")
def scatter_elements(g, x, op):
    axis, indices = element_indices(g, x)
    updates = vector(g, *indices.shape)
    return g.apply(op, x, g.operand(indices), updates, axis=axis, reduction=some_reduction(g, x))


@draws("ScatterND")
def scatter_tuples(g, x, op):
    x = ranked(g, x, 1, 2, 3, 4)
    indices = tuples(g, x, 0, g.pick([1], [5], [2, 3], [40]))
    updates = vector(g, *indices.shape[:-1], *x.shape[indices.shape[-1] :])
    return g.apply(op, x, g.operand(indices), updates, reduction=some_reduction(g, x))


@draws("TensorScatter")
def write_cache(g, x, op):
    x = steady_from(ranked(g, x, 2, 3, 4), 0)
    axis, mode = g.random.randrange(1, x.rank), g.pick("linear", "circular")
    shape = list(x.shape)
    shape[axis] = g.random.randint(1, shape[axis])
    room = x.shape[axis] - shape[axis] + 1 if mode == "linear" else 2 * x.shape[axis]
    starts = g.pick(None, g.operand(g.numbers.integers(0, room, shape[0])))
    return g.apply(op, x, vector(g, *shape), starts, axis=axis, mode=mode)


@draws("OneHot", takes=(Type.INT64, Type.INT32))
def one_hot(g, x, op):
    require(x.rank < 5 and (g.opset >= 11 or all((a >= 0).all() for a in x.arrays)))
    values = g.operand(g.normal([2]), g.pick(Type.FLOAT, Type.INT64, Type.FLOAT16))
    return g.apply(op, x, g.pick(1, 3, 8), values, axis=g.random.randint(-1, x.rank))


@draws("TopK")
def top(g, x, op):
    axis = some_axis(g, x)
    require(min(x.sizes(axis)) > 0)
    k = g.random.randint(1, min(*x.sizes(axis), g.pick(3, 1000)))
    named = {"k": k} if g.opset < 10 else {"K": [k], **g.options(op, largest=[0])}
    return one_of(g, g.apply_all(2, op, x, axis=axis, **named))


def bounded(g, y, axis):
    """The graph goes on only if the data sets show that this size depends on data."""
    g.is_closed = not y.varies(axis) or not g.chance(0.8)
    return y


@draws("NonZero", takes=sorted(NATIVE))
def non_zero(g, x, op):
    x = ranked(g, x, 1, 2, 3, 4)
    return bounded(g, g.apply(op, g.apply("Relu", x) if x.element in REALS else x), 1)


@draws("Compress")
def compress(g, x, op):
    axis = g.pick(None, some_axis(g, x), some_axis(g, x))
    size = min(a.size for a in x.arrays) if axis is None else min(x.sizes(axis))
    keep = g.input([max(size - g.pick(0, 0, 1), 1)], lambda shape: g.normal(shape) > -0.5)
    return bounded(g, g.apply(op, x, keep, axis=axis), axis or 0)


@draws("Unique", takes=(Type.FLOAT, Type.INT64, Type.INT8, Type.DOUBLE))
def unique(g, x, op):
    require(math.prod(x.shape) < 3000)
    # Whole numbers repeat.
    x = cast(g, cast(g, x, Type.INT32), x.element) if x.element in REALS else x
    axis = g.pick(None, None, some_axis(g, x))
    steady(x, *(other for other in range(x.rank) if axis is not None and other != axis % x.rank))
    y = one_of(g, g.apply_all(g.pick(1, 4), op, x, axis=axis, sorted=g.pick(0, 1)))
    g.is_closed = True
    return y

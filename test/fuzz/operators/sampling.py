"""Operators that resample an image or a signal, and those on boxes."""

import math

import numpy as np
from onnx import TensorProto as Type

from fuzz.elements import REALS
from fuzz.operators.layout import bounded
from fuzz.operators.table import draws
from fuzz.oracle import require
from fuzz.parts import filters, project, ranked, steady, steady_from, vector, window

# Which way a coordinate that is nearly whole rounds is up to the runtime. These are exact.
SCALES = (0.5, 1, 2, 2, 4)
TRANSFORMS = ("half_pixel", "pytorch_half_pixel", "asymmetric")


@draws("Resize Upsample", takes=REALS)
def resize(g, x, op):
    x = ranked(g, x, 4)
    scales = np.float32([1, 1, *(g.random.choice(SCALES[op == "Upsample" :]) for _ in range(2))])
    mode = g.pick("nearest", "linear", "cubic" if g.opset >= 11 else "linear")
    named = g.options(op, coordinate_transformation_mode=TRANSFORMS)
    if mode == "nearest":
        named |= g.options(op, nearest_mode=("round_prefer_ceil", "floor", "ceil"))
    elif mode == "cubic":
        named |= g.options(op, cubic_coeff_a=[-0.5], exclude_outside=[1])
    if mode != "nearest" and g.opset >= 13 and g.chance():
        named |= g.options(op, coordinate_transformation_mode=["align_corners"], antialias=[1])
        require(max(steady_from(x, 0).shape[2:]) <= 33)
        return g.apply(
            op, x, sizes=[*x.shape[:2], g.pick(2, 5, 12), g.pick(3, 7, 20)], mode=mode, **named
        )
    roi = np.float32([]) if op == "Resize" and g.opset in (11, 12) else None
    return g.apply(op, x, roi=roi, scales=scales, mode=mode, **named)


@draws("GridSample", takes=[Type.FLOAT])
def sample(g, x, op):
    x = steady_from(ranked(g, x, 4, 4, 5 if g.opset >= 20 else 4), 0)
    require(max(x.shape[2:]) <= 33)
    grid = g.operand(g.normal([x.shape[0], *[g.pick(1, 3, 6)] * (x.rank - 2), x.rank - 2], 0.7))
    modes = ("nearest", "cubic" if g.opset >= 20 else "bicubic")[: 6 - x.rank]
    named = g.options(op, mode=modes, align_corners=[1], padding_mode=("border", "reflection"))
    return g.apply(op, x, grid, **named)


@draws("AffineGrid", takes=[Type.FLOAT])
def affine_grid(g, x, op):
    x, rank = steady_from(ranked(g, x, 2), 0), g.pick(2, 3)
    matrices = g.apply("Reshape", project(g, x, rank * (rank + 1)), [0, rank, rank + 1])
    size = [x.shape[0], 1, *(g.pick(2, 3, 7) for _ in range(rank))]
    return g.apply(op, matrices, size, **g.options(op, align_corners=[1]))


@draws("DeformConv", takes=[Type.FLOAT])
def deform(g, x, op):
    x = steady_from(ranked(g, x, 4), 0)
    attributes, size = window(g, x), g.pick(1, 4, 17)
    require("auto_pad" not in attributes and math.prod(x.shape) < 3000)
    taps = math.prod(attributes["kernel_shape"])
    weight = filters(g, [size, x.shape[1], *attributes["kernel_shape"]], taps * x.shape[1])
    batch, _, *places = g.apply("Conv", x, weight, **attributes).shape
    optional = {"B": vector(g, size), "mask": vector(g, batch, taps, *places)}
    named = {name: value for name, value in optional.items() if g.chance()}
    return g.apply(op, x, weight, vector(g, batch, 2 * taps, *places), **named, **attributes)


def some_boxes(g, count, width, height):
    """Their corners are in eighths, so that each runtime finds the same bins."""
    corners = np.sort(g.numbers.integers(0, [8 * width - 7, 8 * height - 7], [count, 2, 2]), 1)
    return np.float32(corners.reshape(count, 4) / 8)


@draws("MaxRoiPool RoiAlign", takes=[Type.FLOAT])
def pool_regions(g, x, op):
    x, count = steady_from(ranked(g, x, 4), 0), g.pick(1, 3, 6)
    require(max(x.shape[2:]) <= 33)
    boxes, images = (
        some_boxes(g, count, x.shape[3], x.shape[2]),
        g.numbers.integers(0, x.shape[0], count),
    )
    height, width = g.pick(1, 2, 4), g.pick(1, 2, 4)
    if op == "MaxRoiPool":
        return g.apply(op, x, np.float32(np.c_[images, boxes]), pooled_shape=[height, width])
    named = g.options(
        op,
        sampling_ratio=(1, 2),
        spatial_scale=[0.5],
        coordinate_transformation_mode=["output_half_pixel"],
    )
    return g.apply(
        op, x, boxes, g.operand(images), output_height=height, output_width=width, **named
    )


@draws("NonMaxSuppression", takes=[Type.FLOAT])
def suppress(g, x, op):
    x = steady_from(ranked(g, x, 3), 0)
    batch, classes, count = x.shape
    require(batch * classes <= 40 and count <= 65)
    boxes = g.operand(g.numbers.random([batch, count, 4], np.float32))
    limits = [g.pick(1, 3, 20)], np.float32([0.3]), g.pick(None, np.float32([0.1]))
    return bounded(g, g.apply(op, boxes, x, *limits, **g.options(op, center_point_box=[1])), 0)


@draws("DFT", takes=(Type.FLOAT, Type.DOUBLE))
def transform(g, x, op):
    parts = g.pick(1, 2)
    x = ranked(g, x, 2, 3)
    x = g.apply(
        "Concat",
        *[g.apply("Unsqueeze", y, axes=[-1]) for y in (x, g.apply("Sin", x))[:parts]],
        axis=-1,
    )
    axis = g.random.randrange(1, x.rank - 1)
    require(steady(x, axis) <= 1100)
    named = g.options(op, onesided=[1]) if parts == 1 else g.options(op, inverse=[1])
    length = g.pick(None, None, g.pick(2, 7, 16))
    # ONNX Runtime's is far from exact at lengths that are not powers of two.
    return g.apply(op, x, dft_length=length, axis=axis, uses_runtime=False, **named)


@draws("STFT", takes=[Type.FLOAT])
def short_transform(g, x, op):
    x = g.apply("Unsqueeze", ranked(g, x, 2), axes=[2])
    length = g.random.randint(1, min(steady(x, 1), 40))
    require(x.shape[1] <= 300)
    taper = g.pick(None, vector(g, length))
    return g.apply(
        op, x, g.pick(1, 3, length), taper, length, onesided=g.pick(0, 1), uses_runtime=False
    )

"""Products whose activations are split in the kernel, against NumPy in float64."""

import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from test_kernels import (
    BOUNDS,
    FORCE,
    convolve,
    convolve_transposed,
    labels,
    model,
    normal,
    seed,
    windows,
)

__all__ = ["model", "seed"]


def convolve_any(x, w, strides, pads, dilations, group):
    rank = w.ndim - 2
    padded = np.pad(x, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    spans = [(size - 1) * gap + 1 for size, gap in zip(w.shape[2:], dilations, strict=True)]
    taps = sliding_window_view(padded, spans, tuple(range(2, x.ndim)))
    taps = taps[(..., *(slice(None, None, step) for step in (*strides, *dilations)))]
    axes = [1, *range(x.ndim, x.ndim + rank)], [1, *range(2, w.ndim)]
    parts = zip(np.split(taps, group, 1), np.split(w, group), strict=True)
    return np.concatenate([np.moveaxis(np.tensordot(a, b, axes), -1, 1) for a, b in parts], 1)


@pytest.mark.parametrize("target", ["gfx942", "sm_90"])
def test_shapes_of_convolution(model, target):
    def add(image, filters, strides=None, pads=None, dilations=None, group=1):
        x, w, rank = normal(*image), normal(*filters), len(image) - 2
        form = {
            "strides": strides or [1] * rank,
            "pads": pads or [0] * 2 * rank,
            "dilations": dilations or [1] * rank,
            "group": group,
        }
        name = model.op("Conv", model.input(x), model.weight(w), **form)
        model.expect(name, convolve_any(x, w, **form))

    add((3, 40, 3, 27), (21, 40, 3, 3), pads=[1] * 4)
    add((2, 3, 21, 38), (18, 3, 5, 7), strides=[2, 2], pads=[2, 3, 0, 1])
    add((1, 3, 19, 90), (16, 3, 11, 11), strides=[4, 4], pads=[2, 2, 2, 1])
    add((1, 8, 3, 300), (16, 8, 3, 3))
    add((2, 32, 150), (34, 16, 3), strides=[3], dilations=[4], pads=[9, 1], group=2)
    add((1, 15, 4, 5, 12), (16, 15, 2, 3, 2), dilations=[1, 1, 2], pads=[0, 1, 2, 1, 1, 2])
    assert labels(model.compile(target, FORCE)) == ["conv"] * len(model.expected)
    model.check()


@pytest.mark.parametrize("target", ["gfx942", "sm_90"])
def test_tiles_that_take_several_rows(model, target):
    def conv(image, filters, strides=(1, 1), pads=(0,) * 4, dilations=(1, 1), outlier=1.0):
        x, w = normal(*image), normal(*filters)
        x[0, 0, 2, 3] = outlier
        form = {"strides": strides, "pads": pads, "dilations": dilations, "group": 1}
        name = model.op("Conv", model.input(x), model.weight(w), **form)
        return name, convolve_any(x, w, **form)

    model.expect(*conv((2, 32, 7, 75), (16, 32, 3, 3), outlier=1e20))
    model.expect(*conv((1, 16, 11, 90), (16, 16, 3, 2), (2, 2), (1, 2, 0, 1), (2, 1)))
    name, y = conv((2, 16, 8, 42), (32, 16, 3, 3), outlier=1e20)
    pooled = model.op("MaxPool", name, kernel_shape=[2, 2], strides=[2, 2])
    model.expect(pooled, windows(y, (2, 2), 2).max((4, 5)))
    x, w = normal(2, 16, 3, 37), normal(16, 16, 4, 4)
    name = model.op("ConvTranspose", model.input(x), model.weight(w), strides=[2, 2])
    model.expect(name, convolve_transposed(x, w, 2, 0))
    model.compile(target, FORCE, "--emit-dir", model.folder / "text")
    text = "".join(path.read_text() for path in (model.folder / "text").glob("*.hip"))
    assert len(re.findall(r"kLineLength = [1-9]", text)) == len(model.expected)
    model.check()


def test_cheap_producers_run_in_the_load(model):
    # Padding comes after the shift, so it must stay zero.
    x, shift, w = normal(2, 32, 6, 10), normal(32, 1, 1), normal(16, 32, 3, 3)
    name = model.op("Relu", model.op("Add", model.input(x), model.weight(shift)))
    name = model.op("Conv", name, model.weight(w), pads=[1] * 4)
    model.expect(name, convolve(np.maximum(x + shift, 0), w, pad=1))
    x, w = normal(2, 32, 5, 9), normal(32, 16, 3, 3)
    name = model.op("ConvTranspose", model.input(x), model.weight(w))
    model.expect(name, convolve_transposed(x, w, 1, 0))
    assert labels(model.compile("gfx942", FORCE)) == ["conv", "conv"]
    model.check()


def test_an_element_read_with_and_without_a_guard(model):
    x, w = normal(1, 32, 12, 12), normal(16, 32, 1, 1)
    name = model.input(x)
    name = model.op("Conv", model.op("Add", model.op("Trilu", name), name), model.weight(w))
    model.expect(name, convolve(np.triu(x) + x, w))
    assert labels(model.compile("gfx942", FORCE)) == ["gemm"]
    model.check()


def test_a_cell_wider_than_any_patch_stays_out_of_the_epilogue(model):
    x, w = normal(1, 32, 512), normal(16, 32, 7)
    form = {"strides": [4], "pads": [3, 3], "dilations": [1], "group": 1}
    name = model.op("Abs", model.op("Conv", model.input(x), model.weight(w), **form))
    name = model.op("ReduceMax", name, model.weight([2]), keepdims=0)
    model.expect(name, abs(convolve_any(x, w, **form)).max(2))
    assert "reduce" in labels(model.compile("gfx942"))
    model.check()


@pytest.mark.parametrize(
    ("target", "precision"), [("gfx942", "fp32"), ("gfx1100", "tf32"), ("sm_90", "fp32")]
)
def test_a_tile_keeps_the_range_of_fp32(model, target, precision):
    # Batches share one kernel, and each has its own tiles.
    a, b = normal(9, 19, 200), normal(9, 200, 21)
    a[0, 0, 3], a[0, 1, 150], a[0, 2, 7], b[0, 3, 0] = np.inf, -np.inf, np.nan, 0
    a[1] *= np.logspace(-35, 35, 19)[:, None]
    # The scale shrinks along k, with the weights making up for it or not.
    a[2:4] *= np.logspace(-15, 15, 200)
    b[2] *= np.logspace(15, -15, 200)[:, None]
    a[4, :, 199], b[4, 199] = 1e30, 0
    a[5, :, 0], b[5, 0] = 1e30, 0
    a[6, :, :130] = a[6, ::3] = 0
    a[7] *= 1e-41
    b[7] *= 1e20
    a[8] *= 1e36
    b[8] *= 1e-36
    model.matmul(a, b, constant=True)
    assert labels(model.compile(target, FORCE, "--precision", precision)) == ["gemm"]
    model.check(BOUNDS[precision])


def test_a_depthwise_convolution_is_stored_before_it_is_packed(model):
    x, taps, w = normal(1, 16, 10, 10), normal(16, 1, 3, 3), normal(16, 16, 1, 1)
    form = {"strides": [1, 1], "pads": [0] * 4, "dilations": [1, 1], "group": 16}
    name = model.op("Conv", model.input(x), model.weight(taps), **form)
    model.expect(model.op("Conv", name, model.input(w)), convolve(convolve_any(x, taps, **form), w))
    kernels = model.compile("gfx942", FORCE)
    assert [k["skeleton"] for k in kernels if name in k["nodes"]] == ["map"]
    model.check()

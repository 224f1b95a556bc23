"""Concatenations whose sources are stored side by side, against NumPy in float64."""

import numpy as np
from test_kernels import FORCE, convolve, labels, model, normal, seed, softmax

__all__ = ["model", "seed"]


def layer(model, source, x, filters, size=1):
    """A convolution with a bias, and Abs."""
    w, bias = normal(filters, x.shape[1], size, size), normal(filters)
    y = model.op("Conv", source, model.weight(w), model.weight(bias), pads=[size // 2] * 4)
    return model.op("Abs", y), abs(convolve(x, w, pad=size // 2) + bias[:, None, None])


def concatenate(model, parts, axis=1):
    names, values = zip(*parts, strict=True)
    return model.op("Concat", *names, axis=axis), np.concatenate(values, axis)


def test_growing_concatenation_copies_only_the_input(model, target):
    x = normal(2, 5, 3, 7)
    parts = [(model.input(x), x)]
    joined = parts[0]
    for filters in (6, 7, 5):
        parts.append(layer(model, *joined, filters, 3))
        joined = concatenate(model, parts)
    model.expect(*joined)
    kernels = model.compile(target)
    assert labels(kernels) == ["map", "conv", "conv", "conv"]
    assert kernels[0]["bytes"] == 2 * 4 * x.size
    model.check()


def test_siblings_store_their_own_slices(model):
    x = normal(2, 24, 5, 9)
    source = model.input(x)
    direct, narrow, other = (layer(model, source, x, filters) for filters in (9, 5, 6))
    inner = concatenate(model, [layer(model, *narrow, 7, 3), other])
    model.expect(*layer(model, *concatenate(model, [direct, inner]), 8))
    products = [label for label in labels(model.compile("gfx942", FORCE)) if label != "pack"]
    assert products == ["gemm", "conv", "gemm"]
    model.check()


def test_sources_that_are_needed_twice(model):
    x = normal(3, 4, 41)
    source = model.input(x)
    a = model.op("Softmax", source, axis=2), softmax(x, 2)
    b = model.op("Softmax", source, axis=1), softmax(x, 1)
    tall = concatenate(model, [a, b, a], 1)
    for expected in (
        a,
        tall,
        concatenate(model, [b, a], 2),
        concatenate(model, [tall, b, tall], 1),
    ):
        model.expect(*expected)
    model.compile("gfx1100")
    model.check()
    model.rocm_graph("verify", model.folder / "model.onnx", "--sample-blocks")

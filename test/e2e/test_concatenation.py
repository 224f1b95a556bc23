"""Concatenations whose sources are stored side by side, against NumPy in float64."""

from random import Random

import numpy as np
import pytest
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


@pytest.mark.parametrize("graph", [9, 12])
def test_random_concatenations(model, graph):
    random, x = Random(graph), normal(2, 3, 9)
    values, lists = [(model.input(x), x)], [[]]

    def join(name, x):
        axis = random.choice([1, 1, 1, 0, 2])
        # Often an earlier list again, or a part of it, with something more at either end.
        parts = [*random.choice(lists)[random.randrange(2) :], random.choice(values)]
        parts.insert(random.choice([0, len(parts)]), (name, x))
        others = np.delete(x.shape, axis).tolist()
        lists.append([part for part in parts if np.delete(part[1].shape, axis).tolist() == others])
        return concatenate(model, lists[-1], axis)

    def mix(name, x):
        w = normal(random.randint(2, 9), x.shape[1]) / x.shape[1]
        return model.op("Tanh", model.op("MatMul", model.weight(w), name)), np.tanh(w @ x)

    def normalize(name, x):
        return model.op("Softmax", name, axis=2), softmax(x, 2)

    def crop(name, x):
        start = random.randrange(x.shape[1])
        bounds = (model.weight(np.int64([n])) for n in (start, 999, 1))
        return model.op("Slice", name, *bounds), x[:, start:]

    for step in random.choices([join, mix, normalize, crop], [4, 2, 3, 1], k=24):
        values.append(step(*random.choice(values[-4:])))
    for expected in (*random.sample(values[1:], 5), *values[-2:]):
        model.expect(*expected)
    model.compile("gfx1100")
    model.check(4e-6)

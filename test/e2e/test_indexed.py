"""Sorts and scatters on the emulator against NumPy."""

import numpy as np
from onnx import helper
from test_kernels import model, normal, rng, seed  # noqa: F401

# ruff: noqa: F811

COMBINE = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def check_exactly(model):
    model.run()
    for name, expected in model.expected.items():
        np.testing.assert_array_equal(np.load(model.folder / f"outputs/{name}.npy"), expected, name)


def top(model, x, k, axis=-1, largest=1):
    name = f"top{len(model.nodes)}"
    operands, outputs = [model.input(x), model.weight([k])], [name, f"{name}at"]
    model.nodes.append(helper.make_node("TopK", operands, outputs, axis=axis, largest=largest))
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)
    model.expect(name, np.take_along_axis(x, order, axis))
    model.expect(outputs[1], order)


def with_ties(*shape):
    special = np.float32([np.nan, np.inf, -np.inf, 0.0, -0.0])
    return np.where(
        rng.random(shape) < 0.1, rng.choice(special, shape), normal(*shape).round(1)
    ).astype(np.float32)


def test_short_rows(model):
    top(model, with_ties(70, 13), 13)
    top(model, with_ties(3, 700, 2), 5, axis=1, largest=0)
    top(model, rng.integers(0, 256, (2, 40), np.uint8), 7)
    top(model, rng.integers(-4, 4, (2, 40)) << 40, 40, largest=0)
    assert len(model.compile("gfx942")) <= 8
    check_exactly(model)


def test_long_rows(model):
    top(model, with_ties(2, 5003), 3)
    # Padding ties with the last of these, and must come after them.
    top(model, with_ties(4100), 4100, largest=0)
    top(model, rng.integers(-99, 99, 4096, np.int32), 4096)
    model.compile("gfx1100")
    check_exactly(model)


def apply(data, places, updates, reduction):
    result = data.copy()
    for place, update in zip(places, updates, strict=True):
        result[place] = (
            COMBINE[reduction](result[place], update) if reduction in COMBINE else update
        )
    return result


def scatter_elements(model, data, indices, updates, axis, reduction="none"):
    places = [(*at[:axis], indices[at], *at[axis + 1 :]) for at in np.ndindex(indices.shape)]
    operands = map(model.input, (data, indices, updates))
    name = model.op("ScatterElements", *operands, axis=axis, reduction=reduction)
    model.expect(name, apply(data, places, updates.flat, reduction))


def scatter_rows(model, data, indices, updates, reduction="none"):
    name = model.op("ScatterND", *map(model.input, (data, indices, updates)), reduction=reduction)
    model.expect(name, apply(data, map(tuple, indices), updates, reduction))


def single(*shape):
    return normal(*shape).astype(np.float32)


def test_updates_apply_in_order(model):
    """Float32 sums agree to the bit only if their order does."""
    for reduction in ("none", "add"):
        indices = rng.integers(-5, 5, (2, 19, 3))
        scatter_elements(model, single(3, 5, 4), indices, single(2, 19, 3), 1, reduction)
    scatter_rows(model, single(3, 2, 8), rng.integers(-2, 2, (30, 2)), single(30, 8), "mul")
    scatter_rows(model, single(7, 3), np.array([[4]]), single(1, 3))
    scatter_rows(model, single(900), rng.integers(0, 900, (2100, 1)), single(2100), "add")
    data, updates = rng.integers(0, 256, (2, 9), np.uint8)
    scatter_elements(model, data, rng.integers(0, 4, 9, np.int32), updates, 0, "max")
    for reduction in ("add", "min"):
        scatter_elements(model, data > 99, rng.integers(0, 9, 9), updates > 99, 0, reduction)
    model.compile("gfx942")
    check_exactly(model)


def test_an_index_out_of_range_fails_the_run(model):
    scatter_elements(model, single(5), np.array([4, -5]), single(2), 0)
    scatter_rows(model, single(2, 3), np.array([[1, -3]]), single(1), "add")
    model.compile("gfx942")
    good = dict(model.inputs)
    for name, wrong in (("x1", [0, 5]), ("x1", [-6, 0]), ("x1", [2**32, 0]), ("x4", [[0, 3]])):
        model.inputs = good | {name: np.array(wrong)}
        assert "out of range" in model.run(expect=2).stderr
    model.inputs = good
    check_exactly(model)

"""Memory-bound kernels on the emulator against NumPy in float64, at sizes that fit no tile."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from test_kernels import FORCE, model, normal, rng, seed  # noqa: F401

# ruff: noqa: F811


def cumsum(model, x, axis, *, reverse=0, exclusive=0):
    position = model.weight(np.int64(axis))
    total = model.op("CumSum", model.input(x), position, reverse=reverse, exclusive=exclusive)
    x = np.flip(x, axis) if reverse else x
    expected = np.cumsum(x, axis) - exclusive * x
    return total, np.flip(expected, axis) if reverse else expected


def test_scans_take_one_kernel(model, target):
    def whole(*shape):
        return rng.integers(-9, 10, shape).astype(float)

    model.expect(*cumsum(model, whole(3, 20004), 1))
    model.expect(*cumsum(model, whole(37, 301), 1, exclusive=1))
    model.expect(*cumsum(model, whole(5, 1000), 1, reverse=1))
    model.expect(*cumsum(model, whole(2, 700, 45), 1, reverse=1, exclusive=1))
    model.expect(*cumsum(model, rng.integers(-(2**40), 2**40, (130, 3)), 0))
    total, expected = cumsum(model, whole(70, 12), 1)
    model.expect(model.op("Relu", total), np.maximum(expected, 0))
    total, expected = cumsum(model, whole(9, 63), 1)
    shifted = model.op("Concat", model.weight(np.zeros((9, 1))), total, axis=1)
    model.expect(shifted, np.pad(expected, [(0, 0), (1, 0)]))
    assert len(model.compile(target)) == 7
    model.check(bound=0)


def test_a_long_scan_is_spread_over_blocks(model, target):
    x = np.abs(normal(2, 100003))
    x[1, 70000] = np.inf
    total = model.op("CumSum", model.input(x), model.weight(np.int64(1)))
    model.expect(total, np.cumsum(x, 1))
    assert len(model.compile(target)) == 3
    model.check()


def windows(x, size, strides, dilations, pad, fill):
    """The windows over the last axes of `x`, each flattened."""
    x = np.pad(x, [(0, 0)] * 2 + [(pad, pad)] * len(size), constant_values=fill)
    spans = [(n - 1) * d + 1 for n, d in zip(size, dilations, strict=True)]
    steps = [slice(None, None, step) for step in (*strides, *dilations)]
    picked = sliding_window_view(x, spans, range(2, x.ndim))[:, :, *steps]
    return picked.reshape(*picked.shape[: x.ndim], -1)


def slide(model, kind, shape, size, stride=1, dilation=1, pad=0):
    x, rank = normal(*shape), len(size)
    strides, dilations = [stride] * rank, [dilation] * rank
    options = {"kernel_shape": size, "strides": strides, "pads": [pad] * 2 * rank}
    options["dilations"] = dilations
    taps = windows(x, size, strides, dilations, pad, -np.inf if kind == "MaxPool" else 0)
    if kind == "MaxPool":
        return model.op(kind, model.input(x), **options), taps.max(-1)
    if kind == "AveragePool":
        return model.op(kind, model.input(x), count_include_pad=1, **options), taps.mean(-1)
    filters = normal(shape[1], 1, *size)
    result = model.op(kind, model.input(x), model.weight(filters), group=shape[1], **options)
    return result, np.einsum("nc...t,ct->nc...", taps, filters.reshape(shape[1], -1))


def count_tiled(model, target):
    model.compile(target, "--emit-dir", model.folder / "text")
    return sum(path.read_text().count("= stageBox<") for path in model.folder.glob("text/*.hip"))


def test_windows_run_in_tiles(model, target):
    model.expect(*slide(model, "MaxPool", (1, 3, 2501), [8], dilation=3, pad=4))
    model.expect(*slide(model, "MaxPool", (2, 3, 24, 20), [4, 4], pad=1))
    # These taps are too sparse to pay for a box.
    model.expect(*slide(model, "MaxPool", (1, 2, 21, 22, 27), [3, 3, 3], 2, 3, 1))
    model.expect(*slide(model, "AveragePool", (1, 3, 70, 84), [11, 11], 3))
    model.expect(*slide(model, "Conv", (3, 43, 7, 7), [5, 5], pad=2))
    model.expect(*slide(model, "Conv", (1, 5, 30, 28), [7, 7], pad=3))
    # Enough points for strips, whose last overlaps the one before.
    result, expected = slide(model, "Conv", (2, 3, 133, 601), [3, 3])
    residual = normal(*expected.shape)
    model.expect(model.op("Add", result, model.input(residual)), expected + residual)
    assert count_tiled(model, target) == 6
    model.check()


def test_transposes_run_in_tiles(model, target):
    for x, order in [
        (normal(131, 70), (1, 0)),
        (normal(2, 12, 9, 20), (0, 2, 3, 1)),
        (normal(2, 33, 40, 3), (0, 3, 1, 2)),
        (rng.integers(-100, 100, (3, 68, 36)).astype(np.int8), (2, 0, 1)),
        (rng.integers(-(2**40), 2**40, (65, 34)), (1, 0)),
    ]:
        model.expect(model.op("Transpose", model.input(x), perm=order), x.transpose(order))
    assert count_tiled(model, target) >= 4
    model.check(bound=0)


# Only sm_90 has the LDS to park part of a row there.
@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "sm_90"])
def test_a_team_keeps_a_long_row(model, target):
    x = normal(3, 40001)
    x[1, :30000], x[2, 39999] = -np.inf, np.nan
    weights = np.exp(x - x.max(1, keepdims=True))
    model.expect(model.op("Softmax", model.input(x)), weights / weights.sum(1, keepdims=True))
    x = (normal(2, 70000) + 10).astype(np.float32).astype(float)
    norm = model.op("LayerNormalization", model.input(x), model.weight(np.ones(70000)), epsilon=0.0)
    model.expect(norm, (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True))
    assert len(model.compile(target)) == 2
    model.check(bound=3e-6)


def test_long_rows_locate_their_extremes(model, target):
    x = rng.integers(-3, 4, (300, 8)).astype(float)
    x[:, 1], x[:, 2], x[:, 3] = -np.inf, np.inf, rng.choice([0.0, -0.0], 300)
    x[[7, 90, 200], 4] = -np.nan, np.nan, -np.nan
    x[:, 5], x[:, 6] = -np.abs(normal(300)), rng.integers(-50, 50, 300) * 2.0**-149
    source = model.input(x)
    for kind, locate in ("ArgMax", np.argmax), ("ArgMin", np.argmin):
        model.expect(model.op(kind, source, axis=0, keepdims=0), locate(x, 0))
        last = model.op(kind, source, axis=0, keepdims=0, select_last_index=1)
        model.expect(last, 299 - locate(x[::-1], 0))
    model.compile(target)
    model.check(bound=0)


def test_a_large_repeated_input_is_read_in_laps(model):
    x, weights = normal(2, 2**20 + 1024), normal(2**20 + 1024)
    model.expect(model.op("Mul", model.input(x), model.input(weights)), x * weights)
    model.compile("gfx942", "--emit-dir", model.folder / "text")
    assert "kLaps = 2" in next(model.folder.glob("text/*.hip")).read_text()
    model.check()


def test_a_softmax_in_pieces_survives_masked_ones(model):
    x = normal(4, 3 * 4096)
    x[0, :5000], x[1], x[2, 5] = -np.inf, -np.inf, np.inf
    with np.errstate(invalid="ignore"):
        weights = np.exp(x - x.max(1, keepdims=True))
    model.expect(model.op("Softmax", model.input(x)), weights / weights.sum(1, keepdims=True))
    assert len(model.compile("gfx942", FORCE)) == 3
    model.check()

"""Work between the layers of a model that needs no launch, against NumPy in float64."""

import numpy as np
import pytest
from test_kernels import FORCE, convolve, labels, model, normal, seed, softmax, windows

__all__ = ["model", "seed"]


def cut(model, source, axis, start, end):
    return model.op("Slice", source, *(model.weight(np.int64([n])) for n in (start, end, axis)))


def reshape(model, source, *shape):
    return model.op("Reshape", source, model.weight(np.int64(shape)))


def test_roll_is_read_by_the_product(model):
    x, w = normal(7, 9, 24), normal(24, 17)
    rolled = model.input(x)
    for axis, shift in ((0, 2), (1, 5)):
        parts = cut(model, rolled, axis, shift, 99), cut(model, rolled, axis, 0, shift)
        rolled = model.op("Concat", *parts, axis=axis)
    model.expect(model.op("MatMul", rolled, model.weight(w)), np.roll(x, (-2, -5), (0, 1)) @ w)
    assert labels(model.compile("gfx942", FORCE)) == ["gemm"]
    model.check()


def test_pool_is_computed_as_the_product_loads(model):
    x, w = normal(1, 8, 254, 262), normal(17, 8, 1, 1)
    pooled = model.op(
        "MaxPool", model.op("Abs", model.input(x)), kernel_shape=[2, 2], strides=[2, 2]
    )
    expected = convolve(windows(abs(x), (2, 2), 2).max((4, 5)), w)
    model.expect(model.op("Conv", pooled, model.weight(w)), expected)
    assert labels(model.compile("gfx942", FORCE)) == ["gemm"]
    model.check()


def test_transposed_product_keeps_its_epilogue(model, target):
    x, w = normal(2, 11, 45), normal(37, 11)
    product = model.op("MatMul", model.weight(w), model.input(x))
    turned = model.op("Transpose", product, perm=[0, 2, 1])
    model.expect(model.op("Softmax", turned), softmax((w @ x).transpose(0, 2, 1), 2))
    assert labels(model.compile(target)) == ["gemm"]
    model.check(4e-6)


def test_a_third_of_the_sums_is_reduced_in_the_epilogue(model, target):
    x, w = normal(5, 7, 19), normal(19, 3 * 2 * 12)
    product = model.op("MatMul", model.input(x), model.weight(w))
    for part, values in enumerate(np.split(x @ w, 3, axis=2)):
        heads = reshape(model, cut(model, product, 2, 24 * part, 24 * part + 24), 5, 7, 2, 12)
        model.expect(model.op("Softmax", heads), softmax(values.reshape(5, 7, 2, 12), 3))
    assert labels(model.compile(target)) == ["gemm"]
    model.check(4e-6)


def test_lanes_of_ragged_rows_lie_along_an_outer_axis(model):
    x = normal(2, 4, 449, 451)
    padded = model.op("Pad", model.input(x), model.weight(np.int64([0, 0, 1, 2, 0, 0, 1, 0])))
    model.expect(padded, np.pad(x, [(0, 0), (0, 0), (1, 1), (2, 0)]))
    model.compile("gfx1100", "--emit-dir", model.folder)
    assert "storeOne(out0 + (e * 204303 + " in (model.folder / "gfx1100-0.hip").read_text()
    model.check(0)


def test_weighted_sum_of_products_after_a_zero_state(model):
    x, w, decay = normal(3, 2, 21, 16), normal(3, 2, 16, 9), normal(3, 3)
    states = model.op("MatMul", model.input(x), model.weight(w))
    zero = model.op("ConstantOfShape", model.weight(np.int64([3, 1, 21, 9])))
    operands = model.weight(decay), model.op("Concat", zero, states, axis=1)
    total = model.op("Einsum", *operands, equation="bc,bcpn->bpn")
    model.expect(total, np.einsum("bc,bcpn->bpn", decay[:, 1:], x @ w))
    assert labels(model.compile("gfx942", FORCE)) == ["gemm"]
    model.check()


def test_sums_follow_from_the_pieces_of_a_norm(model, target):
    x, w = normal(2, 3, 11, 31), normal(8, 3, 3, 3)
    bias, scale, shift = normal(8) + 30, normal(8), normal(8)
    y = abs(convolve(x, w) + bias[:, None, None])
    groups = y.reshape(2, 4, -1)
    y = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    y = y.reshape(2, 8, -1) * scale[:, None] + shift[:, None]
    source = model.op("Conv", model.input(x), model.weight(w), model.weight(bias))
    affine = model.weight(scale), model.weight(shift)
    norm = model.op("GroupNormalization", model.op("Abs", source), *affine, num_groups=4)
    model.expect(model.op("ReduceSum", norm, model.weight(np.int64([2, 3])), keepdims=0), y.sum(2))
    kernels = model.compile(target, FORCE)
    assert max(kernel["bytes"] for kernel in kernels[1:]) < 4 * y.size
    model.check()


def test_epilogue_goes_on_after_a_crop_and_a_new_axis(model):
    x, w = normal(21, 13), normal(13, 45)
    kept = model.op(
        "Abs", cut(model, model.op("MatMul", model.input(x), model.weight(w)), 1, 2, 44)
    )
    model.expect(model.op("Neg", reshape(model, kept, 21, 1, 42)), -abs(x @ w)[:, None, 2:44])
    assert labels(model.compile("gfx1100")) == ["gemm"]
    model.check()


@pytest.mark.parametrize(("upper", "diagonal"), [(1, 0), (0, 0), (1, 65), (0, -63), (1, -200)])
def test_a_triangle_of_a_product_is_cut_in_its_epilogue(model, target, upper, diagonal):
    a, b = normal(2, 197, 9), normal(2, 9, 203)
    # Tiles that are hidden must not show this, and the others must.
    a[1, 130, 4] = np.inf
    product = model.op("Neg", model.op("MatMul", model.input(a), model.input(b)))
    kept = model.op("Trilu", product, model.weight(np.int64(diagonal)), upper=upper)
    model.expect(kept, (np.triu if upper else np.tril)(-a @ b, diagonal))
    assert labels(model.compile(target)) == ["gemm"]
    model.check()


def test_no_tile_is_skipped_if_the_whole_product_is_an_output_too(model):
    model.matmul(normal(197, 9), normal(9, 203))
    ((name, whole),) = model.expected.items()
    model.expect(model.op("Trilu", name), np.triu(whole))
    assert labels(model.compile("gfx942")) == ["gemm"]
    model.check()

"""Sums that move into a product lose no more than the model's own order does."""

import numpy as np
import pytest
from text_models import normal, text_model  # noqa: F401

# ruff: noqa: F811

ROWS, DEPTH, COLUMNS = 16, 64, 1024
WEIGHTS = np.abs(normal(DEPTH, COLUMNS)) / DEPTH
DATA = normal(ROWS, DEPTH) + np.float32(1000)
PRODUCT = DATA.astype(np.float64) @ WEIGHTS


def summed(text_model, steps, inputs, **constants):
    ports = ", ".join(f"float{list(value.shape)} {name}" for name, value in inputs.items())
    text = f"g ({ports}) => (y) {{ p = MatMul(x, w) {steps} y = ReduceSum<keepdims = 0>(t, axes) }}"
    model = text_model(text, axes=[1], **constants)
    labels = [kernel["label"] for kernel in model.compile()]
    return model.run(**inputs)["y"], labels


@pytest.mark.parametrize("step", ["t = Sub(p, mean)", "d = Sub(mean, p) t = Neg(d)"])
def test_a_shift_that_cancels_the_product(text_model, step):
    mean = 1000 * WEIGHTS.sum(0)
    sums, labels = summed(text_model, step, {"x": DATA}, w=WEIGHTS, mean=mean)
    assert labels == ["gemv"]
    np.testing.assert_allclose(sums, (PRODUCT - mean).sum(1), rtol=1e-6)


def test_weights_whose_sum_overflows(text_model):
    large, small = np.float32(2.0**126), np.float32(2.0**-100)
    sums, labels = summed(text_model, "t = Identity(p)", {"x": DATA * small}, w=WEIGHTS * large)
    assert labels == ["gemv"]
    np.testing.assert_allclose(sums, PRODUCT.sum(1) * 2.0**26, rtol=1e-6)


def test_residuals_cancel_before_they_are_summed(text_model):
    # Each product is exact in fp32, and a sum of them is not.
    x, w = np.round(DATA), np.round(WEIGHTS * 4096)
    inputs = {"x": x, "wanted": x @ w - 1}
    sums, _ = summed(text_model, "t = Sub(p, wanted)", inputs, w=w)
    assert sums.tolist() == [COLUMNS] * ROWS

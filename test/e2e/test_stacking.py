"""Convolutions with few filters, large enough that neighbouring results are stacked."""

import numpy as np
import pytest
from text_models import normal, text_model  # noqa: F401

SIDE = 35


@pytest.mark.parametrize(
    ("nodes", "filters"),
    [
        ("y = Conv<pads = [1, 0, 1, 1, 2, 1]>(x, w)", (8, 2)),
        ("c = ConvTranspose(x, w)\ny = Softmax<axis = 1>(c)", (2, 8)),
    ],
)
def test_an_infinity_reaches_only_the_results_that_read_it(text_model, nodes, filters):  # noqa: F811
    weights = normal(*filters, 3, 3, 3) / 8
    model = text_model(
        f"g (float[1, 2, {SIDE}, {SIDE}, {SIDE}] x) => (float[1, 8, d, h, w] y) {{ {nodes} }}",
        w=weights,
    )
    kernel = model.compile()[0]
    x = normal(1, 2, SIDE, SIDE, SIDE)
    x[0, 1, 7, 12, 20] = np.inf
    model.check([x])
    # Padded taps count as arithmetic.
    assert kernel["flops"] > 1.3 * 2 * weights.size * (SIDE + 2) ** 3

"""Ranges where a size may be 0 or 1, and operators that only pass a ranged batch through."""

import numpy as np
import pytest
from text_models import normal, text_model  # noqa: F401

# ruff: noqa: F811


def test_a_bucket_takes_no_sizes_that_the_outputs_shapes_do_not_hold_for(text_model):
    model = text_model(
        "g (float[a, 2] x, float[b, 2] z) => (float[?, 2] y) { y = Add(x, z) }",
        *["--dim", "a=1..4", "--dim", "b=1..4"],
    )
    model.compile()
    for rows in (1, 3):
        x, z = normal(rows, 2), normal(rows, 2, seed=1)
        np.testing.assert_array_equal(model.run(x=x, z=z)["y"], x + z)
    for a, b in [(1, 3), (3, 1)]:
        assert "a and b differ" in model.run(expect=2, x=normal(a, 2), z=normal(b, 2))
    said = model.rocm_graph("verify", model.path, *model.flags, "--ir-only").stdout
    assert "at a=1, b=4: with ranges, node 'y': sizes a and b differ" in said
    assert "PASS" in said


def test_a_squeeze_in_a_branch_and_a_cache_of_one_say_what_to_change(text_model):
    branches = "then_branch = t () => (r) { r = Squeeze(x, z) }, else_branch = e () => (x) {}"
    squeeze = f"g (float[n, 3] x, bool c) => (y) {{ y = If(c)<{branches}> }}"
    append = "g (float[1, n, 4] x, float[1, 1, 4] t) => (y) { y = Concat<axis = 1>(x, t) }"
    for model, remedy in [
        (text_model(squeeze, "--dim=n=1..4", z=[0]), "give its dimension one size"),
        (text_model(append, "--dim=n=0..1", "--cache-in-place"), "holds two steps or more"),
    ]:
        assert remedy in model.rocm_graph("verify", model.path, *model.flags, expect=2).stderr


@pytest.mark.parametrize("buckets", ["1", "2"])
def test_the_first_row_of_an_axis_that_may_be_empty_broadcasts(text_model, buckets):
    model = text_model(
        """g (float[n, 2] x) => (float[n, 2] y) {
          first = Slice(x, zero, one)
          y = Sub(first, x)
        }""",
        *["--dim", "n=0..5", "--buckets", buckets],
        zero=[0],
        one=[1],
    )
    model.check(*([normal(rows, 2)] for rows in (3, 1, 0)))


@pytest.mark.parametrize(
    ("node", "shape"),
    [
        ("y = STFT(x, step, window)", [16, 1]),
        # Too long for one matrix.
        ("y = DFT<axis = 1, inverse = 1>(x)", [512, 2]),
        ("y, at = TopK(x, one)", [1]),
    ],
)
def test_rows_on_their_own(text_model, node, shape):
    outputs = "float[] y, int64[] at" if "at =" in node else "float[] y"
    model = text_model(
        f"g (float[n, {', '.join(map(str, shape))}] x) => ({outputs}) {{ {node} }}",
        *["--dim", "n=1..3", "--buckets", "1"],
        step=4,
        window=normal(8),
        one=[1],
    )
    model.check([normal(2, *shape)])


def test_an_index_made_from_padding_fails_no_run(text_model):
    """One kernel finds the pivots, and the concatenation picks them over the whole bucket."""
    model = text_model(
        """g (float[n, 8] x) => (float[] y) {
          bent = Tanh(x)
          product = MatMul(bent, w)
          matrices = Reshape(product, shape)
          determinants = Det(matrices)
          y = Concat<axis = 0>(ends, determinants, ends)
        }""",
        *["--dim", "n=1..4", "--buckets", "1"],
        w=normal(8, 1),
        shape=[0, 1, 1],
        ends=normal(5),
    )
    model.check(*([normal(rows, 8)] for rows in (1, 3, 4)))

"""One package for a range of sizes: its buckets, what they share, and the commands on it."""

import json
import os

import numpy as np
import pytest
from text_models import normal, text_model  # noqa: F401

# ruff: noqa: F811

LAYER = """g (float[batch, length, 24] x, float[batch, length] bias)
    => (float[batch, length, 40] y, float[batch] total) {
  product = MatMul(x, w)
  y = Relu(product)
  total = ReduceSum<keepdims = 0>(bias, last)
}"""


def layer(text_model, *flags):
    return text_model(LAYER, *flags, w=normal(24, 40), last=[1])


def inspect(model):
    return json.loads(model.rocm_graph("inspect", model.package, "--json").stdout)


def test_a_package_runs_at_any_size_in_its_ranges(text_model):
    model = layer(text_model, "--dim", "batch=1..3", "--dim", "length=0..70", "--buckets", "5")
    model.compile()
    facts = inspect(model)
    assert facts["dimensions"] == {"batch": {"min": 1, "max": 3}, "length": {"min": 0, "max": 70}}
    assert facts["outputs"][0]["sizes"] == ["batch", "length", "40"]
    assert len(facts["buckets"]) == 5
    assert facts["weight_bytes"] == 24 * 40 * 4

    for batch, length in [(1, 1), (2, 0), (1, 33), (2, 7), (3, 70)]:
        x, bias = normal(batch, length, 24), normal(batch, length)
        outputs = model.run(x=x, bias=bias)
        np.testing.assert_allclose(outputs["y"], np.maximum(x @ normal(24, 40), 0), atol=1e-5)
        np.testing.assert_allclose(outputs["total"], bias.sum(1), atol=1e-5)

    error = model.run(expect=2, x=normal(4, 5, 24), bias=normal(4, 5))
    assert "input 'x': dimension 'batch' is 4, but the package allows 1 to 3" in error
    error = model.run(expect=2, x=normal(2, 5, 24), bias=normal(2, 6))
    assert "'length' is 5 in input 'x', but 6 in input 'bias'" in error


def test_verify_checks_each_bucket_at_its_ends(text_model, rocm_graph, target):
    model = layer(text_model)
    flags = ["--dim", "batch=2", "--dim", "length=1..130", "--emulate", "--target", target]
    lines = rocm_graph("verify", model.path, *flags).stdout
    for length in (1, 2, 32, 33, 130):
        assert f"PASS {model.path} at length={length}:" in lines
    lines = rocm_graph("verify", model.path, *flags, "--at", "length=13", "--ir-only").stdout
    assert "at length=13:" in lines and lines.endswith("\n1 passed, 0 failed\n")


def test_buckets_prepare_a_weight_once(text_model):
    def compiled(size):
        model = text_model(
            """g (float[n, 8] x) => (float[n, 8] y) {
              scale = Exp(w)
              y = Mul(x, scale)
            }""",
            *["--dim", f"n={size}"],
            w=normal(8),
        )
        model.compile()
        return model

    model = compiled("1..256")
    ranged, fixed = inspect(model), inspect(compiled(256))
    assert len(ranged["buckets"]) > 2
    assert ranged["prepared_bytes"] == fixed["prepared_bytes"] > 0
    assert len(ranged["prepare_kernels"]) == len(fixed["prepare_kernels"])
    x = normal(37, 8)
    np.testing.assert_allclose(model.run(x=x)["y"], x * np.exp(normal(8)), rtol=1e-6)


def test_buckets_that_slice_a_product_differently_share_its_packed_weights(text_model):
    weights = normal(1024, 256)
    weights[3] *= 1e6
    model = text_model(
        "g (float[n, 1024] x) => (float[n, 256] y) { y = MatMul(x, w) }",
        *["--dim", "n=40..40000", "--buckets", "2"],
        w=weights,
    )
    model.compile()
    facts = inspect(model)
    few, many = (bucket["kernels"] for bucket in facts["buckets"])
    assert few[-1]["skeleton"] != "contract" == many[-1]["skeleton"], "only the first has slices"
    assert weights.nbytes < facts["prepared_bytes"] < 1.1 * weights.nbytes
    x = normal(41, 1024)
    x[:, 3] = 0
    np.testing.assert_allclose(model.run(x=x)["y"], x.astype(np.float64) @ weights, atol=1e-4)


def test_attention_under_a_mask_of_bools_needs_no_scratch(text_model):
    model = text_model(
        """g (float[192, 64, 64] q, float[192, 64, keys] k, float[192, keys, 64] v,
              bool[192, 1, keys] seen) => (float[192, 64, 64] y) {
          dots = MatMul(q, k)
          bias = Where(seen, zero, lowest)
          scores = Add(dots, bias)
          shares = Softmax(scores)
          y = MatMul(shares, v)
        }""",
        *["--dim", "keys=2..1087", "--buckets", "1"],
        zero=0.0,
        lowest=-3e38,
    )
    assert "attention" in [kernel["skeleton"] for kernel in model.compile()]


def test_the_length_of_a_cache_is_not_cut(text_model):
    model = text_model(
        """g (float[new, 8] x, float[past, 8] cache) => (float[?, 8] grown) {
          keys = MatMul(x, w)
          grown = Concat<axis = 0>(cache, keys)
        }""",
        *["--dim", "new=1..4", "--dim", "past=0..500"],
        w=normal(8, 8),
    )
    model.compile()
    ranges = [bucket["dimensions"] for bucket in inspect(model)["buckets"]]
    assert [bucket["new"]["max"] for bucket in ranges] == [1, 4]
    assert all(bucket["past"] == {"min": 0, "max": 500} for bucket in ranges)
    for new, past in [(1, 0), (3, 17)]:
        x, cache = normal(new, 8), normal(past, 8, seed=1)
        grown = model.run(x=x, cache=cache)["grown"]
        np.testing.assert_allclose(grown, np.concatenate([cache, x @ normal(8, 8)]), atol=1e-5)


def test_sizes_that_the_model_cannot_combine_are_refused(text_model):
    model = text_model(
        """g (float[a, 2] x, float[b, 3] z) => (float[?, 5] y) { y = Concat<axis = 1>(x, z) }""",
        *["--dim", "a=1..4", "--dim", "b=1..4"],
    )
    model.compile()
    for rows in (1, 3):
        x, z = normal(rows, 2), normal(rows, 3)
        np.testing.assert_array_equal(model.run(x=x, z=z)["y"], np.hstack([x, z]))
    for a, b in [(1, 3), (2, 3)]:
        assert "a and b differ" in model.run(expect=2, x=normal(a, 2), z=normal(b, 3))


def test_a_range_with_a_size_that_depends_on_data(text_model, rocm_graph):
    model = text_model(
        """g (float[n, 3] x) => (int64[2, ?] at, float[n, 3] y) {
          y = Relu(x)
          at = NonZero(y)
        }"""
    )
    rocm_graph("verify", model.path, "--dim", "n=1..9", "--emulate")


def test_the_far_end_of_a_range_need_not_fit_in_memory(text_model):
    model = text_model(
        """g (float[n, 4] x) => (float[n, 4] y) {
          turned = Transpose(x)
          pairs = MatMul(x, turned)
          squares = MatMul(pairs, pairs)
          y = MatMul(squares, x)
        }""",
        *["--dim", "n=1..1000000", "--buckets", "2"],
    )
    model.compile()
    assert inspect(model)["arena_bytes"] > 10**12
    x = normal(1, 4)
    np.testing.assert_allclose(model.run(x=x)["y"], (x @ x.T) ** 2 @ x, rtol=1e-5)


def test_bench_times_a_package_at_a_chosen_size(text_model, rocm_graph, tools, monkeypatch):
    model = text_model("g (float[n, 8] x) => (float[n, 8] y) { y = Relu(x) }", "--dim", "n=1..9")
    model.compile()
    monkeypatch.setenv("LD_LIBRARY_PATH", os.fspath(tools.parent / "test" / "mock-gpu"))

    def sizes(*flags):
        return json.loads(rocm_graph("bench", model.package, "--json", *flags).stdout)["sizes"]

    assert sizes() == {"n": 9}
    assert sizes("--dim", "n=5", "--kernels") == {"n": 5}
    assert "'n' is 10" in rocm_graph("bench", model.package, "--dim", "n=10", expect=2).stderr
    assert "are: n" in rocm_graph("bench", model.package, "--dim", "m=1", expect=2).stderr


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        (["tune", "--static", "--target", "gfx942"], "give --dim length=N"),
        (["verify", "--sample-blocks"], "give --dim without a range"),
        (["verify", "--at", "length=9"], "'length' is 9"),
    ],
)
def test_what_a_range_does_not_suit_is_refused(text_model, rocm_graph, command, complaint):
    flags = ["--dim", "batch=2", "--dim", "length=1..8"]
    assert complaint in rocm_graph(*command, layer(text_model).path, *flags, expect=2).stderr

"""Models in 16 bits keep their activations in 16 bits, and compute what NumPy does."""

import json

import numpy as np
import pytest
from test_types import Graph

HALF = np.float16


@pytest.fixture
def graph(rocm_graph, tmp_path):
    return Graph(rocm_graph, tmp_path)


def draw(*shape, scale=1.0, seed=0):
    return (np.random.default_rng([seed, *shape]).standard_normal(shape) * scale).astype(HALF)


def rounded(x):
    return x.astype(HALF).astype(float)


def labels_of(graph):
    package = json.loads(graph.rocm_graph("inspect", graph.package, "--json").stdout)
    return [kernel["label"].removesuffix("_wgmma") for kernel in package["kernels"]]


def emits(graph, text):
    return any(text in path.read_text() for path in graph.folder.rglob("*.hip"))


def convolve(x, w, stride=1):
    pad = w.shape[-1] // 2
    padded = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, w.shape[2:], (2, 3))
    return np.einsum("nchwij,fcij->nfhw", windows[:, :, ::stride, ::stride], w.astype(float))


@pytest.mark.parametrize(("target", "channels"), [("gfx942", 24), ("sm_90", 24), ("gfx1100", 20)])
def test_a_residual_block(graph, target, channels):
    """With 20 channels there are no whole chunks to store."""
    x = draw(2, 8, 9, 7)
    shapes = [(channels, 8, 1, 1), (channels, channels, 3, 3), (16, channels, 3, 3)]
    first, second, third = (draw(*shape, scale=0.1) for shape in shapes)
    a = graph.op("Relu", graph.op("Conv", graph.input(x), graph.weight(first)))
    b = graph.op("Conv", a, graph.weight(second), pads=[1] * 4)
    c = graph.op("Relu", graph.op("Add", b, a))
    y = graph.op("Conv", c, graph.weight(third), pads=[1] * 4, strides=[2, 2])
    graph.save([y], opset=20)
    got = graph.run("--force-rewrites", target=target)[y]

    a = rounded(np.maximum(convolve(x.astype(float), first), 0))
    want = convolve(rounded(np.maximum(convolve(a, second) + a, 0)), third, stride=2)
    np.testing.assert_allclose(got, want, rtol=2**-10, atol=2e-4)
    assert emits(graph, "kInterleave = 8") == (channels % 8 == 0)


@pytest.mark.parametrize(("target", "tokens"), [("gfx942", 77), ("sm_90", 150), ("gfx1100", 40)])
def test_an_attention_layer(graph, target, tokens):
    """As exporters write it: queries and keys are scaled, and a bias lies across its rows."""
    heads, depth = 2, 24
    x, table = draw(1, tokens, 48), draw(tokens, tokens, heads)
    weights = [draw(48, 48, scale=0.15, seed=seed) for seed in range(4)]
    scale = HALF(depth**-0.25)
    rows, split = graph.input(x), graph.weight(np.int64([1, tokens, heads, depth]))

    def project(index, order):
        product = graph.op("MatMul", rows, graph.weight(weights[index]))
        return graph.op("Transpose", graph.op("Reshape", product, split), perm=order)

    queries = graph.op("Mul", project(0, [0, 2, 1, 3]), graph.weight(scale))
    keys = graph.op("Mul", project(1, [0, 2, 3, 1]), graph.weight(scale))
    bias = graph.op("Transpose", graph.op("Abs", graph.weight(table)), perm=[2, 0, 1])
    scores = graph.op("Add", graph.op("MatMul", queries, keys), bias)
    mixed = graph.op("MatMul", graph.op("Softmax", scores), project(2, [0, 2, 1, 3]))
    merged = graph.op("Transpose", mixed, perm=[0, 2, 1, 3])
    merged = graph.op("Reshape", merged, graph.weight(np.int64([1, tokens, 48])))
    y = graph.op("MatMul", merged, graph.weight(weights[3]))
    graph.save([y], opset=20)
    got = graph.run("--force-rewrites", target=target)[y]

    q, k, v = (rounded(x[0].astype(float) @ w).reshape(tokens, heads, depth) for w in weights[:3])
    powers = np.exp(np.einsum("qhd,khd->qkh", q, k) * float(scale) ** 2 + np.abs(table))
    mixed = np.einsum("qkh,khd->qhd", powers / powers.sum(1, keepdims=True), v)
    want = rounded(mixed).reshape(1, tokens, 48) @ weights[3]
    # The kernel rounds the softmax's weights too.
    np.testing.assert_allclose(got, want, atol=2**-10 * np.abs(want).max())
    assert emits(graph, "kExactHalves = 1")
    assert labels_of(graph).count("gemm") == 2


def test_what_is_cast_to_fp32_multiplies_in_fp32(graph):
    """The same tensor is a factor of a 16-bit product too."""
    x = draw(40, 32)
    half = graph.op("Mul", graph.input(x), graph.weight(HALF(0.3)))
    wide = graph.op("Cast", half, to=1)
    weights = graph.op("Softmax", graph.op("MatMul", wide, graph.op("Transpose", wide)))
    y = graph.op("MatMul", weights, wide)
    graph.save([y, graph.op("MatMul", half, graph.weight(draw(32, 16)))], opset=20)
    got = graph.run("--force-rewrites")[y]

    exact = rounded(x.astype(float) * float(HALF(0.3)))
    powers = np.exp(exact @ exact.T)
    np.testing.assert_allclose(got, powers / powers.sum(1, keepdims=True) @ exact, atol=1e-5)


def test_an_fp32_tensor_stays_whole_beside_its_cast(graph):
    x = draw(40, 32).astype(np.float32)
    wide = graph.op("Mul", graph.input(x), graph.weight(np.float32(1 / 3)))
    product = graph.op("MatMul", graph.op("Cast", wide, to=10), graph.weight(draw(32, 16)))
    y = graph.op("Neg", wide)
    graph.save([y, product], opset=20)
    np.testing.assert_array_equal(graph.run()[y], -(x * np.float32(1 / 3)))

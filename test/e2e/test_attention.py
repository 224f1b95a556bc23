"""The attention skeleton on the emulator, against NumPy in float64."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper
from test_kernels import FORCE, describe, labels, model, normal, seed

__all__ = ["model", "seed"]

TARGETS = ["gfx942", "gfx1100", "sm_90"]
# Rounding a score alone moves its weight by about 1e-7 times the score.
BOUNDS = {"fp32": 1.5e-6, "tf32": 2e-3}


def band(queries, keys, lower, upper):
    offsets = np.arange(keys) - np.arange(queries)[:, None]
    return (offsets >= lower) & (offsets <= upper)


def softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def attend(model, q, k, v, *, keep=None, bias=None, relu=False, guard=False, scale=None):
    """Builds one attention, and returns its name and its expected value."""
    scale = float(np.float32(scale or q.shape[-1] ** -0.5))
    q, k, v = (x.astype(np.float32).astype(float) for x in (q, k, v))
    dots = model.op("Einsum", model.input(q), model.input(k), equation="bmk,bnk->bmn")
    name = model.op("Mul", dots, model.weight(scale))
    with np.errstate(invalid="ignore", over="ignore"):
        scores = np.einsum("bmk,bnk->bmn", q, k) * scale
        if bias is not None:
            name, scores = model.op("Add", name, model.input(bias)), scores + bias
        if keep is not None:
            name = model.op("Where", model.weight(keep), name, model.weight(-np.inf))
            scores = np.where(keep, scores, -np.inf)
        name = model.op("Relu" if relu else "Softmax", name)
        weights = np.maximum(scores, 0) if relu else softmax(scores)
        if guard:
            name = model.op("Where", model.op("IsNaN", name), model.weight(0.0), name)
            weights = np.nan_to_num(weights)
        terms = weights[..., None] * v[:, None]
        expected = (terms if keep is None else np.where(keep[..., None], terms, 0)).sum(2)
        expected[np.isnan(weights).any(-1)] = np.nan
    return model.op("MatMul", name, model.input(v)), expected


def operands(batch, queries, keys, depth, columns=None):
    return (
        normal(batch, queries, depth),
        normal(batch, keys, depth),
        normal(batch, keys, columns or depth),
    )


def check(model, target, precision="fp32"):
    kernels = model.compile(target, FORCE, "--precision", precision)
    assert labels(kernels) == ["attention"] * len(model.expected)
    assert not any(kernel["scratch_bytes"] for kernel in kernels if target != "sm_90")
    model.check(BOUNDS[precision])


@pytest.mark.parametrize(
    ("target", "precision"), [*((target, "fp32") for target in TARGETS), ("gfx1100", "tf32")]
)
def test_odd_sizes(model, target, precision):
    model.expect(*attend(model, *operands(2, 150, 150, 40), keep=band(150, 150, -150, 0)))
    if target == "gfx1100":
        q, k, v = operands(1, 70, 203, 16, 20)
        model.expect(*attend(model, abs(q), k + 0.5, v, keep=band(70, 203, 90, 131), relu=True))
    else:
        model.expect(*attend(model, *operands(3, 49, 49, 19, 7), bias=normal(3, 49, 49)))
    check(model, target, precision)


@pytest.mark.parametrize(
    ("target", "relu"), [*((target, False) for target in TARGETS), ("gfx942", True)]
)
def test_wide_and_special_values(model, target, relu):
    """Each batch is a case of its own."""
    q, k, v = operands(10, 5, 140, 16)
    q[0, :, :8] *= 1e10
    k[0, :, :8] *= 1e-10
    v[1] *= np.logspace(-20, 20, 16)
    # The first tile misleads about the scales.
    k[2, :130] *= 1e-3
    v[2, :130] = 0
    # Huge elements have no weight.
    k[3, 139], v[4, 139, 3] = 1e12, 1e12
    v[5, 3, 2], v[5, 4, 5], v[5, 139] = np.inf, np.nan, np.nan
    q[6, 1, 0], q[6, 2] = np.nan, 0
    k[7, 7, 0] = -np.inf
    v[8] *= 1e33
    q[9], k[9] = q[9] * 1e30, k[9] * 1e-30
    model.expect(*attend(model, q, k, v, keep=band(5, 140, -5, 134), relu=relu))
    check(model, target)


def test_each_column_is_accurate_beside_a_huge_element_without_weight(model):
    q, k, v = operands(1, 5, 140, 16)
    v += 4
    v[0, 139, 3] = 1e7
    bias = np.where(np.arange(140) == 139, -np.inf, 0)
    name, expected = attend(model, q, k, v, bias=bias)
    model.expect(model.op("Unsqueeze", name, model.weight([3])), expected[..., None])
    check(model, "gfx942")


def test_rows_without_keys(model):
    lowest = float(np.finfo(np.float32).min)
    bias = np.zeros((1, 6, 150))
    bias[0, 0], bias[0, 1, :140], bias[0, 2, :140], bias[0, 3] = -np.inf, -np.inf, lowest, lowest
    bias[0, 4, 9] = np.inf
    for guard in (False, True):
        model.expect(*attend(model, *operands(1, 6, 150, 16), bias=bias, guard=guard))
    check(model, "gfx942")


def test_many_keys_of_one_sign(model):
    """A matrix unit's rounding would add up here."""
    q, k, v = operands(1, 3, 4096, 16)
    model.expect(*attend(model, q / 8, k, abs(v) + 1))
    check(model, "sm_90")


def test_heads_that_share_keys_with_rows_before_the_first(model):
    q, k, v, keep = normal(3, 50, 16), normal(20, 16), normal(20, 8), band(50, 20, -50, -30)
    dots = model.op("Einsum", model.input(q / 4), model.input(k), equation="hmk,nk->hmn")
    weights = model.op(
        "Softmax", model.op("Where", model.weight(keep), dots, model.weight(-np.inf))
    )
    with np.errstate(invalid="ignore"):
        expected = softmax(np.where(keep, q / 4 @ k.T, -np.inf)) @ v
    name = model.op("Einsum", model.input(v), weights, equation="nc,hmn->mhc")
    model.expect(name, expected.transpose(1, 0, 2))
    check(model, "gfx942")


def test_onnx_attention_with_grouped_heads(rocm_graph, tmp_path):
    shapes = {"q": (1, 4, 37, 16), "k": (1, 2, 37, 16), "v": (1, 2, 37, 16)}
    inputs = [describe(name, np.zeros(shape)) for name, shape in shapes.items()]
    inputs.append(describe("mask", np.zeros((37, 37), bool)))
    node = helper.make_node("Attention", [*shapes, "mask"], ["y"], is_causal=1, softcap=2.0)
    graph = helper.make_graph([node], "attention", inputs, [describe("y", np.zeros(shapes["q"]))])
    source, package = tmp_path / "model.onnx", tmp_path / "model.rxp"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)]), source)
    rocm_graph("compile", source, "--target", "gfx942", "-o", package)
    assert "attention" in labels(
        json.loads(rocm_graph("inspect", package, "--json").stdout)["kernels"]
    )
    rocm_graph("verify", source, "--target", "gfx942")


def test_sampled_blocks_of_a_launch_that_fills_the_gpu(model):
    """Only such a launch has blocks whose waves take turns."""
    q, k, v = (model.input(np.broadcast_to(np.float32(0), (1024, 500, 96))) for _ in range(3))
    dots = model.op("Einsum", q, k, equation="bmk,bnk->bmn")
    keep = model.weight(band(500, 500, -500, 0))
    weights = model.op("Softmax", model.op("Where", keep, dots, model.weight(-np.inf)))
    model.expect(model.op("MatMul", weights, v), model.inputs[q])
    model.compile("gfx942", "--emit-dir", model.folder)
    assert "kAlternates = 1" in (model.folder / "gfx942-0.hip").read_text()
    flags = ["--target", "gfx942", "--sample-blocks", "--counters"]
    assert " 0 conflicts" in model.rocm_graph("verify", model.folder / "model.onnx", *flags).stdout


def check_thin(model, target):
    """Returns the kernels' text."""
    kernels = model.compile(target, "--emit-dir", model.folder)
    assert labels(kernels) == ["attention"] * len(model.expected)
    assert not any(kernel["scratch_bytes"] for kernel in kernels if target != "sm_90")
    model.check(BOUNDS["fp32"])
    text = "".join(path.read_text() for path in model.folder.glob("*.hip"))
    assert text.count("ThinAttention<Config> block") == len(model.expected)
    return text


@pytest.mark.parametrize("target", TARGETS)
def test_few_queries(model, target):
    model.expect(*attend(model, *operands(2, 1, 1500, 64), bias=normal(2, 1, 1500)))
    model.expect(*attend(model, *operands(3, 5, 203, 19, 7), keep=band(5, 203, 90, 131)))
    assert "exchange, fault" in check_thin(model, target)


def test_one_query_on_special_values(model):
    q, k, v = operands(8, 1, 700, 16)
    lowest = float(np.finfo(np.float32).min)
    bias = np.zeros((8, 1, 700))
    bias[0], bias[1, :, :690], bias[2], bias[3, :, 9] = -np.inf, -np.inf, lowest, np.inf
    v[4, 699, 2], v[4, 4, 5] = np.inf, np.nan
    q[5], k[5] = q[5] * 1e30, k[5] * 1e-30
    v[6] *= np.logspace(-20, 20, 16)
    k[7, 600, 0] = np.nan
    for guard in (False, True):
        model.expect(*attend(model, q, k, v, bias=bias, guard=guard))
    check_thin(model, "gfx942")


def test_repeated_heads_become_rows_of_one_block(model):
    q, (k, v) = normal(6, 1, 16), (normal(2, 1, 90, 16) for _ in range(2))

    def repeated(x):
        wide = model.op("Expand", model.input(x), model.weight([2, 3, 90, 16]))
        return model.op("Reshape", wide, model.weight([6, 90, 16]))

    dots = model.op("Einsum", model.input(q), repeated(k), equation="bmk,bnk->bmn")
    name = model.op("MatMul", model.op("Softmax", dots), repeated(v))
    k, v = (np.repeat(x[:, 0], 3, 0).astype(float) for x in (k, v))
    model.expect(name, softmax(q @ k.transpose(0, 2, 1)) @ v)
    assert "kQueries = 3;" in check_thin(model, "gfx942")

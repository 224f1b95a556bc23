"""Errors that a bound on one product's norm does not show, against NumPy in float64."""

import numpy as np
import onnx
import pytest
from onnx import helper
from test_kernels import FORCE, convolve, labels, model, normal, rng, seed

__all__ = ["model", "seed"]


def outputs(model):
    model.run()
    return [np.load(model.folder / "outputs" / f"{name}.npy") for name in model.expected]


def test_split_products_hardly_shrink_on_a_unit_that_truncates(model):
    """A bias adds up over layers, where random errors do not. In plain order it is 4e-7."""
    model.matmul(normal(32, 768), normal(768, 64))
    x, w = normal(1, 64, 10, 10), normal(32, 64, 3, 3)
    model.expect(model.op("Conv", model.input(x), model.weight(w)), convolve(x, w))
    model.matmul(normal(768, 256), normal(256, 512))
    kernels = [kernel["label"] for kernel in model.compile("sm_90", FORCE)]
    assert {"gemm", "conv_wgmma", "gemm_wgmma"} <= set(kernels)
    bounds = [0.8e-7, 1.2e-7, 3.3e-7]
    for got, want, bound in zip(outputs(model), model.expected.values(), bounds, strict=True):
        assert abs(((got - want) * want).sum() / (want * want).sum()) < bound
        assert np.linalg.norm(got - want) < 4e-7 * np.linalg.norm(want)


def test_an_addend_is_held_to_fp32s_bound_with_tf32(model):
    a, b = normal(32, 64) * 2.0**-20, normal(64, 32) * 2.0**17
    a[:, 0], b[0] = 2.0**20, 0
    offset = np.full(32, 2.0**17)
    raised = model.op(
        "Add", model.op("MatMul", model.input(a), model.weight(b)), model.input(offset)
    )
    model.expect(model.op("Sub", raised, model.input(offset)), a @ b)
    model.compile("gfx942", FORCE, "--precision", "tf32")
    np.testing.assert_allclose(*outputs(model), a @ b, atol=2.0**17 * 2.0**-23)


def test_only_a_larger_addend_excuses_a_repair(model):
    # Each row's large element meets zeros, and leaves no range for the others.
    a, b = normal(32, 64) * 2.0**-60, normal(64, 32)
    a[:, 0], b[0] = 1, 0
    a[5, 1] = np.inf
    bias = np.zeros(32)
    bias[:8], bias[8:16] = 1, 2.0**-58
    exact = a @ b

    def product(constant):
        return model.op("MatMul", model.input(a), (model.weight if constant else model.input)(b))

    model.expect(model.op("Add", product(True), model.weight(bias)), exact + bias)
    turned = model.op("Transpose", product(False))
    model.expect(model.op("Add", model.weight(bias), turned), exact.T + bias)
    shared = product(True)
    model.expect(model.op("Add", shared, model.weight(bias)), exact + bias)
    model.expect(shared, exact)
    assert labels(model.compile("gfx942", FORCE)).count("gemm") == 3
    for got, want in zip(outputs(model), model.expected.values(), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-5 * 2.0**-60)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_tf32_keeps_its_bits_among_denormal_halves(model, target):
    a, b = abs(normal(48, 64)) * 2.0 ** -np.arange(48)[:, None], abs(normal(64, 32))
    a[:, 0], b[0] = 1, 0
    model.matmul(a, b)
    model.matmul(a, b, constant=True)
    model.compile(target, FORCE, "--precision", "tf32")
    model.check(2e-3)


def factors(length, dtype):
    """Rows in which some grouping of the factors overflows or vanishes."""
    limits = np.finfo(dtype)
    rows = np.ones((8, length))
    rows[0], rows[0, 3] = 2, 0
    rows[1, ::2], rows[1, 1::2] = 2.0**100, -(2.0**-100)
    rows[2, :4] = limits.smallest_subnormal, limits.max / 4, limits.max / 4, 2.0**-70
    rows[3], rows[3, 0] = 0.5, np.inf
    rows[4, [0, -2, -1]] = limits.tiny * 3, limits.max / 2, 8
    rows[5, [1, length // 2]] = np.inf, 0
    rows[6, :300] = rng.uniform(0.4, 0.9, 300)
    rows[7] = -2
    return rows.astype(dtype)


@pytest.mark.parametrize(("target", "dtype"), [("gfx942", np.float32), ("gfx1100", np.float64)])
def test_products_leave_the_range_only_where_a_running_one_does(
    rocm_graph, tmp_path, target, dtype
):
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    nodes, inputs, flags, expected = [], [], [], {}
    long = factors(100_000, dtype)[[0, 1, 4]]
    cases = [(factors(1301, dtype), 1), (factors(1200, dtype).T.copy(), 0), (long, 1)]
    for i, (x, axis) in enumerate(cases):
        np.save(tmp_path / f"x{i}", x)
        flags += ["--input", f"x{i}={tmp_path}/x{i}.npy"]
        inputs.append(helper.make_tensor_value_info(f"x{i}", kind, x.shape))
        nodes += [
            helper.make_node("Constant", [], [f"axis{i}"], value_int=axis),
            helper.make_node("Constant", [], [f"axes{i}"], value_ints=[axis]),
            helper.make_node("CumProd", [f"x{i}", f"axis{i}"], [f"running{i}"]),
            helper.make_node("ReduceProd", [f"x{i}", f"axes{i}"], [f"total{i}"]),
        ]
        with np.errstate(all="ignore"):
            expected[f"running{i}"] = x.cumprod(axis, np.float64).astype(dtype)
        expected[f"total{i}"] = expected[f"running{i}"].take([-1], axis)
    results = [helper.make_tensor_value_info(name, kind, y.shape) for name, y in expected.items()]
    graph = helper.make_graph(nodes, "products", inputs, results)
    source, package = tmp_path / "model.onnx", tmp_path / "model.rxp"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 26)]), source)
    rocm_graph("compile", source, "--target", target, "-o", package)
    rocm_graph("run", package, "--emulate", *flags, "-o", tmp_path / "outputs")
    limits = np.finfo(dtype)
    for name, want in expected.items():
        got = np.load(tmp_path / "outputs" / f"{name}.npy")
        np.testing.assert_allclose(
            got, want, 40 * limits.eps, limits.smallest_subnormal, err_msg=name
        )

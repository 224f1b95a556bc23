"""Kernels on the emulator against NumPy in float64, at sizes that fit no tile.

Compiling takes most of the time, so each model holds many independent outputs.
"""

import json

import numpy as np
import onnx
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

FORCE = "--force-rewrites"
# Bounds on the relative error of a row. fp16 and tf32 round each operand to 11 bits.
BOUNDS = {"fp32": 1e-6, "tf32": 1e-3, "fp16": 1e-3}
rng = np.random.default_rng()


@pytest.fixture(autouse=True)
def seed():
    rng.bit_generator.state = np.random.default_rng(0).bit_generator.state


def normal(*shape):
    """Float64 values that float32 holds exactly."""
    return rng.standard_normal(shape, np.float32).astype(np.float64)


def narrow(values):
    values = np.asarray(values)
    return values.astype(np.float32) if values.dtype == np.float64 else values


def describe(name, values):
    kind = helper.np_dtype_to_tensor_dtype(narrow(values).dtype)
    return helper.make_tensor_value_info(name, kind, values.shape)


def assert_close(name, actual, expected, bound):
    """Each row on its own, so that a large one cannot hide a small one."""
    assert actual.shape == expected.shape, name
    finite = np.isfinite(narrow(expected))
    np.testing.assert_array_equal(actual[~finite], narrow(expected)[~finite], name)
    actual, expected = np.where(finite, actual, 0), np.where(finite, expected, 0)
    error, size = (np.linalg.norm(np.atleast_1d(x), axis=-1) for x in (actual - expected, expected))
    wrong = ~(error <= bound * size)
    assert not wrong.any(), f"{name}: rows {np.argwhere(wrong)[:4]}, {(error / size)[wrong][:4]}"


class Model:
    def __init__(self, rocm_graph, folder):
        self.rocm_graph, self.folder = rocm_graph, folder
        self.nodes, self.weights, self.inputs, self.expected = [], [], {}, {}

    def input(self, values):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = narrow(values)
        return name

    def weight(self, values):
        self.weights.append(numpy_helper.from_array(narrow(values), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def op(self, kind, *operands, **attributes):
        name = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, operands, [name], name, **attributes))
        return name

    def expect(self, name, values):
        self.expected[name] = np.asarray(values)

    def matmul(self, a, b, *, constant=False):
        product = self.op("MatMul", self.input(a), self.weight(b) if constant else self.input(b))
        with np.errstate(invalid="ignore"):
            self.expect(product, np.einsum("...mk,...kn->...mn", narrow(a), narrow(b), dtype=float))

    def compile(self, target, *flags):
        """Returns the kernels of one call."""
        inputs, outputs = (
            [describe(*item) for item in tensors.items()]
            for tensors in (self.inputs, self.expected)
        )
        graph = helper.make_graph(self.nodes, "kernels", inputs, outputs, self.weights)
        source, self.package = self.folder / "model.onnx", self.folder / "model.rxp"
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), source)
        try:
            self.rocm_graph("compile", source, "--target", target, *flags, "-o", self.package)
        except AssertionError as refusal:
            if "needs NVRTC" in str(refusal):
                pytest.skip("NVRTC is not installed")
            raise
        return json.loads(self.rocm_graph("inspect", self.package, "--json").stdout)["kernels"]

    def run(self, expect=0):
        flags = ["--emulate", "-o", self.folder / "outputs"]
        for name, values in self.inputs.items():
            np.save(self.folder / name, values)
            flags += ["--input", f"{name}={self.folder / name}.npy"]
        return self.rocm_graph("run", self.package, *flags, expect=expect)

    def check(self, bound=BOUNDS["fp32"]):
        self.run()
        for name, expected in self.expected.items():
            assert_close(name, np.load(self.folder / "outputs" / f"{name}.npy"), expected, bound)


@pytest.fixture
def model(rocm_graph, tmp_path):
    return Model(rocm_graph, tmp_path)


def labels(kernels):
    return [kernel["label"].removesuffix("_wgmma") for kernel in kernels]


def windows(x, size, stride):
    return sliding_window_view(x, size, (2, 3))[:, :, ::stride, ::stride]


def convolve(x, w, stride=1, pad=0):
    padded = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    return np.einsum("nchwij,ocij->nohw", windows(padded, w.shape[2:], stride), w)


def convolve_transposed(x, w, stride, pad):
    (batch, _, height, width), (_, filters, size, _) = x.shape, w.shape
    rows, columns = (height - 1) * stride + 1, (width - 1) * stride + 1
    y = np.zeros((batch, filters, rows + size - 1, columns + size - 1))
    for i, j in np.ndindex(size, size):
        tap = np.einsum("nchw,co->nohw", x, w[:, :, i, j])
        y[:, :, i : i + rows : stride, j : j + columns : stride] += tap
    return y[:, :, pad : y.shape[2] - pad, pad : y.shape[3] - pad]


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


@pytest.mark.parametrize("precision", BOUNDS)
@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "sm_90"])
def test_gemm_and_convolution(model, target, precision):
    model.matmul(normal(67, 333), normal(333, 45), constant=True)
    x, w = normal(2, 11, 13, 29), normal(19, 11, 3, 3)
    y = model.op("Conv", model.input(x), model.weight(w), strides=[2, 2], pads=[1] * 4)
    model.expect(y, convolve(x, w, 2, 1))
    assert {"gemm", "conv"} <= set(labels(model.compile(target, FORCE, "--precision", precision)))
    model.check(BOUNDS[precision])


def test_native_fp32_products(model, target):
    model.matmul(normal(3, 21, 37), normal(3, 37, 35))
    model.matmul(normal(1, 131), normal(131, 77), constant=True)
    x, w = normal(2, 3, 17, 23), normal(10, 3, 3, 3)
    model.expect(model.op("Conv", model.input(x), model.weight(w)), convolve(x, w))
    assert sorted(labels(model.compile(target))) == ["conv", "gemm", "gemv"]
    model.check()


@pytest.mark.parametrize(
    ("target", "precision"), [("gfx942", "fp32"), ("gfx1100", "tf32"), ("sm_90", "fp32")]
)
def test_split_operands_keep_the_range_of_fp32(model, target, precision):
    def add(change):
        a, b = normal(19, 43), normal(43, 21)
        change(a, b)
        model.matmul(a, b)

    @add
    def not_finite(a, b):
        a[0, 3], a[1, 5], a[2, 7], a[3, :2], b[9, 4] = np.inf, -np.inf, np.nan, np.inf, np.inf
        b[3, 0] = a[6, 9] = 0

    @add
    def wide_range(a, b):
        a[:, 0::2] *= 1e10
        a[:, 1::2] *= 1e-10
        b[0::2] *= 1e-10
        b[1::2] *= 1e10

    @add
    def outlier_that_meets_zero(a, b):
        a[:, 0], b[0] = 10.0 ** np.arange(19), 0

    @add
    def zero_rows_and_columns(a, b):
        a[::3] = b[:, ::4] = 0

    @add
    def scale_of_each_row(a, b):
        a *= np.logspace(-35, 35, 19)[:, None]

    @add
    def scales_that_cancel(a, b):
        a *= 1e-36
        b *= 1e36

    @add
    def denormals(a, b):
        a *= 1e-41
        b *= 1e20

    @add
    def both_tiny(a, b):
        a *= 1e-17
        b *= 1e-17

    @add
    def both_huge(a, b):
        a *= 1e18
        b *= 1e18

    assert "pack" in labels(model.compile(target, FORCE, "--precision", precision))
    model.check(BOUNDS[precision])


def test_long_sums_of_one_sign_do_not_drift(model):
    model.matmul(abs(normal(9, 65543)), abs(normal(65543, 11)))
    # Depth is sliced along channels, so few of them leave the whole sum to one accumulator.
    x, w = abs(normal(1, 8, 1, 8200)), abs(normal(5, 8, 1, 8193))
    model.expect(model.op("Conv", model.input(x), model.input(w)), convolve(x, w))
    assert "pack" in labels(model.compile("gfx942", FORCE))
    model.check(1.5e-6)


def test_split_depth(model, target):
    model.matmul(normal(17, 4099), normal(4099, 19), constant=True)
    kernels = model.compile(target)
    # The sum of the slices follows the product.
    assert labels(kernels)[-2] == "gemm"
    model.check()


@pytest.mark.parametrize("flags", [[], [FORCE]], ids=["native", "split"])
def test_epilogues_that_reduce(model, flags):
    def conv(filters, height, width, outlier=1.0):
        x, w = normal(2, 8, height + 2, width + 2), normal(filters, 8, 3, 3) / 8
        x[0, 0, 2, 3] = outlier
        return model.op("Conv", model.input(x), model.weight(w)), convolve(x, w)

    name, y = conv(24, 7, 9)
    model.expect(model.op("Softmax", name, axis=1), softmax(y, 1))
    # The outlier leaves split products in doubt, so they are repaired before they are pooled.
    # The second pool leaves out a row and two columns.
    for size, (name, y) in [(2, conv(13, 6, 14, outlier=1e20)), (3, conv(13, 10, 23))]:
        pooled = model.op("MaxPool", name, kernel_shape=[size] * 2, strides=[size] * 2)
        model.expect(pooled, windows(y, (size, size), size).max((4, 5)))

    a, b, scale, bias = normal(37, 50), normal(50, 60), normal(60), normal(60)
    # Without this, forced rewrites would move the norm's mean into the weights.
    name = model.op("Abs", model.op("MatMul", model.input(a), model.weight(b)))
    name = model.op("GroupNormalization", name, *map(model.weight, (scale, bias)), num_groups=5)
    y = abs(a @ b).reshape(37, 5, 12)
    y = (y - y.mean(2, keepdims=True)) / np.sqrt(y.var(2, keepdims=True) + 1e-5)
    model.expect(name, y.reshape(37, 60) * scale + bias)

    kernels = model.compile("gfx942", *flags)
    for output in model.expected:
        assert [k["skeleton"] for k in kernels if output in k["nodes"]] == ["contract"], output
    model.check()


def test_statistics_taken_in_pieces(model):
    def normalize(name, y):
        scale, bias = normal(y.shape[1]), normal(y.shape[1])
        name = model.op("InstanceNormalization", name, model.weight(scale), model.weight(bias))
        y = (y - y.mean((2, 3), keepdims=True)) / np.sqrt(y.var((2, 3), keepdims=True) + 1e-5)
        model.expect(name, y * scale[:, None, None] + bias[:, None, None])

    # The pieces' means differ, so their own variances are not the whole.
    x = narrow(normal(2, 3, 3, 2800) + np.sin(np.arange(2800) / 500)).astype(float)
    normalize(model.input(x), x)
    x, w = normal(2, 8, 8, 44), normal(10, 8, 3, 3) / 8
    name = model.op("Tanh", model.op("Conv", model.input(x), model.weight(w)))
    normalize(name, np.tanh(convolve(x, w)))
    model.compile("gfx942", FORCE)
    model.check()


def test_distance_from_a_finite_centre_can_be_infinite(model):
    x, centre = normal(3, 1, 512), normal(3, 1, 1)
    x[1, 0, 7] = np.inf
    name = model.op("Sub", model.input(x), model.input(centre))
    name = model.op("ReduceSum", model.op("Mul", name, name), model.weight([2]))
    model.expect(name, ((x - centre) ** 2).sum(2, keepdims=True))
    model.compile("gfx942", FORCE)
    model.check()


@pytest.mark.parametrize(("target", "flags"), [("gfx1100", []), ("gfx942", [FORCE])])
def test_strided_transposed_convolution(model, target, flags):
    for size, stride, pad in [(3, 2, 1), (4, 3, 0)]:
        x, w = normal(2, 9, 5, 8), normal(9, 6, size, size)
        # It reaches only its own taps: a padded weight of zero would make NaN of it.
        x[1, 4, 2, 3] = np.inf
        operands = model.input(x), model.weight(w)
        y = model.op("ConvTranspose", *operands, strides=[stride] * 2, pads=[pad] * 4)
        model.expect(y, convolve_transposed(x, w, stride, pad))
    model.compile(target, *flags)
    model.check()


def test_long_reductions_of_prime_length(model, target):
    def add(kind, function, x, axis):
        name = model.op(kind, model.input(x), model.weight([axis]), keepdims=0)
        model.expect(name, function(x, axis))

    add("ReduceSum", np.sum, abs(normal(3, 100003)), 1)
    add("ReduceSum", np.sum, abs(normal(40009, 5)), 0)
    # Padding with zero would win here.
    negative = -1 - abs(normal(3, 65537))
    negative[1, -1], negative[2, -1] = -0.5, np.nan
    add("ReduceMax", np.max, negative, 1)
    assert len(model.compile(target)) == 2 * len(model.expected)
    model.check()


def test_gather_out_of_range_fails_the_run(model):
    table, picks = normal(7, 5), np.array([6, -7, 0, -1])
    indices = model.input(picks)
    model.expect(model.op("Gather", model.input(table), indices), table[picks])
    model.compile("gfx942")
    for wrong in (7, -8, 2**32):
        model.inputs[indices] = np.array([0, 1, wrong, 2])
        assert "out of range" in model.run(expect=2).stderr
        assert not (model.folder / "outputs").exists()
    model.inputs[indices] = picks
    model.check(0)


def test_empty_tensors(model):
    empty, full = normal(3, 0), normal(3, 2)
    x, last = model.input(empty), model.weight([1])
    model.expect(model.op("Relu", x), empty)
    model.expect(model.op("Softmax", x), empty)
    model.expect(model.op("ReduceSum", x, last), np.zeros((3, 1)))
    model.expect(model.op("ReduceMax", x, last), np.full((3, 1), -np.inf))
    model.expect(model.op("Concat", x, model.input(full), x, axis=1), full)
    model.matmul(empty, normal(0, 4))
    model.matmul(normal(0, 9), normal(9, 4), constant=True)
    model.compile("gfx942")
    model.check(0)

"""Narrow formats against ml_dtypes, and float64 functions against NumPy, on the emulator."""

import json
import math

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

INTEGERS = ["int2", "uint2", "int4", "uint4"]
FLOAT8S = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
FLOATS = ["float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn", *FLOAT8S]
POWER = "float8_e8m0fnu"
NARROW = [*INTEGERS, *FLOATS, POWER]


def type_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    """Builds a model whose tensors keep their types, and runs it as a package."""

    def __init__(self, rocm_graph, folder):
        self.rocm_graph, self.folder = rocm_graph, folder
        self.nodes, self.weights, self.inputs, self.expected = [], [], {}, {}
        self.source, self.package = folder / "model.onnx", folder / "model.rxp"

    def input(self, values):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = np.asarray(values)
        return name

    def weight(self, values):
        self.weights.append(numpy_helper.from_array(np.asarray(values), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def op(self, kind, *operands, **attributes):
        domain, _, kind = kind.rpartition(".")
        name = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, operands, [name], domain=domain, **attributes))
        return name

    def save(self, outputs, opset=28):
        inputs = [
            helper.make_tensor_value_info(name, type_of(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "types", inputs, results, self.weights)
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), self.source)

    def compile(self, *flags, target):
        files = "--emit-dir", self.folder / "code", "-o", self.package
        self.rocm_graph("compile", self.source, "--target", target, *flags, *files)

    def run(self, *flags, target="gfx942"):
        """Compiles what was saved, and returns its outputs by name."""
        self.compile(*flags, target=target)
        feeds = []
        for name, x in self.inputs.items():
            is_narrow = x.dtype.name in NARROW
            np.save(self.folder / name, x.view([(x.dtype.name, "u1")]) if is_narrow else x)
            feeds += ["--input", f"{name}={self.folder / name}.npy"]
        self.rocm_graph("run", self.package, "--emulate", "-o", self.folder / "outputs", *feeds)
        outputs = {path.stem: np.load(path) for path in (self.folder / "outputs").iterdir()}
        return {
            name: y.view(y.dtype.names[0] if y.dtype.names else "bfloat16")
            if y.dtype.kind == "V"
            else y
            for name, y in outputs.items()
        }

    def check_exactly(self):
        self.save(self.expected)
        outputs = self.run()
        for name, expected in self.expected.items():
            assert outputs[name].dtype == expected.dtype, name
            got, want = outputs[name].astype(float), expected.astype(float)
            np.testing.assert_array_equal(got, want, f"{name} of {expected.dtype}", strict=True)
            np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(want[got == 0]))


@pytest.fixture
def graph(rocm_graph, tmp_path):
    return Graph(rocm_graph, tmp_path)


def every(name):
    """Each code of a format, and one more to make the count odd."""
    bits = (ml_dtypes.iinfo if name in INTEGERS else ml_dtypes.finfo)(name).bits
    return (np.arange(2**bits + 1) % 2**bits).astype(np.uint8).view(name)


def boundaries(name, dtype):
    """Every number of a format, every tie, their neighbours, and what is out of range."""
    numbers = np.unique(np.abs(every(name).astype(float)))
    numbers = numbers[np.isfinite(numbers)]
    numbers = np.append(numbers, 2 * numbers[-1] - numbers[-2])
    with np.errstate(over="ignore"):
        x = np.concatenate([numbers, (numbers[1:] + numbers[:-1]) / 2, [1e38, np.inf]]).astype(
            dtype
        )
    x = np.concatenate([x, np.nextafter(x, dtype(0)), np.nextafter(x, dtype(np.inf))])
    return np.concatenate([x, -x])


def test_every_code_is_read(graph):
    for name in NARROW:
        numbers = graph.op("Cast", graph.input(every(name)), to=type_of("float32"))
        graph.expected[numbers] = every(name).astype("f4")
    for name in "int2", "float6_e3m2fn":
        codes = np.tile(every(name), 65)
        graph.expected[graph.op("Cast", graph.weight(codes), to=1)] = codes.astype("f4")
    rows = np.tile(every("int4"), 3).reshape(3, -1)
    graph.expected[graph.op("Transpose", graph.input(rows))] = rows.T
    graph.check_exactly()


def test_floats_round_to_nearest_even(graph):
    for name in FLOATS:
        x, largest = boundaries(name, np.float32), float(ml_dtypes.finfo(name).max)
        if name in FLOAT8S:
            x = np.append(x, np.float32("nan"))
            graph.expected[graph.op("Cast", graph.input(x), to=type_of(name), saturate=0)] = (
                x.astype(name)
            )
        graph.expected[graph.op("Cast", graph.input(x), to=type_of(name))] = x.clip(
            -largest, largest
        ).astype(name)
    graph.check_exactly()


def test_wide_numbers_round_once(graph):
    for name, bits in ("float8_e4m3fn", 3), ("bfloat16", 7), ("float16", 10):
        # Just past a tie, by less than float32 can tell.
        step = 2.0**-bits
        x = np.array([1 + step / 2 + 2**-40, -1 - 1.5 * step + 2**-40, 1 + step / 2, 1e-300])
        rounded = np.array([1 + step, -1 - step, 1, 0]).astype(name)
        graph.expected[graph.op("Cast", graph.input(x), to=type_of(name))] = rounded
    x = graph.input(np.int32([2**30 + 2**22 + 1, 2**30 + 2**22]))
    graph.expected[graph.op("Cast", x, to=type_of("bfloat16"))] = np.array(
        [2.0**30 + 2**23, 2**30], "bfloat16"
    )
    graph.check_exactly()


def test_powers_of_two(graph):
    x = graph.input(np.float32([0, 2**-130, 2**-127, 1, 1.25, 1.5, 2**127, 3e38, np.inf, np.nan]))
    inside = {"up": [0, 1, 1], "down": [0, 0, 0], "nearest": [0, 0, 1]}
    for mode, exponents in inside.items():
        for saturate, (low, high) in enumerate([(np.nan, np.nan), (-127, 127)]):
            name = graph.op("Cast", x, to=type_of(POWER), round_mode=mode, saturate=saturate)
            powers = np.exp2([low, low, -127, *exponents, 127, high, high, np.nan])
            graph.expected[name] = (
                np.where(np.isnan(powers), 255, np.log2(powers) + 127).astype(np.uint8).view(POWER)
            )
    graph.check_exactly()


def test_integers_wrap_and_bits_stay(graph):
    x = np.arange(-20, 21, dtype=np.int16)
    for name in INTEGERS:
        graph.expected[graph.op("Cast", graph.input(x), to=type_of(name))] = x.astype(name)
    for source, target in ("int4", "float4_e2m1fn"), ("uint2", "int2"), ("float8_e5m2", "uint8"):
        name = graph.op("BitCast", graph.input(every(source)), to=type_of(target))
        graph.expected[name] = every(source).view(target)
    halves = np.arange(-(2**15), 2**15, 7).astype(np.int16)
    through = graph.op("BitCast", graph.input(halves), to=type_of("bfloat16"))
    graph.expected[graph.op("BitCast", through, to=type_of("uint16"))] = halves.view(np.uint16)
    for kind, test in ("IsNaN", np.isnan), ("IsInf", np.isinf):
        for name in FLOAT8S:
            graph.expected[graph.op(kind, graph.input(every(name)))] = test(
                every(name).astype("f4")
            )
    graph.check_exactly()


def test_quantization_by_tensor_axis_and_block(graph):
    rng = np.random.default_rng(0)
    for name in "int4", "uint16":
        limits = ml_dtypes.iinfo(name)
        for shape, repeat, attributes in (
            ((), lambda p: p, {}),
            ((7,), lambda p: p[:, None], {"axis": -2}),
            ((3, 3, 5), lambda p: p.repeat(3, 1)[:, :7], {"block_size": 3}),
        ):
            scale = rng.uniform(0.1, 3, shape).astype(np.float32)
            zero = rng.integers(limits.min, limits.max, shape, endpoint=True)
            # Ties, near enough that only a correctly rounded quotient gets them all right.
            halves = rng.integers(-2 * 2**limits.bits, 2 * 2**limits.bits, (3, 7, 5)) / 2
            x = halves.astype(np.float32) * repeat(scale)
            parameters = graph.input(scale), graph.weight(np.asarray(zero).astype(name))
            small = graph.op("QuantizeLinear", graph.input(x), *parameters, **attributes)
            whole = (np.rint(x / repeat(scale)) + repeat(zero)).clip(limits.min, limits.max)
            graph.expected[small] = whole.astype(int).astype(name)
            back = graph.op("DequantizeLinear", small, *parameters, **attributes)
            graph.expected[back] = (whole.astype(int) - repeat(zero)).astype("f4") * repeat(scale)
    graph.check_exactly()


def test_float64_functions(graph):
    x = np.random.default_rng(0).uniform(-4, 4, 99)
    functions = {"Exp": np.exp, "Tanh": np.tanh, "Erf": np.vectorize(math.erf), "Sinh": np.sinh}
    for kind, function in functions.items():
        graph.expected[graph.op(kind, graph.input(x))] = function(x)
    for kind, function in {"Log": np.log, "Sin": np.sin, "Cos": np.cos}.items():
        graph.expected[graph.op(kind, graph.input(10 ** (70 * x)))] = function(10 ** (70 * x))
    graph.expected[graph.op("Pow", graph.input(abs(x)), graph.input(50 * x))] = abs(x) ** (50 * x)
    graph.save(graph.expected)
    outputs = graph.run()
    for name, expected in graph.expected.items():
        np.testing.assert_array_max_ulp(outputs[name], expected, 5)
    report = json.loads(graph.rocm_graph("inspect", graph.package, "--json").stdout)
    assert all(kernel["scratch_bytes"] == 0 for kernel in report["kernels"])


def test_a_narrow_input_can_be_fixed_or_drawn(graph):
    codes = every("int4")
    total = graph.op(
        "Add",
        *(graph.op("Cast", graph.input(x), to=1) for x in (codes, every("float4_e2m1fn"))),
    )
    graph.save([total])
    np.save(graph.folder / "fixed", codes.view([("int4", "u1")]))
    graph.rocm_graph("verify", graph.source, "--const", f"x0={graph.folder / 'fixed.npy'}")
    np.save(graph.folder / "bare", codes)
    flags = "--input", f"x0={graph.folder / 'bare.npy'}"
    assert "x.view(" in graph.rocm_graph("verify", graph.source, *flags, expect=2).stderr

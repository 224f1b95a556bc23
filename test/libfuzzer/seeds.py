"""seeds.py FOLDER NAME...: writes where each fuzzer starts in FOLDER/NAME. Runs `rocm-graph`."""

import gzip
import io
import json
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "e2e"), str(TESTS / "import" / "Inputs")]

import ranged_graphs  # noqa: E402
import traces  # noqa: E402
from interpret import single_node  # noqa: E402
from malformed_nodes import freeze_integers  # noqa: E402
from random_nodes import GENERATORS  # noqa: E402
from ranged_nodes import depend_on_data, make_ranged  # noqa: E402
from traces import ABSENT, TorchTrace, scalar, tensor  # noqa: E402

HEADER = '<ir_version: 10, opset_import: ["" : 20]>\n'


def rocm_graph(*arguments):
    return subprocess.run(["rocm-graph", *arguments], check=True, stdout=subprocess.PIPE).stdout


def save_model(folder, text):
    onnx.save(onnx.parser.parse_model(HEADER + text), folder / "model.onnx")
    return folder / "model.onnx"


def compacted(path, *statements):
    """With the smallest pages, so that most mutations reach a row."""
    with closing(sqlite3.connect(path)) as database:
        database.executescript(";".join([*statements, "PRAGMA page_size = 512", "VACUUM"]))
    return path.read_bytes()


def npy_seeds(_):
    for kind in ["?", "i1", "<u2", ">i4", "<i8", "<f2", ">f4", "<f8", "V2", [("int4", "u1")]]:
        for version, shape, order in [((1, 0), (), "C"), ((2, 0), (2, 3, 2), "F")]:
            file = io.BytesIO()
            np.lib.format.write_array(file, np.zeros(shape, kind, order), version)
            yield file.getvalue()


def gate_seeds(_):
    def timings(*names, **more):
        times = {"baseline_ns": 1000, "optimized_ns": 700.5}
        kernels = [{"suite": "suite", "name": n, **times, "applied": n != "b"} for n in names]
        return json.dumps({"version": 1, "kernels": kernels, **more}).encode()

    yield timings("a")
    yield timings("a", "b", "c", hardware="MI300X") + b"\0" + timings("a", "b", "d")


def trace_seeds(folder):
    image, heads, indices = tensor(2, 4, 9, 9), tensor(2, 3, 4, 8), tensor(3, kind="long int")
    pairs = [scalar([size, size]) for size in (3, 2, 1, 1)]
    for name, *operands in [
        ("addmm", tensor(7), tensor(3, 5), tensor(5, 7)),
        ("miopen_convolution", image, tensor(6, 2, 3, 3), ABSENT, *pairs[1:], scalar(2)),
        ("cudnn_convolution_transpose", image, tensor(4, 3, 3, 3), *pairs, scalar(2)),
        ("max_pool2d_with_indices", image, *pairs, scalar(False)),
        ("_flash_attention_forward", heads, heads, heads, *[ABSENT] * 5, scalar(True)),
        ("_C::rotary_embedding", indices, heads, heads, scalar(8), tensor(9, 8)),
        ("index_select", image, scalar(0), indices),
    ]:
        trace = TorchTrace().call(name, 50, *operands).kernel("gemm", 5, "hipGraphLaunch")
        trace.event("gpu_memcpy", "copy", 2)
        yield trace.text().encode()
    yield traces.decoder(TorchTrace()).text().encode()
    yield gzip.compress(trace.text().encode(), compresslevel=0, mtime=0)
    yield gzip.compress(traces.save_csv(folder / "a.csv", delimiter=";").read_bytes(), mtime=0)
    yield traces.save_csv(folder / "b.csv").read_bytes()
    yield traces.save_json(folder / "trace.json").read_bytes()
    yield compacted(traces.save_database(folder / "trace.db"))


def tuning_seeds(folder):
    model = save_model(folder, "g (float[64, 9] x) => (y) { y = Exp(x) }")
    database, config = folder / "tuning.db", folder / "config.json"
    budget = ["--static", "--target", "gfx942", "--trials", "2"]
    rocm_graph("tune", model, *budget, "--db", database, "-o", config)
    yield rocm_graph("trials", "--db", database).splitlines()[-1]
    yield compacted(database, """UPDATE records SET config = '{"threads":128}'""")
    record = {"site": "a", "target": "gfx942", "sizes": [64, 9], "config": {"threads": 128}}
    yield json.dumps(json.loads(config.read_text()) | {"records": [record]}).encode()


PACKAGED = {
    """g (float[2] x, int64[2] i) => (y) <float[2] w = {1, 2}> {
      e = Exp(w) a = Add(x, e) y = Gather(a, i) }""": [],
    """g (float[2, past] old, float[2, 1] x) => (new) {
      e = Neg(x) new = Concat<axis = 1>(old, e) }""": ["--dim", "past=0..4", "--cache-in-place"],
    """g (float[2] x, int64 n, bool c) => (y) {
      y = Loop(n, c, x)<body = b (i, go, last) => (go, next) { next = Neg(last) }> }""": [],
}


def package_seeds(folder):
    for text, flags in PACKAGED.items():
        package = folder / "model.rxp"
        rocm_graph("compile", save_model(folder, text), "--target", "gfx942", "-o", package, *flags)
        file = package.read_bytes()
        manifest = json.JSONDecoder().raw_decode(file[file.index(b'{"') :].decode("latin1"))[0]
        # The harness gives a manifest only a few blank bytes to refer to.
        for weight in manifest["weights"]:
            weight["data"]["offset"] = 0
        for program in manifest["programs"]:
            for blob in program["codeObjects"] + program["scheduledIr"]:
                blob.update(offset=0, bytes=4)
        yield json.dumps(manifest, separators=(",", ":")).encode()
        if not flags:
            yield file


# Operators that the random nodes lack, and that mutation is unlikely to give fitting operands.
QUANTIZED = "uint8[{0}] a, float s, uint8 z, uint8[{1}] b"
BYTES = "uint8[2, 4, 3] a, float s, uint8 z"
NODES = [
    ("float[3, 1, 2] x, float[1, 8, 2] w, float[1, 8, 2] r", "LSTM(x, w, r)"),
    ("float[3, 1, 2] x, float[1, 6, 2] w, float[1, 6, 2] r, float[1, 12] b", "GRU(x, w, r, b)"),
    ("float[1, 2, 3, 4] q, float[1, 2, 5, 4] k, bool[3, 5] m", "Attention(q, k, k, m)"),
    ("float[1, 2, 3, 4] x, float[9, 2] t, int64[1, 3] at", "RotaryEmbedding(x, t, t, at)"),
    ("float[1, 5, 4] b, float[1, 2, 5] s, int64 n, float t", "NonMaxSuppression(b, s, n, t, t)"),
    ("float[2, 3] x, float[3] p", "BatchNormalization(x, p, p, p, p)"),
    ("float[2, 3] x, int64[2] labels, float[3] w", "SoftmaxCrossEntropyLoss(x, labels, w)"),
    ("float[2, 3] x, int64[4, 1] at, float[4, 3] new", "ScatterND(x, at, new)"),
    ("float[2, 3] x, int64[2, 1] at, float[2, 1] new", "ScatterElements(x, at, new)"),
    ("float[2, 4] x, float[2, 2] s, int4[2, 2] z", "QuantizeLinear<block_size = 2>(x, s, z)"),
    ("int8[2, 4] x, float[4] s, int8[4] z", "DequantizeLinear(x, s, z)"),
    (QUANTIZED.format("2, 3", "3, 4"), "QLinearMatMul(a, s, z, b, s, z, s, z)"),
    (QUANTIZED.format("1, 2, 5", "3, 2, 2"), "QLinearConv(a, s, z, b, s, z, s, z)"),
    (QUANTIZED.format("2, 3", "3, 4"), "com.microsoft.QGemm(a, s, z, b, s, z)"),
    (QUANTIZED.format("2, 3", "3"), "com.microsoft.QLinearAdd(a, s, z, b, s, z, s, z)"),
    (QUANTIZED.format("2, 3", "3, 4"), "com.microsoft.MatMulIntegerToFloat(a, b, s, s, z, z)"),
    ("float[2, 3] a, int8[3, 4] b, float[4] s", "com.microsoft.DynamicQuantizeMatMul(a, b, s)"),
    (
        "float[2, 16] a, uint8[3, 1, 8] b, float[3] s, uint8[3] z",
        "com.microsoft.MatMulNBits<K = 16, N = 3, block_size = 16>(a, b, s, z)",
    ),
    (
        "uint8[3, 8] table, int64[2] at, float[3, 1] s",
        "com.microsoft.GatherBlockQuantized<block_size = 16>(table, at, s)",
    ),
    (BYTES, "com.microsoft.QLinearAveragePool<kernel_shape = [2], channels_last = 1>(a, s, z, s)"),
    (BYTES, "com.microsoft.QLinearSoftmax<opset = 11>(a, s, z, s, z)"),
    (BYTES, "com.microsoft.QLinearConcat<axis = 1>(s, z, a, s, z, a, s, z)"),
    (f"{BYTES}, bool[3] c", "com.microsoft.QLinearWhere(c, a, s, z, a, s, z, s, z)"),
    (QUANTIZED.format("1, 2, 5", "3, 2, 2"), "ConvInteger(a, b, z)"),
    (BYTES, 'BitShift<direction = "LEFT">(a, z)'),
    (BYTES, "BitCast<to = 3>(a)", 26),
    ("float[2, 3, 4] x", "LpPool<kernel_shape = [2], p = 3>(x)"),
    ("float[2, 3, 4] x", "MeanVarianceNormalization<axes = [0, 2]>(x)"),
    ("float[2, 3, 2] x", "DFT(x)"),
    ("float[2, 5, 3] x, float[2, 2, 3] new, int64[2] at", "TensorScatter(x, new, at)", 24),
    (
        "float[2, 3] s, float[2, 4, 3] x",
        "Scan<num_scan_inputs = 1, body = b (p, q) => (r) { r = Add(p, q) }>(, s, x)",
        8,
    ),
]
GRAPHS = [
    "g (int64[2] at, float[2] v) => (y) <int64 depth = {3}> { y = OneHot(at, depth, v) }",
    """g (float[3] s, float[4, 3] x) => (y, all) {
      y, all = Scan<num_scan_inputs = 1, scan_input_directions = [1], scan_output_axes = [1],
        body = b (p, q) => (r, t) { r = Add(p, q) t = Neg(r) }>(s, x) }""",
    """g (float[4, 3] x, int64 at) => (y, z) <int64 one = {1}> {
      parts = SplitToSequence(x) fewer = SequenceErase(parts, one) z = SequenceAt(fewer, at)
      mapped = SequenceMap<body = b (p, q) => (r) { r = Mul(p, q) }>(fewer, z)
      y = ConcatFromSequence<axis = 1, new_axis = 1>(mapped) }""",
    """g (float16[64, 32] x) => (y) <float16 half = {14336}> {
      h = Mul(x, half) t = Transpose(h) e = Exp(x) y = MatMul(t, e) }""",
]


def with_options(model, *options):
    """The harness takes --dim, --bound and --cache-in-place from the metadata."""
    onnx.helper.set_model_props(model, dict(option.rsplit("=", 1) for option in options))
    return model.SerializeToString()


def onnx_seeds(_):
    for generate in GENERATORS:
        for seed in range(4):
            r = random.Random(seed)
            model, feeds = single_node(*generate(r))
            ranges = []
            if seed < 2:
                freeze_integers(model, feeds)
            else:
                model, ranges = make_ranged(r, model, feeds)
            if ranges and seed == 3:
                depend_on_data(model)
            yield with_options(model, *ranges)
    for inputs, node, *opset in NODES:
        header = (
            f'<ir_version: 10, opset_import: ["" : {max(opset, default=23)}, "com.microsoft" : 1]>'
        )
        model = onnx.parser.parse_model(f"{header} g ({inputs}) => (y) {{ y = {node} }}")
        yield with_options(model)
        for size in model.graph.input[0].type.tensor_type.shape.dim[:1]:
            ranges = f"n=1..{size.dim_value}"
            size.dim_param = "n"
            yield with_options(model, ranges)
    for text in GRAPHS:
        yield with_options(onnx.parser.parse_model(HEADER + text))
    for model, ranges, _valid in ranged_graphs.cases():
        yield with_options(model, *ranges)
        if any(node.op_type == "Concat" for node in model.graph.node):
            yield with_options(model, *ranges, "--cache-in-place=")
    for test in sorted((TESTS / "import").glob("*.test")):
        for text in re.findall(r"^#--- \S+onnxtxt\n((?:(?!#---).*\n)*)", test.read_text(), re.M):
            model = onnx.parser.parse_model(text if text.startswith("<") else HEADER + text)
            shapes = [port.type.tensor_type.shape.dim for port in model.graph.input]
            names = sorted({size.dim_param for shape in shapes for size in shape} - {""})
            yield with_options(model, *[f"{name}=3" for name in names])


def write_seeds(name, folder):
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for index, seed in enumerate(globals()[f"{name}_seeds"](Path(scratch))):
            (folder / f"seed-{index}").write_bytes(seed)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        write_seeds(name, Path(sys.argv[1], name))

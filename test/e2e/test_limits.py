"""Input past a limit is refused by name, in little memory."""

import gzip
import json
import re
import sqlite3
import subprocess
from contextlib import closing

import onnx
import pytest

HEADER = '<ir_version: 10, opset_import: ["" : 20, "local" : 1]>\n'
MEMORY_CAP = 256 << 20


@pytest.fixture
def capped(tools):
    """Runs a tool, and returns what it printed on stderr."""

    def run(tool, *arguments, expect=2):
        command = ["prlimit", f"--data={MEMORY_CAP}", tools / tool, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == expect, done.stderr
        assert done.stderr.count("error:") == (expect == 2)
        return done.stderr

    return run


@pytest.fixture
def import_model(capped, tmp_path):
    def run(model, expect=2):
        if isinstance(model, str):
            model = onnx.parser.parse_model(HEADER + model).SerializeToString()
        (tmp_path / "model.onnx").write_bytes(model)
        return capped(
            "rocm-opt", tmp_path / "model.onnx", "--mlir-disable-threading", expect=expect
        )

    return run


def field(number, payload):
    """A field of a protobuf message, which may hold what ONNX's own library would not write."""
    length, digits = len(payload), []
    while length > 127:
        digits.append(length & 127 | 128)
        length >>= 7
    return bytes([number << 3 | 2, *digits, length]) + payload


def many_nodes():
    return field(7, field(1, b"") * 20_000_000)


def nested_branches():
    graph = b""
    for _ in range(1000):
        graph = field(1, field(5, field(6, graph)))
    return field(7, graph)


def branches_to_the_limit():
    body = "y0 = Neg(x)"
    for i in range(32):
        body = f"""y{i + 1} = If(c)<then_branch = t () => (float[2] y{i}) {{ {body} }},
          else_branch = e () => (float[2] z{i}) {{ z{i} = Abs(x) }}>"""
    # Python's protobuf cannot hold it, so the parser's own bytes are taken.
    text = f"{HEADER} g (float[2] x, bool c) => (y32) {{ {body} }}"
    return onnx.onnx_cpp2py_export.parser.parse_model(text)[2]


def choice_among(count):
    tensors = ", ".join(["x", "z"] * (count // 2))
    return f"""g (float[2] x, float[2] z, int64 at) => (y) {{
      s = SequenceConstruct({tensors}) y = SequenceAt(s, at) }}"""


def doubling_functions(levels=25):
    header = '<domain: "local", opset_import: ["" : 20, "local" : 1]>'
    functions = [f"{header} F0 (x) => (y) {{ y = Neg(x) }}"] + [
        f"{header} F{i + 1} (x) => (y) {{ h = local.F{i}(x) y = local.F{i}(h) }}"
        for i in range(levels)
    ]
    return f"g (float[2] x) => (y) {{ y = local.F{levels}(x) }}" + "\n".join(functions)


def nested_loops(depth=12):
    body = "y0 = Neg(x0)"
    for i in range(depth):
        body = f"""y{i + 1} = Loop(trips, , x{i + 1})<body = b (i{i}, c{i}, x{i}) => (c{i}, y{i})
          {{ {body} }}>"""
    return f"g (float[2] x{depth}) => (y{depth}) <int64 trips = {{60}}> {{ {body} }}"


def many_sequences():
    splits = " ".join(f"s{i} = SplitToSequence(x)" for i in range(200))
    return f"g (float[65536] x) => (s0) {{ {splits} }}"


def insertions(count=20_000):
    nodes = " ".join(f"s{i + 1} = SequenceInsert(s{i}, x)" for i in range(count))
    return f"g (float[2] x) => (y) {{ s0 = SequenceEmpty() {nodes} y = SequenceLength(s{count}) }}"


def wide_concat(count=2049):
    return f"g (float[2] x) => (y) {{ y = Concat<axis = 0>({', '.join(['x'] * count)}) }}"


def folded_shapes(count=2):
    """Each shape takes ten million elements."""
    nodes = " ".join(
        f"a{i} = ConstantOfShape<value = int64[1] {{0}}>(n) s{i} = ReduceMax(a{i}) "
        f"y{i} = Reshape(x, s{i})"
        for i in range(count)
    )
    return f"g (float[2] x) => (y0) <int64[1] n = {{10000000}}> {{ {nodes} }}"


def shape_by(nodes):
    """`nodes` make `shape` from `a`, a constant of 2³⁶ elements."""
    return lambda: (
        f"""g (float[2] x) => (y) <int64[1] n = {{{2**36}}}, int64[1] k = {{1}}> {{
      a = ConstantOfShape<value = int64[1] {{2}}>(n) {nodes} y = Reshape(x, shape) }}"""
    )


MODELS = [
    (many_nodes, "limit of 1000000 nodes"),
    (doubling_functions, "limit of 1000000 nodes"),
    (nested_branches, "nest past the limit of 32"),
    (nested_loops, r"limit of 30\d+ nodes and primitives"),
    (many_sequences, r"limit of 320000 nodes and primitives"),
    (insertions, "limit of 16777216 tensors in all"),
    (wide_concat, "joining 2049 tensors is past the limit of 2048"),
    (lambda: choice_among(2050), "joining 2050 tensors is past the limit of 2048"),
    (folded_shapes, "'y1'.* limit of 16777216 elements"),
    (shape_by("shape, at = TopK(a, k)"), "limit of 16777216 elements"),
    (shape_by("shape = Identity(a)"), "a list of 68719476736 is past the limit of 65536"),
    (lambda: f"g (float[{'1, ' * 32}1] x) => (y) {{ y = Neg(x) }}", "rank 33 .* limit of 32"),
    (lambda: "g (float[65537] x) => (y) { y = SplitToSequence(x) }", "limit of 65536"),
    (
        lambda: f"g (float[{2**40}, 1] a, float[1, {2**40}] b) => (y) {{ y = MatMul(a, b) }}",
        f"limit of {2**60} elements",
    ),
]


@pytest.mark.parametrize(("make", "limit"), MODELS, ids=range(len(MODELS)))
def test_a_model_past_a_limit(import_model, make, limit):
    assert re.search(limit, import_model(make()))


@pytest.mark.parametrize(
    "model",
    [
        doubling_functions(8),
        nested_loops(3),
        branches_to_the_limit(),
        insertions(5000),
        wide_concat(2048),
        choice_among(2048),
        folded_shapes(1),
        f"g (float[{2**30}] x, int64[{2**30}] at) => (y) {{ y = Gather(x, at) }}",
    ],
    ids=range(8),
)
def test_a_model_within_the_limits(import_model, model):
    import_model(model, expect=0)


def database(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n)"
EVENT = b'{"ph": "X", "cat": "kernel", "name": "k", "ts": 1, "dur": 1, "args": '
TRACES = [
    (lambda: gzip.compress(b"[") + gzip.compress(b"0," * 2**19) * 10**4, "256 times its size"),
    (lambda: b'["' + b"a" * (17 << 20), "limit of 16 MiB"),
    (lambda: b"[" + EVENT + b"[" + b"0," * (9 << 20), "limit of 16 MiB"),
    (lambda: b'{"a":' * 10**5, "limit of 160 levels"),
]


@pytest.mark.parametrize(("make", "limit"), TRACES, ids=range(len(TRACES)))
def test_a_trace_past_a_limit(capped, tmp_path, make, limit):
    (tmp_path / "trace").write_bytes(make())
    assert limit in capped("rocm-graph", "analyze", tmp_path / "trace")


def test_only_one_event_of_a_trace_is_limited(capped, tmp_path):
    names = b'"' + b"a" * 2**20 + b'"'
    events = b",".join([EVENT + names + b"}"] * 18)
    others = b",".join([names] * 18)
    (tmp_path / "trace").write_bytes(b'{"other": [%s], "traceEvents": [%s]}' % (others, events))
    capped("rocm-graph", "analyze", tmp_path / "trace", expect=0)


@pytest.mark.parametrize(
    ("query", "limit"),
    [
        (f"{ENDLESS} SELECT 'k', 0, 1 FROM n", "16 steps for each byte"),
        (f"{ENDLESS} SELECT 'k', 0, 1 FROM n WHERE i = 0", "16 steps for each byte"),
        ("SELECT zeroblob(900000000), 0, 1", "limit of 16 MiB"),
    ],
    ids=range(3),
)
def test_a_view_of_kernels_past_a_limit(capped, tmp_path, query, limit):
    path = database(tmp_path / "trace.db", f"CREATE VIEW kernels (name, start, `end`) AS {query}")
    assert limit in capped("rocm-graph", "analyze", path)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("[" * 10**6, "limit of 160 levels"),
        (json.dumps(dict.fromkeys(range(10**5), 0)), "limit of 4096 keys"),
        ('{"threads": -1e308}', "limit of 64 bits"),
        (str(2**63), "limit of 64 bits"),
    ],
    ids=range(4),
)
def test_json_past_a_limit(capped, tmp_path, text, limit):
    path = tmp_path / "file.json"
    path.write_text(text)
    assert limit in capped("rocm-graph", "gate", path)
    assert limit in capped("rocm-graph", "trials", "--db", tuning_database(capped, tmp_path, text))


def test_brackets_in_a_string_do_not_nest(capped, tmp_path):
    kernel = {"suite": '"\\', "name": "[{:" * 5000, "baseline_ns": 2, "optimized_ns": 1}
    (tmp_path / "gate.json").write_text(json.dumps({"kernels": [kernel | {"applied": True}]}))
    capped("rocm-graph", "gate", tmp_path / "gate.json", expect=0)


def tuning_database(capped, folder, config, row=1):
    """With one trial."""
    path, empty = folder / "tuning.db", folder / "empty.db"
    empty.touch()
    capped("rocm-graph", "merge", empty, "--db", path, expect=0)
    columns = "microseconds, jitter, modelled_microseconds, reward, seconds, finished"
    values = f"{row}, '{config}', 1, 1, 1, 1, 1, 1"
    return database(path, f"INSERT INTO trials (rowid, config, {columns}) VALUES ({values})")


def test_a_tuning_database_cannot_keep_a_command_busy(capped, rocm_graph, tmp_path):
    path = tuning_database(capped, tmp_path, "{}", row=2**63 - 1)
    assert len(rocm_graph("trials", "--db", path).stdout.splitlines()) == 1
    database(path, f"DROP TABLE trials; CREATE VIEW trials AS {ENDLESS} SELECT i AS rowid FROM n")
    assert "cannot use the tuning database" in capped("rocm-graph", "trials", "--db", path)

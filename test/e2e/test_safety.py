"""What no model, path or failure may do: leave its folder, become code, or cost a user a file."""

import json
import os
import resource
import signal
import subprocess

import numpy as np
import onnx
import pytest
from interpret import single_node, write_case
from onnx import TensorProto, helper, numpy_helper
from standard_nodes import recur
from text_models import normal
from traces import TorchTrace, tensor

import rocm_graph as api

IMPORTS = '<ir_version: 10, opset_import: ["": 24, "com.microsoft": 1, "local": 1]>'


def parse(graph, **weights):
    model = onnx.parser.parse_model(f"{IMPORTS} {graph}")
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    return model


def save(path, model):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def external(location, name="w"):
    weight = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[2], data_location="EXTERNAL")
    weight.external_data.add(key="location", value=location)
    return weight


def with_external(place, location):
    """Each returns what it reads from `location`."""
    constant = "y = Constant<value = float[2] {0, 0}>()"
    weight = external(location)
    if place == "initializer":
        model = parse("g() => (float[2] y) { y = Identity(w) }")
        model.graph.initializer.append(weight)
    elif place == "attribute":
        model = parse(f"g() => (float[2] y) {{ {constant} }}")
        model.graph.node[0].attribute[0].t.CopyFrom(weight)
    elif place == "branch":
        branch = "b() => (float[2] r) { r = Identity(w) }"
        body = f"y = If(c)<then_branch = {branch}, else_branch = {branch}>"
        model = parse(f"g(bool c) => (float[2] y) {{ {body} }}")
        for attribute in model.graph.node[0].attribute:
            attribute.g.initializer.append(weight)
    else:
        value = "value: tensor = @v" if place == "default" else "value = float[2] {0, 0}"
        function = (
            f'<domain: "local", opset_import: ["": 24]> f() => (y) {{ y = Constant<{value}>() }}'
        )
        model = parse(f"g() => (float[2] y) {{ y = local.f() }} {function}")
        if place == "default":
            model.functions[0].attribute_proto.append(helper.make_attribute("v", weight))
        else:
            model.functions[0].node[0].attribute[0].t.CopyFrom(weight)
    return model


@pytest.mark.parametrize("place", ["initializer", "attribute", "branch", "function", "default"])
def test_external_data_stays_in_its_folder_and_is_never_overwritten(rocm_graph, tmp_path, place):
    model = save(tmp_path / "m" / "model.onnx", with_external(place, "w.bin"))
    for path in tmp_path / "m" / "w.bin", tmp_path / "other.bin":
        path.write_bytes(bytes(8))
    rocm_graph("verify", model, "--ir-only")
    for command in ["compile", "--target=gfx942"], ["tune", "--static", "--target=gfx942"]:
        done = rocm_graph(*command, model, "-o", model.with_name("w.bin"), expect=2)
        assert "is the model's external data" in done.stderr

    (tmp_path / "m" / "file").symlink_to("../other.bin")
    (tmp_path / "m" / "folder").symlink_to("..")
    for location in "../other.bin", str(tmp_path / "other.bin"), "file", "folder/other.bin":
        save(model, with_external(place, location))
        assert "inside the model's folder" in rocm_graph("verify", model, expect=2).stderr


def test_sparse_tensors_are_refused_unread(rocm_graph, tmp_path):
    sparse = helper.make_sparse_tensor(external("../w"), numpy_helper.from_array(np.arange(2)), [2])
    first, second = (parse("g() => (float[2] y) { y = Identity(w) }") for _ in range(2))
    first.graph.sparse_initializer.append(sparse)
    second.graph.node.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=sparse))
    for model in first, second:
        assert "sparse" in rocm_graph("verify", save(tmp_path / "m.onnx", model), expect=2).stderr


MARK = "zqz"
ODD = f'../{MARK} */ "\\\n#error $(touch {MARK}) @ {{0}} %s\x1b[2J<b>'


def test_names_reach_no_code_path_or_terminal(rocm_graph, tmp_path):
    model = parse(
        "g(float[n, 2] x) => (float[n, 2] y) { e = Exp(w) s = Mul(x, e) y = Softmax<axis = 0>(s) }",
        w=normal(2),
    )
    graph = model.graph
    for named in *graph.input, *graph.output, *graph.initializer, *graph.node:
        named.name = ODD + named.name
    for node in graph.node:
        node.input[:], node.output[:] = ([ODD + x for x in xs] for xs in (node.input, node.output))
    for port in *graph.input, *graph.output:
        port.type.tensor_type.shape.dim[0].dim_param = ODD
    work = tmp_path / "work"
    path, package = save(work / "m.onnx", model), work / "m.rxp"
    flags = "--target=gfx942", f"--dim={ODD}=2..4", "--buckets=1"
    np.save(work / "x.npy", x := normal(3, 2))
    done = [
        rocm_graph("compile", path, *flags, "-o", package, "--emit-dir", work / "code"),
        rocm_graph("inspect", package),
        rocm_graph("run", package, "--emulate", f"--input={ODD}x={work}/x.npy", "-o", work / "out"),
        rocm_graph("run", package, "--emulate", "-o", work / "out", expect=2),
        rocm_graph("analyze", path, *flags, "-o", work / "page"),
    ]
    assert not any("\x1b" in each.stdout + each.stderr for each in done)
    assert not any("\n#error" in each.stdout for each in done)
    assert list(tmp_path.iterdir()) == [work]
    (result,) = (work / "out").iterdir()
    powers = np.exp(x * np.exp(normal(2)))
    np.testing.assert_allclose(np.load(result), powers / powers.sum(0), rtol=1e-5)
    for code in *work.glob("code/*.hip"), work / "code" / "launcher" / "Makefile":
        assert MARK not in code.read_text()
    assert "\n#error" not in (work / "code" / "launcher" / "plan.cc").read_text()
    assert "[2J<b>" not in (work / "page" / "analysis.html").read_text()


# For each operator on x, which is float[n, 3, 4] with n = 2: its indices, and wrong last ones.
INDEXERS = {
    "Gather(x, @)": ([1], [2, -3]),
    "Gather<axis = 2>(x, @)": (np.int32([3]), [4, -5]),
    "GatherElements(x, @)": ([[[1]]], [2, -3]),
    "GatherND(x, @)": ([[0, 2]], [3, -4]),
    "ScatterElements(x, @, one)": ([[[1]]], [2, -3]),
    "ScatterND(x, @, one)": ([[[[0, 0, 3]]]], [4, -5]),
    "ReverseSequence<batch_axis = 0, time_axis = 1>(fixed, @)": ([0, 3], [4, -1]),
    "TensorScatter(fixed, row, @)": ([0, 2], [3, -1]),
    "MaxUnpool<kernel_shape = [2]>(one, @)": ([[[1]]], [2, -3]),
    "NegativeLogLikelihoodLoss(table, @)": ([0, 0, 1], [2, -3]),
    "RotaryEmbedding<num_heads = 1>(row, table, table, @)": ([[0], [2]], [3, -4]),
    "RoiAlign<sampling_ratio = 1>(image, box, @)": ([1], [2, -1]),
    "SequenceAt(parts, @)": (1, [2, -3]),
    "RNN<hidden_size = 1>(x, weights, one, , @)": (np.int32([0, 1, 2]), [3, -1]),
    "Attention<q_num_heads = 1, kv_num_heads = 1>(row, keys, keys, , , , @)": ([1, 2], [3, -1]),
}


@pytest.mark.parametrize("sizes", [2, (2, 5)])
def test_every_index_out_of_range_is_reported(tools, tmp_path, sizes):
    """The emulator would report an access outside a buffer in other words."""
    inputs = {"x": normal(2, 3, 4), "fixed": normal(2, 3, 4), "keys": normal(2, 2, 4)}
    ports = ["float[n, 3, 4] x", "float[2, 3, 4] fixed", "float[2, n, 4] keys"]
    body = ["parts = SequenceConstruct(fixed, fixed)"]
    for i, (call, (valid, _)) in enumerate(INDEXERS.items()):
        inputs[f"i{i}"] = valid = np.array(valid)
        ports.append(f"{valid.dtype}{list(valid.shape) or ''} i{i}")
        body.append(f"y{i} = {call.replace('@', f'i{i}')}")
    outputs = ", ".join(f"y{i}" for i in range(len(INDEXERS)))
    shapes = {"one": (1, 1, 1), "row": (2, 1, 4), "table": (3, 2), "weights": (1, 1, 4)}
    weights = {name: normal(*shape) for name, shape in shapes.items()}
    weights |= {"image": normal(2, 1, 2, 2), "box": np.float32([[0, 0, 1, 1]])}
    text = f"g({', '.join(ports)}) => ({outputs}) {{ {' '.join(body)} }}"
    options = {"target": "gfx942", "dims": {"n": sizes}, "flags": ["--buckets=1"]}
    package = api.compile(parse(text, **weights), tmp_path / "m.rxp", **options)
    model, missed = api.load(package, emulate=True), []
    for i, (call, (_, wrong)) in enumerate(INDEXERS.items()):
        limits = np.iinfo(inputs[f"i{i}"].dtype)
        for index in *wrong, limits.min, limits.max, *[2**32] * (limits.bits > 32):
            indices = inputs[f"i{i}"].copy()
            indices.flat[-1] = index
            try:
                model.run(inputs | {f"i{i}": indices})
                missed.append((call, index))
            except api.Error as error:
                assert "an index is out of range" in str(error)
        model.run(inputs)
    assert not missed


@pytest.fixture
def workshop(rocm_graph, tmp_path, monkeypatch):
    """A folder with inputs for every command that writes."""
    monkeypatch.chdir(tmp_path)
    graph = "g(float[1, 999] x) => (float s, float[1, 999] y) { y = Mul(x, w) s = ReduceMax(x) }"
    save(tmp_path / "m.onnx", parse(graph, w=normal(999)))
    rocm_graph("compile", "m.onnx", "--target=gfx942", "-o", "m.rxp")
    np.save("x.npy", normal(1, 999))
    TorchTrace().call("neg", 5, tensor(64)).save(tmp_path / "trace.json")
    entry = {"suite": "s", "baseline_ns": 2, "optimized_ns": 1, "applied": True}
    kernels = [entry | {"name": str(i)} for i in range(50)]
    (tmp_path / "gate.json").write_text(json.dumps({"kernels": kernels}))
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{os.environ['ROCM_GRAPH_HOME']}/test/mock-gpu")
    return tmp_path


def contents_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if ".rocm-graph-" not in path.name}


WRITERS = [
    "compile m.onnx --target=gfx942 -o out.rxp --emit-dir out",
    "run m.rxp --emulate --input x=x.npy -o out",
    "analyze trace.json -o out",
    "gate gate.json -o out.md",
    "bench m.rxp --gate gate.json",
    "merge empty.db --db out.db",
]


@pytest.mark.parametrize("command", WRITERS, ids=lambda command: command.split()[0])
def test_a_full_disk_or_a_kill_leaves_earlier_outputs_whole(rocm_graph, tools, workshop, command):
    (workshop / "empty.db").touch()
    inputs = contents_of(workshop)
    rocm_graph(*command.split())
    if command.startswith("merge"):
        rocm_graph("tune", "m.onnx", "--static", "--target=gfx942", "--trials=1", "--db=empty.db")
    for path in contents_of(workshop).keys() - inputs.keys() - {workshop / "out.db"}:
        path.write_text("earlier")
    before = contents_of(workshop)
    for action, code in (signal.SIG_IGN, 2), (signal.SIG_DFL, -signal.SIGXFSZ):

        def limit_files(action=action):
            signal.signal(signal.SIGXFSZ, action)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))

        words = tools / "rocm-graph", *command.split()
        done = subprocess.run(words, preexec_fn=limit_files, capture_output=True)
        assert done.returncode == code, done.stderr
        assert before.items() <= contents_of(workshop).items()
        assert code != 2 or not list(workshop.rglob(".rocm-graph-*"))


def test_no_output_replaces_an_input(rocm_graph, tools, workshop):
    (workshop / "x.npy").rename("y.npy")
    (workshop / "trace.json").rename("timings.json")
    save(workshop / "launcher" / "m.onnx", with_external("initializer", "weights.bin"))
    (workshop / "launcher" / "weights.bin").write_bytes(bytes(8))
    (workshop / "alias").symlink_to(".")
    before = contents_of(workshop)
    for command, role in [
        ("run m.rxp --input x=y.npy -o alias", "the value of 'x'"),
        ("compile m.onnx --const x=y.npy -o y.npy", "the value of 'x'"),
        ("compile launcher/m.onnx -o p.rxp --emit-dir .", "the model's external data"),
        ("compile m.onnx -o gfx942-0.hip --emit-dir .", "the package"),
        ("optimize timings.json -o .", "the trace"),
        ("gate gate.json -o alias/gate.json", "holds timings"),
        ("bench m.rxp --gate timings.json", "no list"),
        ("tune m.onnx --db m.onnx", "not a database"),
    ]:
        assert role in rocm_graph(*command.split(), expect=2).stderr
    for output in "launcher/m.onnx", "alias/launcher/weights.bin":
        done = subprocess.run([tools / "rocm-opt", "launcher/m.onnx", "-o", output])
        assert done.returncode == 2
    assert contents_of(workshop) == before


def test_benches_that_share_a_gate_file_lose_no_entry(tools, workshop):
    for i in range(8):
        os.link("m.rxp", f"{i}.rxp")
    commands = ([tools / "rocm-graph", "bench", f"{i}.rxp", "--gate=gate.json"] for i in range(8))
    assert [process.wait() for process in list(map(subprocess.Popen, commands))] == [0] * 8
    assert len(json.loads((workshop / "gate.json").read_text())["kernels"]) == 50 + 8


@pytest.mark.parametrize("rule", ["linear", "gated_delta"])
def test_a_token_of_linear_attention_reaches_no_earlier_one(rocm_graph, tmp_path, rule):
    """Each batch spoils another input of its token 5, as padding might."""
    q, k, v, decay, beta = (normal(5, 9, 2, seed=seed) / 4 for seed in range(5))
    k[0, 5], v[1, 5], decay[2, 5], beta[3, 5], v[4, 5] = *[np.nan] * 4, np.inf
    inputs = [q, k, v] + [None, -abs(decay), abs(beta[..., :1])] * (rule != "linear")
    attributes = {"q_num_heads": 1, "kv_num_heads": 1, "update_rule": rule}
    with np.errstate(invalid="ignore"):
        y, state = recur(*inputs, *[None] * (6 - len(inputs)), **attributes)
    assert np.isfinite(y[:, :5]).all() and not np.isfinite(y[[0, 1, 4], 5:]).any()
    y[np.isinf(y)] = np.nan
    write_case(tmp_path, *single_node("LinearAttention", inputs, attributes, 2, 27), [y, state])
    rocm_graph("verify", tmp_path, "--ir-only")

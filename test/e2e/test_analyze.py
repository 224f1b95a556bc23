"""rocm-graph analyze."""

import csv
import gzip
import json
import os
import re
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import pytest
import traces
from pytest import approx
from traces import ABSENT, FP32, TorchTrace, scalar, tensor, tensors

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("RX_TRACES", ROOT.parent / "shared" / "traces"))


@pytest.fixture
def analyze(rocm_graph, tmp_path):
    def call(source, *flags):
        path = source if isinstance(source, Path) else source.save(tmp_path / "trace.json")
        out = tmp_path / "out"
        text = rocm_graph("analyze", path, "-o", out, *flags).stdout
        saved = json.loads((out / "bottlenecks.json").read_text())
        return SimpleNamespace(
            text=text,
            rows=saved["bottlenecks"],
            named={row["name"].removeprefix("aten::"): row for row in saved["bottlenecks"]},
            runs=saved["runs"],
            summary=json.loads((out / "analysis_summary.json").read_text()),
            page=(out / "analysis.html").read_text(errors="replace"),
        )

    return call


@pytest.mark.parametrize(
    "name", ["mi210-gpu-only", "mi300x-bert-small", "mi300x-qwen-0.5b", "vllm-graph-replay"]
)
def test_totals_of_real_traces_are_those_of_their_kernel_events(analyze, name):
    path = SHARED / f"{name}.json.gz"
    if not path.exists():
        pytest.skip(f"{path} is absent")
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    durations = [event["dur"] for event in events if event.get("cat") == "kernel"]
    result = analyze(path)
    assert result.summary["kernel_count"] == len(durations)
    assert result.summary["kernel_time_us"] == approx(sum(durations), abs=1e-3)
    kernels = [k for row in result.rows if row["category"] != "transfer" for k in row["kernels"]]
    assert sum(kernel["count"] for kernel in kernels) == len(durations)
    assert sum(row["time_share"] for row in result.rows) == approx(1)


def test_rows_are_ranked_by_the_time_to_win(analyze):
    square = tensor(4096, 4096)
    trace = TorchTrace().call("mm", 200, square, square).call("mm", 220, square, square)
    trace.call("gelu", 100, square).call("vendor::mystery", 50, square).call("neg", 2, tensor(8))
    result = analyze(trace)
    gelu, mm, neg, mystery = result.rows
    assert (mm["calls"], mm["bound"], mm["strategy"]) == (2, "compute", "leave")
    assert mm["tflop_per_s"] == approx(2 * 4096**3 / 210e6)
    assert mm["intensity"] == approx(4096 / 3)
    assert mm["roofline_share"] == approx(mm["tflop_per_s"] / 708)
    assert mm["time_share"] == approx(420 / 572)
    assert (gelu["bound"], gelu["strategy"]) == ("memory", "generate")
    assert gelu["tb_per_s"] == approx(4 * 4096**2 / 100e6)
    assert gelu["win_us"] == approx(100 - 4 * 4096**2 / 5.3e6, abs=1e-3)
    assert (neg["bound"], neg["win_us"], neg["strategy"]) == ("launch", 0, "leave")
    assert (mystery["bound"], mystery["flops"], mystery["win_us"]) == ("unknown", None, None)
    assert re.search(r"vendor::mystery +1 +50.0 +8.7% +unknown", result.text)


def window(*values):
    return [scalar([value, value]) for value in values]


def flash(queries, keys, causal, reach=ABSENT):
    heads = [tensor(2, length, 4, 8) for length in (queries, keys, keys)]
    return *heads, *[ABSENT] * 5, scalar(causal), ABSENT, ABSENT, reach


# An operator, its operands, and the FLOPs and bytes that they mean.
WORK = [
    ("addmm", [tensor(7), tensor(3, 5), tensor(5, 7)], 210, 2 * (7 + 15 + 35 + 21)),
    ("bmm", [tensor(2, 3, 5), tensor(2, 5, 7, strides=[0, 7, 1])], 420, 2 * (30 + 35 + 42)),
    ("mv", [tensor(3, 5, kind=FP32), tensor(5, kind=FP32)], 30, 4 * (15 + 5 + 3)),
    ("aiter::gemm_a16w16", [tensor(3, 5), tensor(7, 5)], 210, 2 * (15 + 35 + 21)),
    ("mm", [tensor(3, 5), tensor(7, 5)], None, None),
    ("mm", [tensor(3, 5)], None, None),
    ("mm", [tensor(3, 5, kind="c10::complex<float>")] * 2, None, None),
    (  # To [2, 6, 5, 5], in two groups.
        "miopen_convolution",
        [tensor(2, 4, 9, 9), tensor(6, 2, 3, 3), ABSENT, *window(1, 2, 1), scalar(2)],
        2 * 300 * 18,
        2 * (648 + 108 + 300),
    ),
    (  # To [1, 6, 10, 10].
        "cudnn_convolution_transpose",
        [tensor(1, 4, 5, 5), tensor(4, 3, 3, 3), *window(1, 1, 2, 1), scalar(2)],
        2 * 100 * 27,
        2 * (100 + 108 + 600),
    ),
    ("cudnn_convolution", [tensor(2, 4, 9, 9), tensor(6, 4, 3, 3)], None, None),
    (
        "max_pool2d_with_indices",
        [tensor(1, 2, 8, 8), *window(3, 2, 1, 1), scalar(False)],
        32 * 9,
        2 * (128 + 32),
    ),
    ("_flash_attention_forward", flash(3, 5, False), 8 * 15 * 32, 128 * 16),
    ("_flash_attention_forward", flash(3, 5, True), 8 * (3 + 4 + 5) * 32, 128 * 16),
    ("_flash_attention_forward", flash(3, 5, True, scalar(2)), None, None),
    ("mul", [tensor(4, 1), tensor(6, kind=FP32)], 24, 8 + 24 + 96),
    ("add_", [tensor(4, 6), tensor(6, kind=FP32), scalar(1)], 24, 48 + 24 + 48),
    ("add", [tensor(4, 6), tensor(kind="double"), scalar(1), tensor(4, 6)], 24, 48 + 8 + 48),
    ("eq", [tensor(4, 6), scalar(0)], 24, 48 + 24),
    ("sum", [tensor(4, 6, 2), scalar([0, -1])], 48, 96 + 12),
    ("copy_", [tensor(4, 6, kind=FP32), tensor(4, 6)], 0, 96 + 48),
    ("cat", [tensors((4, 2), (4, 3)), scalar(1)], 0, 80),
    ("index_select", [tensor(1000, 8), scalar(0), tensor(3, kind="long int")], 0, 48 + 48 + 24),
    ("_C::fused_add_rms_norm", [tensor(4, 6), tensor(4, 6), tensor(6)], 120, 4 * 48 + 12),
]


@pytest.mark.parametrize(("name", "operands", "flops", "size"), WORK)
def test_work_follows_from_the_arguments(analyze, name, operands, flops, size):
    (row,) = analyze(TorchTrace().call(name, 5, *operands, kernel="k<OpaqueType<2u>>")).rows
    assert (row["flops"], row["bytes"]) == (flops, size)


def test_a_kernel_name_tells_tf32_from_fp32(analyze):
    square, larger = tensor(64, 64, kind=FP32), tensor(96, 96, kind=FP32)
    trace = TorchTrace().call("mm", 5, square, square, kernel="Cijk_Alik_Bljk_S_MX_B")
    trace.call("mm", 5, larger, larger, kernel="Cijk_Alik_Bljk_S_B")
    assert {row["bytes"]: row["unit"] for row in analyze(trace).rows} == {
        49152: "tf32",
        110592: "fp32",
    }


def rms_norm(trace, exponent=2, stream=0, weighted=(8192, 4096)):
    wide, narrow = tensor(8192, 4096, kind=FP32), tensor(8192, 4096)
    column = tensor(8192, 1, kind=FP32)
    trace.call("copy_", 60, wide, narrow).call("pow", 60, wide, scalar(exponent))
    trace.call("mean", 40, wide, scalar([-1]), stream=stream).call("add", 3, column, scalar(1e-6))
    trace.call("rsqrt", 3, column).call("mul", 60, wide, column).call("copy_", 60, narrow, wide)
    return trace.call("mul", 40, tensor(4096), tensor(*weighted))


def test_an_idiom_is_found_and_given_to_aiter(analyze):
    result = analyze(rms_norm(rms_norm(TorchTrace())))
    (run,) = result.runs
    assert (run["idiom"], run["count"], run["time_us"]) == ("RMSNorm", 2, 652)
    assert run["aiter"]["function"] == "aiter.rms_norm"
    assert "VLLM_ROCM_USE_AITER_RMSNORM=1" in run["aiter"]["vllm_settings"]
    assert run["win_us"] == approx(652 - 2 * (8 * 8192 * 4096 + 4 * 8192) / 5.3e6, abs=1e-3)
    assert sum(row["win_us"] for row in result.rows) == approx(run["win_us"], abs=1e-2)
    assert {row["strategy"] for row in result.rows} == {"use AITER"}


@pytest.mark.parametrize("gpu", ["h100", "rx7900xtx"])
def test_aiter_is_not_offered_where_it_does_not_run(analyze, gpu):
    result = analyze(rms_norm(TorchTrace()), "--gpu", gpu)
    assert [(run["idiom"], run["aiter"]) for run in result.runs] == [("RMSNorm", None)]
    assert {row["strategy"] for row in result.rows} == {"fuse"}


@pytest.mark.parametrize(
    ("change", "length"), [({"exponent": 3}, 8), ({"stream": 1}, 7), ({"weighted": (2, 4096)}, 7)]
)
def test_what_only_resembles_an_idiom_is_a_plain_run(analyze, change, length):
    (run,) = analyze(rms_norm(TorchTrace(), **change)).runs
    assert (run["idiom"], len(run["operators"])) == (None, length)


def test_a_product_may_stand_inside_a_gate_but_ends_a_plain_run(analyze):
    x, weight = tensor(512, 512), tensor(512, 512)
    trace = TorchTrace().call("silu", 9, x)
    trace.event("gpu_memset", "Memset", 1, device=2, stream=0)
    trace.clock += 1
    trace.call("mm", 9, x, weight).call("mul", 9, x, x)
    trace.call("tanh", 9, x).call("mm", 9, x, weight).call("mul", 9, x, x)
    trace.kernel("stray", 9, launch=None).call("tanh", 9, x)
    (run,) = analyze(trace).runs
    assert [each["name"] for each in run["operators"]] == ["aten::silu", "aten::mul"]


def test_strategies_of_lone_operators(analyze):
    trace = TorchTrace().call("mm", 900, tensor(4096, 512), tensor(512, 30522))
    trace.call("copy_", 90, tensor(4096, 4096), tensor(4096, 4096, strides=[1, 4096]))
    trace.call("bmm", 900, tensor(8, 2048, 512), tensor(8, 512, 2048)).call("neg", 30, tensor(8))
    found = {name: row["strategy"] for name, row in analyze(trace).named.items()}
    assert found == {"mm": "rewrite", "copy_": "rewrite", "bmm": "tune", "neg": "fuse"}


def test_kernels_join_their_operator_unless_a_graph_replays_them(analyze):
    trace = TorchTrace().call("sum", 5, tensor(64), kernel="first").kernel("second", 7)
    trace.call("neg", 11, tensor(64), kernel="replayed", launch="hipGraphLaunch")
    trace.event("gpu_user_annotation", "ProfilerStep#1", 1000)
    trace.event("gpu_memcpy", "Memcpy HtoD", 4, External_id=1)
    result = analyze(trace)
    found = {name: (row["calls"], row["time_us"]) for name, row in result.named.items()}
    assert found == {"sum": (1, 12), "replayed": (1, 11), "Memcpy HtoD": (1, 4)}
    assert (result.summary["kernel_count"], result.summary["kernel_time_us"]) == (3, 23)
    assert "--enforce-eager" in result.text


def test_whole_numbers_may_have_a_point(analyze, tmp_path):
    trace = TorchTrace().call("neg", 5, tensor(64))
    (tmp_path / "points.json").write_text(json.dumps(json.loads(trace.text(), parse_int=float)))
    assert analyze(tmp_path / "points.json").rows == analyze(trace).rows


def test_merged_traces_are_not_misattributed(analyze):
    trace = TorchTrace().call("neg", 5, tensor(64), kernel="a")
    trace.events += TorchTrace().call("abs", 7, tensor(8), kernel="b").events
    result = analyze(trace)
    assert list(result.named) == ["b", "a"]
    assert "share an id" in result.text


def test_without_shapes_rows_are_ranked_by_time(analyze):
    result = analyze(TorchTrace(shapes=False).call("neg", 5).call("mm", 9).call("neg", 6))
    assert [(row["name"], row["time_us"]) for row in result.rows] == [
        ("aten::neg", 11),
        ("aten::mm", 9),
    ]
    assert "record_shapes=True" in result.text


@pytest.mark.parametrize("device", ["", "NVIDIA H100 PCIe"])
def test_an_unknown_gpu_has_no_roofline_until_one_is_named(analyze, device):
    trace = TorchTrace(device).call("neg", 100, tensor(4096, 4096))
    result = analyze(trace)
    assert result.rows[0]["bound"] == "unknown"
    assert "Give --gpu" in result.text
    (row,) = analyze(trace, "--gpu", "MI355X").rows
    assert row["roofline_share"] == approx(row["tb_per_s"] / 8)


def rewritten(path, change):
    path.write_bytes(change(path.read_bytes()))
    return path


ROCPROF_FILES = {
    "csv": traces.save_csv,
    "json": traces.save_json,
    "database": traces.save_database,
    "gzipped": lambda path: rewritten(traces.save_csv(path), gzip.compress),
    "semicolons": lambda path: traces.save_csv(path, delimiter=";", quoting=csv.QUOTE_MINIMAL),
    "carriage returns": lambda path: traces.save_csv(path, lineterminator="\r"),
    "notes": lambda path: rewritten(
        traces.save_csv(path), lambda text: text.replace(b",256", b',"a ""b"",\nc"').rstrip()
    ),
    "retouched": lambda path: rewritten(
        traces.save_csv(path),
        lambda text: (
            b"\xef\xbb\xbfMy run\n\n%bTotal,,1,99999,768\n"
            % text.replace(b"Kernel_Name", b" kernel_name ")
        ),
    ),
}


@pytest.mark.parametrize("form", ROCPROF_FILES)
def test_rocprof_formats_agree(analyze, tmp_path, form):
    result = analyze(ROCPROF_FILES[form](tmp_path / "results"))
    assert (result.summary["kernel_count"], result.summary["kernel_time_us"]) == (3, 15.504)
    found = [(row["name"], row["calls"], row["strategy"]) for row in result.rows[:2]]
    assert found == [(traces.DISPATCHES[0][0], 2, "tune"), (traces.DISPATCHES[1][0], 1, "leave")]
    assert ("on MI325X" in result.text) == (form in ("json", "database"))
    assert result.summary["transfer_time_us"] == (0.25 if form == "database" else 0)


GOOD = TorchTrace().call("neg", 5, tensor(64)).text().encode()
TABLE = b'"Kernel_Name","Start_Timestamp","End_Timestamp","Grid_Size_X"\n'
BAD_FILES = [
    (b"", "it is empty"),
    (GOOD[:-2], "cut short: the JSON"),
    (GOOD[:200], "cut short: the JSON"),
    (gzip.compress(GOOD)[:-4], "cut short: the gzip"),
    (gzip.compress(GOOD)[:-8] + bytes(8), "gzip stream is damaged"),
    (GOOD.replace(b'"cat": "kernel"', b'"cat": "cpu_op"'), "no GPU events.*ProfilerActivity.CUDA"),
    (GOOD.replace(b'"dur": 5', b'"dur": -5'), "takes -5 us"),
    (GOOD.replace(b'"dur": 5', b'"dur": NaN'), "takes nan us"),
    (GOOD.replace(b'"dur": 5', b'"dur": null'), "lacks .* a number"),
    (GOOD.replace(b'"dur": 5', b'"dur": 0'), "no time at all"),
    (GOOD.replace(b'"dur": 5', b'"dur": 1e-320'), "no time at all"),
    (GOOD + GOOD, "not valid JSON at byte"),
    (b'{"kernels": []}', "no GPU events"),
    (b"hello\n", "is no trace"),
    (TABLE, "no GPU events.*--kernel-trace"),
    (TABLE + b'"a",1,5,1\n"b",7,9', "cut short.*row 3"),
    (TABLE + b'"a",1,5,1\n"void b<', "cut short: row 3"),
    (TABLE + b'"a"b,1,5,1\n', "row 2 has a quote out of place"),
    (TABLE + b'"a",1,5\0\0,1\n', "row 2 has '5..' for a timestamp"),
    (gzip.compress(TABLE + b"a" * 2**24), "row 2 is past the limit of 16 MiB"),
    (TABLE + b'"a",6.38E+13,6.38E+13,1\n', "row 2 has '6.38E\\+13'"),
    (TABLE.replace(b"Grid_Size_X", b"Counter_Name") + b'"a",1,5,"SQ_WAVES"\n', "kernel_trace.csv"),
    (b"SQLite format 3\0" + bytes(200), "database is cut short, damaged"),
]


@pytest.mark.parametrize(("contents", "cause"), BAD_FILES, ids=range(len(BAD_FILES)))
def test_bad_traces_are_refused_with_the_cause(rocm_graph, tmp_path, contents, cause):
    (tmp_path / "bad").write_bytes(contents)
    done = rocm_graph("analyze", tmp_path / "bad", "-o", tmp_path / "out", expect=2)
    assert re.fullmatch(f"rocm-graph: error: cannot analyze .*{cause}.*\n", done.stderr)
    assert not (tmp_path / "out").exists()


def test_options_that_cannot_apply_are_refused(rocm_graph, tmp_path):
    trace = TorchTrace().call("neg", 5, tensor(64)).save(tmp_path / "bottlenecks.json")
    for flags, cause in [
        (["--gpu", "MI300"], "unknown GPU 'MI300'; choose from MI300X"),
        (["--dim", "n=2"], "is not an ONNX model"),
        (["--target", "gfx942"], "a trace takes --gpu"),
        (["-o", tmp_path], "choose another path for -o"),
    ]:
        assert cause in rocm_graph("analyze", trace, *flags, expect=2).stderr


def test_a_hub_model_is_recorded_by_python(rocm_graph, tmp_path, monkeypatch):
    recorded = TorchTrace().call("neg", 5, tensor(64)).save(tmp_path / "recorded.json")
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\necho "$@"\ncp {recorded} "$8"\n')
    python.chmod(0o755)
    monkeypatch.setenv("ROCM_GRAPH_PYTHON", str(python))
    words = "analyze", "--model", "org/a b", "--batch=2", "-o", tmp_path / "out"
    text = rocm_graph(*words).stdout
    assert "-P -m rocm_graph._record_model -- org/a b 2 512 " in text
    assert "1 kernel, 5.0 us" in text
    recorded.unlink()
    assert "cannot record 'org/a b'" in rocm_graph(*words, expect=2).stderr


def test_a_name_full_of_markup_stays_text(analyze):
    name = "x::</title></svg></td><script>alert(1)</script><img src=\"x\" on='{{y}}'>&amp;"
    trace = TorchTrace().call("neg", 50, tensor(64, 64), kernel=name).call(name, 5)
    result = analyze(trace.kernel(name + "\x1b[2J", 5, launch=None))
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed(result.page)
    assert name in texts
    assert {"svg", "circle", "polyline"} <= tags
    assert not {"script", "img", "link"} & tags
    assert "\x1b" not in result.text
    assert name in result.named


def test_a_model_is_modelled_without_a_gpu_and_timed_with_one(
    analyze, rocm_graph, tools, tmp_path, monkeypatch
):
    model, package = ROOT / "examples/classifier/model.onnx", tmp_path / "model.rxp"
    rocm_graph("compile", model, "--target", "gfx942", "-o", package)
    kernels = json.loads(rocm_graph("inspect", package, "--json").stdout)["kernels"]
    counted = {each["name"]: (each["flops"], each["bytes"], each["nodes"]) for each in kernels}

    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "-1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    modelled = analyze(model)
    assert modelled.summary["modelled"]
    assert "MODELLED, not measured, for MI300X" in modelled.text
    assert "MODELLED" in modelled.page
    assert analyze(package).rows == modelled.rows
    assert "no code for gfx1100" in rocm_graph("analyze", package, "--gpu=W7900", expect=2).stderr

    # Every kernel of the mock takes 5 us.
    monkeypatch.setenv("LD_LIBRARY_PATH", os.fspath(tools.parent / "test/mock-gpu"))
    timed = analyze(package, "--gpu", "MI300X")
    assert (timed.summary["source"], timed.summary["kernel_time_us"]) == ("timed", 5 * len(kernels))
    for result in modelled, timed:
        assert {n: (r["flops"], r["bytes"], r["nodes"]) for n, r in result.named.items()} == counted

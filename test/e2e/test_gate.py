"""rocm-graph gate."""

import json
from pathlib import Path

import onnx.parser
import pytest

import benchmarks
from benchmarks.kernelbench.gate import timings_of


def kernel(name, before, after, applied=True, suite="ops"):
    times = {"baseline_ns": before * 1e6, "optimized_ns": after * 1e6}
    return {"suite": suite, "name": name, **times, "applied": applied}


UNCHANGED = [kernel("d", 2, 2, applied=False), kernel("e", 0.8, 0.8, applied=False)]
KERNELS = [kernel("a", 1, 0.7), kernel("b", 0.5, 0.3), kernel("c", 1, 0.75), *UNCHANGED]


def changed(*replacements):
    return list({each["name"]: each for each in (*KERNELS, *replacements)}.values())


@pytest.fixture
def gate(rocm_graph, tmp_path):
    """A file is its kernels, its whole JSON or its text."""

    def call(*files, flags=(), expect=0):
        paths = [tmp_path / f"{index}.json" for index in range(len(files))]
        for path, file in zip(paths, files, strict=True):
            whole = {"kernels": file} if isinstance(file, list) else file
            path.write_text(file if isinstance(file, str) else json.dumps(whole))
        done = rocm_graph("gate", *paths, *flags, expect=expect)
        return done.stdout + done.stderr

    return call


def test_the_geomean_is_weighted_and_counts_only_applied_kernels(gate):
    assert "PASS: the weighted geomean is 1.433x over 3 applied kernels" in gate(KERNELS)
    assert "FAIL: the weighted" in gate(KERNELS, flags=["--min-speedup", "1.44"], expect=1)


def test_the_current_file_must_reach_the_target(gate):
    gate([kernel("a", 1.2, 1)])
    gate([kernel("a", 1.2, 1)], [kernel("a", 1.2, 1.001)], expect=1)
    gate([kernel("a", 1.2, 1.001)], [kernel("a", 1.2, 1)])


def test_a_lower_geomean_warns(gate):
    assert "WARN" not in gate(KERNELS, changed(kernel("a", 1, 0.73)))
    lower = changed(kernel("a", 1, 0.75))
    assert "WARN: on 5 shared kernels it went from 1.433x to 1.394x (-2.7%)" in gate(KERNELS, lower)
    assert "WARN" not in gate(KERNELS, lower, flags=["--warn-percent", "3"])


def test_one_slower_kernel_fails(gate):
    gate(KERNELS, changed(kernel("b", 0.5, 0.33)))
    slower = changed(kernel("a", 1, 0.1), kernel("b", 0.5, 0.331))
    assert "FAIL: ops/b is 10.3% slower" in gate(KERNELS, slower, expect=1)
    gate(KERNELS, slower, flags=["--fail-percent", "11"])


def test_a_kernel_that_is_not_applied_takes_its_baseline_time(gate):
    assert "ops/b is 66.7% slower" in gate(KERNELS, changed(kernel("b", 0.5, 0.3, False)), expect=1)
    gate(KERNELS, changed(kernel("d", 2, 9, applied=False)))


def test_added_and_missing_kernels_are_listed_and_not_compared(gate):
    text = gate(KERNELS, [*KERNELS[1:], kernel("a", 1, 0.9, suite="new")])
    assert "Added: new/a\nMissing: ops/a\nWARN: 1 kernel of the baseline went unchecked\n" in text
    assert "PASS: on 4 shared kernels it went from 1.436x to 1.436x" in text


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([{"hardware": name, "kernels": KERNELS} for name in ("MI300X", "H100")], "same hardware"),
        ([KERNELS, [kernel("z", 2, 1)]], "share no kernel"),
        ([KERNELS, [*UNCHANGED, kernel("z", 2, 1)]], "share no applied kernel"),
        ([UNCHANGED], "no kernel is applied"),
        ([{"version": 2, "kernels": KERNELS}], "format version 2"),
        ([[*KERNELS, KERNELS[0]]], '"a" twice'),
        ([[kernel("a", 1, 0)]], 'kernel 1 needs a positive number for "optimized_ns"'),
        ([[kernel("a", 1, 1, applied="no")]], 'true or false for "applied"'),
        ([{"problems": []}], 'no list "kernels"'),
        (['{"kernels": [{'], "not JSON"),
    ],
)
def test_what_cannot_be_judged_is_refused(gate, files, cause):
    assert cause in gate(*files, expect=2)


def test_a_threshold_must_be_a_number(gate):
    assert "not 0 or more" in gate(KERNELS, flags=["--fail-percent", "nan"], expect=2)


def test_the_page_is_written_even_on_failure_and_names_stay_text(gate, tmp_path):
    page = tmp_path / "gate.md"
    current = {"hardware": "MI300X", "kernels": changed(kernel("x|<b>\n", 1, 2))}
    assert "only one file names" in gate(KERNELS, current, flags=["-o", page], expect=1)
    text = page.read_text()
    assert text.startswith("# Performance gate: failed\n\nHardware: MI300X\n")
    assert "| ops | a | 1000.00 | 700.00 | 1.429x | +0.0% |" in text
    assert r"| ops | x\|\<b\>? | 1000.00 | 2000.00 | 0.500x | added |" in text
    assert "holds timings" in gate(KERNELS, flags=["-o", tmp_path / "0.json"], expect=2)


def test_our_own_results_pass(gate):
    saved = json.loads((Path(benchmarks.__file__).parent / "results/kernelbench.json").read_text())
    current = [row for row in saved["problems"] if row["build"] == saved["build"]]
    assert f"over {sum(row['correct'] for row in current)} applied" in gate(timings_of(saved))
    # A wrong answer has no speed-up.
    fastest = max(current, key=lambda row: row.get("torch_us", 0) / row.get("ours_us", 1))
    before = timings_of(saved)
    fastest["correct"] = False
    assert f"{fastest['name']} is " in gate(before, timings_of(saved), expect=1)


def test_bench_writes_timings(rocm_graph, tools, tmp_path, monkeypatch):
    """On a mock of the GPU, in which every kernel takes 5 us."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tools.parent / "test/mock-gpu"))
    graph = "g(float[n] x) => (float[n] y) { y = Neg(x) }"
    model, timings = tmp_path / "negate.onnx", tmp_path / "timings.json"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}'), model)
    for flags in ["--dim=n=8", "--baseline=20"], ["--dim=n=4"], ["--dim=n=8"]:
        rocm_graph("bench", model, "--gate", timings, *flags)
    saved = json.loads(timings.read_text())
    assert saved["hardware"] == "Mock GPU (gfx942)"
    assert [(k["name"], k["baseline_ns"], k["optimized_ns"]) for k in saved["kernels"]] == [
        ("negate float32[8]", 20_000, 5000),
        ("negate float32[4]", 5000, 5000),
    ]
    assert "geomean is 3.031x" in rocm_graph("gate", timings).stdout
    monkeypatch.setenv("MOCK_GPU_ARCH", "gfx1100")
    refusal = rocm_graph("bench", model, "--dim=n=8", "--gate", timings, expect=2).stderr
    assert "choose another file" in refusal

"""`rocm-graph tune` on a mock GPU that runs kernels on the emulator, at times that a test sets."""

import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import numpy_helper

HERE = Path(__file__).parent
TANH = "g(float[n, 4096] x) => (float[n, 4096] y) { y = Tanh(x) }"
THREE = """g(float[n, 4096] x, float[n, 2048] a, float[n, 1024] b)
  => (float[n, 4096] y, float[n, 2048] c, float[n, 1024] d) { y = Tanh(x) c = Exp(a) d = Erf(b) }"""


NORM_IN_PIECES = """g(float[n, 1, 600] x) => (float[n, 1, 600] y) {
  y = LayerNormalization(x, w) }"""
PACKED_NORM = """g(float[n, 600] x, float[600, 20] b) => (float[n, 20] y) {
  m = Softmax(x) y = MatMul(m, b) }"""


def settings(threads=256, unroll=1, width=4):
    """Finds a map's text by its config."""
    return rf"kThreads = {threads};[^}}]*kUnroll = {unroll};[^}}]*kWidth = {width};"


def pattern_of(config):
    return settings(config["threads"], config["unroll"], config["width"])


class Bench:
    def __init__(self, tools, folder):
        self.tools, self.folder = tools, folder
        shutil.copy(HERE / "mock_clang.py", folder)
        store = tools.parent / "test" / "mock-clang"
        store.mkdir(exist_ok=True)
        self.environment = os.environ | {
            "LD_LIBRARY_PATH": str(tools.parent / "test" / "mock-gpu"),
            "MOCK_GPU_EMULATES": "1",
            "MOCK_CLANG_STORE": str(store),
            "MOCK_CLANG_HEADERS": str(HERE.parents[1] / "codegen" / "device"),
            "ROCM_GRAPH_CLANG": str(folder / "mock_clang.py"),
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        self.model(TANH)
        self.plan()

    def model(self, graph, **weights):
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 21]> {graph}')
        model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
        onnx.save(model, self.folder / "model.onnx")

    def plan(self, *rules):
        """Whatever no rule names takes 100 us."""
        (self.folder / "plan.json").write_text(json.dumps([*rules, ["", 100, None]]))
        shutil.rmtree(self.folder / "cache/rocm-graph/code", ignore_errors=True)

    def start(self, *arguments, **environment):
        command = [str(word) for word in (self.tools / "rocm-graph", *arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(
            command, cwd=self.folder, env=self.environment | environment, **pipes
        )

    def call(self, *arguments, expect=0, **environment):
        process = self.start(*arguments, **environment)
        text = process.communicate(timeout=600)[0]
        assert process.returncode == expect, text
        return text

    def tuning(self, *flags, rows=2):
        return "tune", "model.onnx", "--dim", f"n={rows}", "--strategy", "exhaustive", *flags

    def tune(self, *flags, rows=2, **options):
        return self.call(*self.tuning(*flags, rows=rows), **options)

    def trials(self, *flags):
        return [json.loads(line) for line in self.call("trials", *flags).splitlines()]

    def used(self, *flags, target="gfx942", rows=2):
        """The records that a compile uses."""
        self.call("compile", "model.onnx", "--dim", f"n={rows}", "--target", target, "-o", "m.rxp",
                  *flags)  # fmt: skip
        return json.loads(self.call("inspect", "m.rxp", "--json"))["tuning"]

    def builds(self):
        return len((self.folder / "builds.log").read_text().splitlines())


@pytest.fixture
def bench(tools, tmp_path):
    return Bench(tools, tmp_path)


@pytest.fixture(scope="module")
def configs(tools, tmp_path_factory):
    """The first candidates for TANH, in the order that `exhaustive` tries them."""
    bench = Bench(tools, tmp_path_factory.mktemp("configs"))
    bench.tune("--trials", 8, "--jobs", 1)
    return [trial["config"] for trial in bench.trials()[1:]]


def test_the_fastest_is_stored_used_and_exported(bench, configs):
    bench.plan([pattern_of(configs[1]), 50, None], [pattern_of(configs[2]), 70, None])
    assert "5 new trials" in bench.tune("--trials", 4, "--baseline", 60, "-o", "best.json")
    rewards = {trial["microseconds"]: int(trial["reward"]) for trial in bench.trials()}
    assert {round(us): reward for us, reward in rewards.items()} == {100: 2, 70: 3, 50: 4}
    (record,) = bench.used()
    assert (record["config"], record["device"]) == (configs[1], "Mock GPU (gfx942)")
    assert (record["microseconds"], record["untuned_microseconds"]) == pytest.approx((50, 100))
    tuned = (bench.folder / "m.rxp").read_bytes()
    assert "50.0 us per call" in bench.call("bench", "m.rxp")
    assert "1 passed" in bench.call("verify", "model.onnx", "--dim", "n=2")

    builds = bench.builds()
    assert "0 new trials" in bench.tune("--trials", 4)
    assert bench.used("--db", "none", "--config", "best.json") == [record]
    assert (bench.folder / "m.rxp").read_bytes() == tuned
    assert bench.builds() == builds

    assert bench.used("--db", "none") == []
    assert bench.used(target="gfx1100") == []
    assert bench.used(rows=3) == []
    assert "1 new trial " in bench.tune("--trials", 5)


def test_a_near_shape_starts_from_its_neighbour(bench, configs):
    bench.plan([pattern_of(configs[3]), 50, None])
    bench.tune("--trials", 4)
    bench.tune("--trials", 1, rows=3)
    assert bench.used(rows=3)[0]["config"] == configs[3]


def test_a_faulty_candidate_costs_one_trial_and_never_wins(bench, configs):
    outcomes = {
        "silent": ("wrong", "unwritten"),
        "skips an element": ("wrong", "unwritten"),
        "is off": ("wrong", "relative error"),
        "strays": ("wrong", "outside"),
        "crashes": ("crashed", "Abort"),
        "faults": ("crashed", "hipModuleLaunchKernel"),
        "does not build": ("not built", "planted error"),
    }
    rules = [
        [pattern_of(config), 1, fault] for config, fault in zip(configs, outcomes, strict=False)
    ]
    bench.plan(*rules, [pattern_of(configs[7]), 80, None])
    bench.tune("--trials", 8)
    trials = bench.trials()
    assert len(trials) == 9
    for config, (outcome, detail) in zip(configs, outcomes.values(), strict=False):
        (trial,) = [trial for trial in trials if trial["config"] == config]
        assert (trial["outcome"], detail in trial["detail"]) == (outcome, True), trial
        assert trial["reward"] == (outcome != "not built")
    assert bench.used()[0]["config"] == configs[7]


@pytest.mark.parametrize("fault", ["hangs", "builds forever"])
def test_a_candidate_that_never_ends_costs_one_trial(bench, configs, fault):
    bench.plan([pattern_of(configs[0]), 1, fault], [pattern_of(configs[1]), 80, None])
    bench.tune("--trials", 2, "--timeout", 12)
    assert [t["outcome"] for t in bench.trials() if t["config"] == configs[0]] == ["hung"]
    assert bench.used()[0]["config"] == configs[1]
    if fault == "builds forever":
        state = Path("/proc", (bench.folder / "stuck.pid").read_text(), "status")
        assert not state.exists() or "zombie" in state.read_text()
    bench.plan([pattern_of(configs[0]), 50, None])
    assert "0 new trials" in bench.tune("--trials", 2, "--timeout", 12)
    bench.tune("--trials", 2)
    assert bench.used()[0]["config"] == configs[0]


def test_a_broken_toolchain_is_no_candidates_fault(bench):
    bench.tune("--trials", 1)
    (bench.folder / "broken").touch()
    assert "no space left" in bench.tune("--trials", 3, expect=2)
    assert len(bench.trials()) == 2


def test_a_config_that_was_ever_wrong_is_never_used(bench, configs):
    bench.plan([pattern_of(configs[0]), 50, None])
    bench.tune("--trials", 1)
    bench.plan([pattern_of(configs[0]), 50, "is off"])
    bench.tune("--trials", 1, "--db", "other.db")
    assert len(bench.used()) == 1
    bench.call("merge", "other.db")
    assert bench.used() == []


def test_each_model_has_its_own_budget(bench):
    bench.tune("--trials", 2)
    bench.model(THREE)
    assert "4 new trials" in bench.tune("--trials", 2)


def test_results_that_prove_nothing_are_not_tuned_on(bench):
    bench.model("g(float[n, 4096] x) => (float[n, 4096] y) { y = Log(x) }")
    np.save(bench.folder / "x.npy", -np.ones((2, 4096), np.float32))
    assert "nothing could be checked" in bench.tune("--trials", 1, "--input", "x=x.npy")
    assert bench.trials() == []


def test_a_killed_tuner_resumes_with_every_finished_trial(bench, configs):
    bench.plan([pattern_of(configs[0]), 50, None], [pattern_of(configs[4]), 100, "hangs"])
    tuner = bench.start(*bench.tuning("--trials", 6, "--jobs", 1))
    finished = []
    while len(finished) < 3:
        assert tuner.poll() is None
        time.sleep(0.1)
        if (bench.folder / "cache/rocm-graph/tuning.db").exists():
            finished = bench.trials()
    tuner.send_signal(signal.SIGKILL)
    # The worker holds the pipe too, so this also shows that it ends.
    tuner.communicate(timeout=60)
    finished = bench.trials()
    bench.plan([pattern_of(configs[0]), 50, None])
    assert f"{7 - len(finished)} new trials" in bench.tune("--trials", 6)
    assert bench.trials()[: len(finished)] == finished
    assert bench.used()[0]["config"] == configs[0]


def test_two_tuners_share_a_database(bench, configs):
    bench.plan([pattern_of(configs[2]), 50, None])
    tuners = [bench.start(*bench.tuning("--trials", 8)) for _ in range(2)]
    texts = [tuner.communicate(timeout=600)[0] for tuner in tuners]
    assert [tuner.returncode for tuner in tuners] == [0, 0], texts
    assert len(bench.trials()) == sum(
        int(text.split(" new trial")[0].split()[-1]) for text in texts
    )
    assert bench.used()[0]["config"] == configs[2]


def test_shards_and_gpus_divide_the_kernels(bench):
    bench.model(THREE)
    bench.plan([settings(), 100, None], ["", 50, None])
    bench.tune("--trials", 2, "--shard", "0/2", "--gpus", "0,1", "--db", "0.db")
    bench.tune("--trials", 1, "--shard", "1/2", "--db", "1.db")
    sites = [{trial["site"] for trial in bench.trials("--db", f"{i}.db")} for i in range(2)]
    assert (len(sites[0]), len(sites[1]), len(sites[0] | sites[1])) == (2, 1, 3)
    assert bench.call("merge", "0.db", "1.db") == "0.db: 4 new trials\n1.db: 2 new trials\n"
    assert bench.call("merge", "1.db") == "1.db: 0 new trials\n"
    assert len(bench.used()) == 3


def slow_untuned_lowering(bench, *rules):
    """The Tanh waits for the Erf, so only the whole model has it in the product's kernel."""
    weights = np.random.default_rng(0).standard_normal((1024, 16), np.float32) / 32
    nodes = "p = MatMul(x, w) e = Erf(z) s = Add(p, e) y = Tanh(s)"
    bench.model(f"g(float[n, 1024] x, float[n, 16] z) => (float[n, 16] y) {{ {nodes} }}", w=weights)
    bench.call("compile", "model.onnx", "--dim", "n=16", "-o", "m.rxp", "--emit-dir", "text")
    text = "".join(path.read_text() for path in (bench.folder / "text").glob("*.hip"))
    untuned = re.findall(r"_config \{[^}]*", text)
    bench.plan(*([re.escape(config), 100, None] for config in untuned), *rules, ["", 1, None])
    return json.loads(bench.call("inspect", "m.rxp", "--json"))


def test_a_lowering_that_makes_the_whole_model_wrong_is_dropped(bench):
    slow_untuned_lowering(bench, ["math::tanh", 1, "is off"])
    assert "new lowerings failed" in bench.tune("--trials", 3, rows=16)
    assert not any(record["name"].startswith("lowering") for record in bench.used(rows=16))
    assert "0 new trials" in bench.tune("--trials", 3, rows=16)


def test_a_lowering_is_chosen_by_the_time_of_all_its_kernels(bench):
    untuned = slow_untuned_lowering(bench)
    bench.tune("--trials", 3, rows=16)
    assert any(record["name"].startswith("lowering") for record in bench.used(rows=16))
    assert json.loads(bench.call("inspect", "m.rxp", "--json"))["code_hash"] != untuned["code_hash"]
    assert "1 passed" in bench.call("verify", "model.onnx", "--dim", "n=16")
    assert "0 new trials" in bench.tune("--trials", 3, rows=16)


def test_the_lowerings_of_a_16_bit_product_can_be_tried(bench):
    weights = np.random.default_rng(0).standard_normal((256, 256)).astype(np.float16) / 32
    bench.model("g(float16[n, 256] x) => (float16[n, 256] y) { y = MatMul(x, w) }", w=weights)
    bench.tune("--trials", 3, rows=256)
    trials = [trial for trial in bench.trials() if trial["config"].get("halves") == 1]
    assert {trial["outcome"] for trial in trials} == {"right"}


@pytest.mark.parametrize("graph", [NORM_IN_PIECES, PACKED_NORM], ids=["residue", "halves"])
def test_results_that_depend_on_rounding_do_not_make_a_kernel_wrong(bench, graph):
    bench.model(graph, w=np.ones(600, np.float32))
    bench.tune("--force-rewrites", "--trials", 12, rows=24)
    trials = bench.trials()
    assert {trial["outcome"] for trial in trials} == {"right"}
    assert any(t["config"].get("column_lanes") for t in trials)


def test_random_numbers_do_not_make_a_kernel_wrong(bench):
    bench.model("g(float[n, 4096] x) => (float[n, 4096] y) { y = RandomUniformLike(x) }")
    bench.tune("--trials", 3)
    assert {trial["outcome"] for trial in bench.trials()} == {"right"}


def test_a_modelled_record_never_displaces_a_measured_one(bench, configs):
    bench.plan([pattern_of(configs[0]), 50, None])
    assert "Modelled for gfx942" in bench.tune("--static", "--target", "gfx942", "--trials", 1)
    bench.tune("--trials", 1)
    bench.tune("--static", "--target", "gfx942", "--trials", 2)
    assert {trial["device"] for trial in bench.trials()} == {"modelled", "Mock GPU (gfx942)"}
    assert bench.used()[0]["device"] == "Mock GPU (gfx942)"


def test_a_config_file_is_checked(bench, configs):
    bench.plan([pattern_of(configs[0]), 50, None])
    bench.tune("--trials", 1, "--db", "none", "-o", "best.json")
    assert not (bench.folder / "cache/rocm-graph/tuning.db").exists()
    good = (bench.folder / "best.json").read_text()

    def refusal(text, rows=2):
        (bench.folder / "bad.json").write_text(text)
        return bench.call("compile", "model.onnx", "--dim", f"n={rows}", "-o", "m.rxp",
                          "--config", "bad.json", expect=2)  # fmt: skip

    threads = f'"threads": {configs[0]["threads"]}'
    assert "threads" in refusal(good.replace(threads, '"threads": 100'))
    assert "whole number" in refusal(good.replace(threads, '"threads": 1.5'))
    assert "format 2" in refusal(good.replace('"format": 1', '"format": 2'))
    assert "no record" in refusal(good, rows=3)
    assert "not a config file" in refusal(good[:50])
    assert "nested" in refusal("[" * 100_000)
    (bench.folder / "saved.json").write_text(good.replace("\n", "\r\n"), encoding="utf-8-sig")
    assert bench.used("--config", "saved.json")[0]["config"] == configs[0]


def test_bad_input_is_refused_and_nothing_is_lost(bench):
    model = (bench.folder / "model.onnx").read_bytes()
    with sqlite3.connect(bench.folder / "other.db") as other:
        other.execute("CREATE TABLE mine (x)")
    bench.tune("--trials", 0, "--db", "newer.db")
    with sqlite3.connect(bench.folder / "newer.db") as newer:
        newer.execute("PRAGMA user_version = 2")
    for flags, cause in [
        (["--db", "model.onnx"], "not a database"),
        (["--db", "other.db"], "another program"),
        (["--db", "newer.db"], "format 2"),
        (["--db", "none"], "would be lost"),
        (["-o", "model.onnx"], "model itself"),
        (["--db", "same", "-o", "same"], "tuning database"),
        (["--input", "x=x.npy", "-o", "x.npy"], "value of 'x'"),
        (["--seconds", "nan"], "finite"),
        (["-o", "missing/best.json"], "cannot write"),
        (["--target", "gfx1100"], "say nothing of gfx1100"),
        (["--static"], "needs --target"),
        (["--shard", "2/2"], "I/N"),
        (["--gpus", "0,0"], "twice"),
        (["--gpus", "5"], "no GPU"),
    ]:
        assert cause in bench.tune(*flags, expect=2)
    assert "missing.db" in bench.call("compile", "model.onnx", "--dim", "n=2", "-o", "m.rxp",
                                      "--db", "missing.db", expect=2)  # fmt: skip
    assert "tuning database;" in bench.call(
        "compile", "model.onnx", "--db", "newer.db", "-o", "newer.db", expect=2
    )
    assert (bench.folder / "model.onnx").read_bytes() == model

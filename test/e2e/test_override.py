"""Hand-written kernels, on the emulator and on the tuner's mock GPU."""

import json
from pathlib import Path

import numpy as np
import pytest
from test_tuner import Bench

MODEL = "model.onnx"
RELU = "g(float[2, 1024] x) => (float[2, 1024] y) { y = Relu(x) }"
TWO = """g(float[2, 1024] x, float[3, 700] a) => (float[2, 1024] y, float[3, 700] b) {
  y = Relu(x) b = Softmax(a) }"""
TWICE = """g(float[2, 1024] x, float[2, 1024] a) => (float[2, 1024] y, float[2, 1024] b) {
  y = Relu(x) b = Relu(a) }"""
RIGHT = "storeOne(out0 + i, x < 0 ? 0.0f : x);"
HOST = "--allow-host-code"


class Desk(Bench):
    """Has a GPU only after `use_gpu`."""

    def __init__(self, tools, folder):
        super().__init__(tools, folder)
        self.with_gpu = self.environment
        mock = ("LD_LIBRARY_PATH", "ROCM_GRAPH_CLANG")
        self.environment = {k: v for k, v in self.with_gpu.items() if k not in mock}
        self.environment["XDG_CACHE_HOME"] = str(tools.parent / "test" / "cache")
        self.model(RELU)
        self.site = self.kernels()[0]["site"]

    def use_gpu(self, *rules):
        self.environment = self.with_gpu
        self.plan(*rules)

    def kernels(self, *flags):
        return json.loads(self.call("kernels", MODEL, *flags))["kernels"]

    def write(self, body=RIGHT, front="", threads="64", more=""):
        (self.folder / "k.hip").write_text(
            f"// site: {self.site}\n// param THREADS: {threads}\n// blocks: 2 * 1024 / THREADS\n"
            f"{front}\n"
            f"RX_KERNEL(THREADS, 1) proposal(const float *in0, float *out0{more}) {{\n"
            "  int i = arch::block() * THREADS + arch::thread();\n"
            f"  float x = loadOne(in0 + i);\n  {body}\n}}\n"
        )

    def write_counting(self, body):
        """`run` counts from 0, in a word of the exchange for each thread."""
        count = "U64 run = arch::fetchAdd(exchange + i, 1);"
        self.write(count + body, "// exchange: 8 * 2048", more=", int *fault, U64 *exchange")

    def attempt(self, *flags, expect=1):
        return json.loads(self.call("try", MODEL, "k.hip", *flags, expect=expect))


@pytest.fixture
def desk(tools, tmp_path):
    return Desk(tools, tmp_path)


@pytest.mark.parametrize(
    ("body", "outcome", "cause"),
    [
        ("nonsense;", "does not build", "proposal:8:3: error: use of undeclared identifier"),
        ("storeOne(out0 + i, x);", "wrong", "on normal inputs"),
        ("storeOne(out0 + i, x > 0 ? x : 0.0f);", "wrong", "on partly NaN inputs"),
        ("storeOne(out0 + i, x < 0 ? 0.0f : x > 9 ? 9.0f : x);", "wrong", "on large inputs"),
        ("storeOne(out0 + i, (x + abs(x)) / 2);", "wrong", "on partly infinite inputs"),
        ("if (out0[i] != out0[i]) " + RIGHT, "wrong", "over old results"),
        ("", "writes nothing", "unwritten"),
        (RIGHT + "if (i == 0) out0[2048] = 0;", "out of bounds", "outside a result"),
        (RIGHT + "storeOne(out0 - 99999, x);", "out of bounds", "no buffer holds"),
        (RIGHT + "const_cast<float *>(in0)[i] = 0;", "out of bounds", "to an input"),
        ("__builtin_trap();", "crashes", ""),
    ],
)
def test_a_flaw_is_named(desk, body, outcome, cause):
    desk.write(body)
    verdict = desk.attempt(HOST)
    assert verdict["outcome"] == outcome
    assert cause in verdict["detail"]
    assert verdict["reward"] == (outcome != "does not build")


def test_a_kernel_that_never_ends_is_stopped(desk):
    # Fills the cache, so that the short limit meets no build.
    desk.write("while (*(const volatile float *)in0 == 5.0f) {}" + RIGHT)
    desk.attempt(HOST, expect=0)
    np.save(desk.folder / "x.npy", np.full((2, 1024), 5, np.float32))
    verdict = desk.attempt(HOST, "--input", "x=x.npy", "--timeout", 1)
    assert (verdict["outcome"], verdict["reward"]) == ("never ends", 1)
    verifying = "verify", MODEL, "--override=k.hip", HOST, "--input=x=x.npy", "--timeout=1"
    assert "FAIL k.hip: never ends" in desk.call(*verifying, expect=1)


def test_every_use_of_a_kernel_is_checked(desk):
    desk.model(TWICE)
    assert [(each["site"], each["uses"]) for each in desk.kernels()] == [(desk.site, 2)]
    np.save(desk.folder / "x.npy", np.ones((2, 1024), np.float32))
    desk.write("storeOne(out0 + i, x);")
    assert "in use 2 of 2" in desk.attempt(HOST, "--input=x=x.npy")["detail"]
    desk.write()
    desk.attempt(HOST, "--input=x=x.npy", expect=0)


def test_a_variance_that_cancels_is_wrong(desk):
    desk.model("""g(float[64, 8] x) => (float[64, 8] y) <float[8] w = {1, 1, 1, 1, 1, 1, 1, 1}> {
      y = LayerNormalization<epsilon = 0.0>(x, w) }""")
    (kernel,) = desk.kernels()

    def attempt(variance, expect):
        (desk.folder / "k.hip").write_text(f"""// site: {kernel["site"]}
            // blocks: 1
            RX_KERNEL(64, 1) proposal({kernel["signature"]}) {{
              const float *x = in0 + 8 * arch::thread();
              float mean = 0, variance = 0;
              RX_EACH(8) mean += x[e] / 8;
              RX_EACH(8) variance += ({variance}) / 8;
              RX_EACH(8) out0[8 * arch::thread() + e] = (x[e] - mean) / sqrt(variance);
            }}""")
        return desk.attempt(HOST, expect=expect)

    attempt("(x[e] - mean) * (x[e] - mean)", expect=0)
    assert "on offset inputs" in attempt("x[e] * x[e] - mean * mean", expect=1)["detail"]


def test_an_exchange_starts_at_zero_and_lasts_from_run_to_run(desk):
    desk.write_counting(f"if (run < 1000) {RIGHT}")
    desk.call("verify", MODEL, "--override=k.hip", HOST)
    desk.write_counting(f"x *= 1 + 0x1p-22f * (run % 2); {RIGHT}")
    assert desk.attempt(HOST)["outcome"] == "not repeatable"


def test_a_write_past_the_exchange_is_caught(desk):
    desk.write_counting(f"if (i == 0) exchange[2048] = 0; {RIGHT}")
    verdict = desk.attempt(HOST)
    assert verdict["outcome"] == "out of bounds" and "buffer of 16384 bytes" in verdict["detail"]
    desk.use_gpu()
    verdict = desk.attempt()
    assert verdict["outcome"] == "out of bounds" and "its exchange" in verdict["detail"]


def test_a_kernel_that_stops_working_while_it_is_timed_is_not_timed(desk):
    desk.use_gpu()
    # The checks before timing run it 18 times.
    desk.write_counting(f"if (run < 20) {RIGHT}")
    timing = "bench", MODEL, "--override=k.hip"
    assert desk.call(*timing, expect=1).startswith("FAIL k.hip: writes nothing")


def test_compile_builds_within_limits(desk):
    desk.use_gpu(["int endless", 1, "builds forever"])
    desk.write("int endless;" + RIGHT)
    compiling = "compile", MODEL, "--override=k.hip", "-o", "m"
    assert "'k.hip': the compiler failed: it did not end in time" in desk.call(
        *compiling, "--timeout=1", expect=2
    )
    # It stands in for a compiler that runs out of memory.
    (desk.folder / "mock_clang.py").write_text("#!/bin/sh\necho limit $(ulimit -d); exit 1")
    assert f"limit {300 << 10}" in desk.call(*compiling, "--memory=300", expect=2)
    assert not (desk.folder / "m").exists()


@pytest.mark.parametrize(
    "front",
    [
        '#include "FILE"',
        '/**/ # /**/ include "FILE"',
        '%:include "FILE"',
        '??=include "FILE"',
        '#pragma unroll\r#include "FILE"',
        'const char text[] = {\n#embed "FILE"\n};',
        'import "FILE";',
        'asm(R"(.incbin "FILE")");',
        '__asm__(R"(.incbin "FILE")");',
        'as\\\nm(R"(.incbin "FILE")");',
        '__CONCAT(as, m)(R"(.incbin "FILE")");',
        '_Pragma(R"(GCC dependency "FILE")")',
    ],
)
def test_no_file_can_be_read(desk, front):
    (desk.folder / "other.h").write_text("\n")
    desk.write(front=front.replace("FILE", str(desk.folder / "other.h")))
    message = desk.call(
        "compile", MODEL, "--target=gfx942", "--override=k.hip", "-o", "m", expect=2
    )
    assert "allowed" in message


def test_memory_is_limited(desk):
    desk.write()
    desk.attempt(HOST, expect=0)
    assert "no address space" in desk.call("try", MODEL, "k.hip", HOST, "--memory=256", expect=2)


def test_comments_may_hold_anything(desk):
    desk.write(front='// #include "x" \\\n/* asm \u00b5 */')
    path = desk.folder / "k.hip"
    path.write_text(path.read_text("utf-8"), "utf-8-sig")
    assert desk.attempt()["outcome"] == "unchecked"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("// blocks", "// grid", "must give its grid"),
        ("/ THREADS", "/ 0", "has no value"),
        ("THREADS: 64", "THREADS: 2048", "from 1 to 1024"),
        ("proposal(", "mine(", "must define one kernel"),
        ("float *out0", "float *out0, int more", "the parameters must be"),
    ],
)
def test_a_malformed_text_does_not_build(desk, old, new, cause):
    desk.write()
    path = desk.folder / "k.hip"
    path.write_text(path.read_text().replace(old, new))
    verdict = desk.attempt()
    assert verdict["outcome"] == "does not build"
    assert cause in verdict["detail"]


def test_another_models_kernel_is_refused(desk):
    desk.site = "0123"
    desk.write()
    assert "site '0123'" in desk.call("try", MODEL, "k.hip", expect=2)
    compiling = "compile", MODEL, "--target=gfx942", "--override=k.hip", "-o", "m"
    assert "site 0123" in desk.call(*compiling, expect=2)
    site = desk.kernels()[0]["site"]
    assert f"// site: {site}" in desk.attempt("--site", site)["text"]


def test_our_own_text_is_a_right_proposal(desk):
    desk.model("g(float[9, 40] a, float[40, 24] b) => (float[9, 24] y) { y = MatMul(a, b) }")
    kernel = max(desk.kernels("--target=gfx1100"), key=lambda each: each["flops"])
    assert kernel["flops"] >= 2 * 9 * 40 * 24
    assert "rx.kernel" in kernel["ir"]
    (desk.folder / "k.hip").write_text(kernel["text"])
    verdict = desk.attempt(HOST, "--target=gfx1100", expect=0)
    assert (verdict["outcome"], verdict["reward"], verdict["microseconds"]) == ("right", 2, None)


def test_a_package_runs_it_alone_and_on_the_host_only_if_allowed(desk):
    desk.model(TWO)
    # The softmax's header has a `Row` too.
    desk.write("storeOne(out0 + i, x + Row::kStep);", "struct Row { static const int kStep = 7; };")
    desk.call("compile", MODEL, "--target=gfx942", "--override=k.hip", "-o", "m", "--emit-dir=out")
    units = [path.read_text() for path in Path(desk.folder, "out").glob("*.hip")]
    assert [unit.count("\nRX_EXPORT(") for unit in units if "override_" in unit] == [1]

    x = np.arange(2048, dtype=np.float32).reshape(2, 1024)
    np.save(desk.folder / "x.npy", x)
    np.save(desk.folder / "a.npy", np.zeros((3, 700), np.float32))
    running = "run", "m", "--input=x=x.npy", "--input=a=a.npy", "-o", "results"
    assert HOST in desk.call(*running, expect=2)
    assert HOST in desk.call("emulator-libraries", "m", "--target=gfx942", expect=2)
    desk.call(*running, HOST)
    np.testing.assert_array_equal(np.load(desk.folder / "results/y.npy"), x + 7)

    verifying = "verify", MODEL, "--override=k.hip"
    assert HOST in desk.call(*verifying, expect=1)
    printed = desk.call(*verifying, HOST, expect=1)
    assert "FAIL k.hip: wrong" in printed and printed.endswith("0 passed, 1 failed\n")


def test_tune_pins_the_fastest_right_parameters(desk):
    desk.use_gpu(["define THREADS 128", 50, None], ["define THREADS 256", 10, None])
    desk.write(f"if (THREADS == 256) __builtin_trap(); {RIGHT}", threads="64 128 256")
    tuning = "tune", MODEL, "--override=k.hip", "--strategy=bayes", "--trials=9", "-o", "best.hip"
    verdict = json.loads(desk.call(*tuning))
    assert verdict["config"] == {"THREADS": 128}
    assert verdict["microseconds"] == pytest.approx(50)
    assert verdict["generated_microseconds"] == pytest.approx(100)
    assert verdict["reward"] == pytest.approx(3 + 100 / 150)
    assert "// param THREADS: 128\n" in (desk.folder / "best.hip").read_text()
    timed = json.loads(desk.call("bench", MODEL, "--override=best.hip", "--runs=1", "--json"))
    assert timed["median_us"] == pytest.approx(50)

    desk.write("", threads="64")
    assert json.loads(desk.call(*tuning, expect=1))["outcome"] == "writes nothing"


def test_a_problem_file_is_exported_by_python(desk):
    """Its stand-in needs no PyTorch. test_problems.py runs the real one."""
    python = desk.folder / "python"
    python.write_text('#!/bin/sh\necho noise; cp model.onnx "$5"')
    python.chmod(0o755)
    (desk.folder / "p.py").touch()
    (desk.folder / "tmp").mkdir()
    desk.use_gpu()
    desk.environment |= {"ROCM_GRAPH_PYTHON": str(python), "TMPDIR": str(desk.folder / "tmp")}
    assert json.loads(desk.call("bench", "p.py", "--json"))["median_us"] == pytest.approx(100)
    assert list((desk.folder / "tmp").iterdir()) == []
    assert "the model itself" in desk.call("compile", "p.py", "-o", "p.py", expect=2)
    python.write_text("#!/bin/sh\necho noise; echo no such module; exit 1")
    assert "'p.py': no such module; set" in desk.call("verify", "p.py", expect=2)

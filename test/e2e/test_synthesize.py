"""`rocm-graph synthesize` with a scripted server. Kernels really run, at times that a test sets."""

import json
import subprocess
import sys

import numpy as np
import pytest
import yaml
from scripted_server import ScriptedServer, answer, proposes, says, stalls
from test_tuner import HERE, Bench

from rocm_graph import Error
from rocm_graph.synthesize._history import open_history
from rocm_graph.synthesize._passages import PASSAGE_CHARACTERS, Index, passages_in
from rocm_graph.synthesize._prompt import proposal_in
from rocm_graph.synthesize._settings import read_settings

KEY = "sk-test/0123456789"
PYTHON = {
    "ROCM_GRAPH_PYTHON": sys.executable,
    "PYTHONPATH": str(HERE.parents[1] / "tools" / "python"),
    "ROCM_GRAPH_API_KEY": KEY,
    "no_proxy": "*",
}
TANH = "storeOne(out0 + i, math::tanh(loadOne(in0 + i)));"


def kernel(body=TANH, mark="fast", head="// blocks: 32"):
    return f"""{head}
RX_KERNEL(256, 1) proposal(const float *__restrict__ in0, float *__restrict__ out0) {{
  int {mark} = arch::block() * 256 + arch::thread(), i = {mark};
  {body}
}}"""


@pytest.fixture
def bench(tools, tmp_path):
    bench = Bench(tools, tmp_path)
    bench.environment |= PYTHON
    bench.plan(["int fast ", 50, None], ["int fair ", 80, None], ["int slow ", 200, None])
    return bench


def synthesize(bench, server, *flags, expect=0, **settings):
    settings = {"endpoint": server.url, "model": "m", "rounds": len(server.script)} | settings
    (bench.folder / "settings.yaml").write_text(yaml.safe_dump(settings))
    words = "synthesize", "model.onnx", "--dim=n=2", "--settings=settings.yaml", "-o", "out.rxp"
    with server:
        printed = bench.call(*words, *flags, expect=expect)
    assert KEY not in printed + (bench.folder / "out.history.jsonl").read_text()
    return printed


def lines_of(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def history(bench):
    return lines_of(bench.folder / "out.history.jsonl")


def outcomes(bench):
    return [record["verdict"]["outcome"] for record in history(bench)]


def assert_package_is_the_compilers(bench, *flags):
    bench.call("compile", "model.onnx", "--dim=n=2", "-o", "plain.rxp", *flags)
    assert (bench.folder / "out.rxp").read_bytes() == (bench.folder / "plain.rxp").read_bytes()


def test_only_a_right_and_faster_kernel_is_adopted(bench):
    (bench.folder / "docs").mkdir()
    (bench.folder / "docs/a.md").write_text("# Maps\nA tanh is cheap.\n# Soup\nBoil leeks.")
    server = ScriptedServer(*(proposes(kernel(mark=mark)) for mark in ("slow", "fast", "fair")))
    printed = synthesize(bench, server, docs="docs", request={"temperature": 0.25})
    assert "1 of 3 rounds adopted" in printed
    assert [record["adopted"] for record in history(bench)] == [False, True, False]

    request, prompts = server.requests[0], server.prompts()
    assert (request["path"], request["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (request["model"], request["temperature"]) == ("m", 0.25)
    for part in ("math.tanh", "math::tanh", "100 us, measured", "wave_size", "A tanh is cheap"):
        assert part in prompts[0][1]
    assert "leeks" not in prompts[0][1]
    assert "not adopted: 200 us against 100 us" in prompts[1][-1]
    assert "and adopted: 50 us against 100 us" in prompts[2][-1]

    x = np.linspace(-4, 4, 8192, dtype=np.float32).reshape(2, 4096)
    np.save(bench.folder / "x.npy", x)
    bench.call("run", "out.rxp", "--input=x=x.npy", "-o", ".")
    np.testing.assert_allclose(np.load(bench.folder / "y.npy"), np.tanh(x), rtol=1e-6)
    assert "50.0 us per call" in bench.call("bench", "out.rxp")
    (saved,) = (bench.folder / "out.kernels").iterdir()
    assert_package_is_the_compilers(bench, "--override", saved)

    later = ScriptedServer(says("No."))
    synthesize(bench, later)
    assert "an earlier win" in later.prompts()[0][1] and "int fast " in later.prompts()[0][1]

    make = [sys.executable, "-m", "rocm_graph.synthesize.datasets", "--least-reward=3", "-o", "d"]
    twice = ["out.history.jsonl"] * 2
    subprocess.run([*make, *twice], cwd=bench.folder, env=bench.environment, check=True)
    examples = lines_of(bench.folder / "d/supervised.jsonl")
    assert [proposal_in(each["completion"][0]["content"]).strip() for each in examples] == [
        kernel(mark="fast"),
        kernel(mark="fair"),
    ]
    assert [each["content"] for each in examples[1]["prompt"]] == prompts[0]
    rewards = [int(each["reward"]) for each in lines_of(bench.folder / "d/rewards.jsonl")]
    assert rewards == [2, 3, 3, 0]


def test_a_faulty_kernel_is_rejected_with_its_cause(bench):
    faults = {
        "wrong": "storeOne(out0 + i, loadOne(in0 + i));",
        "writes nothing": "",
        "out of bounds": TANH + " if (i == 0) out0[8192] = 1;",
        "does not build": "undeclared(i);",
    }
    server = ScriptedServer(*(proposes(kernel(body)) for body in faults.values()), says("Sorry."))
    assert "0 of 5 rounds adopted" in synthesize(bench, server)
    assert outcomes(bench) == [*faults, "no code"]
    for cause, prompt in zip(faults, server.prompts()[1:], strict=True):
        assert prompt[-1].startswith(cause)
    assert "'undeclared'" in server.prompts()[-1][-1]
    assert len(server.prompts()[-1]) == len(server.prompts()[2])
    assert_package_is_the_compilers(bench)


def test_a_kernel_that_never_ends_is_rejected(bench):
    endless = kernel("for (;;) arch::barrier();")
    server = ScriptedServer(proposes(endless), says("Sorry."))
    synthesize(bench, server, check_seconds=5)
    assert server.prompts()[1][-1].startswith("never ends")
    assert_package_is_the_compilers(bench)


def test_parameters_are_searched(bench):
    bench.plan(["#define PICK 2", 40, None])
    server = ScriptedServer(proposes(kernel(head="// param PICK: 1 2\n// blocks: 32")))
    assert 'with {"PICK": 2}' in synthesize(bench, server)
    assert "40.0 us per call" in bench.call("bench", "out.rxp")


def test_the_kernel_furthest_from_the_roofline_is_chosen(bench):
    bench.model("""g(float[n, 64] a, float[n, 32] b, float[n, 16] c)
      => (float[n, 64] x, float[n, 32] y, float[n, 16] z) { x = Tanh(a) y = Erf(b) z = Exp(c) }""")
    bench.plan(["math::erf", 300, None])
    server = ScriptedServer(says("No."))
    synthesize(bench, server, "--kernels=1")
    assert "math.erf" in server.prompts()[0][1]


def test_a_failing_server_is_survived(bench):
    server = ScriptedServer(
        answer(429, f"slow down, {KEY}", Retry_After=0),
        stalls,
        answer(200, '{"choices": [', length=100),
        says("```cpp\n" + kernel()[:90], "length"),
        answer(200, '{"choices": []}'),
        answer(400, "the prompt is too long"),
        proposes(kernel()),
    )
    synthesize(bench, server, rounds=4, attempts=2, reply_seconds=1)
    assert outcomes(bench) == ["no reply", "cut short", "no reply", "right"]
    first, second = history(bench)[0]["failed_requests"]
    assert "429: slow down, [key]" in first and "no reply within 1 s" in second
    assert server.prompts()[-1][-1].startswith("cut short")
    assert history(bench)[-1]["adopted"]


def test_no_child_process_has_the_key(bench):
    spy, seen = bench.folder / "spy", bench.folder / "seen"
    clang = bench.environment["ROCM_GRAPH_CLANG"]
    spy.write_text(f'#!/bin/sh\nenv >> "{seen}"\nexec "{clang}" "$@"')
    spy.chmod(0o755)
    bench.environment["ROCM_GRAPH_CLANG"] = str(spy)
    synthesize(bench, ScriptedServer(proposes(kernel(f"undeclared(i); // {KEY}"))))
    assert outcomes(bench) == ["does not build"]
    assert "ROCM_GRAPH_PYTHON" in seen.read_text() and KEY not in seen.read_text()


def test_a_redirect_is_not_followed(bench):
    with ScriptedServer(says("Thanks for the key.")) as other:
        server = ScriptedServer(answer(307, "", Location=f"{other.url}/chat/completions"))
        assert "redirects" in synthesize(bench, server, expect=2)
    assert other.requests == []
    assert_package_is_the_compilers(bench)


@pytest.mark.parametrize(
    ("status", "message"), [(401, "$ROCM_GRAPH_API_KEY"), (503, "no round got a reply")]
)
def test_a_server_that_never_answers_leaves_a_package(bench, status, message):
    server = ScriptedServer(answer(status, f"not with {KEY}"))
    assert message in synthesize(bench, server, attempts=1, expect=2)
    assert outcomes(bench) == ["no reply"]
    assert_package_is_the_compilers(bench)


@pytest.mark.parametrize(
    ("flags", "outcome"), [([], "unchecked"), (["--allow-host-code"], "right")]
)
def test_without_a_gpu_nothing_is_adopted(bench, flags, outcome):
    del bench.environment["LD_LIBRARY_PATH"], bench.environment["ROCM_GRAPH_CLANG"]
    server = ScriptedServer(proposes(kernel()))
    assert "none can be adopted" in synthesize(bench, server, "--target=gfx1100", *flags)
    assert outcomes(bench) == [outcome]
    assert_package_is_the_compilers(bench, "--target=gfx1100")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("model: m", "'endpoint': Field required"),
        ("model: m\nendpoint: nowhere", "http or https URL"),
        ("model: m\nendpoint: URL\nrounds: 0", "'rounds'"),
        (f"model: m\nendpoint: URL\nkey: {KEY}", "'key'"),
        (f"model: m\nendpoint: http://me:{KEY[:7]}@server.invalid", "no password"),
        ("model: m\nendpoint: URL\nrequest: {temperature: .nan}", "'request'"),
        ("model: [", "not valid YAML"),
        ("model: &a m\nendpoint: *a", "alias"),
    ],
)
def test_bad_settings_are_refused(tmp_path, settings, message):
    (tmp_path / "s.yaml").write_text(settings.replace("URL", "http://server.invalid/v1"))
    with pytest.raises(Error, match=message) as refusal:
        read_settings(tmp_path / "s.yaml", {})
    assert KEY not in str(refusal.value)


def test_a_file_that_is_no_history_is_left_alone(bench):
    before = (bench.folder / "model.onnx").read_bytes()
    with ScriptedServer() as server:
        flags = "--dim=n=2", "--model=m", "--history=model.onnx", "-o", "out.rxp"
        printed = bench.call("synthesize", "model.onnx", "--endpoint", server.url, *flags, expect=2)
    assert "is not a history" in printed and len(printed.splitlines()) == 1
    assert (bench.folder / "model.onnx").read_bytes() == before


def test_a_later_block_that_only_mentions_the_kernel_is_passed_over():
    reply = f"```cpp\n{kernel()}\n```\nThen:\n```\n// Launch the proposal\nproposal(x, y);\n```"
    assert proposal_in(reply) == kernel() + "\n"


def test_half_a_line_of_history_is_skipped(tmp_path):
    file = tmp_path / "h.jsonl"
    file.write_text('{"for\n{"format":1,"model":"m.on')
    assert open_history(file) == []
    assert file.read_text().endswith("m.on\n")


def test_passages_are_bounded_and_leave_out_hidden_files(tmp_path):
    (tmp_path / "long.txt").write_text("wave " * 2000)
    (tmp_path / ".private.md").write_text("wave")
    (tmp_path / "link.md").symlink_to(".private.md")
    index = Index(passages_in(tmp_path))
    found = index.search('waves "NEAR(', 100)
    assert {passage.source for passage in found} == {"long.txt"}
    assert sum(passage.text.count("wave") for passage in found) == 2000
    assert max(len(passage.text) for passage in found) <= PASSAGE_CHARACTERS
    assert index.search("?", 1) == []

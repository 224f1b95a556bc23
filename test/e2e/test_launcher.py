"""The project that `--emit-dir` writes, built against HIP's own headers and run on the mock GPU."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from text_models import normal

HERE = Path(__file__).parent
HOSTILE_NAME = 'y"); exit(7); /* \\\n??/'
# A range, prepared and resident weights, a loop and a branch on data, and a size read back.
MODEL = """<ir_version: 8, opset_import: ["": 18]>
g (float[n, 3] x, int64 trips, int64[4] ids) => (float[n, 3] y, float[3] z, int64[1, ?] at) {
  scale = Exp(w)
  y = Mul(x, scale)
  picked = Gather(table, ids)
  start = ReduceSum<keepdims = 0>(picked, first)
  z = Loop(trips, yes, start)<
      body = b (int64 i, bool c, float[3] state) => (bool c2, float[3] next) {
    c2 = Identity(c)
    total = ReduceSum<keepdims = 0>(state)
    large = Greater(total, nine)
    next = If(large)<then_branch = s () => (float[3] less) { less = Sqrt(state) },
                     else_branch = t () => (float[3] more) {
                       row = Gather(table, i)  more = Add(state, row) }>
  }>
  at = NonZero(ids)
}"""

OVERLAP = """#include "moved/launcher/model.h"
#include <cstdio>
alignas(16) char m[1024];
int main() {
  model::Model model("moved");
  model.resize({5});
  for (char *z : {m + 48, m + 512}) try {
    model.run(nullptr, {m, m + 128, m + 128}, {m + 256, z, m + 496});
  } catch (const std::exception &error) { std::puts(error.what()); }
}"""


def make_model(path):
    model = onnx.parser.parse_model(MODEL)
    constants = {"w": normal(3), "table": abs(normal(5, 3)), "first": [0], "yes": True}
    for name, value in (constants | {"nine": np.float32(9)}).items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    model.graph.node[1].output[0] = model.graph.output[0].name = HOSTILE_NAME
    onnx.save(model, path)


def test_the_project_runs_any_plan_with_nothing_of_ours(tools, tmp_path):
    mock = tools.parent / "test" / "mock-gpu"
    store = tools.parent / "test" / "mock-clang"
    store.mkdir(exist_ok=True)
    shutil.copy(HERE / "mock_clang.py", tmp_path)
    (tmp_path / "plan.json").write_text('[["", 1, ""]]')
    environment = os.environ | {
        "LD_LIBRARY_PATH": str(mock),
        "MOCK_GPU_EMULATES": "1",
        "MOCK_CLANG_STORE": str(store),
        "MOCK_CLANG_HEADERS": str(HERE.parents[1] / "codegen" / "device"),
        "ROCM_GRAPH_CLANG": str(tmp_path / "mock_clang.py"),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }

    def call(*words, expect=0):
        done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr

    make_model(tmp_path / "m.onnx")
    flags = "--target", "gfx942", "--dim", "n=1..5", "-o", "m.rxp", "--emit-dir", "emitted"
    call(tools / "rocm-graph", "compile", "m.onnx", *flags)
    (tmp_path / "emitted").rename(tmp_path / "moved")
    plan = (tmp_path / "moved" / "launcher" / "plan.cc").read_text()
    assert "} else {" in plan and "++trip" in plan
    make = "make", "-C", "moved/launcher", f"ROCM_PATH={HERE.parents[1] / '.deps' / 'gpu-headers'}"
    make += "CXX=clang++-22", "CXXFLAGS=-Wall -Wextra -Werror", f"LDFLAGS=-L{mock}"
    assert "offload-arch" not in call(*make)

    def run(size, expect=0, **inputs):
        for name, value in inputs.items():
            value.tofile(tmp_path / name)
        return call("moved/launcher/run", str(size), *inputs, "y", "z", "at", expect=expect)

    reference = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    for size, trips, ids in (1, 0, [0, 0, 0, 0]), (5, 5, [4, 0, 2, 1]):
        inputs = {"x": normal(size, 3), "trips": np.array(trips), "ids": np.array(ids)}
        printed = run(size, **inputs)
        assert printed.startswith(f"{HOSTILE_NAME}: float32[{size}, 3]")
        for name, expected in zip(("y", "z", "at"), reference.run(None, inputs), strict=True):
            got = np.fromfile(tmp_path / name, expected.dtype).reshape(expected.shape)
            np.testing.assert_allclose(got, expected, rtol=1e-5)
    assert "n is 6, outside 1 to 5" in run(6, expect=2, **inputs)
    assert "out of range" in run(5, expect=2, **inputs | {"ids": np.array([0, 9, 0, 0])})

    # A run that fails changes no file.
    before = {name: (tmp_path / name).read_bytes() for name in ("x", "y")}
    (np.array([1, 1, 1, 1])).tofile(tmp_path / "ids")
    program = "moved/launcher/run", "5", *inputs
    assert "./x is given twice" in call(*program, "./x", "z", "at", expect=2)
    (tmp_path / "other").write_bytes(bytes(60))
    words = *program[:2], "other", *program[3:], "y", "z"
    assert "cannot write absent/at" in call(*words, "absent/at", expect=2)
    assert before == {name: (tmp_path / name).read_bytes() for name in before}
    assert not list(tmp_path.glob("*.part*"))

    (tmp_path / "overlap.cc").write_text(OVERLAP)
    objects = "moved/launcher/model.o", "moved/launcher/plan.o", f"-L{mock}", "-lamdhip64"
    call("clang++-22", "overlap.cc", *objects, "-o", "overlap")
    assert call("./overlap").splitlines() == ["z overlaps x", "at overlaps z"]

    weights = tmp_path / "moved" / "launcher" / "weights.bin"
    whole = weights.read_bytes()
    for place, cause in (0, "run make again"), (40, "is damaged"):
        weights.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert cause in run(5, expect=2, **inputs)

    # The mock's code objects are clang's, followed by a path.
    code = tmp_path / "moved" / "gfx942-0.hsaco"
    shipped = code.read_bytes()
    code.unlink()
    call(*make)
    assert code.read_bytes() and shipped.startswith(code.read_bytes())

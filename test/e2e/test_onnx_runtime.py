"""The execution provider inside the installed ONNX Runtime, on the emulator."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from onnx import numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

from rocm_graph import ort

RANDOM = np.random.default_rng(0)

pytestmark = pytest.mark.usefixtures("tools")


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


class Pair:
    """A session on our provider, and one on the CPU's."""

    def __init__(self, capfd, graph, **weights):
        imports = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>'
        model = onnx.parser.parse_model(f"{imports} {graph}")
        model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
        options = ort.session_options(emulate=True)
        options.log_severity_level = 1
        self.ours = onnxruntime.InferenceSession(model.SerializeToString(), options)
        self.theirs = onnxruntime.InferenceSession(model.SerializeToString())
        self.capfd = capfd

    def check(self, **feeds):
        """Returns what the provider has logged since the last check."""
        for got, want in zip(self.ours.run(None, feeds), self.theirs.run(None, feeds), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)
        return re.findall(rf"{ort.PROVIDER}\] (.*?)(?:\x1b|\n)", self.capfd.readouterr().err)


def test_weights_and_every_kind_of_attribute_arrive(capfd):
    graph = """g(float[1, 2, 6, 6] x, float scale) => (float[1, 16, 3, 3] y, float[1, 2, 6, 6] z) {
      c = Conv<strides = [2, 2], auto_pad = "SAME_LOWER">(x, w, b)
      r = LeakyRelu<alpha = 0.25>(c) y = Softmax<axis = -3>(r)
      s = Shape(x) k = ConstantOfShape<value = float[1] {3}>(s) z = Mul(k, scale) }"""
    pair = Pair(capfd, graph, w=normal(16, 2, 3, 3), b=normal(16))
    assert pair.ours.get_providers()[0] == ort.PROVIDER
    assert pair.check(x=normal(1, 2, 6, 6), scale=np.array(2, np.float32)) == ["compiled 4 nodes"]
    assert pair.check(x=normal(1, 2, 6, 6), scale=np.array(3, np.float32)) == []


def test_an_unknown_operator_stays_between_two_partitions(capfd):
    graph = """g(float[2, 4] x) => (float[2, 4] y) {
      a = Tanh(x) b = ai.onnx.ml.Binarizer(a) c = Add(a, b) y = Mul(c, x) }"""
    assert Pair(capfd, graph).check(x=normal(2, 4)) == [
        "leaves these to ONNX Runtime: ai.onnx.ml.Binarizer",
        "compiled 1 nodes",
        "compiled 2 nodes",
    ]


def test_random_operators_keep_onnx_runtimes_numbers(capfd):
    graph = "g(float[4] x) => (float[4] y) { r = RandomNormalLike<seed = 3.0>(x) y = Add(r, x) }"
    said = Pair(capfd, graph).check(x=normal(4))
    assert said == ["leaves these to ONNX Runtime: RandomNormalLike", "compiled 1 nodes"]


def test_a_node_that_the_compiler_refuses_stays_too(capfd):
    graph = """g(float[2, 6] x, int64[2] shape) => (float[n, m] y) {
      a = Tanh(x) b = Reshape(a, shape) y = Softmax(b) }"""
    pair = Pair(capfd, graph)
    (said,) = pair.check(x=normal(2, 6), shape=np.array([3, 4]))
    assert re.match("leaves 1 of 3 nodes to ONNX Runtime: .* Reshape node", said)
    pair.check(x=normal(2, 6), shape=np.array([4, 3]))


def test_sizes_that_change_become_ranges(capfd):
    graph = """g(float[n, 4] x, float[n, 1] y) => (float[n, 4] z) {
      a = Add(x, y) z = Softmax<axis = 0>(a) }"""
    pair = Pair(capfd, graph)
    said = [pair.check(x=normal(n, 4), y=normal(n, 1)) for n in (5, 6, 8, 4, 5)]
    assert said == [["compiled 2 nodes"], ["compiled 2 nodes with --dim=d0=4..8"], [], [], []]


def test_a_size_of_one_still_broadcasts_once_sizes_are_ranges(capfd):
    pair = Pair(capfd, "g(float[n] x, float[m] y) => (float[k] z) { z = Add(x, y) }")
    for n, m in (3, 3), (4, 1), (1, 3):
        pair.check(x=normal(n), y=normal(m))


def test_nodes_that_nothing_reads_are_not_compiled(capfd):
    graph = "g(float[4] x) => (float[4] y) { y = ai.onnx.ml.Binarizer(x) unread = Tanh(y) }"
    assert len(Pair(capfd, graph).check(x=normal(4))) == 1


def test_branches_and_sizes_that_depend_on_data(capfd):
    graph = """g(float[6] x, bool c) => (int64[1, n] y) {
      r = If(c) <then_branch = t() => (float[6] a) { s = Mul(x, w) a = Relu(s) },
                 else_branch = e() => (float[6] b) { b = Sub(x, x) }>
      y = NonZero(r) }"""
    pair = Pair(capfd, graph, w=normal(6))
    assert pair.check(x=normal(6), c=np.array(True))[1:] == ["compiled 2 nodes", "compiled 1 nodes"]
    assert pair.check(x=normal(6), c=np.array(False)) == ["compiled 1 nodes"]


def test_a_function_with_a_body_expands_beside_a_branch_of_ours(capfd):
    graph = """g(float[6] x, bool c) => (float[6] y) {
      r = If(c) <then_branch = t() => (float[6] a) { a = Tanh(x) },
                 else_branch = e() => (float[6] b) { b = Neg(x) }>
      s = SequenceConstruct(r)
      m = SequenceMap(s) <body = f(float[6] i) => (float[6] o) { o = Exp(i) }>
      y = ConcatFromSequence<axis = 0>(m) }"""
    assert "compiled 1 nodes" in Pair(capfd, graph).check(x=normal(6), c=np.array(True))


def test_faults_threads_replaced_initializers_and_bound_device_memory(capfd):
    graph = "g(int64[2] rows, float[4, 4] w) => (float[2, 4] y) { y = Gather(w, rows) }"
    pair, w = Pair(capfd, graph, w=normal(4, 4)), normal(4, 4)
    with pytest.raises(Fail, match="rocm-graph: an index is out of range"):
        pair.ours.run(None, {"rows": np.array([0, 4])})
    pair.check(rows=np.array([3, 1]))

    def run(row):
        return pair.ours.run(None, {"rows": np.array([row % 4, 0]), "w": w})[0]

    with ThreadPoolExecutor(4) as pool:
        for row, got in enumerate(pool.map(run, range(16))):
            np.testing.assert_array_equal(got, w[[row % 4, 0]])

    memory = ort.ep_device(emulate=True).memory_info(onnxruntime.OrtDeviceMemoryType.DEFAULT)
    y = onnxruntime.OrtValue.ortvalue_from_shape_and_type([2, 4], np.float32, memory_info=memory)
    binding = pair.ours.io_binding()
    binding.bind_cpu_input("rows", np.array([2, 3]))
    binding.bind_ortvalue_input("w", onnxruntime.OrtValue.ortvalue_from_numpy(w))
    binding.bind_ortvalue_output("y", y)
    pair.ours.run_with_iobinding(binding)
    np.testing.assert_array_equal(binding.copy_outputs_to_cpu()[0], w[2:])


GROWING = """
import ctypes, numpy, onnx.parser, onnxruntime
from rocm_graph import ort
live_bytes = (ctypes.c_int64 * 4).in_dll(ctypes.CDLL("libamdhip64.so"), "mockGpu")
graph = '<ir_version: 10, opset_import: ["": 21]> g(float[n] x) => (float[n] y) { y = Neg(x) }'
model = onnx.parser.parse_model(graph).SerializeToString()
session = onnxruntime.InferenceSession(model, ort.session_options())
for size in (2**15, 2**16, *range(2**15, 2**16, 1024)):
    session.run(None, {"x": numpy.zeros(size, "float32")})
    assert 0 < live_bytes[3] <= 5 * 2 * 4 * 2**16, live_bytes[3]
del session
assert live_bytes[3] == 0, live_bytes[3]
"""


def test_spare_blocks_are_bounded_and_go_with_the_last_session(tools):
    paths = {"LD_LIBRARY_PATH": str(tools.parent / "test" / "mock-gpu")}
    paths["PYTHONPATH"] = os.pathsep.join(sys.path)
    subprocess.run([sys.executable, "-c", GROWING], env=os.environ | paths, check=True)

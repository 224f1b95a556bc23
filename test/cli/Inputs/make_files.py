"""Writes the models, arrays and backend tests that the command-line tests use."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

random = np.random.default_rng(0)


def floats(*shape):
    return random.normal(size=shape).astype(np.float32)


def save_model(path, graph, **initializers):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in initializers.items())
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)


def save_backend_test(folder, graph, inputs, outputs, limits=None, **initializers):
    save_model(f"{folder}/model.onnx", graph, **initializers)
    data = Path(folder, "test_data_set_0")
    data.mkdir()
    for stem, arrays in (("input", inputs), ("output", outputs)):
        for index, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), data / f"{stem}_{index}.pb")
    if limits:
        Path(folder, "data.json").write_text(limits)


x, w, other_w = floats(4, 64), floats(48, 64), floats(48, 64)
save_model(
    "sum.onnx",
    """g (float[batch, 64] x, float[48, 64] w) => (float[batch, 1] "../sum", float[batch, 64] y) {
      axes = Constant<value_ints = [1]>()
      [project] h = Gemm<transB = 1>(x, w)
      [total] "../sum" = ReduceSum(h, axes)
      [rectify] r = Relu(x)
      [negate] y = Neg(r)
    }""",
    w=w,
)
save_model(
    "lookup.onnx",
    "g (int64[6] ids) => (float[6, 4] rows) { [lookup] rows = Gather(table, ids) }",
    table=floats(5, 4),
)
save_model("roots.onnx", "g (float[64] x) => (float[1] y) { r = Sqrt(x)  y = ReduceSum(r) }")
save_model("unknown.onnx", "g (float[2] x) => (float[2] y) { h = Frob(x)  y = Nicate(h) }")
Path("cut.onnx").write_bytes(Path("sum.onnx").read_bytes()[:5000])
Path("text.onnx").write_text("not a model\n")

np.save("x.npy", x)
np.save("x-fortran.npy", np.asfortranarray(x.astype(">f4")))
np.save("x-double.npy", x.astype(np.float64))
np.save("x-short.npy", x[:3])
np.save("other-w.npy", other_w)
np.save("bad-ids.npy", np.array([0, 1, 2, 3, 4, 5]))
np.save("sum.npy", (x @ w.T).sum(1, keepdims=True))
np.save("other-sum.npy", (x @ other_w.T).sum(1, keepdims=True))
Path("x-cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])

a, b = floats(2, 3), floats(2, 3)
add = "g (float[2, 3] a, float[2, 3] b) => (float[2, 3] c) { c = Add(a, b) }"
reshape = "g (float[2, 3] a, int64[2] shape) => (float[?, ?] c) { c = Reshape(a, shape) }"
save_backend_test("good/fed", add, [a, b], [a + b], b=floats(2, 3))
save_backend_test("good/loose", add, [a, b], [(a + b) * 1.01], '{"rtol": 0.02}')
save_backend_test("good/nested/reshape", reshape, [a, np.array([3, 2])], [a.reshape(3, 2)])
save_backend_test("bad/limits", add, [a, b], [a + b], '{"rtol": "some"}')
save_backend_test("bad/values", add, [a, b], [(a + b) * 1.01])

"""The gate on what needs no GPU. `RX_RENEW=1 pytest test/e2e/test_counts.py` renews its counts."""

import json
import os
from pathlib import Path

import numpy as np
import onnx.parser
from onnx import numpy_helper

BASELINE = Path(__file__).with_name("counts.json")
TARGETS = "gfx942", "gfx1100"
# How the kernels of a call add up, and how far the result may grow.
RULES = {
    "kernels": (sum, 0),
    "flops": (sum, 0.02),
    "bytes": (sum, 0.02),
    "vgprs": (max, 0.1),
    "scratch_bytes": (sum, 0),
}

# Each graph, and the shapes of its weights.
MODELS = {
    "convolution": (
        """(float[8, 32, 56, 56] x) => (float[8, 64, 28, 28] y) {
          c = Conv<pads = [1, 1, 1, 1]>(x, w)
          n = BatchNormalization(c, scale, shift, mean, variance)
          r = Relu(n)
          y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)
        }""",
        {"w": (64, 32, 3, 3), **dict.fromkeys(["scale", "shift", "mean", "variance"], 64)},
    ),
    "feed-forward": (
        """(float[2048, 256] x) => (float[2048, 256] y) {
          n = LayerNormalization(x, scale)
          h = MatMul(n, up)
          g = Gelu(h)
          d = MatMul(g, down)
          y = Add(x, d)
        }""",
        {"scale": 256, "up": (256, 1024), "down": (1024, 256)},
    ),
    "attention": (
        """(float16[4, 8, 1024, 64] q, float16[4, 8, 1024, 64] k, float16[4, 8, 1024, 64] v)
            => (float16[4, 8, 1024, 64] y) {
          y = Attention<is_causal = 1>(q, k, v)
        }""",
        {},
    ),
    "summed product": (
        """(float[1024, 512] x) => (float y) {
          p = MatMul(x, w)
          y = ReduceSum<keepdims = 0>(p)
        }""",
        {"w": (512, 512)},
    ),
}


def measure(rocm_graph, folder):
    counts, path, package = {}, folder / "model.onnx", folder / "model.rxp"
    for name, (graph, weights) in MODELS.items():
        model = onnx.parser.parse_model(f'<ir_version: 11, opset_import: ["": 23]> g {graph}')
        for seed, (weight, shape) in enumerate(weights.items()):
            values = np.random.default_rng(seed).uniform(0.5, 1, shape).astype(np.float32)
            model.graph.initializer.append(numpy_helper.from_array(values, weight))
        onnx.save(model, path)
        rocm_graph("compile", path, "--target", ",".join(TARGETS), "--db=none", "-o", package)
        for program in json.loads(rocm_graph("inspect", package, "--json").stdout)["targets"]:
            kernels = [kernel | {"kernels": 1} for kernel in program["kernels"]]
            counts[f"{name} on {program['target']}"] = {
                key: combine(kernel[key] for kernel in kernels)
                for key, (combine, _) in RULES.items()
            }
    return counts


def test_no_count_has_grown(rocm_graph, tmp_path):
    counts = measure(rocm_graph, tmp_path)
    if os.environ.get("RX_RENEW"):
        rows = (f"  {json.dumps(name)}: {json.dumps(row)}" for name, row in counts.items())
        BASELINE.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    baseline = json.loads(BASELINE.read_text())
    assert counts.keys() == baseline.keys()
    grown = [
        f"{name}: {key} went from {baseline[name][key]} to {row[key]}"
        for name, row in counts.items()
        for key, (_, room) in RULES.items()
        if row[key] > baseline[name][key] * (1 + room)
    ]
    assert not grown, "\n".join([*grown, __doc__])

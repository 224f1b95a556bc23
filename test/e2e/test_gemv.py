"""Products of a few rows, which take in the norm before them."""

import json

import numpy as np
import pytest
from text_models import TextModel, normal


@pytest.mark.parametrize("rows", [1, 3])
def test_layer_norm_before_gated_products(rocm_graph, tmp_path, rows):
    text = f"""g (float[{rows}, 200] x) => (float[{rows}, 130] y) {{
      normed = LayerNormalization(x, gain, shift)
      gate = Gemm(normed, first, bias)
      up = MatMul(normed, second)
      open = Sigmoid(gate)
      y = Mul(open, up)
    }}"""
    weights = {"gain": normal(200), "shift": normal(200, seed=1), "bias": normal(130)}
    weights |= {"first": normal(200, 130) / 16, "second": normal(200, 130, seed=1) / 16}
    model = TextModel(rocm_graph, tmp_path / "model", text, **weights)
    model.check([normal(rows, 200) + np.float32(3)])
    package = tmp_path / "model.rxp"
    rocm_graph("compile", model.path, "--target", "gfx942", "-o", package)
    kernels = json.loads(rocm_graph("inspect", package, "--json").stdout)["kernels"]
    assert [kernel["label"] for kernel in kernels] == ["gemv"]

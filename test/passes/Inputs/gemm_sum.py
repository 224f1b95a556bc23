"""gemm_sum.py FILE: writes a model of Gemm, Div, ReduceSum and Mul, with seeded weights."""

import sys

import numpy as np
import onnx

model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 20]>
    chain (float[128, 512] x) => (float[128, 1] y)
        <float two = {2}, float scale = {1.5}, int64[1] axes = {1}> {
      product = Gemm <transB = 1> (x, w)
      halved = Div (product, two)
      sum = ReduceSum (halved, axes)
      y = Mul (sum, scale)
    }""")
weights = np.random.default_rng(0).standard_normal((256, 512), np.float32)
model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
onnx.save(model, sys.argv[1])

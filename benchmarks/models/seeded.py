"""Strips a model's large weights, so that it is small enough to carry, and seeds them again."""

import math
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

LARGE_ELEMENTS = 4096
SPREAD = "stripped; standard deviation "
# For a batch norm's scale, shift, mean and variance.
BATCH_NORM_RANGES = ((0.5, 1.5), (-0.2, 0.2), (-0.2, 0.2), (0.5, 1.5))


def strip(model_path: Path, stripped_path: Path) -> None:
    model = onnx.load(model_path)
    for weight in model.graph.initializer:
        values = numpy_helper.to_array(weight)
        if values.dtype == np.float32 and values.size > LARGE_ELEMENTS:
            # Any wider, and random weights would make activations grow from layer to layer.
            spread = min(float(values.std()), 1 / math.sqrt(values[0].size))
            weight.doc_string = f"{SPREAD}{spread}"
            weight.ClearField("float_data")
            weight.ClearField("raw_data")
    onnx.save(model, stripped_path)


def fill(stripped_path: Path, model_path: Path) -> None:
    model = onnx.load(stripped_path)
    # Published statistics fit the published filters only: with others, activations explode.
    ranges = {
        name: limits
        for node in model.graph.node
        if node.op_type == "BatchNormalization"
        for name, limits in zip(node.input[1:], BATCH_NORM_RANGES, strict=True)
    }
    random = np.random.default_rng(0)
    for weight in model.graph.initializer:
        if weight.doc_string.startswith(SPREAD):
            values = random.normal(0, float(weight.doc_string.removeprefix(SPREAD)), weight.dims)
        elif weight.name in ranges:
            values = random.uniform(*ranges[weight.name], weight.dims)
        else:
            continue
        weight.CopyFrom(numpy_helper.from_array(values.astype(np.float32), weight.name))
    onnx.save(model, model_path)

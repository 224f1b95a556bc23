"""phase_cases.py FOLDER: writes backend tests of transposed convolutions whose input has inf."""

import random
import sys
from pathlib import Path

import numpy as np
from interpret import single_node, write_case
from onnx.numpy_helper import from_array
from random_nodes import expected, floats

CASES = {
    "aligned": ([3, 3], {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 1]}),
    "cropped": ([3, 3], {"strides": [2, 2], "group": 2}),
    "three-runs": ([4, 5], {"strides": [3, 2], "pads": [2] * 4}),
    "dilated": ([5, 3], {"strides": [3, 3], "pads": [1] * 4, "dilations": [2, 2]}),
}

r = random.Random(0)
for name, (kernel, attributes) in CASES.items():
    x = floats(r, [2, 8, 6, 6])
    x.flat[r.sample(range(x.size), 2)] = np.inf
    model, feeds = single_node("ConvTranspose", [x, floats(r, [8, 8, *kernel])], attributes)
    model.graph.initializer.append(from_array(feeds.pop("x1"), "x1"))
    del model.graph.input[1]
    write_case(Path(sys.argv[1], name), model, feeds, expected(model, feeds), 1e-4, 1e-4)

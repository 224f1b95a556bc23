"""`make` writes a small model and raw inputs; `check FILE` compares an output with NumPy's."""

import sys

import numpy as np
import onnx

TABLE = np.arange(15, dtype=np.float32).reshape(5, 3)
IDS = np.array([4, 0, 2, 4])

if sys.argv[1] == "make":
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 18]>
        g (int64[4] ids) => (float[4, 3] y) { rows = Gather(table, ids)  y = Neg(rows) }"""
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(TABLE, "table"))
    onnx.save(model, "lookup.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    IDS.tofile("ids.bin")
    (IDS + 1).tofile("bad-ids.bin")
else:
    np.testing.assert_array_equal(np.fromfile(sys.argv[2], np.float32), -TABLE[IDS].ravel())

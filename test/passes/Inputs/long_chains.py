"""Writes models whose kernels would grow much faster than the model if fusion had no bounds."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def save(name, nodes, shape, constants=()):
    nodes.append(helper.make_node("Identity", nodes[-1].output, ["y"]))
    graph = helper.make_graph(
        nodes,
        name,
        [helper.make_tensor_value_info("v0", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.array(value, np.int64), key) for key, value in constants],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    onnx.save(model, f"{name}.onnx")


def chain(steps):
    return [
        helper.make_node(op, [f"v{i}", *more], [f"v{i + 1}"], **attributes)
        for i, (op, more, attributes) in enumerate(steps)
    ]


shapes = [[7, 120], [30, 28], [8, 105], [21, 40], [15, 56]]
shuffles = [
    step for i in range(30) for step in (("Reshape", [f"s{i % 5}"], {}), ("Transpose", [], {}))
]
save("shuffles", chain(shuffles), [840], [(f"s{i}", shape) for i, shape in enumerate(shapes)])

softmaxes = chain([("Softmax", [], {})] * 100)
softmaxes.append(helper.make_node("Concat", [f"v{i}" for i in range(101)], ["all"], axis=0))
save("history", softmaxes, [3, 40])

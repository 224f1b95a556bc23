"""quantized_graphs.py FOLDER: quantised products, each breaking at most one condition."""

import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

FOLDER = Path(sys.argv[1])
FOLDER.mkdir(exist_ok=True)


def save(name, nodes, inputs, weights):
    ports = [
        helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(np.dtype(kind)), shape)
        for key, (kind, shape) in inputs.items()
    ]
    tensors = [numpy_helper.from_array(np.asarray(x), key) for key, x in weights.items()]
    graph = helper.make_graph(
        nodes, name, ports, [helper.make_empty_tensor_value_info("y")], tensors
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    onnx.save(model, FOLDER / f"{name}.onnx")


def varied(kind, *shape):
    return (1 + np.arange(np.prod(shape, dtype=int)) % 7).reshape(shape).astype(kind)


def product(name, depth=8, kind="int8", axis=1, scale=None, zero=None):
    nodes = [
        helper.make_node("DequantizeLinear", ["a", "half"], ["x"]),
        helper.make_node("DequantizeLinear", ["b", "scale", "zero"], ["w"], axis=axis),
        helper.make_node("MatMul", ["x", "w"], ["y"]),
    ]
    weights = {
        "half": np.float32(0.5),
        "scale": varied("f4", 8) if scale is None else scale,
        "zero": varied("i1", 8) if zero is None else zero,
    }
    save(name, nodes, {"a": (kind, [4, depth]), "b": ("int8", [depth, 8])}, weights)


product("by_column")
product("deepest", depth=33025)
product("too_deep", depth=33026)
product("scale_along_sum", axis=0, zero=np.ones(8, "i1"))
product("zero_along_sum", axis=0, scale=np.ones(8, "f4"))
product("sixteen_bits", kind="int16")
product("mixed_kinds", kind=ml_dtypes.float8_e4m3fn)

save(
    "padded_by_image",
    [
        helper.make_node("DequantizeLinear", ["a", "scale", "zero"], ["x"], axis=0),
        helper.make_node("DequantizeLinear", ["b", "half"], ["w"]),
        helper.make_node("Conv", ["x", "w"], ["y"], pads=[1, 1]),
    ],
    {"a": ("int8", [2, 4, 9]), "b": ("int8", [5, 4, 3])},
    {"half": np.float32(0.5), "scale": varied("f4", 2), "zero": varied("i1", 2)},
)

for name, columns in ("small_weights", 64), ("large_weights", 65):
    save(
        name,
        [
            helper.make_node("DequantizeLinear", ["b", "scale"], ["w"]),
            helper.make_node("MatMul", ["x", "w"], ["product"]),
            helper.make_node("Mul", ["product", "scale"], ["y"]),
        ],
        {"x": ("f4", [1, 128])},
        {"b": varied("i1", 128, columns), "scale": varied("f4", columns)},
    )

HALVES = {"a": ("f2", [64, 64]), "b": ("f2", [64, 64])}
save("halves", [helper.make_node("MatMul", ["a", "b"], ["y"])], HALVES, {})
casts = [helper.make_node("Cast", [x], [x.upper()], to=onnx.TensorProto.FLOAT) for x in HALVES]
save("cast_halves", [*casts, helper.make_node("MatMul", ["A", "B"], ["y"])], HALVES, {})

save(
    "residual",
    [
        helper.make_node("MatMul", ["x", "w"], ["first"]),
        helper.make_node("QuantizeLinear", ["first", "half"], ["bytes"]),
        helper.make_node("DequantizeLinear", ["bytes", "half"], ["skipped"]),
        helper.make_node("MatMul", ["w", "x"], ["second"]),
        helper.make_node("Add", ["second", "skipped"], ["y"]),
    ],
    {"x": ("f4", [256, 256]), "w": ("f4", [256, 256])},
    {"half": np.float32(0.3)},
)

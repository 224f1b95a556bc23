"""Writes seeded matrix products with a mask on the result or on an operand."""

import itertools
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

PLACES = ("a", "b", "product")
FORMS = ("trilu", "where", "where-not", "add")
BANDS = ("lower", "upper", "diagonal")


def mask_nodes(form, band, shape, offset, source, result):
    """The nodes that mask `source`, and their constants."""
    if form == "trilu":
        sides = {"lower": [0], "upper": [1], "diagonal": [0, 1]}[band]
        names = [source, *["half"] * (len(sides) - 1), result]
        nodes = [
            helper.make_node("Trilu", [names[i], "k"], [names[i + 1]], upper=upper)
            for i, upper in enumerate(sides)
        ]
        return nodes, {"k": np.int64(offset)}
    above = np.arange(shape[1]) - np.arange(shape[0])[:, None] - offset
    kept = {"lower": above <= 0, "upper": above >= 0, "diagonal": above == 0}[band]
    if form == "add":
        node = helper.make_node("Add", [source, "mask"], [result])
        return [node], {"mask": np.where(kept, 0.5, -np.inf).astype(np.float32)}
    choices = [source, "zero"] if form == "where" else ["zero", source]
    node = helper.make_node("Where", ["mask", *choices], [result])
    return [node], {"mask": kept == (form == "where"), "zero": np.float32(0)}


def build(rng, place, form, band):
    m, k, n = (int(extent) for extent in rng.integers(9, 23, 3))
    batch = [2] * int(rng.integers(2))
    shapes = {"a": [*batch, m, k], "b": [k, n], "product": [*batch, m, n]}
    offset = int(rng.integers(-3, 4))
    nodes, constants = mask_nodes(form, band, shapes[place][-2:], offset, place, "masked")
    a, b, result = ("masked" if name == place else name for name in PLACES)
    nodes.insert(
        0 if place == "product" else len(nodes), helper.make_node("MatMul", [a, b], ["product"])
    )
    graph = helper.make_graph(
        nodes,
        "masked",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shapes[name]) for name in "ab"],
        [helper.make_tensor_value_info(result, TensorProto.FLOAT, shapes["product"])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


folder = Path(sys.argv[1])
folder.mkdir(parents=True)
generator = np.random.default_rng(0)
for case in itertools.product(PLACES, FORMS, BANDS):
    if case[1] != "add" or case[0] == "product":
        onnx.save(build(generator, *case), folder / f"{'-'.join(case)}.onnx")

# The same mask as an input that has a default.
model = build(generator, "product", "where", "diagonal")
mask = model.graph.initializer[0]
model.graph.input.append(helper.make_tensor_value_info(mask.name, mask.data_type, mask.dims))
(folder / "replaceable").mkdir()
onnx.save(model, folder / "replaceable" / "model.onnx")

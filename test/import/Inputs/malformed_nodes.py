"""malformed_nodes.py COUNT: a damaged node is imported or refused, and never crashes."""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from interpret import single_node
from random_nodes import GENERATORS

ODD_NUMBERS = [0, 1, -1, 2, -3, 7, 1 << 31, 1 << 40, (1 << 63) - 1, -(1 << 63)]


def freeze_integers(model, feeds):
    """Shapes and axes must be constants."""
    for value in list(model.graph.input):
        if feeds[value.name].dtype.kind == "i" or feeds[value.name].size <= 4:
            model.graph.initializer.append(
                onnx.numpy_helper.from_array(feeds[value.name], value.name)
            )
            model.graph.input.remove(value)


def damage_list(r, numbers):
    if numbers and r.random() < 0.7:
        numbers[r.randrange(len(numbers))] = r.choice(ODD_NUMBERS)
    elif numbers and r.random() < 0.5:
        del numbers[r.randrange(len(numbers)) :]
    else:
        numbers.append(r.choice(ODD_NUMBERS))
    return numbers


def damage(r, graph):
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    part = r.choice([*graph.input, *graph.initializer, *attributes, r.choice(graph.node)])
    if isinstance(part, onnx.ValueInfoProto):
        dims = part.type.tensor_type.shape.dim
        shape = damage_list(r, [dim.dim_value for dim in dims])
        del dims[:]
        dims.extend(onnx.TensorShapeProto.Dimension(dim_value=size) for size in shape)
    elif isinstance(part, onnx.TensorProto):
        array = onnx.numpy_helper.to_array(part)
        damaged = np.array(damage_list(r, array.ravel().tolist())).astype(array.dtype)
        part.CopyFrom(onnx.numpy_helper.from_array(damaged, part.name))
    elif isinstance(part, onnx.NodeProto):
        names = r.choice([part.input, part.output])
        if names:
            names[r.randrange(len(names))] = ""
    elif part.type == onnx.AttributeProto.INTS:
        damage_list(r, part.ints)
    elif part.type == onnx.AttributeProto.STRING:
        part.s = part.s[1:]
    else:
        part.i = r.choice(ODD_NUMBERS)


def exit_code(model, path):
    onnx.save(model, path)
    run = subprocess.run(["rocm-opt", path], capture_output=True, text=True, check=False)
    assert run.returncode in (0, 2), f"exit code {run.returncode}:\n{onnx.printer.to_text(model)}"
    assert run.stderr.count("error:") == (run.returncode == 2), run.stderr
    return run.returncode


def main(count):
    codes = set()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(count):
            r = random.Random(seed)
            model, feeds = single_node(*r.choice(GENERATORS)(r))
            freeze_integers(model, feeds)
            damage(r, model.graph)
            codes.add(exit_code(model, Path(folder, "model.onnx")))
    assert codes == {0, 2}, "the damage must be both harmless and harmful at times"


if __name__ == "__main__":
    main(int(sys.argv[1]))

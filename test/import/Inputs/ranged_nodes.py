"""ranged_nodes.py COUNT: random operators, imported with ranges and at exact sizes."""

import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
import random_nodes
from interpret import single_node
from onnx import numpy_helper


def compare_ranges(cases):
    """The verdict of rx-interpret on each pair of a model and its `NAME=A..B` words."""
    with tempfile.TemporaryDirectory() as folder:
        lines = []
        for index, (model, ranges) in enumerate(cases):
            path = Path(folder, f"{index}.onnx")
            onnx.save(model, path)
            lines.append("\t".join([str(path), *ranges]) + "\n")
        run = subprocess.run(
            ["rx-interpret"], input="".join(lines), capture_output=True, text=True, check=False
        )
    verdicts = run.stdout.splitlines()
    assert run.returncode == 0, f"case {len(verdicts)} crashed: {run.stderr}"
    return verdicts


def make_ranged(r, model, feeds):
    """Names one or two sizes of the first input where they recur. Other inputs become weights."""
    shape = next(iter(feeds.values())).shape
    axes = r.sample(range(len(shape)), min(len(shape), r.choice([1, 1, 2])))
    named = {shape[axis] for axis in axes if shape[axis] > 1}
    everywhere = r.random() < 0.6
    for index, port in enumerate(list(model.graph.input)):
        value, sizes = feeds[port.name], port.type.tensor_type.shape.dim
        is_data = everywhere and (value.dtype.kind == "f" or value.ndim > 1)
        own = [axis for axis, size in enumerate(value.shape) if size in named]
        if not everywhere:
            own = [axis for axis in own if axis in axes]
        if index > 0 and not (is_data and own):
            model.graph.input.remove(port)
            model.graph.initializer.append(numpy_helper.from_array(value, port.name))
            continue
        for axis in own:
            sizes[axis].dim_param = f"n{value.shape[axis]}"
    return model, [f"n{size}={r.choice([0, 1, 1, 2])}..{size + r.randint(0, 3)}" for size in named]


def depend_on_data(model):
    """Slices the first input to its own ranged size, by an end that only the run knows."""
    port = model.graph.input[0]
    axis = next(axis for axis, size in enumerate(port.type.tensor_type.shape.dim) if size.dim_param)
    text = f"""g (int64[1] extra) => ({port.name}) {{
      start = Constant<value_ints = [0]>() axes = Constant<value_ints = [{axis}]>()
      size = Shape<start = {axis}, end = {axis + 1}>(whole) end = Add(size, extra)
      {port.name} = Slice(whole, start, end, axes) }}"""
    prefix = onnx.parser.parse_graph(text)
    port.name = "whole"
    model.graph.input.extend(prefix.input)
    for node in reversed(prefix.node):
        model.graph.node.insert(0, node)


def main(count):
    labels, cases = [], []
    for generate in random_nodes.GENERATORS:
        for seed in range(count):
            r = random.Random(seed)
            model, feeds = single_node(*generate(r))
            model, ranges = make_ranged(r, model, feeds)
            if ranges and seed % 3 == 2 and model.opset_import[0].version >= 15:
                depend_on_data(model)
            if ranges:
                labels.append((generate.__name__, seed))
                cases.append((model, ranges))
    compared = 0
    for (name, seed), verdict in zip(labels, compare_ranges(cases), strict=True):
        # A size of 1 that would broadcast, or a part of a longer bias, is an error if it ranges.
        assert re.match("equal|refused|failed.* sizes .*(differ|are not)", verdict), (
            f"{name} {seed}: {verdict}"
        )
        compared += verdict.startswith("equal") and int(verdict.split()[1]) > 2
    assert compared > len(cases) // 3, f"only {compared} of {len(cases)} were compared"


if __name__ == "__main__":
    main(int(sys.argv[1]))

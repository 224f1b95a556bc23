"""Runs models through rx-interpret, and compares the outputs with expected ones."""

import io
import json
import math
import subprocess
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import helper

DTYPES = {"i1": np.bool_, "bf16": ml_dtypes.bfloat16}
DTYPES |= {f"f{bits}": f"float{bits}" for bits in (16, 32, 64)}
DTYPES |= {f"{u}i{bits}": f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}


class Refused(Exception):
    """The importer declined the model, with one message."""


def interpret(model_path, input_paths):
    run = subprocess.run(
        ["rx-interpret", model_path, *input_paths], capture_output=True, check=False
    )
    message = run.stderr.decode(errors="replace").strip()
    if run.returncode == 2:
        raise Refused(message)
    assert run.returncode == 0, f"exit code {run.returncode}: {message}"
    stream, outputs = io.BytesIO(run.stdout), []
    while header := stream.readline().decode().split():
        dtype, shape = np.dtype(DTYPES[header[0]]), [int(size) for size in header[1:]]
        data = stream.read(math.prod(shape) * dtype.itemsize)
        outputs.append(np.frombuffer(data, dtype).reshape(shape))
    return outputs


def assert_same(outputs, expected, rtol, atol):
    for got, want in zip(outputs, expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), (
            f"got {got.dtype}{got.shape}, expected {want.dtype}{want.shape}"
        )
        if got.dtype.kind in "biu":
            np.testing.assert_array_equal(got, want)
        else:
            np.testing.assert_allclose(got.astype(float), want.astype(float), rtol, atol)


def run_model(model, feeds):
    """Interprets `model` on `feeds`, a dict in the order of its inputs."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.pb") for index in range(len(feeds))]
        for path, value in zip(paths, feeds.values(), strict=True):
            onnx.save_tensor(onnx.numpy_helper.from_array(value), path)
        onnx.save(model, Path(folder, "model.onnx"))
        return interpret(Path(folder, "model.onnx"), paths)


def write_case(folder, model, feeds, outputs, rtol=1e-5, atol=2e-5):
    """Writes a backend test."""
    data = folder / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    (folder / "data.json").write_text(json.dumps({"rtol": rtol, "atol": atol}))
    for stem, tensors in (("input", feeds.values()), ("output", outputs)):
        for index, tensor in enumerate(tensors):
            onnx.save_tensor(onnx.numpy_helper.from_array(tensor), data / f"{stem}_{index}.pb")


def single_node(operator, inputs, attributes, outputs=1, opset=22):
    """A model of one node, and its feeds. An input that is None is left out."""
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    feeds = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    results = [f"y{index}" for index in range(outputs)]
    domain, _, operator = operator.rpartition(".")
    graph = helper.make_graph(
        [helper.make_node(operator, names, results, domain=domain, **attributes)],
        operator,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), feeds

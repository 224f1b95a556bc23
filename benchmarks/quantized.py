"""Quantises a model with ONNX Runtime's tools, and compares our outputs with ONNX Runtime's.

A value near a tie may round either way, and in a deep model one such step spreads. So the model
is also cut at every quantised tensor: each piece then starts from ONNX Runtime's own values.
"""

import argparse
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import quantization

from benchmarks.compiler import DEFAULT_BUILD, Compiler

Arrays = dict[str, NDArray[Any]]
FORMS = ("none", "int8", "dynamic", "fp8", "4bit")
QUANTIZERS = ("QuantizeLinear", "DynamicQuantizeLinear")


class Calibration:
    def __init__(self, inputs: Arrays):
        self.batches = iter([inputs])

    def get_next(self) -> Arrays | None:
        return next(self.batches, None)


def quantize(options: argparse.Namespace, inputs: Arrays, result: Path) -> None:
    if options.form == "4bit":
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        quantizer = MatMulNBitsQuantizer(onnx.load(options.model), block_size=32)
        quantizer.process()
        onnx.save(quantizer.model.model, result)
        return
    chosen = {"op_types_to_quantize": options.operators, "per_channel": options.form != "fp8"}
    if options.form == "dynamic":
        quantization.quantize_dynamic(options.model, result, **chosen)
        return
    if options.form == "fp8":
        chosen["activation_type"] = chosen["weight_type"] = quantization.QuantType.QFLOAT8E4M3FN
        chosen["calibrate_method"] = quantization.CalibrationMethod.Distribution
    quantization.quantize_static(options.model, result, Calibration(inputs), **chosen)


def run_runtime(model: Path, inputs: Arrays) -> Arrays:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Without this, some x86 processors saturate sums of pairs at 16 bits.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def run_ours(options: argparse.Namespace, model: Path, inputs: Arrays) -> tuple[Arrays, set[str]]:
    """The outputs, and the matrix instructions in the AMD code objects."""
    compiler, graph = Compiler(options.build), onnx.load(model, load_external_data=False).graph
    sizes = {
        axis.dim_param: extent
        for port in graph.input
        for axis, extent in zip(
            port.type.tensor_type.shape.dim, inputs[port.name].shape, strict=True
        )
        if axis.dim_param
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flags = [f"--dim={name}={size}" for name, size in sizes.items()]
        flags += ["--target", options.target, "--db", "none", "--emit-dir", name]
        compiler.call("compile", model, "-o", folder / "model.rxp", *flags)
        feeds = []
        for index, (port, values) in enumerate(inputs.items()):
            np.save(folder / f"input{index}.npy", values)
            feeds.append(f"--input={port}={folder}/input{index}.npy")
        compiler.call("run", folder / "model.rxp", *feeds, "-o", folder)
        outputs = {port.name: np.load(folder / f"{port.name}.npy") for port in graph.output}
        code = "".join(
            subprocess.check_output(["llvm-objdump-22", "-d", path], text=True)
            for path in folder.glob("*.hsaco")
        )
    return outputs, set(re.findall(r"v_(?:mfma|wmma)_\w+", code))


def distance(got: Arrays, want: Arrays) -> str:
    """Of the output that is furthest, in relative norm."""
    errors = [np.linalg.norm(got[name] - x) / np.linalg.norm(x) for name, x in want.items()]
    return f"{np.max(errors):.1e}"


def nudge(source: Path, result: Path) -> Path:
    """Moves each float32 weight to the next number up, which is as small as an error can be."""
    model = onnx.load(source)
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and weight.dims:
            values = np.nextafter(onnx.numpy_helper.to_array(weight), np.float32(np.inf))
            weight.CopyFrom(onnx.numpy_helper.from_array(values, weight.name))
    onnx.save(model, result)
    return result


def cut_at_quantizers(source: Path, inputs: Arrays, result: Path) -> tuple[Arrays, Arrays]:
    """Makes what each quantiser reads an output, and feeds it an input in its place.

    Returns all the inputs, and all the outputs that ONNX Runtime gives.
    """
    model = onnx.load(source)
    graph = model.graph
    computed = {name for node in graph.node for name in node.output}
    nodes = [n for n in graph.node if n.op_type in QUANTIZERS and n.input[0] in computed]
    cuts = {name: f"cut{i}" for i, name in enumerate(dict.fromkeys(n.input[0] for n in nodes))}
    for name, alias in cuts.items():
        graph.node.append(onnx.helper.make_node("Identity", [name], [alias]))
        graph.output.add(name=alias)
    onnx.save(model, result)
    want = run_runtime(result, inputs)
    given = {f"given_{alias}": want[alias] for alias in cuts.values()}
    for name, values in given.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(name, element, values.shape))
    for node in nodes:
        node.input[0] = f"given_{cuts[node.input[0]]}"
    onnx.save(model, result)
    return inputs | given, want


def compare(options: argparse.Namespace, folder: Path) -> Iterator[str]:
    inputs, model = dict(np.load(options.inputs)), options.model
    if options.form != "none":
        model = folder / "quantized.onnx"
        quantize(options, inputs, model)
    want = run_runtime(model, inputs)
    got, instructions = run_ours(options, model, inputs)
    yield f"Matrix instructions: {', '.join(sorted(instructions))}"
    yield f"From ONNX Runtime, unoptimised, to ours: {distance(got, want)}"
    nudged = run_runtime(nudge(model, folder / "nudged.onnx"), inputs)
    yield f"  to itself, with float weights one ulp up: {distance(nudged, want)}"
    if options.form != "none":
        original = run_runtime(options.model, inputs)
        yield f"  to the model before quantising: {distance(original, want)}"
    if options.form in ("int8", "dynamic", "fp8"):
        inputs, want = cut_at_quantizers(model, inputs, folder / "cut.onnx")
        got, _ = run_ours(options, folder / "cut.onnx", inputs)
        yield f"  to ours, in the worst of {len(want)} pieces: {distance(got, want)}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.quantized", description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("inputs", type=Path, help="an .npz file, which also calibrates")
    parser.add_argument("form", choices=FORMS)
    parser.add_argument("--operators", nargs="+", help="quantise only these")
    parser.add_argument("--target", default="gfx942", help="emulated unless it is this GPU")
    parser.add_argument("--build", type=Path, default=DEFAULT_BUILD)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for line in compare(options, Path(folder)):
            print(line, flush=True)


if __name__ == "__main__":
    main()

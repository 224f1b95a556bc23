"""Writes a problem's model as ONNX."""

from pathlib import Path
from typing import Any

import onnx
import onnx_ir
import onnxscript
import torch

from rocm_graph.problems.problem import Problem, feeds

OPSET = 20
CUMPROD_OPSET = 26
WEIGHTS_FILE = "weights.bin"
WEIGHT_ALIGNMENT = 4096


def export(problem: Problem, path: Path) -> None:
    """Writes the graph, for `write_weights` to complete. The model must still be on the host."""
    model = problem.model
    inputs = tuple(torch.empty_like(x, device="cpu") for x in problem.inputs("meta"))
    options = {"input_names": list(feeds(inputs)), "opset_version": OPSET, "verbose": False}
    with problem.repeatable():
        # The dynamo exporter cannot keep recurrent layers whole, and its optimiser has wrong rules.
        if any(isinstance(layer, torch.nn.RNNBase) for layer in model.modules()):
            torch.onnx.export(model, inputs, str(path), dynamo=False, **options)
            return
        if problem.named_axes:
            options["dynamic_shapes"] = (tuple(problem.named_axes),)
        translations = {torch.ops.aten.cumprod.default: _cumprod}
        program = torch.onnx.export(
            model, inputs, optimize=False, custom_translation_table=translations, **options
        )
    if any(node.op_type == "CumProd" for node in program.model.graph.all_nodes()):
        # What the exporter wrote means the same in the newer opset.
        program.model.opset_imports[""] = CUMPROD_OPSET
    weights, offset = problem.weights(), 0
    for name, value in program.model.graph.initializers.items():
        if name in weights:
            length = weights[name].nbytes
            value.const_value = onnx_ir.ExternalTensor(
                WEIGHTS_FILE, offset, length, value.dtype, shape=value.shape, name=name
            )
            offset += length + -length % WEIGHT_ALIGNMENT
    onnx_ir.save(program.model, path)


def write_weights(problem: Problem, graph: Path) -> None:
    weights = problem.weights()
    with graph.with_name(WEIGHTS_FILE).open("wb") as file:
        for tensor in onnx.load(graph, load_external_data=False).graph.initializer:
            if place := {entry.key: entry.value for entry in tensor.external_data}:
                file.seek(int(place["offset"]))
                file.write(weights[tensor.name].contiguous().numpy().data)


def _cumprod(x: onnxscript.FLOAT, dim: int) -> Any:
    """The exporter refuses operators newer than its opset, so this renames one of the same form."""
    result = onnxscript.opset18.CumSum(x, onnxscript.opset18.Constant(value_int=dim))
    result.producer().op_type = "CumProd"
    return result

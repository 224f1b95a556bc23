"""Writes a problem's model as ONNX."""

from pathlib import Path
from typing import Any

import onnxscript
import torch

from benchmarks.kernelbench.problem import Problem, feeds

OPSET = 20
CUMPROD_OPSET = 26


def export(problem: Problem, path: Path) -> None:
    """The model must still be on the host."""
    model = problem.model
    inputs = tuple(torch.empty_like(x, device="cpu") for x in problem.inputs("meta"))
    options = {"input_names": list(feeds(inputs)), "opset_version": OPSET, "verbose": False}
    with problem.repeatable():
        # The dynamo exporter cannot keep recurrent layers whole, and its optimiser has wrong rules.
        if any(isinstance(layer, torch.nn.RNNBase) for layer in model.modules()):
            torch.onnx.export(model, inputs, str(path), dynamo=False, **options)
            return
        translations = {torch.ops.aten.cumprod.default: _cumprod}
        program = torch.onnx.export(
            model, inputs, optimize=False, custom_translation_table=translations, **options
        )
    if any(node.op_type == "CumProd" for node in program.model.graph.all_nodes()):
        # What the exporter wrote means the same in the newer opset.
        program.model.opset_imports[""] = CUMPROD_OPSET
    program.save(path, external_data=True)


def _cumprod(x: onnxscript.FLOAT, dim: int) -> Any:
    """The exporter refuses operators newer than its opset, so this renames one of the same form."""
    result = onnxscript.opset18.CumSum(x, onnxscript.opset18.Constant(value_int=dim))
    result.producer().op_type = "CumProd"
    return result

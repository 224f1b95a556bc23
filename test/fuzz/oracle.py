"""Evaluates a few nodes with code that we did not write: ONNX Runtime, or else ONNX's evaluator."""

import contextlib
import warnings

import numpy as np
import onnxruntime
from onnx import helper
from onnx.reference import ReferenceEvaluator

from fuzz.elements import NATIVE, element_of

IR_VERSION = 10
TYPE_ATTRIBUTES = {"to", "dtype", "output_dtype", "output_datatype"}

_OPTIONS = onnxruntime.SessionOptions()
_OPTIONS.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
_OPTIONS.intra_op_num_threads = 1
_OPTIONS.log_severity_level = 4
onnxruntime.set_default_logger_severity(4)


class UnfitError(Exception):
    """This step does not suit the value that it was given."""


def require(condition):
    if not condition:
        raise UnfitError


def model_of(graph, opset):
    domains = sorted({node.domain for node in graph.node} - {""})
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(name, 1) for name in domains)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def evaluate(nodes, opset, feeds, uses_runtime=True):
    """For each of `feeds`, the last node's outputs."""
    elements = {name: element_of(array) for name, array in feeds[0].items()}
    inputs = [helper.make_tensor_value_info(*port, None) for port in elements.items()]
    outputs = [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output if name]
    model = model_of(helper.make_graph(nodes, "step", inputs, outputs), opset)
    made = {a.i for node in nodes for a in node.attribute if a.name in TYPE_ATTRIBUTES}
    session = None
    if uses_runtime and made.union(elements.values()) <= NATIVE:
        # It lacks some operators and many types.
        with contextlib.suppress(Exception):
            session = onnxruntime.InferenceSession(
                model.SerializeToString(), _OPTIONS, enable_fallback=False
            )
    try:
        with warnings.catch_warnings(action="ignore"):
            session = session or ReferenceEvaluator(model)
            return [[np.asarray(array) for array in session.run(None, feed)] for feed in feeds]
    except Exception as error:
        raise UnfitError(str(error)) from error

"""A step for each operator. One takes a graph, a value and the operator's name."""

from onnx import TensorProto as Type

from fuzz.elements import allowed, schema_of
from fuzz.parts import as_one_of

# ONNX has no schemas for ONNX Runtime's operators.
FUSED_TYPES, FUSED_OPSET = (Type.FLOAT, Type.FLOAT16), 21
PREVIEW_OPSET = 25

STEPS = {}


def draws(names, takes=None, domain=""):
    """The step gets its value in one of the types `takes`: by default, those of the first input."""

    def register(step):
        STEPS.update((domain + name, (step, takes)) for name in names.split())
        return step

    return register


def draws_fused(names, takes=FUSED_TYPES):
    return draws(names, takes, "com.microsoft.")


def is_in(op, opset):
    if op.startswith("com.microsoft.") or op == "SimplifiedLayerNormalization":
        return opset >= FUSED_OPSET
    return schema_of(op, opset) is not None and (opset >= PREVIEW_OPSET or "." not in op)


def types_for(op, opset):
    return STEPS[op][1] or allowed(op, opset)


def take_step(g, x, op):
    return STEPS[op][0](g, as_one_of(g, x, types_for(op, g.opset)), op)

"""Element types, by ONNX's numbers, and which of them an operator takes."""

import functools
import re

import ml_dtypes
import numpy as np
import onnx
from onnx import TensorProto as Type
from onnx import helper

NAMES = {number: name.lower() for name, number in Type.DataType.items()}
ALL = sorted(set(NAMES) - {Type.UNDEFINED, Type.STRING, Type.COMPLEX64, Type.COMPLEX128})
# The types that models compute in. The generator holds them all as fp32.
REALS = (Type.FLOAT, Type.FLOAT16, Type.BFLOAT16, Type.DOUBLE)
INTEGERS = [element for element in ALL if "int" in NAMES[element]]
PACKED = [element for element in ALL if re.match(r"(u?int|float)[246](e|$)", NAMES[element])]
BYTES = (Type.INT8, Type.UINT8)
# Those that ONNX Runtime's Python interface carries.
NATIVE = {e for e in ALL if helper.tensor_dtype_to_np_dtype(e).type.__module__ == "numpy"}


def dtype_of(element):
    return helper.tensor_dtype_to_np_dtype(element)


def element_of(array):
    return helper.np_dtype_to_tensor_dtype(array.dtype)


def held(array):
    return array.astype(np.float32, copy=False) if element_of(array) in REALS else array


def limits(element):
    info = (ml_dtypes.iinfo if element in INTEGERS else ml_dtypes.finfo)(dtype_of(element))
    return float(info.min), float(info.max)


def converted(numbers, element):
    """Random floats of about 1 as something alike in another type."""
    numbers = np.asarray(numbers)
    if element == Type.BOOL:
        return np.asarray(numbers > 0)
    if element not in REALS:
        least, most = limits(element)
        numbers = np.abs(numbers) if least >= 0 else numbers
        numbers = np.clip(np.rint(3 * numbers) if element in INTEGERS else numbers, least, most)
    return np.asarray(numbers, np.float32).astype(dtype_of(element))


@functools.cache
def schema_of(op, opset):
    """None if ONNX has no such operator in that opset."""
    domain, _, name = op.rpartition(".")
    try:
        schema = onnx.defs.get_schema(name, 1 if domain else opset, domain)
    except onnx.defs.SchemaError:
        return None
    return None if schema.deprecated else schema


@functools.cache
def signature(op, opset):
    """The names of its inputs, and of its attributes."""
    schema = schema_of(op, opset)
    return [formal.name for formal in schema.inputs], set(schema.attributes)


@functools.cache
def allowed(op, opset, index=0, side="inputs"):
    formals = getattr(schema_of(op, opset), side)
    types = formals[min(index, len(formals) - 1)].types
    return [element for element in ALL if f"tensor({NAMES[element]})" in types]

"""Elementwise operators, casts, and those that make a tensor from nothing."""

import numpy as np
from onnx import TensorProto as Type
from onnx import numpy_helper

from fuzz.elements import INTEGERS, NATIVE, REALS, allowed, converted, dtype_of, limits
from fuzz.operators.table import draws, draws_fused
from fuzz.oracle import require
from fuzz.parts import (
    broadcast_shape,
    cast,
    either_order,
    one_of,
    other_operand,
    partner,
    ranked,
    steady,
    steady_from,
    vector,
)
from fuzz.steps import clamp

# Each type holds these exactly.
ALPHAS = (0.25, 1.0, 2.5)


@draws("""Abs Asinh Atan BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish
    Identity LeakyRelu Mish Neg Not Relu Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Swish
    Tanh ThresholdedRelu""")
def unary(g, x, op):
    require(op != "Erf" or x.element in REALS)
    choices = {"alpha": ALPHAS, "beta": (0.2, 0.7), "gamma": ALPHAS, "approximate": ["tanh"]}
    return g.apply(op, x, **g.options(op, **choices))


@draws("Shrink", takes=(Type.FLOAT, Type.FLOAT16, Type.DOUBLE))
def shrink(g, x, op):
    return g.apply(op, x, **g.options(op, bias=(0.5, 1.0), lambd=(0.25, 1.0)))


@draws("Acos Asin Atanh Tan")
def of_fraction(g, x, op):
    return g.apply(op, g.apply("Mul", g.apply("Sin", x), g.scalar(0.9)))


def positive(g, x):
    return g.apply("Add", g.apply("Abs", x), g.scalar(1.25))


@draws("Acosh Log Reciprocal Sqrt")
def of_positive(g, x, op):
    return g.apply(op, positive(g, x))


@draws("""Add And BitwiseAnd BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less LessOrEqual Mul
    Or Sub Xor""")
def binary(g, x, op):
    other = other_operand(g, x)
    if op == "Equal" and (x.noise or other.noise):
        # Noise shows which way a near tie can fall, but never makes one.
        g.apply("Less", x, other)
    return either_order(g, op, x, other)


@draws("Max Mean Min Sum")
def variadic(g, x, op):
    operands = [x, *(other_operand(g, x) for _ in range(g.pick(0, 1, 1, 2, 3)))]
    return g.apply(op, *g.random.sample(operands, len(operands)))


@draws("Div Mod")
def divide(g, x, op):
    by = g.operand(g.away_from_zero(broadcast_shape(g, x), (1, -1)))
    fmod = None if op == "Div" else 1 if x.element in REALS and g.opset < 28 else g.pick(0, 1)
    return g.apply(op, x, by, fmod=fmod)


@draws("Pow")
def power(g, x, op):
    if x.element in REALS and g.chance():
        return g.apply(
            op,
            positive(g, x),
            g.pick(g.scalar(g.pick(0.5, -0.5, -1, 1.7)), vector(g, *broadcast_shape(g, x))),
        )
    whole = g.numbers.integers(0, 4, broadcast_shape(g, x))
    return g.apply(
        op, x, g.literal(np.asarray(whole).astype(dtype_of(g.pick(x.element, Type.INT64))))
    )


@draws("BitShift")
def shift_bits(g, x, op):
    by = np.asarray(g.numbers.integers(0, 8, broadcast_shape(g, x)), dtype_of(x.element))
    return g.apply(op, x, g.operand(by), direction=g.pick("LEFT", "RIGHT"))


@draws("PRelu")
def leak(g, x, op):
    return g.apply(op, x, vector(g, *broadcast_shape(g, x)))


@draws("Clip")
def clip(g, x, op):
    if g.opset < 11:
        return g.apply(op, x, **g.options(op, min=(-1.0, 0.0), max=(0.5, 6.0)))
    return g.pick(clamp, lambda g, x: g.apply(op, x, max=g.operand(g.normal([]))))(g, x)


def some_flags(g, x):
    return g.operand(g.normal(broadcast_shape(g, x)), Type.BOOL)


@draws("Where", takes=sorted(NATIVE))
def where(g, x, op):
    flags = g.apply("Less", x, partner(g, x)) if g.chance() else some_flags(g, x)
    return g.apply(op, flags, *g.random.sample([x, other_operand(g, x)], 2))


@draws("IsInf IsNaN", takes=REALS)
def classify(g, x, op):
    odd = g.numbers.choice(np.float32([np.inf, -np.inf, np.nan, 1]), broadcast_shape(g, x))
    mixed = g.defer(
        "Where",
        some_flags(g, x),
        x,
        g.literal(np.asarray(odd).astype(dtype_of(x.element))),
        element=x.element,
    )
    return g.apply(op, mixed, **g.options(op, detect_negative=[0], detect_positive=[0]))


@draws("Dropout")
def dropout(g, x, op):
    return one_of(g, g.apply_all(g.pick(1, 2) if g.opset >= 12 else 1, op, x))


@draws("SwiGLU")
def gate(g, x, op):
    return g.apply(op, x, partner(g, x), **g.options(op, alpha=ALPHAS))


@draws_fused("Gelu QuickGelu FastGelu BiasGelu")
def fused_gelu(g, x, op):
    x = ranked(g, x, 1, 2, 3, 4)
    has_bias = op.endswith("BiasGelu") or (op.endswith("FastGelu") and g.chance())
    alpha = g.pick(None, 1.0) if op.endswith("QuickGelu") else None
    return g.apply(op, x, vector(g, steady(x, -1)) if has_bias else None, alpha=alpha)


@draws_fused("BiasAdd")
def bias_add(g, x, op):
    x = ranked(g, x, 3)
    bias, skip = vector(g, steady(x, -1)), partner(g, x)
    return g.restate(g.apply("Sum", x, bias, skip), op, x, bias, skip)


@draws("Cast CastLike")
def convert(g, x, op):
    element = g.random.choice(allowed("Cast", g.opset, side="outputs"))
    y = cast(g, x, element, **g.options(op, saturate=[0], round_mode=("up", "down", "nearest")))
    if op == "Cast":
        return y
    x = cast(g, y, Type.FLOAT)
    require(element not in INTEGERS or all((a < limits(element)[1]).all() for a in x.arrays))
    return g.restate(g.apply("Cast", x, to=element), op, x, g.operand(g.normal([1]), element))


@draws("BitCast", takes=[e for e in NATIVE if e in INTEGERS or e == Type.FLOAT])
def reinterpret(g, x, op):
    require(x.noise == 0 and (x.element != Type.FLOAT or all(a.all() for a in x.arrays)))
    size = dtype_of(x.element).itemsize
    return g.apply(
        op,
        x,
        to=g.random.choice([e for e in INTEGERS if e in NATIVE and dtype_of(e).itemsize == size]),
    )


def joined(g, x, y):
    """Gives a tensor that was made from nothing something to do."""
    return g.apply("Add", x, cast(g, y, x.element))


@draws("Constant", takes=REALS)
def constant(g, x, op):
    array = converted(g.normal(broadcast_shape(g, x)), g.pick(Type.FLOAT, Type.INT32, Type.FLOAT16))
    forms = [{"value": numpy_helper.from_array(array)}, {"value_float": 1.5}, {"value_ints": [3]}]
    return joined(g, x, g.apply(op, **g.random.choice(forms)))


@draws("ConstantOfShape", takes=REALS)
def fill(g, x, op):
    array = converted(g.normal([1]), g.random.choice(allowed(op, g.opset, side="outputs")))
    require(array.dtype != dtype_of(Type.BFLOAT16) and array.dtype.type.__module__ == "numpy")
    return joined(
        g, x, g.apply(op, g.apply("Shape", x), value=g.pick(None, numpy_helper.from_array(array)))
    )


@draws("Shape Size", takes=REALS)
def measure(g, x, op):
    sizes = g.apply(op, x, **g.options(op, start=(1, -1), end=(-1, 2, 9)))
    return joined(g, x, g.apply("ReduceMax", sizes, keepdims=0) if sizes.rank else sizes)


def last_size(g, x):
    return g.apply("Gather", g.apply("Shape", ranked(g, x, 1, 2, 3, 4, 5)), -1)


@draws("Range", takes=REALS)
def count(g, x, op):
    x = ranked(g, x, 1, 2, 3, 4, 5)
    size = last_size(g, x)
    ends = g.pick((0, size, 1), (size, 0, -1), (0, g.apply("Mul", size, 2), 2))
    if not x.varies(-1) and g.chance():
        ends = np.float32([-1, x.shape[-1] / 4 - 1, 0.25])
    return joined(g, x, g.apply(op, *ends))


@draws("BlackmanWindow HammingWindow HannWindow", takes=REALS)
def taper(g, x, op):
    x = ranked(g, x, 1, 2, 3, 4)
    require(steady(x, -1) > 3)
    return joined(g, x, g.apply(op, x.shape[-1], **g.options(op, periodic=[0])))


@draws("EyeLike", takes=(Type.FLOAT, Type.DOUBLE, Type.INT32, Type.INT64))
def eye(g, x, op):
    x = steady_from(ranked(g, x, 2), 0)
    return joined(
        g, x, g.apply(op, x, **g.options(op, k=(-2, 1, 3), dtype=(Type.FLOAT, Type.INT64)))
    )


@draws("MelWeightMatrix", takes=REALS)
def mel(g, x, op):
    x = ranked(g, x, 2, 3)
    require(steady(x, -1) > 3)
    edges = np.float32(g.pick(0, 55)), np.float32(g.pick(2950, 3790))
    bank = g.apply(op, g.pick(2, 5, 8), 2 * x.shape[-1] - 2, 8000, *edges)
    return g.apply("MatMul", x, cast(g, bank, x.element))


@draws(
    """Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform
    RandomUniformLike""",
    takes=[Type.FLOAT],
)
def draw_numbers(g, x, op):
    """Only the reference draws the same numbers, so the graph ends here."""
    require(x.noise < 1e-5)
    named = g.options(op, mean=[2.0], scale=[0.5], low=[-3.0], high=[4.0])
    operand = x
    if op == "Bernoulli":
        # With enough draws, no two runs agree by chance.
        require(all(array.size > 64 or array.size == 0 for array in x.arrays))
        operand = g.apply("Sigmoid", g.apply("Sin", x))
    elif op == "Multinomial":
        operand, named["sample_size"] = g.apply("Sin", ranked(g, x, 2)), g.pick(90, 129)
    elif not op.endswith("Like"):
        operand, named["shape"] = None, broadcast_shape(g, x) or [1]
    g.is_closed = True
    y = g.apply(op, operand, seed=float(g.random.randrange(1000)), **named)
    return y if op == "Multinomial" else g.apply("Add", x, y)

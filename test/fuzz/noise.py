"""Finds the values that rounding alone could move too far, on which no comparison would be fair.

Each value is computed three times: plainly, and with noise added wherever an operator rounds, once
each way. So one that is near a jump lands on both sides of it, while exact ties stay exact.
"""

import numpy as np
from onnx import TensorProto as Type

from fuzz.elements import INTEGERS, REALS
from fuzz.oracle import require

# fp32's is far above its rounding errors. 16-bit types round at only a few of their operators.
FINE = 3e-6
NOISE = {Type.FLOAT: FINE, Type.DOUBLE: FINE, Type.FLOAT16: 2**-14, Type.BFLOAT16: 2**-11}
MOST_GAIN, MOST_GAIN_IN_NORM = 100, 30

# On floats, these only move or choose elements, or round in one prescribed way.
EXACT = set(
    """Abs ArgMax ArgMin BitCast Cast CastLike Ceil CenterCropPad Clip Compress Concat
    ConcatFromSequence Constant ConstantOfShape DepthToSpace Dropout Equal Expand EyeLike Flatten
    Floor Gather GatherElements GatherND GlobalMaxPool Greater GreaterOrEqual Hardmax Identity IsInf
    IsNaN Less LessOrEqual Max MaxPool MaxUnpool Min Neg NonZero OneHot OptionalGetElement Pad
    ReduceMax ReduceMin Relu Reshape ReverseSequence Round SequenceAt Shape Sign Size Slice
    SpaceToDepth Split Squeeze TensorScatter Tile TopK Transpose Trilu Unique Unsqueeze
    Where""".split()  # noqa: SIM905
)
# Their results are floats, but not continuous in their operands.
JUMPS = set(
    """Ceil Compress Floor GridSample Hardmax Mod Round Shrink Sign ThresholdedRelu Unique
    DynamicQuantizeMatMul""".split()  # noqa: SIM905
)
# Where these tend to 0, ONNX Runtime's error does not.
FADES = set(
    "BiasGelu FastGelu Gelu GRU LSTM Mish QuickGelu Sigmoid Softplus Swish".split()  # noqa: SIM905
)
# In 16 bits these round their projections, and the oracle does not. Their operands' noise says so.
ROUNDS_WITHIN = {"Attention"}
# Elsewhere, runtimes differ on integers that overflow.
WRAPS = set("Add BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Mul Sub".split())  # noqa: SIM905

_numbers = np.random.default_rng(0)
_POOL = np.float32(_numbers.uniform(0.5, 1.5, 1 << 20) * _numbers.choice([-1, 1], 1 << 20))


def rms(array):
    return float(np.sqrt(np.square(array).sum() / max(array.size, 1)))


def largest(array):
    return float(np.abs(array.astype(np.float32, copy=False)).max(initial=0))


def shaken(tracks, noise, random, of_rms):
    """`tracks` has three arrays for each data set."""
    moved = []
    for plain, up, down in zip(tracks[::3], tracks[1::3], tracks[2::3], strict=True):
        first = random.randrange(_POOL.size - plain.size)
        size = np.abs(plain) + rms(plain) if of_rms else plain
        step = _POOL[first : first + plain.size].reshape(plain.shape) * size * np.float32(noise)
        moved += [plain, np.asarray(up + step), np.asarray(down - step)]
    return moved


def require_steady(tracks, element, noise):
    """Gives the noise that is left: none, if all tracks agree."""
    left = 0
    for plain, *others in zip(tracks[::3], tracks[1::3], tracks[2::3], strict=True):
        if element in REALS:
            size = rms(plain)
            is_half = max(noise, NOISE[element]) > FINE
            require(largest(plain) < (1e4 if is_half else 1e12))
            require(size > (1e-3 if is_half else 1e-12) or not plain.any())
        elif element not in INTEGERS:
            require(largest(plain) < np.inf)
        for other in others:
            require(other.shape == plain.shape)
            if other is plain or np.array_equal(other, plain):
                continue
            require(element in REALS)
            moved, left = np.abs(other - plain), noise
            require((moved <= MOST_GAIN * noise * (np.abs(plain) + size)).all())
            require(rms(moved) <= MOST_GAIN_IN_NORM * noise * size)
    return noise if noise > FINE else left

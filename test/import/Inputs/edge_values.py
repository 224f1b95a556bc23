"""Values at which a careless formula gives inf, NaN, a trap or a wrong rounding."""

import numpy as np
from interpret import assert_same, run_model, single_node

INF, NAN, LEAST = np.inf, np.nan, -(2**31)
f16, f32, i32, u8 = np.float16, np.float32, np.int32, np.uint8
FAR, OFFSET = f32([-1e30, -80, -1e-8, 1e-8, 80, 1e30]), f32([[[-1, 1]]]) + f32(1e6)
WIDE = FAR.astype(float)

CASES = [
    # Only the outputs that the inf reaches see it, although the two phases differ in length.
    (
        "ConvTranspose",
        [f32([[[INF, 1]]]), f32([[[1, 2, 3]]])],
        {"strides": [2]},
        f32([[[INF, INF, INF, 2, 3]]]),
    ),
    ("Div", [i32([7, LEAST, -7, 7]), i32([0, -1, 2, -1])], {}, i32([0, LEAST, -3, -7])),
    ("Div", [u8([200, 200]), u8([0, 255])], {}, u8([0, 0])),
    ("Mod", [i32([7, LEAST, -7, 7]), i32([0, -1, 2, -2])], {}, i32([0, 0, 1, -1])),
    ("Pow", [[3, -1, -1, 2, 1], [39, -3, 100, -1, -5]], {}, np.int64([3**39, -1, 1, 0, 1])),
    ("Softplus", [FAR], {}, f32(np.logaddexp(WIDE, 0))),
    ("Mish", [FAR], {}, f32(WIDE * np.tanh(np.logaddexp(WIDE, 0)))),
    ("Elu", [FAR[:3]], {}, f32(np.expm1(WIDE[:3]))),
    ("Asinh", [FAR], {}, f32(np.arcsinh(WIDE))),
    ("Sinh", [FAR[1:5]], {}, f32(np.sinh(WIDE[1:5]))),
    ("Acosh", [f32([-1e30, 1, 1e30])], {}, f32([NAN, 0, np.arccosh(1e30)])),
    ("Relu", [f32([NAN, -INF])], {}, f32([NAN, 0])),
    (
        "ReduceLogSumExp",
        [f32([[-INF, -INF], [INF, 0], [1e4, 0]]), [1]],
        {"keepdims": 0},
        f32([-INF, INF, 1e4]),
    ),
    ("Softmax", [f32([[-INF, -INF], [-INF, 1e30]])], {}, f32([[NAN, NAN], [0, 1]])),
    ("ReduceMax", [u8([100, 200])], {}, u8([200])),
    ("ArgMin", [f32([1, NAN, 0, NAN])], {}, np.int64([1])),
    (
        "GroupNormalization",
        [OFFSET, f32([1]), f32([0])],
        {"num_groups": 1, "epsilon": 0.0},
        f32([[[-1, 1]]]),
    ),
    # The sum passes float16's range on the way.
    ("Sum", [f16([6e4]), f16([6e4]), f16([-6e4])], {}, f16([6e4])),
    (
        "Pad",
        [f32([0, 1, 2]), [5, 4]],
        {"mode": "reflect"},
        np.pad(f32([0, 1, 2]), (5, 4), "reflect"),
    ),
]

for operator, inputs, attributes, expected in CASES:
    print(operator)
    assert_same(run_model(*single_node(operator, inputs, attributes)), [expected], 1e-6, 0)

"""Graphs on which long runs of test/fuzz found a fault."""

import numpy as np
import pytest
from text_models import normal, text_model  # noqa: F401

# ruff: noqa: F811


def test_affine_grid_of_one_image(text_model):
    model = text_model(
        "g (float[1, 2, 3] x) => (float[] y) { y = AffineGrid(x, size) }",
        opset=20,
        size=[1, 1, 4, 5],
    )
    model.check([normal(1, 2, 3)])


def test_cross_entropy_of_bfloat16_before_opset_22(text_model):
    model = text_model(
        """g (float[2, 3] x) => (float[] y) {
          narrow = Cast<to = 16>(x)
          loss = SoftmaxCrossEntropyLoss(narrow, labels)
          y = Cast<to = 1>(loss)
        }""",
        labels=[2, 0],
    )
    model.compile()
    y = model.run(x=np.zeros([2, 3], np.float32))["y"]
    np.testing.assert_allclose(y, np.log(3), rtol=2**-8)


@pytest.mark.parametrize("rows", ["2", "m"])
def test_scatter_into_some_rows_of_a_range(text_model, rows):
    model = text_model(
        f"""g (float[n, 4] x, int64[{rows}, 2] at, float[{rows}, 2] new) => (float[] y) {{
          y = ScatterElements<axis = 1, reduction = "add">(x, at, new)
        }}""",
        *["--dim", "n=2..6", "--buckets", "1", *["--dim", "m=1..5"] * (rows == "m")],
    )
    at = np.array([[3, 0], [-3, 1]])
    model.check(*([normal(n, 4), at, normal(2, 2)] for n in (5, 2)))


def test_group_norm_of_an_image_whose_sizes_range(text_model):
    model = text_model(
        """g (float[2, 4, h, w] x) => (float[] y) {
          y = GroupNormalization<num_groups = 2>(x, scale, scale)
        }""",
        *["--dim", "h=1..6", "--dim", "w=1..5", "--buckets", "1"],
        opset=21,
        scale=normal(4),
    )
    model.check([normal(2, 4, 3, 5)], [normal(2, 4, 6, 2)])


def test_no_infinity_is_looked_for_in_a_range(text_model):
    model = text_model(
        "g (float[n] x) => (bool[] y) { y = IsInf<detect_negative = 0, detect_positive = 0>(x) }",
        *["--dim", "n=1..4", "--buckets", "1"],
    )
    model.check([np.float32([np.inf, np.nan, -np.inf])])


def test_top_k_by_attribute_on_ranges(text_model):
    model = text_model(
        "g (float[n, m] x) => (float[] y, int64[] at) { y, at = TopK<k = 2>(x) }",
        *["--dim", "n=1..4", "--dim", "m=2..7", "--buckets", "1"],
        opset=9,
    )
    model.check([normal(3, 5)], [normal(4, 2)])


def test_the_lengths_of_rows_past_the_batch_are_not_checked(text_model):
    model = text_model(
        """g (float[3, n, 2] x, int32[n] lengths) => (float[] y) {
          y = RNN<hidden_size = 2>(x, w, w, , lengths)
        }""",
        *["--dim", "n=1..5", "--buckets", "1"],
        w=normal(1, 2, 2),
    )
    model.check([normal(3, 2, 2), np.int32([3, 1])])


@pytest.mark.parametrize("axis", [0, 1])
def test_quantized_concatenation_of_a_range(text_model, axis):
    model = text_model(
        f"""g (int8[n, 2] x) => (int8[] y) {{
          y = com.microsoft.QLinearConcat<axis = {axis}>(one, zero, x, one, zero, x, two, zero)
        }}""",
        *["--dim", "n=1..5", "--buckets", "1"],
        opset='18, "com.microsoft": 1',
        one=1.0,
        two=2.0,
        zero=np.int8(0),
    )
    model.check([np.int8([[1, -2], [30, 4], [5, 6]])])


def test_a_pool_that_leaves_one_pixel_of_a_range(text_model):
    model = text_model(
        """g (float[1, 2, n] x) => (float[] y) {
          computed = Neg(x)
          y = MaxPool<kernel_shape = [1], strides = [3]>(computed)
        }""",
        *["--dim", "n=1..3", "--buckets", "1"],
    )
    model.check([normal(1, 2, 3)], [normal(1, 2, 1)])


def test_work_on_a_scatter_into_one_element(text_model):
    model = text_model(
        """g (float[1] x, int64[3] at, float[3] new) => (float[] y) {
          total = ScatterElements<reduction = "add">(x, at, new)
          y = Abs(total)
        }"""
    )
    model.check([normal(1), [0, -1, 0], normal(3)])


def test_pools_of_a_product_along_one_axis_and_then_the_other(text_model):
    model = text_model(
        """g (float[1, 1, 32, 16] x, float[16, 32] w) => (float[] y) {
          sums = MatMul(x, w)
          rows = MaxPool<kernel_shape = [2, 1], strides = [2, 1]>(sums)
          y = MaxPool<kernel_shape = [1, 2], strides = [1, 2]>(rows)
        }""",
        "--force-rewrites",
    )
    model.check([normal(1, 1, 32, 16), normal(16, 32)])


@pytest.mark.parametrize("code", [17, 18, 19, 20])
def test_attention_on_decoded_8_bit_floats_keeps_fp32(rocm_graph, text_model, code):
    model = text_model(
        f"""g (float[2, 16, 16] x, float[2, 16, 16] values) => (float[] y) {{
          codes = Cast<to = {code}>(x)
          queries = Cast<to = 1>(codes)
          keys = Transpose<perm = [0, 2, 1]>(queries)
          products = MatMul(queries, keys)
          scores = Div(products, depth)
          weights = Softmax(scores)
          y = MatMul(weights, values)
        }}""",
        opset=19,
        depth=16.0,
    )
    rocm_graph("verify", model.path, "--emulate", "--force-rewrites")


def test_strided_transposed_convolution_of_a_constant(text_model):
    model = text_model(
        """g (float[3, 2, 5, 3] x) => (float[] y) {
          shape = Shape(x)
          zeros = ConstantOfShape(shape)
          even = Softmax<axis = 3>(zeros)
          y = ConvTranspose<strides = [3, 1], output_padding = [2, 0]>(even, w)
        }""",
        w=normal(2, 7, 4, 1),
    )
    model.check([normal(3, 2, 5, 3)])


def test_lone_causal_query_sees_the_past_and_one_new_key(text_model):
    model = text_model(
        """g (float[1, 1, 1, 2] q, float[1, 1, 3, 2] new, float[1, 1, 1, 2] past) => (float[] y) {
          y, keys, values = Attention<is_causal = 1>(q, new, new, , past, past)
        }""",
        opset=23,
    )
    model.compile()
    q, new, past = np.zeros([1, 1, 1, 2], np.float32), normal(1, 1, 3, 2), normal(1, 1, 1, 2) + 1
    y = model.run(q=q, new=new, past=past)["y"]
    np.testing.assert_allclose(y, (past + new[:, :, :1]) / 2, rtol=1e-5)

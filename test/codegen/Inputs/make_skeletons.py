"""Writes two small models that reach every skeleton, at sizes that fit no tile."""

import numpy as np
import onnx

rng = np.random.default_rng(0)


def save(name, graph, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> g {graph}')
    for label, shape in weights.items():
        values = rng.standard_normal(shape, np.float32) / np.float32(8)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, label))
    onnx.save(model, f"{name}.onnx")


save(
    "products",
    """(float[37, 300] a, float[300, 45] b, float[2, 24, 10, 12] image,
        float[2, 37, 24] q, float[2, 24, 150] k, float[2, 150, 40] v)
    => (float[37, 45] packed, float[2, 21, 5, 6] pooled, float[2, 37, 40] attended) {
      packed = MatMul(a, b)
      fresh = Conv<pads = [1, 1, 1, 1]>(image, filters)
      pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(fresh)
      scores = MatMul(q, k)
      scale = Constant<value = float {0.2}>()
      scaled = Mul(scores, scale)
      weights = Softmax(scaled)
      attended = MatMul(weights, v)
    }""",
    filters=(21, 24, 3, 3),
)
save(
    "others",
    """(float[3, 7, 332] x, float[1, 4, 70, 70] image, float[2, 33004] long, float[11, 77] keys,
        float[4, 3, 6] steps, float[6, 1, 132, 130] photo)
    => (float[3, 7, 332] mapped, float[3, 7, 332] soft, float[3, 7, 332] running,
        float[1, 4, 70, 70] blurred, float[2, 33004] teamed, float[11, 77] scattered,
        float[4, 1, 3, 150] states, float[6, 3, 128, 128] windowed) {
      mapped = Tanh(x)
      soft = Softmax(x)
      two = Constant<value = int64 {2}>()
      running = CumSum(x, two)
      blurred = Conv<group = 4, pads = [2, 2, 2, 2]>(image, taps)
      teamed = Softmax(long)
      nine = Constant<value = int64[1] {9}>()
      top, places = TopK(keys, nine)
      scattered = ScatterElements<axis = 1, reduction = "add">(keys, places, top)
      states = LSTM<hidden_size = 150>(steps, inward, onward)
      windowed = Conv<dilations = [2, 1]>(photo, filters)
    }""",
    taps=(4, 1, 5, 5),
    inward=(1, 600, 6),
    onward=(1, 600, 150),
    filters=(3, 1, 3, 3),
)

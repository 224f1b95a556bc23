"""random_nodes.py COUNT: operators with random shapes and attributes, against ONNX Runtime."""

import random
import sys

import fused_nodes
import numpy as np
import onnxruntime
import standard_nodes
from draws import floats, sizes
from interpret import assert_same, run_model, single_node


def window(r, kernel):
    axes = len(kernel)
    pads = [r.randrange(size) for size in 2 * kernel]
    attributes = {"strides": sizes(r, axes, 1, 4), "kernel_shape": kernel}
    if r.random() < 0.2:
        # Where the stride passes the kernel, ONNX Runtime pads by a negative amount.
        attributes["strides"] = np.minimum(attributes["strides"], kernel).tolist()
        return attributes | {"auto_pad": r.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    return attributes | {"pads": pads, "dilations": sizes(r, axes, 1, 3)}


def conv(r):
    kernel, (groups, channels, filters) = sizes(r, r.randint(1, 3), 1, 3), sizes(r, 3, 1, 3)
    x = floats(r, [2, groups * channels, *sizes(r, len(kernel), 7, 9)])
    w, bias = floats(r, [groups * filters, channels, *kernel]), floats(r, groups * filters)
    return "Conv", [x, w, bias], window(r, kernel) | {"group": groups}


def conv_transpose(r):
    kernel, (groups, channels, filters) = sizes(r, r.randint(1, 3), 1, 5), sizes(r, 3, 1, 2)
    x = floats(r, [2, groups * channels, *sizes(r, len(kernel), 1, 5)])
    w, bias = floats(r, [groups * channels, filters, *kernel]), floats(r, groups * filters)
    attributes = window(r, kernel) | {"group": groups}
    if "pads" in attributes:
        attributes["output_padding"] = [r.randrange(stride) for stride in attributes["strides"]]
    return "ConvTranspose", [x, w, bias], attributes


def pool(r):
    kernel = sizes(r, r.randint(1, 3), 1, 3)
    x, attributes = floats(r, [2, 2, *sizes(r, len(kernel), 7, 9)]), window(r, kernel)
    if "pads" in attributes:
        attributes["ceil_mode"] = r.randint(0, 1)
    if r.random() < 0.5:
        return "AveragePool", [x], attributes | {"count_include_pad": r.randint(0, 1)}
    return "MaxPool", [x], attributes | {"storage_order": r.randint(0, 1)}, 2


def matmul(r):
    batch, (m, n, k) = sizes(r, 3, 1, 3), sizes(r, 3, 1, 3)

    def operand(matrix):
        shape = [r.choice([1, size]) for size in batch][r.randint(0, 3) :] + matrix
        return floats(r, shape if r.random() < 0.8 else [k])

    return "MatMul", [operand([m, k]), operand([k, n])], {}


def einsum(r):
    extents = dict(zip("abcD", sizes(r, 4, 1, 3), strict=True))
    terms = ["".join(r.choices("abcD", k=r.randint(1, 3))) for _ in range(r.randint(1, 3))]
    used = sorted(set("".join(terms)))
    output = "".join(r.sample(used, r.randint(0, len(used))))
    inputs = [floats(r, [2] + [extents[label] for label in term]) for term in terms]
    equation = ",".join("..." + term for term in terms) + "->..." + output
    return "Einsum", inputs, {"equation": equation}


def pad(r):
    mode = r.choice(["constant", "edge", "reflect", "wrap"])
    pads = sizes(r, 4, -1 if mode in ("constant", "edge") else 0, 3)
    return "Pad", [floats(r, sizes(r, 2, 4, 5)), pads, np.float32(7)], {"mode": mode}


def slice_(r):
    steps = r.choices([-9, -2, -1, 1, 2, 9], k=2)
    bounds = [sizes(r, 2, -7, 7), sizes(r, 2, -7, 7), r.sample([0, 1, -1], 2), steps]
    return "Slice", [floats(r, sizes(r, 3, 1, 6)), *bounds], {}


def gather(r):
    x = floats(r, sizes(r, 4, 2, 3))
    if r.random() < 0.5:
        indices = np.reshape(sizes(r, 4, -2, 1), r.choice([[4], [2, 2], [1, 4, 1]]))
        return "Gather", [x, indices], {"axis": r.randint(-4, 3)}
    batch = r.randint(0, 2)
    shape = [*x.shape[:batch], 3, r.randint(1, 2)]
    return (
        "GatherND",
        [x, np.reshape(sizes(r, np.prod(shape), -2, 1), shape)],
        {"batch_dims": batch},
    )


def resize(r):
    scales = np.float32([1, 1, *r.choices([0.5, 0.75, 1.5, 2, 2.5], k=2)])
    attributes = {
        "mode": r.choice(["nearest", "linear", "cubic"]),
        "nearest_mode": r.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
        "coordinate_transformation_mode": r.choice(["asymmetric", "half_pixel", "align_corners"]),
    }
    return "Resize", [floats(r, [1, 2, *r.choices([4, 8, 12], k=2)]), None, scales], attributes


def cumsum(r):
    shape, axis = [2, 3], r.randint(-2, 1)
    shape[axis] = r.choice([1, 5, 16, 17, 256, 300])
    attributes = {"exclusive": r.randint(0, 1), "reverse": r.randint(0, 1)}
    return "CumSum", [np.round(8 * floats(r, shape)), axis], attributes


GENERATORS = [cumsum, conv, conv_transpose, pool, matmul, einsum, pad, slice_, gather, resize]
GENERATORS += standard_nodes.GENERATORS + fused_nodes.GENERATORS


def expected(model, feeds):
    """None for a draw that ONNX Runtime rejects."""
    onnxruntime.set_default_logger_severity(4)
    errors = onnxruntime.capi.onnxruntime_pybind11_state
    try:
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    except (errors.Fail, errors.InvalidArgument, errors.RuntimeException):
        return None


def draw(generate, seed):
    """A model, its feeds and its outputs."""
    node = generate(random.Random(seed))
    model, feeds = single_node(*node)
    oracle = getattr(generate, "oracle", None)
    return model, feeds, oracle(*node[1], **node[2]) if oracle else expected(model, feeds)


def main(count):
    for generate in GENERATORS:
        compared = 0
        for seed in range(count):
            model, feeds, outputs = draw(generate, seed)
            if outputs is None:
                continue
            try:
                assert_same(run_model(model, feeds), outputs, rtol=1e-5, atol=2e-5)
            except Exception as error:
                error.add_note(f"{generate.__name__}, seed {seed}")
                raise
            compared += 1
        assert compared > count // 2, f"ONNX Runtime rejects most draws of {generate.__name__}"


if __name__ == "__main__":
    main(int(sys.argv[1]))

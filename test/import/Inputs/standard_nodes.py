"""Random nodes of the default domain that sample, transform, index or attend."""

import math

import numpy as np
from draws import answered_by, flags, floats, integers, maybe, sizes


def inverse_trigonometry(r):
    edges = np.float32([-np.inf, -2, -1, -0.9999999, -0.0, 1e-30, 0.9999999, 1, 1e30, np.nan])
    return r.choice(["Acos", "Asin", "Atan"]), [np.concatenate([floats(r, 20), edges])], {}


def older_normalization(r):
    x = floats(r, [2, 6, 3])
    statistics = [abs(floats(r, [6, 3])) for _ in range(4)]
    return r.choice(
        [
            ("BatchNormalization", [x, *statistics], {"spatial": 0}, 1, 7),
            ("GroupNormalization", [x, floats(r, 2), floats(r, 2)], {"num_groups": 2}, 1, 18),
            ("LayerNormalization", [x, floats(r, 3), floats(r, 3)], {}, 3, 11),
        ]
    )


def grid_sample(r):
    mode = r.choice(["linear", "nearest", "cubic"])
    axes = 2 if mode == "cubic" else r.randint(2, 3)
    x, grid = floats(r, [2, 3, *sizes(r, axes, 2, 6)]), floats(r, [2, *sizes(r, axes, 2, 4), axes])
    attributes = {"mode": mode, "padding_mode": r.choice(["zeros", "border", "reflection"])}
    return "GridSample", [x, grid * r.choice([1, 3])], attributes | flags(r, "align_corners")


def deform_conv(r):
    kernel, strides, dilations = (sizes(r, 2, 1, 2) for _ in range(3))
    image, pads, (groups, offset_groups) = sizes(r, 2, 4, 6), sizes(r, 4, 0, 1), sizes(r, 2, 1, 2)
    outputs = (
        np.add(image, pads[:2]) + pads[2:] - np.subtract(kernel, 1) * dilations - 1
    ) // strides + 1
    taps = offset_groups * math.prod(kernel)
    x, w = floats(r, [2, 4, *image]), floats(r, [6, 4 // groups, *kernel])
    extras = [maybe(r, floats(r, 6)), maybe(r, floats(r, [2, taps, *outputs]))]
    attributes = {"strides": strides, "dilations": dilations, "pads": pads}
    attributes |= {"group": groups, "offset_group": offset_groups}
    return "DeformConv", [x, w, floats(r, [2, 2 * taps, *outputs]), *extras], attributes


def regions(r, count):
    """Some reach far outside the image."""
    corners = floats(r, [count, 2]) * 4 + 2
    return np.hstack([corners, corners + abs(floats(r, [count, 2])) * r.choice([3, 30])])


def roi_align(r):
    x = floats(r, [2, 2, *sizes(r, 2, 1, 9)]) - r.choice([0, 5])
    attributes = {
        "mode": r.choice(["avg", "max"]),
        "coordinate_transformation_mode": r.choice(["half_pixel", "output_half_pixel"]),
        "sampling_ratio": r.choice([0, 0, 1, 2]),
        "spatial_scale": r.choice([1.0, 0.5]),
        "output_height": r.randint(1, 3),
        "output_width": r.randint(1, 3),
    }
    return "RoiAlign", [x, regions(r, 5), integers(r, 5, 0, 1)], attributes, 1, 16


def max_roi_pool(r):
    rois = np.hstack([integers(r, [9, 1], 0, 1).astype(np.float32), regions(r, 9).round(1)])
    attributes = {"pooled_shape": sizes(r, 2, 1, 7), "spatial_scale": r.choice([1.0, 0.5])}
    return "MaxRoiPool", [floats(r, [2, 2, *sizes(r, 2, 1, 12)]), rois], attributes, 1, 16


def crop_and_resize(r):
    roi = np.float32([0, 0, *(r.uniform(-0.3, 0.4) for _ in "yx"), 1, 1, 0.73, r.uniform(0.5, 1.3)])
    attributes = {
        "mode": r.choice(["nearest", "linear", "cubic"]),
        "coordinate_transformation_mode": "tf_crop_and_resize",
        "extrapolation_value": 9.0,
    }
    return "Resize", [floats(r, [1, 2, 6, 7]), roi, None, [1, 2, *sizes(r, 2, 1, 5)]], attributes


def fold(x, image, block, strides, dilations, pads):
    axes = len(image)
    y = np.zeros([2, 2, *(np.add(image, pads[:axes]) + pads[axes:])], np.float32)
    counts = (y.shape[2:] - np.subtract(block, 1) * dilations - 1) // strides + 1
    for tap in np.ndindex(*block):
        starts = np.multiply(tap, dilations)
        reached = map(slice, starts, starts + counts * strides, strides)
        y[..., *reached] += x.reshape(2, 2, *block, *counts)[:, :, *tap]
    return [y[..., *map(slice, pads[:axes], np.add(pads[:axes], image))]]


@answered_by(fold)
def col2im(r):
    """In three dimensions, ONNX Runtime disagrees with the standard's reference."""
    axes = r.randint(2, 3)
    image, block, pads = sizes(r, axes, 7, 9), sizes(r, axes, 1, 4), sizes(r, 2 * axes, 0, 2)
    strides, dilations = sizes(r, axes, 1, 4), sizes(r, axes, 1, 2)
    room = np.add(image, pads[:axes]) + pads[axes:] - np.subtract(block, 1) * dilations - 1
    x = floats(r, [2, 2 * math.prod(block), math.prod(room // strides + 1)])
    return "Col2Im", [x, image, block], {"strides": strides, "dilations": dilations, "pads": pads}


def max_unpool(r):
    x = floats(r, [2, 2, *sizes(r, 2, 1, 3)])
    attributes = {"kernel_shape": [2, 2], "strides": [2, 2]}
    return "MaxUnpool", [x, integers(r, x.shape, 0, 4 * x.size - 1)], attributes


def reverse_sequence(r):
    x, time = floats(r, sizes(r, r.randint(2, 3), 1, 5)), r.randint(0, 1)
    lengths = integers(r, x.shape[1 - time], 1, x.shape[time])
    return "ReverseSequence", [x, lengths], {"time_axis": time, "batch_axis": 1 - time}


def tensor_scatter(r):
    length, mode = r.randint(1, 5), r.choice(["linear", "circular"])
    starts = maybe(r, integers(r, 3, 0, 5 - length if mode == "linear" else 20))
    inputs = [floats(r, [3, 2, 5, 2]), floats(r, [3, 2, length, 2]), starts]
    return "TensorScatter", inputs, {"mode": mode}, 1, 24


def determinant(r):
    size = r.randint(1, 7)
    x = floats(r, [3, size, size]) / np.float32(size**0.5)
    # The first needs a pivot, and the second is singular.
    x[0, 0, 0], x[1, :, 0] = 0, 0
    return "Det", [x], {}


def fourier(x, length, axis, inverse, onesided):
    signal = x[..., 0].astype(complex) + (1j * x[..., 1] if x.shape[-1] == 2 else 0)
    if inverse and onesided:
        return [np.fft.irfft(signal, length, axis)[..., None].astype(x.dtype)]
    y = (np.fft.ifft if inverse else np.fft.fft)(signal, length, axis)
    y = y.take(range(length // 2 + 1 if onesided else length), axis)
    return [np.stack([y.real, y.imag], -1).astype(x.dtype)]


@answered_by(fourier)
def dft(r):
    """One matrix, factors, a prime, and a prime factor."""
    length, axis = r.choice([1, 6, 7, 600, 1024, 601, 2 * 401]), r.randint(0, 1)
    attributes = flags(r, "inverse", "onesided")
    shape = [2, 2, 2 if attributes["inverse"] else 1 if attributes["onesided"] else r.randint(1, 2)]
    shape[axis] = max(length + r.choice([-3, 0, 2]), 1)
    return "DFT", [floats(r, shape) / np.float32(length**0.5), length, axis], attributes


def stft(r):
    length, onesided = r.choice([5, 8, 16]), r.randint(0, 1)
    signal = floats(r, [2, 40, 1])
    return "STFT", [signal, r.randint(1, 9), floats(r, length), length], {"onesided": onesided}


def mel_weight_matrix(r):
    edges = np.float32([r.uniform(0, 300), r.uniform(2000, 7000)])
    return "MelWeightMatrix", [r.randint(1, 40), r.choice([16, 400]), 16000, *edges], {}


def recur(q, k, v, state, decay, beta, q_num_heads, kv_num_heads, update_rule):
    batch, length, _ = q.shape
    q = q.astype(float).reshape(batch, length, kv_num_heads, q_num_heads // kv_num_heads, -1)
    k, v = (x.astype(float).reshape(batch, length, kv_num_heads, -1) for x in (k, v))
    if state is None:
        state = np.zeros([batch, kv_num_heads, k.shape[-1], v.shape[-1]])
    outputs = []
    for t in range(length):
        if "gated" in update_rule:
            state = state * np.exp(decay[:, t].astype(float)).reshape(batch, kv_num_heads, -1, 1)
        update = v[:, t]
        if "delta" in update_rule:
            update = beta[:, t, :, None] * (update - np.einsum("bhk,bhkv->bhv", k[:, t], state))
        state = state + k[:, t, :, :, None] * update[:, :, None]
        outputs.append((q[:, t] @ state).reshape(batch, -1) / k.shape[-1] ** 0.5)
    return [np.stack(outputs, 1).astype(np.float32), state.astype(np.float32)]


@answered_by(recur)
def linear_attention(r):
    """Up to three chunks. A decay of -inf empties the state."""
    rule, length = r.choice(["linear", "gated", "delta", "gated_delta"]), r.choice([1, 5, 70, 130])
    q, k, v = (floats(r, [2, length, width]) / 3 for width in (4 * 3, 2 * 3, 2 * 2))
    decay = -abs(floats(r, [2, length, r.choice([2, 2 * 3])])) / 8
    decay[0, length // 2] = -np.inf
    beta = abs(floats(r, [2, length, r.randint(1, 2)])) / 3
    gates = [decay if "gated" in rule else None, beta if "delta" in rule else None]
    attributes = {"q_num_heads": 4, "kv_num_heads": 2, "update_rule": rule}
    return (
        "LinearAttention",
        [q, k, v, maybe(r, floats(r, [2, 2, 3, 2])), *gates],
        attributes,
        2,
        27,
    )


GENERATORS = [
    inverse_trigonometry,
    older_normalization,
    grid_sample,
    deform_conv,
    roi_align,
    max_roi_pool,
    crop_and_resize,
    col2im,
    max_unpool,
    reverse_sequence,
    tensor_scatter,
    determinant,
    dft,
    stft,
    mel_weight_matrix,
    linear_attention,
]

"""Random nodes of ONNX Runtime's fused operators."""

import math

import numpy as np
from draws import answered_by, flags, floats, integers, maybe, sizes
from numpy.lib.stride_tricks import sliding_window_view

DOMAIN = "com.microsoft."


def gelu(r):
    x, bias = 3 * floats(r, [2, 3, 5]), floats(r, 5)
    choices = [("Gelu", [x]), ("BiasGelu", [x, bias]), ("FastGelu", [x, maybe(r, bias)])]
    operator, inputs = r.choice([*choices, ("QuickGelu", [x])])
    attributes = {"alpha": 1.0} if operator == "QuickGelu" and r.random() < 0.5 else {}
    return DOMAIN + operator, inputs, attributes


def fused_matmul(r):
    attributes = flags(r, "transA", "transB", "transBatchA", "transBatchB")

    def operand(matrix, name):
        x = floats(r, [2, 3, *(matrix[::-1] if attributes[f"trans{name}"] else matrix)])
        return np.moveaxis(x, 2, 0).copy() if attributes[f"transBatch{name}"] else x

    inputs = [operand([4, 5], "A"), operand([5, 6], "B")]
    return DOMAIN + "FusedMatMul", inputs, attributes | {"alpha": r.choice([1.0, 0.3])}


def fused_gemm(r):
    name = r.choice(["Relu", "Tanh", "Softplus", "LeakyRelu", "Elu", "HardSigmoid", "Selu"])
    attributes = {"activation": name, "beta": 0.5} | flags(r, "transA", "transB")
    if name in ("LeakyRelu", "Elu", "HardSigmoid", "Selu"):
        attributes["activation_alpha"] = 0.3
    if name in ("HardSigmoid", "Selu"):
        attributes["activation_gamma" if name == "Selu" else "activation_beta"] = 0.6
    return DOMAIN + "FusedGemm", [floats(r, [4, 4]), floats(r, [4, 4]), floats(r, 4)], attributes


def fused_conv(r):
    choices = {"Relu": [], "Sigmoid": [], "LeakyRelu": [0.2], "Clip": [-1.0, 0.5]}
    name, parameters = r.choice([*choices.items(), ("HardSigmoid", [0.3, 0.4])])
    attributes = {"activation": name, "pads": [1] * 4, "group": 2}
    if parameters:
        attributes["activation_params"] = parameters
    x, w = floats(r, [2, 4, 5, 5]), floats(r, [4, 2, 3, 3])
    return DOMAIN + "FusedConv", [x, w, floats(r, 4), maybe(r, floats(r, x.shape))], attributes


def skip_layer_norm(r):
    x, skip = floats(r, [2, 3, 8]), floats(r, r.choice([[2, 3, 8], [1, 3, 8], [3, 8]]))
    vectors = [floats(r, 8), maybe(r, floats(r, 8)), maybe(r, floats(r, 8))]
    operator, vectors = r.choice([("Skip", vectors), ("SkipSimplified", vectors[:2])])
    return DOMAIN + operator + "LayerNormalization", [x, skip, *vectors], {"epsilon": 0.1}, 4


def simplified_layer_norm(r):
    x, axis = floats(r, [2, 3, 4]), r.randint(-2, 2)
    return "SimplifiedLayerNormalization", [x, floats(r, x.shape[axis:])], {"axis": axis}, 2


def embed_layer_norm(r):
    words, segments = (integers(r, [2, 5], 0, most, np.int32) for most in (8, 1))
    tables = [floats(r, [rows, 6]) for rows in (9, 7, 2)]
    if r.random() < 0.5:
        segments = tables[2] = None
    mask = maybe(r, (np.arange(5) < integers(r, [2, 1], 1, 5)).astype(np.int32))
    positions = maybe(r, integers(r, [r.randint(1, 2), 5], 0, 6, np.int32))
    inputs = [words, segments, *tables, floats(r, 6), floats(r, 6), mask, positions]
    return DOMAIN + "EmbedLayerNormalization", inputs, {}, 3


def rotary_embedding(r):
    turned, length = r.choice([0, 4]), r.randint(1, 3)
    x = floats(r, r.choice([[2, length, 3 * 8], [2, 3, length, 8]]))
    positions = integers(r, r.choice([[1], [2, length]]), 0, 5)
    tables = [floats(r, [9, (turned or 8) // 2]) for _ in "cs"]
    attributes = {"rotary_embedding_dim": turned, "num_heads": 3} if turned else {}
    return DOMAIN + "RotaryEmbedding", [x, positions, *tables], attributes | flags(r, "interleaved")


def padding_mask(r, queries, keys, *more):
    """The first key is never hidden."""
    mask = integers(r, r.choice([[2, keys], [2, queries, keys]]), 0, 1, np.int32)
    mask[..., 0] = 1
    return r.choice([None, mask, integers(r, 2, 1, keys, np.int32), *more])


def attention_extras(r, queries, keys):
    bias = maybe(r, floats(r, [r.randint(1, 2), r.choice([1, 3]), queries, keys]))
    attributes = {"num_heads": 3, "scale": r.choice([0.0, 0.7])} | flags(r, "unidirectional")
    return bias, attributes | r.choice([{}, {"mask_filter_value": -3.0}])


def projected_attention(r):
    length, past = r.randint(1, 4), r.choice([0, 3])
    bias, attributes = attention_extras(r, length, past + length)
    widths = [12, 12, 12 if past else r.choice([6, 12])]
    if widths[2] != 12:
        attributes["qkv_hidden_sizes"] = widths
    window = np.int32([past + length, 1, min(past, 1), 0])
    inputs = [floats(r, [2, length, 5]), floats(r, [5, sum(widths)]) / 2, floats(r, sum(widths))]
    inputs += [padding_mask(r, length, past + length, window)]
    inputs += [floats(r, [2, 2, 3, past, 4]) if past else None, None if past else bias]
    return DOMAIN + "Attention", inputs, attributes, 2 if past else 1


def multi_head_attention(r):
    queries, past, form = r.randint(1, 4), r.choice([0, 3]), r.choice(["self", "cross", "cached"])
    keys, past = (queries, past) if form == "self" else (5, 0)
    bias, attributes = attention_extras(r, queries, past + keys)
    attributes["unidirectional"] &= form == "self"
    shape = [2, 3, keys, 4] if form == "cached" else [2, keys, 12]
    inputs = [floats(r, [2, queries, 12]), floats(r, shape), floats(r, shape)]
    inputs += [maybe(r, floats(r, 36)), padding_mask(r, queries, past + keys), bias]
    inputs += [floats(r, [2, 3, past, 4]) for _ in "kv" if past]
    return DOMAIN + "MultiHeadAttention", inputs, attributes, 3 if past else 1


def group_query_attention(r):
    """A prompt, a later chunk, or one token in each of a ragged batch."""
    batch, length, past = r.choice([(2, 4, 0), (1, 3, 2), (2, 1, 4)])
    total = past + length
    ends = np.int32([total] if batch == 1 else [r.randint(length, total), total])
    room = r.choice([past, total + 2])
    caches = [floats(r, [batch, 2, room, 16]) if room else None for _ in "kv"]
    for cache, (row, end) in ((c, e) for c in caches if room for e in enumerate(ends)):
        cache[row, :, end - length :] = 0
    operands = [floats(r, [batch, length, heads * 16]) for heads in (4, 2, 2)]
    if r.random() < 0.5:
        operands = [np.concatenate(operands, -1), None, None]
    attributes = {"num_heads": 4, "kv_num_heads": 2} | flags(r, "do_rotary", "rotary_interleaved")
    options = {"scale": 0.1, "softcap": 2.0, "local_window_size": 2, "smooth_softmax": 1}
    attributes |= r.choice([dict(r.sample(list(options.items()), 2)), {}, {"causal": 0}])
    rotation = [
        floats(r, [12, 8]),
        floats(r, [12, 8]),
        maybe(r, integers(r, [batch, length], 0, 7)),
    ]
    inputs = [*operands, *caches, ends - 1, np.int32(total)]
    inputs += rotation if attributes["do_rotary"] else [None] * 3
    inputs += [maybe(r, floats(r, [1, 4, length, total])), maybe(r, floats(r, 4))]
    return DOMAIN + "GroupQueryAttention", inputs, attributes, 3


def attend_padded(q, k, v, keys, values, last_positions, *others, num_heads, kv_num_heads):
    keys, values, y = keys.copy(), values.copy(), []
    for batch, (end, count) in enumerate(zip(last_positions + 1, others[-1], strict=True)):
        for cache, new in ((keys, k), (values, v)):
            heads = new[batch, :count].reshape(count, kv_num_heads, 8)
            cache[batch, :, end - count : end] = heads.swapaxes(0, 1)
        queries = q[batch].reshape(4, kv_num_heads, num_heads // kv_num_heads, 8)
        weights = np.exp(np.einsum("qghc,gkc->ghqk", queries, keys[batch]) / 8**0.5)
        weights = np.tril(weights, end - count)
        y += [np.einsum("ghqk,gkc->qghc", weights / weights.sum(-1, keepdims=True), values[batch])]
    return [np.reshape(y, q.shape), keys, values]


@answered_by(attend_padded)
def padded_chunks(r):
    """Each batch has its own past and new tokens. ONNX Runtime leaves garbage in the padding."""
    pasts, counts = integers(r, 2, 1, 5, np.int32), integers(r, 2, 0, 4, np.int32)
    is_past = np.arange(9)[:, None] < pasts[:, None, None, None]
    inputs = [floats(r, [2, 4, heads * 8]) for heads in (4, 2, 2)]
    inputs += [floats(r, [2, 2, 9, 8]) * is_past for _ in "kv"]
    inputs += [pasts + counts - 1, np.int32(9), *[None] * 9, counts]
    return DOMAIN + "GroupQueryAttention", inputs, {"num_heads": 4, "kv_num_heads": 2}, 3


def attend_packed(query, key=None, *, num_heads):
    if key is None:
        q, k, v = np.moveaxis(query, 3, 0)
    else:
        q, (k, v) = query.reshape(*query.shape[:2], num_heads, -1), np.moveaxis(key, 3, 0)
    weights = np.exp(np.einsum("bqhc,bkhc->bhqk", q, k) / q.shape[-1] ** 0.5)
    y = np.einsum("bhqk,bkhc->bqhc", weights / weights.sum(-1, keepdims=True), v)
    return [y.reshape(*y.shape[:2], -1)]


@answered_by(attend_packed)
def packed_attention(r):
    choices = [[floats(r, [2, 5, 3, 3, 4])], [floats(r, [2, 2, 12]), floats(r, [2, 5, 3, 2, 4])]]
    return DOMAIN + "MultiHeadAttention", r.choice(choices), {"num_heads": 3}


def normalize_groups(x, gamma, beta, skip=None, bias=None, *, groups, activation, channels_last):
    x = x if channels_last else np.moveaxis(x, 1, 3)
    if skip is not None:
        x = x + (skip[:, None, None] if skip.ndim == 2 else skip) + bias
    y = x.reshape(len(x), -1, groups, x.shape[-1] // groups)
    y = (y - y.mean((1, 3), keepdims=True)) / np.sqrt(y.var((1, 3), keepdims=True) + 1e-5)
    y = y.reshape(x.shape) * gamma + beta
    y = y / (1 + np.exp(-y)) if activation else y
    return [y if channels_last else np.moveaxis(y, 3, 1)] + [x] * (skip is not None)


@answered_by(normalize_groups)
def group_norm(r):
    attributes = {"groups": r.choice([1, 3])} | flags(r, "activation", "channels_last")
    inputs = [floats(r, [2, 6, 3, 6]), floats(r, 6), floats(r, 6)]
    if not attributes["channels_last"] or r.random() < 0.3:
        return DOMAIN + "GroupNorm", inputs, attributes
    skip = floats(r, r.choice([[2, 6], [2, 1, 1, 6], [2, 6, 3, 6]]))
    return DOMAIN + "SkipGroupNorm", [*inputs, skip, floats(r, 6)], attributes, 2


def gate_by_gelu(x, bias):
    left, right = np.split(x + bias, 2, -1)
    return [left * right * (1 + np.vectorize(math.erf, "f")(right / 2**0.5)) / 2]


@answered_by(gate_by_gelu)
def bias_split_gelu(r):
    return DOMAIN + "BiasSplitGelu", [floats(r, [2, 3, 8]), floats(r, 8)], {}


@answered_by(lambda x, bias, skip: [x + bias + skip])
def bias_add(r):
    return DOMAIN + "BiasAdd", [floats(r, [2, 3, 4]), floats(r, 4), floats(r, [2, 3, 4])], {}


def project_and_activate(x, w, bias):
    y = x @ w + bias
    return [y * (1 + np.tanh((2 / math.pi) ** 0.5 * (y + 0.044715 * y**3))) / 2]


@answered_by(project_and_activate)
def gemm_fast_gelu(r):
    return DOMAIN + "GemmFastGelu", [floats(r, [2, 3, 4]), floats(r, [4, 5]), floats(r, 5)], {}


def convolve_channels_last(x, w, bias):
    return [np.einsum("nhwcij,oijc->nhwo", sliding_window_view(x, w.shape[1:3], (1, 2)), w) + bias]


@answered_by(convolve_channels_last)
def nhwc_conv(r):
    x, w = floats(r, [2, 5, 6, 3]), floats(r, [4, *sizes(r, 2, 1, 3), 3])
    return DOMAIN + "NhwcConv", [x, w, floats(r, 4)], {}


GENERATORS = [
    gelu,
    fused_matmul,
    fused_gemm,
    fused_conv,
    skip_layer_norm,
    simplified_layer_norm,
    embed_layer_norm,
    rotary_embedding,
    projected_attention,
    multi_head_attention,
    group_query_attention,
    padded_chunks,
    packed_attention,
    group_norm,
    bias_split_gelu,
    bias_add,
    gemm_fast_gelu,
    nhwc_conv,
]

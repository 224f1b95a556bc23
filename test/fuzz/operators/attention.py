"""Attention in all its forms, and rotary embeddings."""

import numpy as np
from onnx import TensorProto as Type

from fuzz.elements import REALS
from fuzz.operators.table import draws, draws_fused
from fuzz.oracle import require
from fuzz.parts import (
    SIZES,
    declared_size,
    filters,
    fresh,
    one_of,
    project,
    ranked,
    steady,
    steady_from,
    vector,
)

HEAD_SIZES = (2, 8, 16, 24, 32, 64)


def tokens(g, x):
    x = ranked(g, x, 3)
    require(min(*x.sizes(0), *x.sizes(1)) > 0 and max(x.sizes(0)) * max(x.sizes(1)) <= 600)
    return x


def heads_of(g, x, heads, size):
    return g.apply(
        "Transpose",
        g.apply("Reshape", project(g, x, heads * size), [0, 0, heads, size]),
        perm=[0, 2, 1, 3],
    )


def some_heads(g):
    groups = g.pick(1, 2, 3)
    return groups * g.pick(1, 1, 2, 4), groups, g.random.choice(HEAD_SIZES)


@draws("Attention ai.onnx.preview.FlexAttention", takes=REALS[:3])
def attention(g, x, op):
    x, (heads, groups, size) = tokens(g, x), some_heads(g)
    batch, value_size = declared_size(g, x, 0), g.pick(size, size, 12)
    source = g.pick(x, fresh(g, [batch, g.random.choice(SIZES), 5]))
    parts = (x, heads, size), (source, groups, size), (source, groups, value_size)
    named = g.options(op, scale=[0.3], is_causal=[1], softcap=[2.0])
    if op != "Attention":
        require(not g.dimensions)
        return g.apply(op, *(heads_of(g, *part) for part in parts), **named)
    # ONNX Runtime lets a lone query see every key, where the definition hides later ones.
    require(not named.get("is_causal") or source is x or 1 not in x.sizes(1))
    if g.chance():
        operands = [heads_of(g, *part) for part in parts]
    else:
        operands = [project(g, value, count * width) for value, count, width in parts]
        named |= {"q_num_heads": heads, "kv_num_heads": groups}
    past = g.pick(0, 0, 3, 40)
    if past:
        named["past_key"] = fresh(g, [batch, groups, past, size])
        named["past_value"] = fresh(g, [batch, groups, past, value_size])
    if g.chance() and not x.varies(1):
        numbers = g.normal([*g.pick([], [1, heads]), x.shape[1], past + steady(source, 1)])
        numbers[..., 0] = 1
        named["attn_mask"] = g.operand(numbers, g.pick(x.element, Type.BOOL))
    return one_of(g, g.apply_all(3 if past else 1, op, *operands, **named))


def key_mask(g, x):
    def make(shape):
        return np.int32((g.normal(shape) > -0.5) | (np.arange(shape[1]) == 0))

    return g.input([declared_size(g, x, 0), declared_size(g, x, 1)], make) if g.chance() else None


@draws_fused("Attention MultiHeadAttention")
def fused_attention(g, x, op):
    x, (heads, _, size) = tokens(g, x), some_heads(g)
    bias, mask = vector(g, 3 * heads * size), key_mask(g, x)
    named = {"num_heads": heads, **g.options(op, scale=[0.3], unidirectional=[1])}
    if op.endswith("MultiHeadAttention"):
        operands = [project(g, x, heads * size) for _ in range(3)]
        return g.apply(op, *operands, g.pick(None, bias), mask, **named)
    return g.apply(
        op, x, filters(g, [x.shape[2], 3 * heads * size], x.shape[2]), bias, mask, **named
    )


def angles(g, *shape):
    turns = g.normal(shape, 2)
    return g.weight(np.cos(turns)), g.weight(np.sin(turns))


@draws_fused("GroupQueryAttention")
def grouped_attention(g, x, op):
    x, (heads, groups, _), size = steady_from(tokens(g, x), 0), some_heads(g), g.pick(16, 32)
    batch, length, _ = x.shape
    past = g.pick(0, 5, 37) if batch == 1 or length == 1 else 0
    operands = [project(g, x, count * size) for count in (heads, groups, groups)]
    operands += [vector(g, batch, groups, past, size) if past else None for _ in range(2)]
    operands += [g.operand(np.full(batch, past + length - 1, np.int32)), np.int32(past + length)]
    named = g.options(
        op,
        scale=[0.3],
        softcap=[2.0],
        local_window_size=(2, 9),
        do_rotary=[1],
        rotary_interleaved=[1],
    )
    if "do_rotary" in named:
        operands += angles(g, past + length, size // 2)
    return one_of(g, g.apply_all(3, op, *operands, num_heads=heads, kv_num_heads=groups, **named))


@draws("RotaryEmbedding")
@draws_fused("RotaryEmbedding")
def rotate(g, x, op):
    x, (heads, _, size) = tokens(g, x), some_heads(g)
    shape = [declared_size(g, x, axis) for axis in (0, 1)]
    positions = g.input(shape, lambda sizes: g.numbers.integers(0, 700, sizes))
    turned = g.pick(size, size, 2)
    named = {"num_heads": heads, "rotary_embedding_dim": turned, "interleaved": g.pick(0, 1)}
    x = heads_of(g, x, heads, size) if g.chance() else project(g, x, heads * size)
    tables = angles(g, 700, turned // 2)
    return g.apply(op, x, *((positions, *tables) if "." in op else (*tables, positions)), **named)


@draws("LinearAttention", takes=[Type.FLOAT])
def linear_attention(g, x, op):
    x, (heads, groups, _), size = steady_from(tokens(g, x), 0), some_heads(g), g.pick(2, 8)
    require(x.shape[1] <= 96)
    rule = g.pick("linear", "gated", "delta", "gated_delta")
    query, key, value = (project(g, x, count * size) for count in (heads, groups, groups))
    key = g.apply("Mul", g.apply("Tanh", key), g.scalar(size**-0.5))
    named = {"past_state": g.pick(None, vector(g, x.shape[0], groups, size, size))}
    if "gated" in rule:
        named["decay"] = g.apply(
            "Neg", g.apply("Softplus", project(g, x, groups * g.pick(1, size)))
        )
    if "delta" in rule:
        named["beta"] = g.apply("Sigmoid", project(g, x, g.pick(1, groups)))
    return one_of(
        g,
        g.apply_all(
            2,
            op,
            query,
            key,
            value,
            q_num_heads=heads,
            kv_num_heads=groups,
            update_rule=rule,
            uses_runtime=False,
            **named,
        ),
    )

"""The problems in Triton, each in the layout that suits it: k is contiguous in both operands."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor


@triton.jit
def gemm(
    a: tensor, b: tensor, out: tensor,
    size: constexpr, rows: constexpr, columns: constexpr, depth: constexpr, precision: constexpr,
) -> None:  # fmt: skip
    m = tl.program_id(0) * rows + tl.arange(0, rows)
    n = tl.program_id(1) * columns + tl.arange(0, columns)
    k = tl.arange(0, depth)
    lhs_offsets, rhs_offsets = m[:, None] * size + k[None, :], n[None, :] * size + k[:, None]
    sums = tl.zeros((rows, columns), tl.float32)
    for _ in range(size // depth):
        lhs, rhs = tl.load(a + lhs_offsets), tl.load(b + rhs_offsets)
        sums = tl.dot(lhs, rhs, sums, input_precision=precision)
        a += depth
        b += depth
    tl.store(out + m[:, None] * size + n[None, :], sums)


@triton.jit
def convolution(
    images: tensor, filters: tensor, out: tensor, side: constexpr, channels: constexpr,
    rows: constexpr, columns: constexpr, depth: constexpr, precision: constexpr,
) -> None:  # fmt: skip
    """Channels last."""
    pixel = tl.program_id(0) * rows + tl.arange(0, rows)
    n = tl.program_id(1) * columns + tl.arange(0, columns)
    k = tl.arange(0, depth)
    y, x = pixel // side % side, pixel % side
    lhs_offsets = pixel[:, None] * channels + k[None, :]
    rhs_offsets = n[None, :] * 9 * channels + k[:, None]
    sums = tl.zeros((rows, columns), tl.float32)
    for step in range(9 * channels // depth):
        tap, channel = step // (channels // depth), step % (channels // depth) * depth
        dy, dx = tap // 3 - 1, tap % 3 - 1
        inside = ((y + dy).to(tl.uint32) < side) & ((x + dx).to(tl.uint32) < side)
        shift = (dy * side + dx) * channels + channel
        lhs = tl.load(images + (lhs_offsets + shift), inside[:, None], 0.0)
        rhs = tl.load(filters + step * depth + rhs_offsets)
        sums = tl.dot(lhs, rhs, sums, input_precision=precision)
    tl.store(out + pixel[:, None] * channels + n[None, :], sums)


@triton.jit
def attention(
    q: tensor, k: tensor, v: tensor, out: tensor,
    length: constexpr, size: constexpr, rows: constexpr, columns: constexpr, precision: constexpr,
) -> None:  # fmt: skip
    """V is transposed."""
    head = tl.program_id(1) * length * size
    m, n, d = (
        tl.program_id(0) * rows + tl.arange(0, rows),
        tl.arange(0, columns),
        tl.arange(0, size),
    )
    queries = tl.load(q + head + m[:, None] * size + d[None, :])
    scale = 1.4426950408889634 / size**0.5
    top = tl.full((rows,), float("-inf"), tl.float32)
    total, sums = tl.zeros((rows,), tl.float32), tl.zeros((rows, size), tl.float32)
    key_offsets, value_offsets = n[None, :] * size + d[:, None], d[None, :] * length + n[:, None]
    k += head
    v += head
    for _ in range(length // columns):
        scores = tl.dot(queries, tl.load(k + key_offsets), input_precision=precision)
        new_top = tl.maximum(top, tl.max(scores, 1) * scale)
        weights, decay = tl.exp2(tl.fma(scores, scale, -new_top[:, None])), tl.exp2(top - new_top)
        total, top = total * decay + tl.sum(weights, 1), new_top
        values = tl.load(v + value_offsets)
        sums *= decay[:, None]
        sums = tl.dot(weights.to(values.dtype), values, sums, input_precision=precision)
        k += columns * size
        v += columns
    tl.store(out + head + m[:, None] * size + d[None, :], sums / total[:, None])


@triton.jit
def softmax(x: tensor, out: tensor, columns: constexpr) -> None:
    offsets = tl.program_id(0) * columns + tl.arange(0, columns)
    row = tl.load(x + offsets)
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + offsets, weights * (1 / tl.sum(weights, 0)))

"""Each skeleton at sizes below its bucket's largest, on an emulator whose memory starts as NaN."""

import re

import pytest
from text_models import normal, text_model  # noqa: F401

# ruff: noqa: F811

CASES = {
    # Rows that are not neighbours in memory: packed operands, a fresh one, norms and a masked sum.
    "tokens": (
        """g (float[n, s, 32] x) => (float[n, s, 24] y, float[n, 24] mean) {
          wide = MatMul(x, up)
          active = Relu(wide)
          narrow = MatMul(active, down)
          y = LayerNormalization(narrow, scale)
          mean = ReduceMean<keepdims = 0>(narrow, tokens)
        }""",
        {"up": normal(32, 48), "down": normal(48, 24), "scale": normal(24), "tokens": [1]},
        ["n=2..3", "s=2..24"],
    ),
    # Patches that share padding between images, a pool in an epilogue, and a stencil.
    "images": (
        """g (float[n, 8, 6, 6] x) => (float[n, 16, 3, 3] y) {
          first = Conv<pads = [1, 1, 1, 1]>(x, filters)
          pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(first)
          second = Conv<pads = [1, 1, 1, 1]>(pooled, more)
          y = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(second)
        }""",
        {"filters": normal(16, 8, 3, 3), "more": normal(16, 16, 3, 3)},
        ["n=2..8"],
    ),
    # The innermost axis ranges, so vectors end early and windows cross the true end.
    "signal": (
        """g (float[n, 8, t] x) => (float[n, 16, t] y, float[n, 16, u] z) {
          first = Conv<pads = [1, 1]>(x, filters)
          y = Tanh(first)
          z = ConvTranspose<strides = [2]>(y, up)
        }""",
        {"filters": normal(16, 8, 3), "up": normal(16, 16, 2)},
        ["n=1..2", "t=2..20"],
    ),
    # Batch, rows, columns and depth all range.
    "products": (
        """g (float[n, r, k] a, float[n, k, c] b) => (float[n, r, c] y) { y = MatMul(a, b) }""",
        {},
        ["n=2..3", "r=2..20", "k=0..24", "c=2..36"],
    ),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(
    "flags", [["--target=gfx942", "--force-rewrites"], ["--target=gfx1100"]], ids=["halves", "fp32"]
)
def test_matches_the_exact_model(text_model, rocm_graph, case, flags):
    text, weights, ranges = CASES[case]
    model = text_model(text, **weights)
    dims = [f"--dim={size}" for size in ranges]
    lines = rocm_graph("verify", model.path, *dims, *flags, "--buckets=1", "--emulate").stdout
    assert re.search(r"\n[3-9] passed, 0 failed\n$", lines)

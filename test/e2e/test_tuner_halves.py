"""How the tuner's check, which `try` shares, judges a kernel that stores a model's own halves."""

import numpy as np
import pytest
from test_override import HOST, Desk


# Another order of a sum moves it about as far as the first factor, and so changes how a few halves
# round. The product that reads those is in fp32, where that would look like an error.
@pytest.mark.parametrize(("factor", "outcome"), [("1.000001f", "right"), ("1.002f", "wrong")])
def test_halves_may_round_apart_but_not_be_off(tools, tmp_path, factor, outcome):
    desk = Desk(tools, tmp_path)
    desk.model(
        """g(float16[64, 200] x) => (float[64, 40] y) {
          m = LayerNormalization(x, s) p = MatMul(m, w) y = Cast<to = 1>(p) }""",
        s=np.ones(200, np.float16),
        w=np.random.default_rng(0).normal(size=(200, 40)).astype(np.float16),
    )
    norm, _ = desk.kernels("--force-rewrites")
    assert "toF16(" in norm["text"]
    (tmp_path / "k.hip").write_text(norm["text"].replace("toF16(", f"toF16({factor} * "))
    verdict = desk.attempt(HOST, "--force-rewrites", expect=int(outcome != "right"))
    assert verdict["outcome"] == outcome

"""Convolutions whose filters the compiler pads with zeros: stacked results, and merged phases."""

import subprocess

import numpy as np
import pytest
from text_models import normal, text_model  # noqa: F401

SIDE = 35


@pytest.mark.parametrize(
    ("nodes", "filters"),
    [
        ("y = Conv<pads = [1, 0, 1, 1, 2, 1]>(x, w)", (8, 2)),
        ("c = ConvTranspose(x, w)\ny = Softmax<axis = 1>(c)", (2, 8)),
    ],
)
def test_an_infinity_reaches_only_the_stacked_results_that_read_it(text_model, nodes, filters):  # noqa: F811
    weights = normal(*filters, 3, 3, 3) / 8
    model = text_model(
        f"g (float[1, 2, {SIDE}, {SIDE}, {SIDE}] x) => (float[1, 8, d, h, w] y) {{ {nodes} }}",
        w=weights,
    )
    kernel = model.compile()[0]
    x = normal(1, 2, SIDE, SIDE, SIDE)
    x[0, 1, 7, 12, 20] = np.inf
    model.check([x])
    # Padded taps count as arithmetic.
    assert kernel["flops"] > 1.3 * 2 * weights.size * (SIDE + 2) ** 3


@pytest.mark.parametrize(("pad", "target"), [(0, "gfx942"), (1, "sm_90"), (0, "gfx1100")])
def test_tiles_skip_only_the_taps_that_their_phases_lack(text_model, tools, pad, target):  # noqa: F811
    # Small whole numbers are exact in bf16, whose operands are always packed.
    flags = ["--precision", "bf16", "--force-rewrites"]
    model = text_model(
        f"""g (float[1, 44, 3, 4, 5] x) => (float[1, 35, d, h, w] y) {{
            y = ConvTranspose<strides = [2, 2, 2], output_padding = [1, 1, 1],
                              pads = {[pad] * 6}>(x, w)
        }}""",
        *flags,
        w=normal(44, 35, 3, 3, 3).round(),
    )
    command = [tools / "rocm-opt", model.path, "--rx-pipeline", "--target", target, *flags]
    assert "rx.spans" in subprocess.check_output(command, text=True)
    x = normal(1, 44, 3, 4, 5).round()
    x[0, 5, 1, 2, 3] = np.inf
    model.check([x], target=target)


@pytest.mark.parametrize(("taps", "extra"), [(3, 1), (3, 0), (4, 1)])
def test_softmax_over_the_filters_of_phases_needs_no_launch(text_model, taps, extra):  # noqa: F811
    model = text_model(
        f"""g (float[2, 9, 5, 7] x) => (float[2, 12, h, w] y) {{
            c = ConvTranspose<strides = [2, 2], pads = [1, 1, 1, 1],
                              output_padding = [{extra}, {extra}]>(x, w)
            y = Softmax<axis = 1>(c)
        }}""",
        w=normal(9, 12, taps, taps) / 4,
    )
    assert len(model.compile()) == 1
    model.check([normal(2, 9, 5, 7)])

"""What the standard's node tests leave out: fused operators, real sizes, and bad operands."""

import random
import re
import subprocess

import fused_nodes
import numpy as np
import onnx
import pytest
import standard_nodes
from draws import answered_by, floats
from interpret import single_node, write_case
from random_nodes import draw

FUSED = fused_nodes.DOMAIN


@answered_by(standard_nodes.fourier)
def prime_dft(r):
    return "DFT", [floats(r, [1, 401, 2]) / 20, 401, 1], {"inverse": 0, "onesided": 0}


@answered_by(standard_nodes.recur)
def two_chunks(r):
    q, k, v, decay, beta = (floats(r, [1, 70, width]) / 4 for width in (4, 4, 2, 1, 1))
    attributes = {"q_num_heads": 1, "kv_num_heads": 1, "update_rule": "gated_delta"}
    return "LinearAttention", [q, k, v, None, -abs(decay), abs(beta)], attributes, 2, 27


@answered_by(lambda *_, **__: [np.uint8([[0, 0, 0, 128, 255, 255, 255]])])
def overshooting_resize(_):
    attributes = {"mode": "cubic", "coordinate_transformation_mode": "align_corners"}
    return "Resize", [np.uint8([[0, 0, 255, 255]]), None, None, [1, 7]], attributes


def test_kernels(rocm_graph, tmp_path):
    generators = [
        fused_nodes.embed_layer_norm,
        fused_nodes.group_query_attention,
        fused_nodes.multi_head_attention,
        fused_nodes.projected_attention,
        fused_nodes.skip_layer_norm,
        standard_nodes.max_roi_pool,
        standard_nodes.roi_align,
        overshooting_resize,
        prime_dft,
        two_chunks,
    ]
    for generate in generators:
        write_case(tmp_path / generate.__name__, *draw(generate, 0))
    done = rocm_graph("verify", tmp_path, "--target", "gfx1100", "--emulate")
    assert done.stdout.endswith(f"{len(generators)} passed, 0 failed\n")


def blank(*shape, dtype=np.float32):
    return np.broadcast_to(np.zeros((), dtype), shape)


@pytest.fixture
def schedule(tools, tmp_path):
    """Runs the pipeline on one node, whose scalar inputs are constants."""

    def run(*node):
        model, feeds = single_node(*node)
        for port in [port for port in model.graph.input if feeds[port.name].ndim == 0]:
            model.graph.initializer.append(
                onnx.numpy_helper.from_array(feeds[port.name], port.name)
            )
            model.graph.input.remove(port)
        onnx.save(model, tmp_path / "model.onnx")
        command = [tools / "rocm-opt", tmp_path / "model.onnx", "--rx-pipeline", "--target=gfx942"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


HIDDEN, HALVES = blank(8, 512, 768), blank(8, 512, 768, dtype=np.float16)
LENGTHS, MASK = blank(8, dtype=np.int32), blank(8, 1, 512, 512, dtype=bool)
GROUPED = [HIDDEN, blank(8, 512, 256), blank(8, 512, 256), None, None, LENGTHS, np.int32(512)]
CAUSAL = {"num_heads": 12, "unidirectional": 1}
CAUSAL_ATTENTION = [
    (
        "Attention",
        [HALVES] * 3 + [MASK],
        {"is_causal": 1, "q_num_heads": 12, "kv_num_heads": 12},
        1,
        23,
    ),
    (FUSED + "Attention", [HIDDEN, blank(768, 2304), blank(2304), LENGTHS], CAUSAL),
    (FUSED + "MultiHeadAttention", [HIDDEN] * 3 + [blank(2304), LENGTHS], CAUSAL),
    (FUSED + "GroupQueryAttention", GROUPED, {"num_heads": 12, "kv_num_heads": 4}, 3),
]


@pytest.mark.parametrize("node", CAUSAL_ATTENTION, ids=lambda node: node[0])
def test_attention_is_one_kernel_that_skips_hidden_tiles(schedule, node):
    text = schedule(*node).stdout
    assert text.count("rx.attention") == 1
    assert "upper = 0 " in text


@pytest.mark.parametrize("length", [4096, 4099])
def test_a_long_transform_has_no_square_matrix(schedule, length):
    text = schedule("DFT", [blank(1, length, 2)], {}).stdout
    weights = re.findall(r"rx.weight .* tensor<([\dx]+)xf32>", text)
    assert 0 < sum(np.prod(list(map(int, shape.split("x")))) for shape in weights) < length**2 / 16


GROUPS = {"num_heads": 12, "kv_num_heads": 4}
REFUSALS = {
    "65 rows are past the limit of 64": ("Det", [blank(65, 65)], {}),
    "must be from 1 to 4194304": ("DFT", [blank(1, 4, 1), np.int64(1 << 23)], {}),
    "onesided needs a real signal": ("DFT", [blank(1, 4, 2)], {"onesided": 1}),
    "does not fit input": ("GridSample", [blank(1, 1, 4, 4), blank(1, 4, 4, 3)], {}),
    "sliding_window_cache is not supported": (
        FUSED + "GroupQueryAttention",
        GROUPED,
        GROUPS | {"sliding_window_cache": 1},
        3,
    ),
    "Unrecognized attribute: beta": (FUSED + "QuickGelu", [blank(2)], {"beta": 1.0}),
    "inconsistent type": (FUSED + "BiasGelu", [blank(2), blank(2, dtype=np.float16)], {}),
    "com.microsoft.BeamSearch (node 'y0')": (FUSED + "BeamSearch", [blank(2)], {}),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals(schedule, cause):
    done = schedule(*REFUSALS[cause])
    assert done.returncode == 2
    assert cause in done.stderr


SMALL = floats(random.Random(0), [1, 2, 8])
BAD_INDICES = [
    ("TensorScatter", [SMALL, SMALL, np.int64([1])], {}, 1, 24),
    ("TensorScatter", [SMALL, SMALL[:, :1], np.int64([-1])], {}, 1, 24),
    ("ReverseSequence", [SMALL, np.int64([1, 2])], {}),
    ("RoiAlign", [SMALL[None], blank(1, 4), np.int64([1])], {"sampling_ratio": 1}),
    (
        FUSED + "GroupQueryAttention",
        [SMALL, SMALL, SMALL, None, None, np.int32([2]), np.int32(3)],
        {"num_heads": 1, "kv_num_heads": 1},
    ),
]


@pytest.mark.parametrize("node", BAD_INDICES, ids=lambda node: node[0])
def test_an_index_out_of_range_fails_the_run(rocm_graph, tmp_path, node):
    write_case(tmp_path, *single_node(*node), [SMALL])
    assert "out of range" in rocm_graph("verify", tmp_path, "--emulate", expect=1).stdout

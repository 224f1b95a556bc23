"""What `./dev demo` shows."""

import json
import shutil
from pathlib import Path

import onnx
from onnx import numpy_helper

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "classifier"


def test_matches_pytorch_and_the_reference(rocm_graph, target):
    done = rocm_graph("verify", EXAMPLE, EXAMPLE / "model.onnx", "--target", target, "--emulate")
    assert done.stdout.endswith("2 passed, 0 failed\n")


def test_a_wrong_answer_fails(rocm_graph, tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "example")
    path = folder / "test_data_set_0" / "output_1.pb"
    score = numpy_helper.to_array(onnx.load_tensor(path)).copy()
    score[-1] *= 1.001
    onnx.save_tensor(numpy_helper.from_array(score, "score"), path)
    done = rocm_graph("verify", folder, "--target", "gfx942", "--emulate", expect=1)
    assert "output 'score': 1 of 32 elements differ" in done.stdout


def test_is_rewritten_and_fused_without_scratch(rocm_graph, target, tmp_path):
    package = tmp_path / "example.rxp"
    rocm_graph("compile", EXAMPLE / "model.onnx", "--target", target, "-o", package)
    contents = json.loads(rocm_graph("inspect", package, "--json").stdout)
    assert {"move-sums", "fold-into-weights"} <= {
        rewrite["law"] for rewrite in contents["rewrites"]
    }
    assert all(kernel["scratch_bytes"] == 0 for kernel in contents["kernels"])
    assert any(
        {"/features/features.4/Conv", "/features/features.6/Relu"} <= set(kernel["nodes"])
        for kernel in contents["kernels"]
    )

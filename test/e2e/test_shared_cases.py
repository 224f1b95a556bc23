"""Backend-test folders kept outside the project, each built to catch one tempting mistake."""

import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("RX_CASES", Path(__file__).resolve().parents[3] / "shared" / "cases"))
CASES = sorted(model.parent.name for model in FOLDER.glob("*/model.onnx"))
REFUSED = {
    "trap-gru-linear-before-reset": "GRU",
}

pytestmark = pytest.mark.skipif(not CASES, reason=f"{FOLDER} is absent; RX_CASES names another")


@pytest.mark.parametrize("flags", [[], ["--force-rewrites"]], ids=["plain", "forced"])
@pytest.mark.parametrize("case", [case for case in CASES if case not in REFUSED])
def test_passes(rocm_graph, target, case, flags):
    done = rocm_graph("verify", FOLDER / case, "--target", target, "--emulate", *flags)
    assert done.stdout.endswith("1 passed, 0 failed\n")


@pytest.mark.parametrize(("case", "operator"), REFUSED.items())
def test_is_refused_by_name(rocm_graph, case, operator, tmp_path):
    model, package = FOLDER / case / "model.onnx", tmp_path / "model.rxp"
    done = rocm_graph("compile", model, "--target", "gfx942", "-o", package, expect=2)
    assert f"unsupported operators: {operator} (node" in done.stderr
    assert not any(tmp_path.iterdir())

"""Backend-test folders kept outside the project, each built to catch one tempting mistake."""

import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("RX_CASES", Path(__file__).resolve().parents[3] / "shared" / "cases"))
CASES = sorted(model.parent.name for model in FOLDER.glob("*/model.onnx"))

pytestmark = pytest.mark.skipif(not CASES, reason=f"{FOLDER} is absent; RX_CASES names another")


@pytest.mark.parametrize("flags", [[], ["--force-rewrites"]], ids=["plain", "forced"])
@pytest.mark.parametrize("case", CASES)
def test_passes(rocm_graph, target, case, flags):
    done = rocm_graph("verify", FOLDER / case, "--target", target, "--emulate", *flags)
    assert done.stdout.endswith("1 passed, 0 failed\n")

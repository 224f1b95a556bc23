"""check_folders.py ROOT...: each backend-test folder below must pass, or be refused."""

import json
import sys
from collections import Counter
from pathlib import Path

import onnx
from interpret import Refused, assert_same, interpret


def numbered(folder, stem):
    return [folder / f"{stem}_{i}.pb" for i in range(len(list(folder.glob(f"{stem}_*.pb"))))]


def check(folder):
    limits = {"rtol": 1e-3, "atol": 1e-7}
    if (folder / "data.json").exists():
        limits |= json.loads((folder / "data.json").read_text())
    for data in sorted(folder.glob("test_data_set_*")):
        outputs = interpret(folder / "model.onnx", numbered(data, "input"))
        expected = [
            onnx.numpy_helper.to_array(onnx.load_tensor(p)) for p in numbered(data, "output")
        ]
        assert_same(outputs, expected, limits["rtol"], limits["atol"])


counts = Counter()
for model in sorted(path for root in sys.argv[1:] for path in Path(root).rglob("model.onnx")):
    try:
        check(model.parent)
        counts["passed"] += 1
    except Refused as refusal:
        counts["refused"] += 1
        print(f"REFUSED {model.parent.name}: {refusal}")
    except AssertionError as failure:
        counts["failed"] += 1
        print(f"FAILED {model.parent.name}: {failure}")
print(", ".join(f"{counts[outcome]} {outcome}" for outcome in ("passed", "refused", "failed")))
sys.exit(counts["failed"] > 0 or counts["passed"] == 0)

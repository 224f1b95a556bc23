"""Measures the compiler against PyTorch and ONNX Runtime. See docs/benchmarks.md."""

import sys
from pathlib import Path

# The checkout's own Python package, which need not be installed.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tools" / "python"))

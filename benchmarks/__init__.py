"""Measures the compiler against PyTorch and ONNX Runtime. See docs/benchmarks.md."""

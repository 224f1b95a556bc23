"""Checks published models against ONNX Runtime, on the emulator and on a GPU."""

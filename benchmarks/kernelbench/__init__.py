"""Times a folder of KernelBench-style problems, compiled by us, beside PyTorch."""

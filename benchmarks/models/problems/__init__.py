"""Each network at batch 1 and at a large batch, for the KernelBench harness."""

"""Compares the tuner's strategies, and tuned kernels with untuned ones."""

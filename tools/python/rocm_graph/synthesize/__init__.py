"""Asks a language model for faster kernels, and keeps those that pass the checks."""

"""PyTorch problem files, which define `Model`, `get_inputs` and `get_init_inputs`."""

"""Problems in KernelBench's form, with shapes from real models. Each names its kin there."""

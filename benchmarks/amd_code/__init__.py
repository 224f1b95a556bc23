"""Reports on AMD machine code, ours and our peers', without a GPU. See docs/amd-code.md."""

"""Configures the lit tests. CMake's lit.site.cfg.py supplies the build's folders."""

import os
import sys
from pathlib import Path

import lit.formats

test_root = Path(__file__).resolve().parent

config.name = "rocm-opt"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test", ".onnxtxt", ".hip"]
config.excludes = ["Inputs", "e2e", "fuzz", "unit"]
config.test_source_root = str(test_root)

config.environment["PATH"] = os.pathsep.join(
    [config.tools_dir, config.llvm_tools_dir, config.environment["PATH"]]
)
# Keeps the emulator's compiled kernels out of the home folder.
config.environment["XDG_CACHE_HOME"] = os.path.join(config.test_exec_root, "cache")

config.substitutions += [
    ("%python", sys.executable),
    ("%tools", config.tools_dir),
    ("%root", str(test_root.parent)),
    ("%device", str(test_root.parent / "codegen" / "device")),
]

"""Configures the plugin's tests. The `check` target passes the parameters."""

import os

import lit.formats

config.name = "plugin"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = lit_config.params["build"]
config.substitutions += [
    (f"%{name}", lit_config.params[name]) for name in ("plugin", "rocm_opt", "filecheck")
]

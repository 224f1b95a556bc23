"""Finds the compiler and the libraries: inside the package, or under $ROCM_GRAPH_HOME."""

import os
from pathlib import Path

from rocm_graph._errors import Error


def _installed(name: str) -> Path:
    path = Path(os.environ.get("ROCM_GRAPH_HOME") or Path(__file__).parent).absolute() / name
    if not path.is_file():
        raise Error(f"{path} is missing; install with pip, or set ROCM_GRAPH_HOME to a build")
    return path


def program() -> Path:
    return _installed("bin/rocm-graph")


def runtime() -> Path:
    return _installed("lib/librocm_graph.so.0")


def onnx_runtime_provider() -> Path:
    return _installed("lib/librocm_graph_ort.so")

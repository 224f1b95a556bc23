"""Compiles ONNX models for AMD GPUs, and runs them on NumPy arrays and GPU tensors."""

from rocm_graph._command import command, compile, inspect
from rocm_graph._dlpack import DeviceArray
from rocm_graph._errors import CompileError, Error
from rocm_graph._library import gpu_target
from rocm_graph._model import BoundRun, Model, load
from rocm_graph._session import Port

__all__ = [
    "BoundRun",
    "CompileError",
    "DeviceArray",
    "Error",
    "Model",
    "Port",
    "command",
    "compile",
    "gpu_target",
    "inspect",
    "load",
]

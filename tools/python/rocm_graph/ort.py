"""Puts ONNX Runtime's sessions on our execution provider."""

import functools
from typing import Any

import onnxruntime

from rocm_graph import _files
from rocm_graph._command import Precision
from rocm_graph._errors import Error

PROVIDER = "RocmGraphExecutionProvider"


@functools.cache
def _register(name: str) -> None:
    onnxruntime.register_execution_provider_library(name, str(_files.onnx_runtime_provider()))


def ep_device(device: int = 0, *, emulate: bool = False) -> Any:
    """The `OrtEpDevice` of GPU number `device`, or of the emulator."""
    _register("rocm_graph_emulator" if emulate else "rocm_graph")
    wanted = "emulator" if emulate else str(device)
    for found in onnxruntime.get_ep_devices():
        if found.ep_name == PROVIDER and found.ep_metadata["device"] == wanted:
            return found
    raise Error(f"there is no GPU number {device}")


def session_options(
    options: onnxruntime.SessionOptions | None = None,
    *,
    device: int = 0,
    precision: Precision = "fp32",
    emulate: bool = False,
) -> onnxruntime.SessionOptions:
    """Adds the provider to `options`, or to new ones. Give the session no `providers`."""
    options = options or onnxruntime.SessionOptions()
    options.add_provider_for_devices([ep_device(device, emulate=emulate)], {"precision": precision})
    return options

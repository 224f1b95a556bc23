"""Runs an ONNX file with MIGraphX, on PyTorch's tensors and stream."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path

import torch

from benchmarks import gpu

DTYPES = {
    "float_type": torch.float32,
    "double_type": torch.float64,
    "half_type": torch.float16,
    "int64_type": torch.int64,
    "int32_type": torch.int32,
    "bool_type": torch.bool,
}


def is_installed() -> bool:
    return bool(torch.version.hip and importlib.util.find_spec("migraphx"))


def load(model: Path, feeds: Mapping[str, torch.Tensor]) -> tuple[gpu.Run, list[torch.Tensor]]:
    """Compiles with MIGraphX's defaults. Returns what queues one run, and the outputs."""
    import migraphx

    program = migraphx.parse_onnx(str(model))
    # Without copies to and from the host, outputs are parameters too: "main:#output_0" and so on.
    program.compile(migraphx.get_target("gpu"), offload_copy=False)
    arguments, outputs = {}, {}
    for name, shape in program.get_parameter_shapes().items():
        tensor = feeds.get(name)
        if tensor is None:
            tensor = outputs[int(name.rpartition("#output_")[2])] = torch.empty_strided(
                shape.lens(), shape.strides(), dtype=DTYPES[shape.type_string()], device=gpu.DEVICE
            )
        arguments[name] = migraphx.argument_from_pointer(shape, tensor.data_ptr())
    stream, ordered = gpu.stream(), [outputs[index] for index in sorted(outputs)]
    return lambda: program.run_async(arguments, stream, "ihipStream_t"), ordered

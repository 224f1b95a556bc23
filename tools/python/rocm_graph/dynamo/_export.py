"""Writes a piece as ONNX, with PyTorch's exporter, and keeps that on disk.

Every weight is an input here, so an entry depends on no tensor's values. The compiler keeps its own
cache of kernels.
"""

import contextlib
import hashlib
import importlib.metadata
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch.fx import GraphModule

from rocm_graph._errors import CompileError
from rocm_graph._staging import staged
from rocm_graph.dynamo import _formulas, _operators

OPSET = 20
DIGEST_BYTES = 32
REFUSAL = b"refused: "

Order = list[int] | None
T = TypeVar("T")


def on_new_thread(trace: Callable[..., T], *arguments: Any) -> T:
    """Keeps the caller's modes out of a trace: dispatch, autocast, inference, default device."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(trace, *arguments).result()


def order_of(tensor: torch.Tensor) -> Order:
    """The permutation that makes it row-major; None if it is already, or if there is none."""
    order = sorted(range(tensor.ndim), key=lambda axis: -tensor.stride(axis))
    return order if not tensor.is_contiguous() and is_dense(tensor) else None


def is_dense(tensor: torch.Tensor) -> bool:
    axes = sorted(
        (stride, size) for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
    )
    expected = 1
    for stride, size in axes:
        if size > 1 and stride != expected:
            return bool(tensor.numel() == 0)
        expected *= size
    return True


def as_stored(tensor: torch.Tensor, order: Order) -> torch.Tensor:
    return tensor if order is None else tensor.permute(order)


def values_of(piece: GraphModule) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    """Its inputs and its outputs as they were traced, without elements."""
    inputs, outputs = piece.graph.find_nodes(op="placeholder"), piece.graph.output_node().args[0]
    return [node.meta["val"] for node in inputs], [node.meta["val"] for node in outputs]


class _Stored(torch.nn.Module):
    """A piece on the CPU, whose inputs and outputs have their axes in the order of memory."""

    def __init__(self, piece: GraphModule) -> None:
        super().__init__()
        self.interpreter = _operators.Portable(piece)
        self.inputs, self.outputs = ([order_of(x) for x in side] for side in values_of(piece))

    def forward(self, *stored: torch.Tensor) -> tuple[torch.Tensor, ...]:
        inputs = [
            x if order is None else x.permute([order.index(axis) for axis in range(x.ndim)])
            for x, order in zip(stored, self.inputs, strict=True)
        ]
        return tuple(map(as_stored, self.interpreter.run(*inputs), self.outputs))


def _export(piece: GraphModule) -> bytes:
    inputs, _ = values_of(piece)
    examples = tuple(
        torch.empty([x.shape[axis] for axis in order_of(x) or range(x.ndim)], dtype=x.dtype)
        for x in inputs
    )
    try:
        with torch.no_grad():
            # Its optimiser has wrong rules.
            program = torch.onnx.export(
                _Stored(piece).eval(),
                examples,
                input_names=[f"x{index}" for index in range(len(inputs))],
                opset_version=OPSET,
                dynamo=True,
                optimize=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        return REFUSAL + _root_cause(error).encode()
    return bytes(program.model_proto.SerializeToString())


def _root_cause(error: BaseException) -> str:
    return _root_cause(error.__cause__) if error.__cause__ else str(error).partition("\n")[0][:300]


def _key_of(piece: GraphModule) -> str:
    def describe(tensors: Sequence[torch.Tensor]) -> list[Any]:
        return [(x.dtype, x.shape, order_of(x)) for x in tensors]

    facts = (
        piece.code,
        *map(describe, values_of(piece)),
        torch.get_default_dtype(),
        torch.__version__,
        [importlib.metadata.version(name) for name in ("onnx", "onnxscript")],
        [Path(path).read_text() for path in (__file__, _formulas.__file__, _operators.__file__)],
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _read_entry(path: Path) -> bytes | None:
    """An entry is the digest of its contents, then those."""
    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        if entry[:DIGEST_BYTES] == hashlib.sha256(entry[DIGEST_BYTES:]).digest():
            return entry[DIGEST_BYTES:]
    return None


def _write_entry(path: Path, contents: bytes) -> None:
    """A cache that cannot be written costs only time."""
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with staged(path) as file:
            file.write_bytes(hashlib.sha256(contents).digest() + contents)


def onnx_of(piece: GraphModule) -> bytes:
    """Its inputs are named x0, x1 and so on."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = cache / "rocm-graph" / "torch" / _key_of(piece)
    contents = _read_entry(path)
    if contents is None:
        _write_entry(path, contents := on_new_thread(_export, piece))
    if contents.startswith(REFUSAL):
        raise CompileError(f"PyTorch cannot export it: {contents.removeprefix(REFUSAL).decode()}")
    return contents

from types import SimpleNamespace

import torch
from torch.fx import GraphModule

from rocm_graph import _memory
from rocm_graph._errors import CompileError
from rocm_graph._session import Session, name_of_dtype
from rocm_graph._torch import TorchMemory
from rocm_graph.dynamo import _export


class Loaded:
    """A piece's package, called as the piece itself would be."""

    def __init__(self, session: Session, module: GraphModule) -> None:
        self._memory = memory = TorchMemory(session)
        inputs, outputs = _export.values_of(module)
        self._places = [int(port.name.removeprefix("x")) for port in session.inputs]
        fed = [inputs[place] for place in self._places]
        # Those that are not on the GPU, or not row-major as they are.
        self._adapted = [
            (index, _export.order_of(x))
            for index, x in enumerate(fed)
            if _export.order_of(x) or x.device != memory.device
        ]
        self._strided = [
            (index, x.shape, x.stride())
            for index, x in enumerate(outputs)
            if x.stride() != torch.empty(x.shape, device="meta").stride()
        ]
        for port, x in zip(session.outputs, outputs, strict=True):
            shape = tuple(x.shape[axis] for axis in _export.order_of(x) or range(x.ndim))
            if (port.dtype, port.shape) != (name_of_dtype(x.dtype), shape):
                raise CompileError(f"PyTorch's exporter gives {port}, not {x.dtype}{list(shape)}")
        self._flags: dict[int, torch.Tensor] = {}

    def __call__(self, *arguments: torch.Tensor, wait: bool = False) -> list[torch.Tensor]:
        """With `wait`, a fault raises `Error`."""
        memory = self._memory
        inputs = [arguments[place] for place in self._places]
        for index, order in self._adapted:
            inputs[index] = _export.as_stored(inputs[index], order).to(memory.device)
        wait = wait or memory.session.device is None
        outputs = _memory.run(memory, inputs, check=wait)
        if not wait:
            with memory.turn():
                if address := memory.session.fault_flags(memory.stream(None)):
                    self._assert_clear(address)
        for index, shape, strides in self._strided:
            outputs[index] = outputs[index].as_strided(shape, strides)
        return outputs

    def _assert_clear(self, address: int) -> None:
        """Fails on the GPU, as PyTorch's own kernels do for a bad index, so nothing waits."""
        if address not in self._flags:
            interface = {"version": 2, "data": (address, False), "shape": (2,), "typestr": "<i8"}
            flags = SimpleNamespace(__cuda_array_interface__=interface)
            self._flags[address] = torch.as_tensor(flags, device=self._memory.device)
        is_clear = self._flags[address].any().logical_not_()
        torch._assert_async(is_clear, "rocm_graph: an index is out of range, or a kernel stalled")

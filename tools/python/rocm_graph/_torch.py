"""PyTorch's tensors, which are used in place, on its current stream."""

import contextlib
import math
from contextlib import AbstractContextManager
from typing import Any

import torch

from rocm_graph._errors import Error
from rocm_graph._session import ALIGNMENT, Layout, Session, Shape


def keeping_device(index: int | None) -> AbstractContextManager[object]:
    """The runtime makes its GPU the current one, and this undoes that."""
    return contextlib.nullcontext() if index is None else torch.cuda.device(index)


class TorchMemory:
    def __init__(self, session: Session) -> None:
        self.session = session
        on_gpu = session.device is not None
        self.device = torch.device("cuda", session.device) if on_gpu else torch.device("cpu")

    def turn(self) -> AbstractContextManager[object]:
        return keeping_device(self.session.device)

    def stream(self, given: int | None) -> int:
        if given is not None:
            raise Error("PyTorch's tensors use its current stream; set that with torch.cuda.stream")
        index = self.session.device
        # `torch.cuda.current_stream` takes microseconds.
        return 0 if index is None else int(torch._C._cuda_getCurrentRawStream(index))

    def must_wait(self, stream: int | None, out: object) -> bool:
        return False

    def accept(self, value: Any, name: str, stream: int) -> torch.Tensor:
        if not isinstance(value, torch.Tensor) or value.device != self.device:
            raise Error(f"'{name}' must be a PyTorch tensor on {self.device}")
        return value

    def place(self, accepted: torch.Tensor, layout: Layout, stream: int) -> torch.Tensor:
        if accepted.data_ptr() % ALIGNMENT == 0 and not accepted.is_neg():
            if layout.shared_with is None:
                if accepted.is_contiguous():
                    return accepted
            elif accepted.stride() == layout.strides and _room_of(accepted) >= layout.bytes:
                return accepted
        return self.create(layout, None).copy_(accepted.detach())

    def borrow(self, accepted: torch.Tensor, layout: Layout) -> torch.Tensor:
        if not accepted.is_contiguous() or accepted.is_neg():
            raise Error(f"output '{layout.name}' must be contiguous")
        return accepted

    def create(self, layout: Layout, shared: torch.Tensor | None) -> torch.Tensor:
        dtype = getattr(torch, layout.dtype)
        if layout.shared_with is None:
            return torch.empty(layout.shape, dtype=dtype, device=self.device)
        if shared is None:
            shared = torch.empty(layout.bytes // dtype.itemsize, dtype=dtype, device=self.device)
        return shared.as_strided(layout.shape, layout.strides)

    def result(self, buffer: torch.Tensor, layout: Layout, shape: Shape, stream: int) -> Any:
        return buffer.view(-1)[: math.prod(shape)].view(shape) if layout.depends_on_data else buffer


def _room_of(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage().nbytes() - tensor.storage_offset() * tensor.itemsize)

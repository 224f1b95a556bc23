import functools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rocm_graph import _memory
from rocm_graph._command import AnyPath
from rocm_graph._dlpack import CPU, DlpackMemory
from rocm_graph._errors import Error
from rocm_graph._host import HostMemory
from rocm_graph._session import Port, Session, require_whole_bytes


def load(package: AnyPath, device: int = 0, *, emulate: bool | str = False) -> "Model":
    """Loads a package on GPU number `device`. No GPU is an error.

    With `emulate` (True, or one of the package's targets), it runs slowly on the CPU instead.
    """
    return Model(Session(package, device, emulate))


class Model:
    """A loaded package, which threads may share. Its memory goes with its last reference."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._host, self._dlpack = HostMemory(session), DlpackMemory(session)
        self.target: str = session.target
        self.inputs: tuple[Port, ...] = session.inputs
        self.outputs: tuple[Port, ...] = session.outputs
        # Initializers that the model also lists as inputs.
        self.weights: tuple[Port, ...] = session.weights
        # The inclusive limits of each dimension that a call's shapes choose.
        self.ranges: Mapping[str, tuple[int, int]] = session.ranges

    @property
    def prepare_microseconds(self) -> float:
        """The GPU time that the one-off work on weights took."""
        return float(self._session.api.rocm_graph_prepare_microseconds(self._session.handle))

    def __call__(self, /, *inputs: Any, **named: Any) -> list[Any]:
        """`run`, with the inputs in order, by name, or both."""
        if not named:
            return self.run(inputs)
        rest = self.inputs[len(inputs) :]
        return self.run([*inputs, *_in_order(rest, named)])

    def run(
        self,
        inputs: Sequence[Any] | Mapping[str, Any],
        *,
        out: Sequence[Any] | None = None,
        stream: int | None = None,
        check: bool = True,
    ) -> list[Any]:
        """Runs the model, and returns its outputs in order, as arrays of the inputs' kind.

        NumPy arrays are copied. PyTorch's tensors are used in place, on its current stream. So are
        other GPU arrays, through DLPack, on `stream`; they give `DeviceArray`s, and the call waits
        unless it has both `stream` and `out`, the GPU arrays to write.

        A model that can meet an index out of range is waited for, and then this raises `Error`.
        With `check=False` it is not, and the next `wait` or checked run on that stream raises.
        """
        memory, ordered = self._arrange(inputs, out)
        return _memory.run(memory, ordered, out, stream, check)

    def bind(
        self,
        inputs: Sequence[Any] | Mapping[str, Any],
        *,
        out: Sequence[Any] | None = None,
        stream: int | None = None,
    ) -> "BoundRun":
        """Checks GPU tensors once, for many runs on whatever they then hold."""
        memory, ordered = self._arrange(inputs, out)
        return BoundRun(memory, ordered, out, stream)

    def wait(self, stream: int = 0) -> None:
        """Waits for a stream, and raises `Error` if a run on it met a fault."""
        self._session.wait(stream)

    def replace_weights(self, values: Mapping[str, ArrayLike]) -> None:
        """Gives some of `weights` new values, from host memory."""
        arrays = {name: np.asarray(value, order="C") for name, value in values.items()}
        for name, array in arrays.items():
            given = Port(name, str(array.dtype), array.shape)
            if given not in self.weights:
                raise Error(f"{given} is not one of the replaceable weights: {self.weights}")
            require_whole_bytes(given)
        self._session.replace_weights(
            [arrays[p.name].ctypes.data if p.name in arrays else None for p in self.weights]
        )

    @functools.cached_property
    def _torch(self) -> _memory.Memory:
        from rocm_graph._torch import TorchMemory

        return TorchMemory(self._session)

    def _arrange(
        self, inputs: Sequence[Any] | Mapping[str, Any], out: Sequence[Any] | None
    ) -> tuple[_memory.Memory, Sequence[Any]]:
        if isinstance(inputs, Mapping):
            inputs = _in_order(self.inputs, inputs)
        _require_count("inputs", self.inputs, inputs)
        if out is not None:
            _require_count("outputs", self.outputs, out)
        return self._memory_of(next(iter(inputs or out or ()), None)), inputs

    def _memory_of(self, value: Any) -> _memory.Memory:
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
            return self._host
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            return self._torch
        is_copied = value.__dlpack_device__()[0] == CPU and self._session.device is not None
        return self._host if is_copied else self._dlpack


class BoundRun:
    """Calling it queues a run, unchecked, on the stream that it was bound on."""

    def __init__(
        self,
        memory: _memory.Memory,
        inputs: Sequence[Any],
        out: Sequence[Any] | None,
        stream: int | None,
    ) -> None:
        self._memory = memory
        with memory.turn():
            self._call = _memory.Call(memory, inputs, out, stream)
            if copied := self._call.copied_inputs():
                raise Error(f"{copied} cannot be read in place; bind contiguous GPU tensors")
            if self._call.binding.depends_on_data:
                raise Error("an output's shape depends on data, so each run needs `run`")
            # Every run writes these.
            self.outputs: list[Any] = self._call.results()

    def __call__(self) -> None:
        with self._memory.turn():
            self._call.queue()

    def wait(self) -> None:
        """Raises `Error` if a run met a fault."""
        with self._memory.turn():
            self._memory.session.wait(self._call.stream)


def _in_order(ports: Sequence[Port], values: Mapping[str, Any]) -> list[Any]:
    names = [port.name for port in ports]
    if set(values) != set(names):
        raise Error(f"the inputs to name are {names}, not {list(values)}")
    return [values[name] for name in names]


def _require_count(kind: str, ports: Sequence[Port], values: object) -> None:
    if not isinstance(values, list | tuple) or len(values) != len(ports):
        raise Error(f"give a list of {len(ports)} {kind}: {[port.name for port in ports]}")

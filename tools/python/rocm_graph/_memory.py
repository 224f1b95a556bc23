"""One run, on any kind of array."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from rocm_graph._errors import Error
from rocm_graph._session import Layout, Session, Shape, name_of_dtype


class Memory(Protocol):
    """Brings one kind of array to a session's device, and back. A buffer has `data_ptr()`."""

    session: Session

    def turn(self) -> AbstractContextManager[object]:
        """Lasts for one run."""

    def stream(self, given: int | None) -> int: ...

    def must_wait(self, stream: int | None, out: object) -> bool:
        """Whether the caller could not otherwise tell when the outputs are ready."""

    def accept(self, value: Any, name: str, stream: int) -> Any:
        """Something with a `dtype` and a `shape`."""

    def place(self, accepted: Any, layout: Layout, stream: int) -> Any:
        """A buffer that holds the input."""

    def borrow(self, accepted: Any, layout: Layout) -> Any:
        """The caller's output, as a buffer."""

    def create(self, layout: Layout, shared: Any) -> Any:
        """A buffer for an output: a new one, or else the input's that it has `shared`."""

    def result(self, buffer: Any, layout: Layout, shape: Shape, stream: int) -> Any: ...


def run(
    memory: Memory,
    inputs: Sequence[Any],
    out: Sequence[Any] | None = None,
    stream: int | None = None,
    check: bool = True,
) -> list[Any]:
    session = memory.session
    with memory.turn():
        on = memory.stream(stream)
        given = [memory.accept(x, p.name, on) for x, p in zip(inputs, session.inputs, strict=True)]
        binding = session.bind(tuple([(x.dtype, x.shape) for x in given]))
        sources = [memory.place(x, to, on) for x, to in zip(given, binding.inputs, strict=True)]
        reads = [source.data_ptr() for source in sources]
        if out is None:
            sinks = [
                memory.create(to, None if to.shared_with is None else sources[to.shared_with])
                for to in binding.outputs
            ]
        else:
            sinks = [_borrow(memory, x, to, on) for x, to in zip(out, binding.outputs, strict=True)]
        writes = [sink.data_ptr() for sink in sinks]
        if out is not None:
            _require_apart([*writes, *reads], binding.outputs, binding.inputs)
        for address, layout in zip(writes, binding.outputs, strict=True):
            # An empty tensor has no address of its own.
            if layout.shared_with is not None:
                reads[layout.shared_with] = address

        session.run(on, binding, reads, writes)
        if (
            binding.depends_on_data
            or memory.must_wait(stream, out)
            or (check and session.fault_flags(on))
        ):
            session.wait(on)
        if out is not None:
            return list(out)
        return [
            memory.result(sink, to, session.output_shape(i) if to.depends_on_data else to.shape, on)
            for i, (sink, to) in enumerate(zip(sinks, binding.outputs, strict=True))
        ]


def _borrow(memory: Memory, value: Any, layout: Layout, stream: int) -> Any:
    if layout.depends_on_data or layout.shared_with is not None:
        raise Error(f"output '{layout.name}' has a shape or a buffer of its own; leave out `out`")
    given = memory.accept(value, layout.name, stream)
    if name_of_dtype(given.dtype) != layout.dtype or given.shape != layout.shape:
        raise Error(
            f"output '{layout.name}' must be {layout.dtype}{list(layout.shape)}, "
            f"not {name_of_dtype(given.dtype)}{list(given.shape)}"
        )
    return memory.borrow(given, layout)


def _require_apart(
    addresses: Sequence[int], outputs: Sequence[Layout], inputs: Sequence[Layout]
) -> None:
    buffers = list(zip(addresses, (*outputs, *inputs), strict=True))
    for index, (start, output) in enumerate(buffers[: len(outputs)]):
        for address, other in buffers[index + 1 :]:
            if max(start, address) < min(start + output.bytes, address + other.bytes):
                raise Error(f"output '{output.name}' overlaps '{other.name}'; give it its own")

"""One run, on any kind of array."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from rocm_graph._errors import Error
from rocm_graph._session import Layout, Session, Shape, name_of_dtype, pointers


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


class Call:
    """The buffers of a run. It is made and queued within `memory.turn()`."""

    def __init__(
        self, memory: Memory, inputs: Sequence[Any], out: Sequence[Any] | None, stream: int | None
    ) -> None:
        self._memory, self._out, session = memory, out, memory.session
        self.stream = on = memory.stream(stream)
        given = [memory.accept(x, p.name, on) for x, p in zip(inputs, session.inputs, strict=True)]
        self.binding = binding = session.bind(tuple([(x.dtype, x.shape) for x in given]))
        sources = [memory.place(x, to, on) for x, to in zip(given, binding.inputs, strict=True)]
        if out is None:
            sinks = [
                memory.create(to, None if to.shared_with is None else sources[to.shared_with])
                for to in binding.outputs
            ]
        else:
            sinks = [_borrow(memory, x, to, on) for x, to in zip(out, binding.outputs, strict=True)]
        self._given, self._sources, self._sinks = given, sources, sinks

        reads, writes = [x.data_ptr() for x in sources], [x.data_ptr() for x in sinks]
        # An empty tensor has no address of its own.
        for source, sink in binding.shared:
            reads[source] = writes[sink]
        self._reads, self._writes = pointers(reads), pointers(writes)

    def copied_inputs(self) -> list[str]:
        pairs = zip(self.binding.inputs, self._given, self._sources, strict=True)
        return [layout.name for layout, given, source in pairs if source is not given]

    def queue(self) -> None:
        self._memory.session.run(self.stream, self.binding, self._reads, self._writes)

    def results(self) -> list[Any]:
        if self._out is not None:
            return list(self._out)
        memory, results = self._memory, []
        for index, (sink, layout) in enumerate(zip(self._sinks, self.binding.outputs, strict=True)):
            shape = memory.session.output_shape(index) if layout.depends_on_data else layout.shape
            results.append(memory.result(sink, layout, shape, self.stream))
        return results


def run(
    memory: Memory,
    inputs: Sequence[Any],
    out: Sequence[Any] | None = None,
    stream: int | None = None,
    check: bool = True,
) -> list[Any]:
    with memory.turn():
        call = Call(memory, inputs, out, stream)
        with memory.session.stream_locks[call.stream]:
            call.queue()
            if (
                call.binding.depends_on_data
                or memory.must_wait(stream, out)
                or (check and memory.session.fault_flags(call.stream))
            ):
                memory.session.wait(call.stream)
        return call.results()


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

"""Compiles the pieces of a graph whose shapes are fixed, and runs them."""

import logging
import tempfile
import threading
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import GraphModule, Node

from rocm_graph import _command
from rocm_graph._errors import CompileError, Error
from rocm_graph._library import gpu_target
from rocm_graph._session import Session, name_of_dtype, numpy_dtype
from rocm_graph._torch import keeping_device
from rocm_graph.dynamo import _export, _operators, _regions
from rocm_graph.dynamo._loaded import Loaded
from rocm_graph.dynamo._options import Options, report

# Relative errors that only a wrong translation explains. PyTorch itself may use TF32.
GROSS_ERROR, GROSS_NARROW_ERROR = 0.02, 0.2

log = logging.getLogger("rocm_graph")


def _objection_to(node: Node, device: torch.device) -> str | None:
    if objection := _operators.objection_to(node):
        return objection
    results = [result.meta.get("val") for result in _regions.results_of(node)]
    for value in (*results, *(source.meta.get("val") for source in _regions.sources_of(node))):
        if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
            return "one of its values is no dense tensor"
        if value.is_complex():
            return "it has complex numbers"
        if not all(isinstance(size, int) for size in (*value.shape, *value.stride())):
            return "a shape depends on data"
    if any(result.device != device for result in results):
        return f"it does not run on {device}"
    return None if all(map(_export.is_dense, results)) else "its result has gaps"


def _device_of(module: GraphModule, options: Options) -> torch.device:
    """The graph's first GPU, or the CPU for the emulator."""
    if options.emulate:
        return torch.device("cpu")
    values = (node.meta.get("val") for node in module.graph.nodes)
    gpus = (x.device for x in values if isinstance(x, torch.Tensor) and x.is_cuda)
    return next(gpus, torch.device("cuda"))


def with_pieces(
    module: GraphModule, frozen: Collection[int], options: Options, refused: Collection[Node] = ()
) -> Callable[..., Any]:
    """`module`, with its inputs at the places `frozen` compiled in, and without `refused`."""
    device = _device_of(module, options)
    placeholders = module.graph.find_nodes(op="placeholder")
    constants = {placeholders[place] for place in frozen}
    constants |= set(module.graph.find_nodes(op="get_attr"))
    objections = {node: _objection_to(node, device) for node in _regions.operators_of(module)}
    for reason in sorted(set(filter(None, objections.values()))):
        names = {str(node.target) for node, found in objections.items() if found == reason}
        report(", ".join(sorted(names)), reason)

    def function_for(graph: GraphModule, inputs: list[Node]) -> Callable[..., Any]:
        places = {place for place, node in enumerate(inputs) if node in constants}
        piece = _Piece(graph, places, device, options, may_split=not refused)

        def rocm_graph_piece(*arguments: torch.Tensor) -> Any:
            return piece.run(*arguments)

        return rocm_graph_piece

    def is_taken(node: Node) -> bool:
        return not objections[node] and node not in refused

    return _regions.replace_runs(module, is_taken, function_for).forward  # type: ignore[no-any-return, unused-ignore]


class _Piece:
    """Decides on its first call who runs it."""

    def __init__(
        self,
        module: GraphModule,
        frozen: set[int],
        device: torch.device,
        options: Options,
        may_split: bool,
    ) -> None:
        self._module, self._frozen, self._device = module, frozen, device
        self._options, self._may_split = options, may_split
        self._lock = threading.Lock()
        self._chosen: Callable[..., Any] | None = None

    def run(self, *arguments: torch.Tensor) -> Any:
        if self._chosen is None:
            with self._lock:
                self._chosen = self._chosen or self._choose(arguments)
        return self._chosen(*arguments)

    def _choose(self, arguments: Sequence[torch.Tensor]) -> Callable[..., Any]:
        eager: Callable[..., Any] = self._module.forward
        work = f"{len(_regions.operators_of(self._module))} operators"
        # This comes first, so that PyTorch raises what it would have for bad inputs.
        expected = eager(*arguments) if self._options.verify else None
        try:
            compiled = self._load(arguments)
            if expected is not None and not self._agree(compiled(*arguments, wait=True), expected):
                raise Error("their first results were far from PyTorch's")
        except Error as error:
            may_split = self._may_split and isinstance(error, CompileError)
            if may_split and (refused := self._find_refused()):
                return with_pieces(self._module, self._frozen, self._options, refused)
            report(work, str(error))
            return eager
        log.info("compiled %s, with %d frozen inputs", work, len(self._frozen))
        return compiled

    def _compile(self, module: GraphModule, package: Path, constants: dict[str, Any]) -> None:
        with keeping_device(self._device.index):
            target = self._options.emulate or gpu_target(self._device.index)
        precision = self._options.precision
        model = _export.onnx_of(module)
        _command.compile(model, package, target=target, constants=constants, precision=precision)

    def _load(self, arguments: Sequence[torch.Tensor]) -> Loaded:
        inputs, _ = _export.values_of(self._module)
        constants = {
            f"x{i}": _to_numpy(_export.as_stored(arguments[i], _export.order_of(inputs[i])))
            for i in self._frozen
        }
        with tempfile.TemporaryDirectory(prefix="rocm-graph-") as folder:
            package = Path(folder, "piece.rxp")
            self._compile(self._module, package, constants)
            with keeping_device(self._device.index):
                session = Session(package, self._device.index, self._options.emulate or False)
        return Loaded(session, self._module)

    def _find_refused(self) -> set[Node]:
        """Compiles one operator of each kind on its own."""
        kinds: dict[tuple[Any, ...], list[Node]] = {}
        for node in _regions.operators_of(self._module):
            types = (source.meta["val"].dtype for source in node.all_input_nodes)
            kinds.setdefault((node.target, *types), []).append(node)
        refused = set()
        for nodes in kinds.values():
            try:
                with tempfile.TemporaryDirectory(prefix="rocm-graph-") as folder:
                    self._compile(_regions.extract(nodes[:1])[0], Path(folder, "probe.rxp"), {})
            except CompileError as error:
                report(str(nodes[0].target), str(error))
                refused.update(nodes)
        return refused

    def _agree(self, outputs: Sequence[torch.Tensor], expected: Sequence[torch.Tensor]) -> bool:
        values = (node.meta.get("val") for node in self._module.graph.nodes)
        is_narrow = self._options.precision in ("fp16", "bf16") or any(
            isinstance(x, torch.Tensor) and x.is_floating_point() and x.itemsize < 4 for x in values
        )
        bound = GROSS_NARROW_ERROR if is_narrow else GROSS_ERROR
        return all(_is_near(*pair, bound) for pair in zip(outputs, expected, strict=True))


def _is_near(got: torch.Tensor, want: torch.Tensor, bound: float) -> bool:
    got, want = got.double(), want.double()
    is_same = (got == want) | (got.isnan() & want.isnan())
    error = (got - want).masked_fill_(is_same, 0).norm()
    return bool(error <= bound * want.nan_to_num(0, 0, 0).norm())


def _to_numpy(tensor: torch.Tensor) -> Any:
    raw = tensor.detach().cpu().resolve_neg().contiguous().view(-1).view(torch.uint8).numpy()
    return raw.view(numpy_dtype(name_of_dtype(tensor.dtype))).reshape(tensor.shape)

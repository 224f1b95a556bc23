"""One traced graph serves many shapes, and every instance of a module. A package does not."""

import operator
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from rocm_graph.dynamo._export import on_new_thread
from rocm_graph.dynamo._options import Options, report
from rocm_graph.dynamo._pieces import with_pieces
from rocm_graph.dynamo._watch import Watch, mark

# For each set of frozen weights.
MOST_SHAPES = 16

Picker = Callable[[Sequence[Any]], tuple[Any, ...]]


def _picker(places: Sequence[int]) -> Picker:
    """A model has hundreds of weights, and each call looks at all of them."""
    if len(places) > 1:
        return operator.itemgetter(*places)
    return lambda arguments: tuple(arguments[place] for place in places)


@dataclass
class _Instance:
    """What has been compiled for one set of weights."""

    frozen: set[int]
    frozen_of: Picker
    watch: Watch
    by_sizes: dict[tuple[Any, ...], Callable[..., Any]]

    @classmethod
    def freezing(cls, places: Sequence[int], arguments: Sequence[Any]) -> "_Instance":
        """A weight whose changes could not be seen stays an input."""
        frozen = [place for place in places if mark(arguments[place])]
        return cls(set(frozen), _picker(frozen), Watch([arguments[i] for i in frozen]), {})


class Variants:
    def __init__(self, module: torch.fx.GraphModule, frozen: set[int], options: Options) -> None:
        self._module, self._frozen, self._options = module, sorted(frozen), options
        values = [node.meta.get("val") for node in module.graph.find_nodes(op="placeholder")]
        # Dynamo passes each size and stride that varies as an argument of its own.
        sizes = [i for i, x in enumerate(values) if isinstance(x, torch.types.py_sym_types)]
        self._sizes_of, self._frozen_of = _picker(sizes), _picker(self._frozen)
        self._instances: dict[tuple[int, ...], _Instance] = {}
        self._lock = threading.Lock()

    def run(self, *arguments: Any) -> Any:
        identity = tuple(map(id, self._frozen_of(arguments)))
        sizes = self._sizes_of(arguments)
        with self._lock:
            instance = self._instances.get(identity) or self._add_instance(identity, arguments)
            weights = instance.frozen_of(arguments)
            if weights and instance.watch.sees_change(weights):
                report("the weights", "they changed after freezing, and are inputs from now on")
                instance = self._instances[identity] = _Instance.freezing([], arguments)
            known = instance.by_sizes.get(sizes)
            function = known or self._add_sizes(instance, sizes, arguments)
        results = function(*arguments)
        instance.watch.excuse_reads(weights, has_compiled=known is None)
        return results

    def _add_instance(self, identity: tuple[int, ...], arguments: Sequence[Any]) -> _Instance:
        instance = self._instances[identity] = _Instance.freezing(self._frozen, arguments)
        # A tensor's id is reused once it has gone.
        for i in self._frozen:
            weakref.finalize(arguments[i], self._instances.pop, identity, None).atexit = False
        return instance

    def _add_sizes(
        self, instance: _Instance, sizes: tuple[Any, ...], arguments: Sequence[Any]
    ) -> Callable[..., Any]:
        function: Callable[..., Any] = self._module.forward
        if len(instance.by_sizes) == MOST_SHAPES:
            report("further shapes", f"a graph has been compiled for {MOST_SHAPES}; pad its inputs")
            return function
        if module := self._specialize(arguments) if sizes else self._module:
            function = with_pieces(module, instance.frozen, self._options)
        instance.by_sizes[sizes] = function
        return function

    def _specialize(self, arguments: Sequence[Any]) -> torch.fx.GraphModule | None:
        # A tensor that is passed twice here may not be next time.
        apart = [x.detach() if isinstance(x, torch.Tensor) else x for x in arguments]
        trace = make_fx(self._module, tracing_mode="fake", _allow_non_fake_inputs=True)
        try:
            return on_new_thread(torch.no_grad()(trace), *apart)
        except RuntimeError as error:
            report("a graph", f"it cannot be traced at fixed shapes: {error}")
            return None

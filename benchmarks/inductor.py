"""Fits Inductor into a worker that shares its GPU and outlives its job.

This is all that the harness knows of Inductor's internals, as of PyTorch 2.11.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
import torch._dynamo
import torch._inductor.config
from torch._inductor import codecache, constant_folding
from torch._inductor.fx_passes import joint_graph, pad_mm

from benchmarks import gpu
from benchmarks.pool import Link, Turn

# Building kernels in several processes pays for starting them in a graph of this many nodes.
LARGE_GRAPH = 150
BUILDERS = 6


def compile_graph(graph: Any, examples: Any, link: Link) -> Callable[..., object]:
    builders = BUILDERS if len(graph.graph.nodes) > LARGE_GRAPH else 1
    with torch._inductor.config.patch(compile_threads=builders), _taking_turns(link):
        compiled: Callable[..., object] = torch._dynamo.lookup_backend("inductor")(graph, examples)
    return compiled


def forget() -> None:
    """Drops the compiled models, and with them the weights that were frozen into them."""
    torch._dynamo.reset()
    for module in codecache.PyCodeCache.modules:
        sys.modules.pop(module.__name__, None)
    codecache.PyCodeCache.cache_clear()


@contextlib.contextmanager
def _taking_turns(link: Link) -> Iterator[None]:
    """Inductor runs kernels as it compiles: to fold constants, and to time padded products. Each
    such pass takes a turn on the GPU, from its first kernel to its end."""
    turn = contextlib.ExitStack()

    def taking_turn(function: Any, launches: Callable[..., bool]) -> Any:
        def wrapped(*arguments: Any, **options: Any) -> Any:
            if launches(*arguments) and not link.has(Turn.GPU):
                turn.enter_context(gpu.turn(link))
                turn.callback(torch.cuda.empty_cache)
            return function(*arguments, **options)

        return wrapped

    def ending_turn(function: Any) -> Any:
        def wrapped(*arguments: Any, **options: Any) -> Any:
            with contextlib.closing(turn):
                return function(*arguments, **options)

        return wrapped

    def computes(_: object, node: torch.fx.Node) -> bool:
        return bool(node.op == "call_function" and not getattr(node.target, "is_view", False))

    folder, uniform = constant_folding.ConstantFolder, joint_graph.UniformValueConstantFolder
    with (
        mock.patch.multiple(
            folder,
            _deduce_value=taking_turn(folder._deduce_value, computes),
            run=ending_turn(folder.run),
        ),
        mock.patch.multiple(uniform, _deduce_value=taking_turn(uniform._deduce_value, computes)),
        mock.patch.multiple(
            pad_mm,
            should_pad_bench_key=taking_turn(pad_mm.should_pad_bench_key, lambda *_: True),
            should_pad=ending_turn(pad_mm.should_pad),
        ),
        contextlib.closing(turn),
    ):
        yield

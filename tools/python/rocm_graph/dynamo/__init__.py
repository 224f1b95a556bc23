"""The back end of `torch.compile(model, backend="rocm_graph")`.

PyTorch's AOTAutograd gives a graph with no mutation, no aliased inputs and explicit casts. That is
cut into pieces, each of which is exported as ONNX and compiled on its first call.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func

from rocm_graph.dynamo._options import FallbackWarning, Options, report
from rocm_graph.dynamo._variants import Variants

__all__ = ["FallbackWarning", "Options", "backend"]


def backend(
    module: torch.fx.GraphModule, examples: Sequence[Any], options: Mapping[str, Any] | None = None
) -> Callable[..., Any]:
    """`options` are the fields of `Options`."""
    chosen = Options(**(options or {}))

    def inference(graph: torch.fx.GraphModule, _: Sequence[Any]) -> Any:
        facts = torch._guards.TracingContext.get().fw_metadata
        weights = set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)
        return make_boxed_func(Variants(graph, weights if chosen.freeze else set(), chosen).run)

    def backward(graph: torch.fx.GraphModule, _: Sequence[Any]) -> Any:
        return make_boxed_func(graph.forward)

    def forward(graph: torch.fx.GraphModule, inputs: Sequence[Any]) -> Any:
        report("a graph", "it needs gradients; for inference, call it under torch.no_grad()")
        return backward(graph, inputs)

    trace = aot_autograd(inference_compiler=inference, fw_compiler=forward, bw_compiler=backward)
    compiled: Callable[..., Any] = trace(module, examples)
    return compiled

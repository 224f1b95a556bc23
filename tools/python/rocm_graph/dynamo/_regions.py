"""Cuts a graph into runs of nodes that we take, with PyTorch's between them.

A view belongs to no run: whoever reads it makes it again. So a piece's outputs are dense, and the
graph's outputs alias one another as they would in PyTorch.
"""

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

aten = torch.ops.aten

VIEWS = {
    *(aten.view.default, aten._unsafe_view.default, aten.expand.default, aten.permute.default),
    *(aten.t.default, aten.transpose.int, aten.slice.Tensor, aten.select.int, aten.unbind.int),
    *(aten.squeeze.default, aten.squeeze.dim, aten.squeeze.dims, aten.unsqueeze.default),
    *(aten.split.Tensor, aten.split_with_sizes.default, aten.alias.default, aten.detach.default),
    aten.lift_fresh_copy.default,
}


def producer_of(node: Node) -> Node:
    """The operator that `node` is, or picks a result from."""
    return node.all_input_nodes[0] if node.target is operator.getitem else node


def is_view(node: Node) -> bool:
    return producer_of(node).target in VIEWS


def operators_of(module: GraphModule) -> list[Node]:
    return [
        node
        for node in module.graph.nodes
        if node.op == "call_function" and not is_view(node) and producer_of(node) is node
    ]


def results_of(node: Node) -> list[Node]:
    is_list = isinstance(node.meta.get("val"), list | tuple)
    return [user for user in node.users if user.users] if is_list else [node]


class _Copier:
    """Copies nodes into a graph, and the views that they read as these are needed."""

    def __init__(self, outside: Callable[[Node], Node]) -> None:
        self.graph = Graph()
        self.copies: dict[Node, Node] = {}
        self._outside = outside

    def copy(self, node: Node) -> Node:
        self.copies[node] = self.graph.node_copy(node, self.read)
        return self.copies[node]

    def read(self, node: Node) -> Node:
        if node not in self.copies:
            is_remade = is_view(node) or producer_of(node) in self.copies
            self.copies[node] = self.copy(node) if is_remade else self._outside(node)
        return self.copies[node]


def sources_of(node: Node) -> Iterable[Node]:
    """What a piece would take as inputs for `node`."""
    for source in node.all_input_nodes:
        yield from sources_of(source) if is_view(source) else [source]


def _readers_of(node: Node) -> Iterable[Node]:
    for user in node.users:
        yield from _readers_of(user) if is_view(user) else [user]


def extract(operators: Sequence[Node]) -> tuple[GraphModule, list[Node], list[Node]]:
    """A module of `operators`, with the nodes that are its inputs and its outputs."""
    inputs: list[Node] = []

    def add_input(node: Node) -> Node:
        last = copier.copies[inputs[-1]] if inputs else None
        with copier.graph.inserting_after(last) if last else copier.graph.inserting_before():
            placeholder = copier.graph.placeholder(f"x{len(inputs)}")
        placeholder.meta["val"] = node.meta.get("val")
        inputs.append(node)
        return placeholder

    copier = _Copier(add_input)
    inside = set(operators)
    outputs = [
        result
        for node in operators
        for result in results_of(node)
        if any(reader not in inside for reader in _readers_of(result))
    ]
    for node in operators:
        copier.copy(node)
    copier.graph.output(tuple(copier.read(result) for result in outputs))
    return GraphModule(torch.nn.Module(), copier.graph), inputs, outputs


def replace_runs(
    module: GraphModule,
    is_taken: Callable[[Node], bool],
    function_for: Callable[[GraphModule, list[Node]], Callable[..., Any]],
) -> GraphModule:
    """Each run becomes a call of what `function_for` gives for its module and its inputs."""
    # Only attributes come from outside.
    copier: _Copier = _Copier(lambda node: copier.copy(node))
    for node in module.graph.find_nodes(op="placeholder"):
        copier.copy(node)
    for taken, run in itertools.groupby(operators_of(module), is_taken):
        if not taken:
            for node in run:
                copier.copy(node)
            continue
        piece, inputs, outputs = extract(list(run))
        if outputs:
            arguments = tuple(map(copier.read, inputs))
            call = copier.graph.call_function(function_for(piece, inputs), arguments)
            for index, node in enumerate(outputs):
                copier.copies[node] = copier.graph.call_function(operator.getitem, (call, index))
    copier.copy(module.graph.output_node())
    return GraphModule(module, copier.graph)

"""Which of PyTorch's operators we take, and what they mean on any device."""

import math
from typing import Any

import torch
from torch.fx import Interpreter, Node

from rocm_graph.dynamo import _formulas

aten = torch.ops.aten

ATTENTIONS = {
    aten._scaled_dot_product_cudnn_attention,
    aten._scaled_dot_product_efficient_attention,
    aten._scaled_dot_product_flash_attention,
    aten._scaled_dot_product_flash_attention_for_cpu,
}
NARROW_FLOATS = {torch.float16, torch.bfloat16}
VENDOR_BATCH_NORMS = {aten.cudnn_batch_norm, aten.miopen_batch_norm}
# PyTorch refuses a negative index in these, where ONNX counts from the end.
UNSIGNED_INDEXERS = {
    *(aten.embedding, aten.gather, aten.index_select, aten.index_add, aten.index_copy),
    *(aten.scatter, aten.scatter_add, aten.scatter_reduce),
}
# What these give depends on where elements lie, which ONNX cannot say.
STRIDED = {aten.as_strided_copy, aten.as_strided_scatter, aten.resize, aten.set}


def _by_name(target: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    names = (formal.name for formal in target._schema.arguments)
    return dict(zip(names, args, strict=False), **kwargs)


def objection_to(node: Node) -> str | None:
    """Why an operator must stay with PyTorch, whatever the exporter would make of it."""
    target: Any = node.target
    if not isinstance(target, torch._ops.OpOverload) or target.namespace != "aten":
        return "it is not one of ATen's operators"
    packet, given = target.overloadpacket, _by_name(target, node.args, node.kwargs)
    if packet in ATTENTIONS or packet in VENDOR_BATCH_NORMS:
        is_training = given.get("dropout_p") or given.get("training")
        reads_extras = any(user.args[1] != 0 and user.users for user in node.users)
        if is_training or reads_extras:
            return "it is in training mode"
    elif torch.Tag.nondeterministic_seeded in target.tags:
        return "it draws random numbers"
    if packet in _formulas.INEXACT:
        return "its exporter's formula fails for some values"
    if target.is_view or packet in STRIDED:
        return "it depends on strides"
    if target._schema.is_mutable or not target._schema.returns:
        return "it has an effect"
    return None


def _attention(given: dict[str, Any]) -> torch.Tensor:
    """PyTorch gives zeros for a row whose keys are all masked, and its exporter does not."""
    query, key, value = given["query"], given["key"], given["value"]
    if (groups := query.shape[-3] // key.shape[-3]) > 1:
        key, value = (
            x.unsqueeze(-3).expand(*x.shape[:-2], groups, -1, -1).flatten(-4, -3)
            for x in (key, value)
        )
    scale = given.get("scale")
    scores = (query * (query.shape[-1] ** -0.5 if scale is None else scale)) @ key.mT
    bias = given.get("attn_bias", given.get("attn_mask"))
    if given.get("is_causal"):
        is_later = torch.arange(key.shape[-2]) > torch.arange(query.shape[-2])[:, None]
        scores = scores.masked_fill(is_later, -math.inf)
        bias = None if bias is None else bias.masked_fill(is_later, -math.inf)
    if bias is None:
        return scores.softmax(-1) @ value
    # A guard that read the scores would keep them from being fused.
    is_masked = (bias == -math.inf).all(-1, keepdim=True)
    return (scores + bias).softmax(-1).masked_fill(is_masked, 0).to(value.dtype) @ value


class Portable(Interpreter):
    """Runs a graph that was traced on any device, on the CPU, in operators that export rightly."""

    def run_node(self, n: Node) -> Any:
        if formula := _formulas.formula_of(n):
            return _formulas.evaluate(formula, n, self.fetch_args_kwargs_from_env(n)[0])
        return super().run_node(n)

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        packet = getattr(target, "overloadpacket", None)
        if packet is None:
            return target(*args, **kwargs)
        given = _by_name(target, args, kwargs)
        if packet in ATTENTIONS:
            return (_attention(given),)
        if packet in VENDOR_BATCH_NORMS:
            return aten._native_batch_norm_legit_no_training(*args[:5], *args[6:])
        # Strides differ here from those of the trace.
        if packet in (aten.view, aten._unsafe_view):
            return aten.reshape(*args)
        # The exporter widens this sum, and does not narrow its result.
        if packet is aten.sum and not given.get("dtype") and args[0].dtype in NARROW_FLOATS:
            return target(args[0].float(), *args[1:], **kwargs).to(args[0].dtype)
        if packet in UNSIGNED_INDEXERS:
            name = "indices" if packet is aten.embedding else "index"
            index, place = given[name], list(given).index(name)
            unsigned = index.masked_fill(index < 0, torch.iinfo(index.dtype).max)
            args = (*args[:place], unsigned, *args[place + 1 :])
        if "device" in kwargs:
            kwargs = {**kwargs, "device": torch.device("cpu")}
        return target(*args, **kwargs)

"""Branches, loops, sequences and optionals."""

import numpy as np
from onnx import TensorProto as Type
from onnx import helper

from fuzz import steps
from fuzz.elements import NATIVE
from fuzz.noise import FINE
from fuzz.operators.layout import some_parts
from fuzz.operators.table import draws
from fuzz.oracle import require
from fuzz.parts import cast, one_of, partner, project, ranked, some_axis, steady

FLOAT = [Type.FLOAT]
CONTAINED = sorted(NATIVE)


def same_shape(g, x):
    """A few steps that keep the shape."""
    for _ in range(g.pick(1, 2, 3)):
        if x.rank and not x.varies(-1) and g.chance(0.3):
            x = project(g, x, x.shape[-1])
        elif x.rank and g.chance(0.15):
            x = g.apply("Softmax", x, axis=some_axis(g, x))
        else:
            x = g.pick(steps.monotone, steps.scale, steps.shift, steps.residual)(g, x)
    return x


def graph_of(nodes, inputs, outputs):
    def ports(values):
        return [helper.make_tensor_value_info(x.name, x.element, [None] * x.rank) for x in values]

    return helper.make_graph(nodes, "body", ports(inputs), ports(outputs))


def exceeds(g, x, threshold):
    require(x.noise <= FINE)
    return g.apply("Greater", g.apply("ReduceMean", x, keepdims=0), g.scalar(threshold))


@draws("If", takes=FLOAT)
def branch(g, x, op):
    condition = g.pick(exceeds(g, x, 0), g.operand(np.bool_(g.chance())))
    branches = {}
    for name in ("then_branch", "else_branch"):
        with g.body() as nodes:
            y = same_shape(g, x)
            branches[name] = graph_of(nodes, [], [y])
    return g.apply(op, condition, **branches)


@draws("Loop", takes=FLOAT)
def loop(g, x, op):
    trips, go = g.literal(g.pick(1, 2, 3, 5, 70)), g.literal(np.True_)
    with g.body() as nodes:
        trip, going, state = map(g.renamed, (trips, go, x))
        y = g.apply("Tanh", same_shape(g, state))
        row = g.apply("Add", y, cast(g, trip, Type.FLOAT))
        stops = g.opset >= 11 and g.chance(0.4)
        last = g.input([], lambda _: np.int64(g.random.randrange(4))) if stops else None
        going_on = g.apply("Less", trip, last) if stops else g.apply("Identity", going)
        results = [going_on, y, row][: g.pick(2, 3)]
        body = graph_of(nodes, [trip, going, state], results)
    final, *rows = g.apply_all(len(results) - 1, op, trips, go, x, body=body)
    g.outputs += rows
    return final


@draws("Scan", takes=FLOAT)
def scan(g, x, op):
    x = ranked(g, x, 2, 3, 4)
    axis = g.random.randrange(x.rank)
    # ONNX Runtime crashes on an empty tensor.
    require(all(array.size for array in x.arrays) and max(x.sizes(axis)) <= 70)
    first = g.apply("Gather", x, 0, axis=axis)
    with g.body() as nodes:
        state, row = g.renamed(first), g.renamed(first)
        y = g.apply("Tanh", g.apply("Add", same_shape(g, state), row))
        body = graph_of(nodes, [state, row], [y, g.apply("Neg", y)])
    named = g.options(
        op, scan_input_directions=[[1]], scan_output_directions=[[1]], scan_output_axes=[[1]]
    )
    return one_of(
        g,
        g.apply_all(2, op, first, x, body=body, num_scan_inputs=1, scan_input_axes=[axis], **named),
    )


@draws(
    """ConcatFromSequence SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert
    SequenceLength SplitToSequence""",
    takes=CONTAINED,
)
def sequence(g, x, op):
    axis, other = some_axis(g, x), partner(g, x)
    if op == "SequenceEmpty":
        require(x.element not in (Type.FLOAT16, Type.DOUBLE))
        items = g.defer("SequenceInsert", g.defer(op, dtype=x.element), x)
    elif op == "SequenceConstruct" or (op != "SplitToSequence" and g.chance()):
        items = g.defer("SequenceConstruct", x, other, x)
    else:
        items = g.defer("SplitToSequence", x, some_parts(g, steady(x, axis)), axis=axis)
    if op in ("SequenceInsert", "SequenceErase") or g.chance(0.3):
        items = g.defer("SequenceInsert", items, other, g.pick(None, 0, -1))
    if op == "SequenceErase":
        items = g.defer(op, items, g.pick(None, 0, -2))
    if op == "SequenceLength":
        return g.apply("SequenceAt", items, g.defer("Sub", g.defer(op, items), 1))
    if op == "SequenceAt":
        return g.apply(op, items, g.pick(0, -1))
    return g.apply("ConcatFromSequence", items, axis=axis)


@draws("SequenceMap", takes=FLOAT)
def map_sequence(g, x, op):
    axis, other = some_axis(g, x), partner(g, x)
    with g.body() as nodes:
        y = same_shape(g, item := g.renamed(x))
        body = graph_of(nodes, [item], [y])
    items = g.defer(op, g.defer("SequenceConstruct", x, other), body=body)
    return g.apply("ConcatFromSequence", items, axis=axis, new_axis=g.pick(0, 1))


@draws("Optional OptionalGetElement OptionalHasElement", takes=CONTAINED)
def optional(g, x, op):
    if op == "OptionalHasElement":
        other = partner(g, x)
        return g.apply("Where", g.defer(op, g.defer("Optional", x)), x, other)
    # ONNX's evaluator gives the element one axis too many.
    return g.restate(g.apply("Identity", x), "OptionalGetElement", g.defer("Optional", x))

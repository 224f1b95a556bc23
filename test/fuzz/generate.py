"""Draws the graph for a seed: chains on which a law fires, often with something in its way."""

import contextlib
import math
from dataclasses import dataclass
from random import Random

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from fuzz.graph import MOST_ELEMENTS, Graph, UnfitError, Value
from fuzz.steps import KINDS, SIZES, SMALL_SIZES

CHAINS = (
    "contract affine sum",
    "contract affine view affine sum",
    "contract sum sum",
    "contract affine contract",
    "affine contract affine affine",
    "affine view contract monotone",
    "contract monotone affine extreme",
    "monotone extreme extreme",
    "monotone affine decide decide",
    "sum norm affine",
    "contract monotone pick",
    "view view contract view",
    "contract norm monotone sum",
    "norm branch norm",
    "branch affine branch",
)
INTERRUPTION_RATE = 0.15
EXTRA_OUTPUT_RATE = 0.08
# Long enough for reductions and products to be split between blocks.
LONG_SIZES, LONG_AXIS_RATE = (512, 1031, 4096, 9001), 0.15

# A graph is dropped if moving its numbers by a few roundings moves an output this much more.
NUDGE, MOST_AMPLIFICATION = 1e-6, 30


@dataclass
class Case:
    model: onnx.ModelProto
    inputs: dict[str, np.ndarray]
    # ONNX Runtime's, which shares no code with us.
    outputs: list[np.ndarray]


def draw(seed: int) -> tuple[Graph, Case]:
    random = Random(seed)
    while True:
        graph = Graph(random)
        with contextlib.suppress(UnfitError):
            return graph, make_case(graph, _grow(graph))


def make_case(graph: Graph, outputs: list[Value]) -> Case:
    model = graph.model(outputs)
    inputs = {port.name: graph.inputs[port.name] for port in model.graph.input}
    case = Case(model, inputs, _run(model, inputs))
    if not _is_well_conditioned(case):
        raise UnfitError
    return case


def _first_shape(random):
    long = random.random() < LONG_AXIS_RATE
    while True:
        rank = random.choice([1, 2, 2, 2, 3, 3, 4, 4, 4, 5])
        shape = [random.choice(SIZES if rank <= 3 else SMALL_SIZES) for _ in range(rank)]
        if long:
            shape[random.randrange(rank)] = random.choice(LONG_SIZES)
        if math.prod(shape) <= MOST_ELEMENTS // (1 if long else 4):
            return shape


def _grow(graph):
    random, kinds = graph.random, []
    for kind in " ".join(random.sample(CHAINS, random.randint(1, 2))).split():
        if random.random() < INTERRUPTION_RATE:
            kinds.append(random.choice(list(KINDS)))
        if random.random() > INTERRUPTION_RATE:
            kinds.append(kind)
    value = graph.input(graph.normal(_first_shape(random)) + random.choice([0, 0, 1, -3]))
    outputs = []
    for kind in kinds:
        for step in random.sample(KINDS[kind], len(KINDS[kind])):
            with contextlib.suppress(UnfitError):
                value = step(graph, value)
                break
        if random.random() < EXTRA_OUTPUT_RATE:
            outputs.append(value)
    if value.name in graph.inputs:
        raise UnfitError
    return [*outputs, value]


def _run(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def _is_well_conditioned(case):
    numbers = np.random.default_rng(0)

    def nudge(array):
        return np.asarray(array * numbers.normal(1, NUDGE, array.shape), np.float32)

    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT:
            weight.raw_data = nudge(numpy_helper.to_array(weight)).tobytes()
    moved = _run(model, {name: nudge(array) for name, array in case.inputs.items()})
    return all(
        np.isfinite(before).all()
        and np.abs(after - before).max() <= MOST_AMPLIFICATION * NUDGE * np.abs(before).max()
        for before, after in zip(case.outputs, moved, strict=True)
    )

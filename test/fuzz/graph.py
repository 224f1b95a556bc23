"""Builds an ONNX graph node by node, knowing every value's contents in each data set."""

import contextlib
import math
from dataclasses import dataclass
from random import Random

import numpy as np
from onnx import TensorProto as Type
from onnx import helper, numpy_helper

from fuzz import elements, noise, oracle
from fuzz.elements import INTEGERS, PACKED, REALS, converted, dtype_of, element_of, held
from fuzz.oracle import require

MOST_ELEMENTS = 60_000
MOST_INTEGER = 2**20


@dataclass(frozen=True, eq=False)
class Value:
    name: str
    element: int
    # Three arrays for each data set; see noise.py.
    tracks: tuple[np.ndarray, ...] = ()
    noise: float = 0
    # A shape, an axis or the like, which is taken as it is.
    is_literal: bool = False

    @property
    def arrays(self):
        return self.tracks[::3]

    @property
    def shape(self):
        return self.tracks[0].shape

    @property
    def rank(self):
        return len(self.shape)

    def sizes(self, axis):
        return tuple(array.shape[axis] for array in self.arrays)

    def varies(self, axis):
        return len(set(self.sizes(axis))) > 1

    @property
    def can_be_port(self):
        """A packed input or output cannot change its shape."""
        return self.element not in PACKED or not any(map(self.varies, range(self.rank)))

    def stored(self, data_set=0):
        return self.arrays[data_set].astype(dtype_of(self.element))


def names_read(node):
    inner = [node for attribute in node.attribute for node in attribute.g.node]
    return {*node.input}.union(*map(names_read, inner)) - {""}


class Graph:
    """`dimensions` gives each ranged dimension's size in each data set."""

    def __init__(self, random: Random, opset: int, dimensions: dict[str, tuple[int, ...]]):
        self.random, self.opset, self.dimensions = random, opset, dimensions
        self.data_sets = max(map(len, dimensions.values()), default=1)
        self.numbers = np.random.default_rng(random.getrandbits(64))
        # The type of new operands: that of the value which the current step is given.
        self.element = Type.FLOAT
        # Set when the last value is one that no more steps can be checked on.
        self.is_closed = False
        self.inputs, self.outputs, self.results = {}, [], []
        self._nodes, self._pending, self._weights, self._values = [], [], set(), {}

    def chance(self, rate=0.5):
        return self.random.random() < rate

    def pick(self, *choices):
        return self.random.choice(choices)

    def options(self, op, **choices):
        """Some of these attributes, each with one of its choices, if the operator has them."""
        known = elements.signature(op, self.opset)[1] if self._schema(op) else choices
        kept = [name for name in choices if name in known and self.chance()]
        return {name: self.random.choice(choices[name]) for name in kept}

    def normal(self, shape, spread=1.0):
        return self.numbers.standard_normal(shape, np.float32) * np.float32(spread)

    def away_from_zero(self, shape, signs=(1,)):
        sizes = self.numbers.uniform(0.5, 2, shape) * self.numbers.choice(signs, shape)
        return np.asarray(sizes, np.float32)

    def input(self, shape, make):
        """`shape` may name ranged dimensions. `make` gives an array of a shape."""
        columns = [self.dimensions.get(size, [size] * self.data_sets) for size in shape]
        shapes = [[sizes[index] for sizes in columns] for index in range(self.data_sets)]
        value = self._constant("x", [make(sizes) for sizes in shapes])
        require(value.can_be_port)
        self.inputs[value.name] = helper.make_tensor_value_info(value.name, value.element, shape)
        return value

    def weight(self, array, element=None):
        """fp32 numbers take `element`, or else the current type."""
        value = self._constant("w", [self._typed(array, element)] * self.data_sets)
        self._weights.add(value.name)
        return value

    def operand(self, array, element=None):
        """Usually a weight. As an input it is a side condition: no law may use its value."""
        if self.chance(0.15):
            return self.input(np.shape(array), lambda _: self._typed(array, element))
        return self.weight(array, element)

    def scalar(self, number):
        return self.weight(np.float32(number))

    def literal(self, given):
        array = np.asarray(given, None if isinstance(given, np.ndarray | np.generic) else np.int64)
        value = self._constant("w", [array] * self.data_sets, is_literal=True)
        self._weights.add(value.name)
        return value

    def apply(self, op, *operands, **named):
        return self.apply_all(1, op, *operands, **named)[0]

    def apply_all(self, count, op, *operands, uses_runtime=True, **named):
        """Adds a node with `count` outputs. ONNX's schema says what a named operand is."""
        try:
            node = self._node(op, count, operands, named)
            nodes = [*self._pending, node]
        finally:
            self._pending = []
        names = sorted(set().union(*map(names_read, nodes)) & self._values.keys())
        read = [self._values[name] for name in names if self._values[name].tracks]
        is_exact = all(each.op_type in noise.EXACT for each in nodes)
        runs = self._evaluate(nodes, read, is_exact, uses_runtime)
        # A result in fp32 stands for one in the operands' type.
        given = [self._values[name].element for each in nodes for name in each.input if name]
        real = next((element for element in given if element in REALS), Type.FLOAT)
        real = next((a.i for a in node.attribute if a.name in oracle.TYPE_ATTRIBUTES), real)
        results = [
            self._result(node, name, tracks, real, read, is_exact)
            for name, tracks in zip(node.output, zip(*runs, strict=True), strict=True)
        ]
        self._values.update((value.name, value) for value in results)
        self._nodes += nodes
        self.results += results
        return results

    def defer(self, op, *operands, element=None, **named):
        """A node that is evaluated with the next one applied, such as one that gives a sequence."""
        try:
            node = self._node(op, 1, operands, named)
        except oracle.UnfitError:
            self._pending = []
            raise
        self._pending.append(node)
        self._values[node.output[0]] = value = Value(node.output[0], element or Type.UNDEFINED)
        return value

    def restate(self, result, op, *operands, **named):
        """A node that no oracle knows, and that means what the nodes behind `result` do."""
        node = self._node(op, 1, operands, named)
        self._nodes += [*self._pending, node]
        self._pending = []
        value = self._values[node.output[0]] = self.renamed(result, node.output[0])
        self.results.append(value)
        return value

    def renamed(self, value, name=None):
        name = name or self._new_name("b")
        self._values[name] = Value(name, value.element, value.tracks, value.noise)
        return self._values[name]

    @contextlib.contextmanager
    def body(self):
        """Collects the nodes that are added meanwhile, for a branch or a loop."""
        outer, self._nodes = (self._nodes, self.results, self.outputs), []
        self.results, self.outputs, known = [], [], set(self._values)
        try:
            yield self._nodes
        finally:
            self._nodes, self.results, self.outputs = outer
            for name in self._values.keys() - known - self._weights - self.inputs.keys():
                self._values[name] = Value(name, self._values[name].element)

    def operators(self, outputs):
        nodes, _ = self._behind(outputs)
        return {f"{node.domain}.{node.op_type}".lstrip(".") for node in nodes}

    def elements(self, outputs):
        return {self[name].element for name in self._behind(outputs)[1]} - {Type.UNDEFINED}

    def model(self, outputs):
        """Holds only what `outputs` need, and the first input, which has the ranged sizes."""
        nodes, needed = self._behind(outputs)
        needed.add(next(iter(self.inputs)))
        graph = helper.make_graph(
            nodes,
            "random",
            [port for name, port in self.inputs.items() if name in needed],
            [helper.make_tensor_value_info(y.name, y.element, [None] * y.rank) for y in outputs],
            [numpy_helper.from_array(self[w].stored(), w) for w in sorted(self._weights & needed)],
        )
        return oracle.model_of(graph, self.opset)

    def __getitem__(self, name):
        return self._values[name]

    def _behind(self, outputs):
        needed, nodes = {output.name for output in outputs}, []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed |= names_read(node)
                nodes.insert(0, node)
        return nodes, needed

    def _schema(self, op):
        return elements.schema_of(op, self.opset)

    def _typed(self, array, element):
        array = np.asarray(array)
        return converted(array, element or self.element) if array.dtype == np.float32 else array

    def _new_name(self, prefix):
        name = f"{prefix}{len(self._values)}"
        self._values[name] = Value(name, Type.UNDEFINED)
        return name

    def _constant(self, prefix, arrays, is_literal=False):
        require(all(array.size <= 8 * MOST_ELEMENTS for array in arrays))
        tracks = tuple(track for array in map(held, arrays) for track in [array] * 3)
        name = self._new_name(prefix)
        self._values[name] = Value(name, element_of(arrays[0]), tracks, is_literal=is_literal)
        return self._values[name]

    def _node(self, op, count, operands, named):
        named = {name: value for name, value in named.items() if value is not None}
        operands, (domain, _, op_type) = list(operands), op.rpartition(".")
        is_standard = domain != "com.microsoft" and op != "SimplifiedLayerNormalization"
        if is_standard:
            require(self._schema(op))
            inputs, attributes = elements.signature(op, self.opset)
            for name in [name for name in named if name not in attributes]:
                require(name in inputs)
                operands += [None] * (inputs.index(name) + 1 - len(operands))
                operands[inputs.index(name)] = named.pop(name)
            require(not any(isinstance(value, Value) for value in named.values()))
        while operands and operands[-1] is None:
            operands.pop()
        operands = [x if x is None or isinstance(x, Value) else self.literal(x) for x in operands]
        if is_standard:
            require(self._schema(op).min_input <= len(operands) <= self._schema(op).max_input)
        for index, operand in enumerate(operands):
            if is_standard and operand and operand.element:
                require(operand.element in elements.allowed(op, self.opset, index))
        names = [operand.name if operand else "" for operand in operands]
        outputs = [self._new_name("v") for _ in range(count)]
        return helper.make_node(
            op_type, names, outputs, f"{op_type}_{outputs[0]}", None, domain, **named
        )

    def _evaluate(self, nodes, read, is_exact, uses_runtime):
        levels = noise.NOISE if nodes[-1].op_type in noise.ROUNDS_WITHIN else {}
        tracks = {
            x.name: x.tracks
            if is_exact or x.is_literal or x.element not in REALS
            else noise.shaken(
                x.tracks, levels.get(x.element, noise.FINE), self.random, of_rms=False
            )
            for x in read
        }
        if nodes[-1].op_type == "MatMul":
            # An outer product could fill the memory before its size is seen.
            a, b = (self[name].shape for name in nodes[-1].input)
            require(len(b) < 2 or math.prod(a[:-1]) * b[-1] <= MOST_ELEMENTS)
        is_plain = is_exact and not any(x.noise for x in read)
        indices = range(0, 3 * self.data_sets, 3 if is_plain else 1)
        feeds = [{name: arrays[index] for name, arrays in tracks.items()} for index in indices]
        runs = oracle.evaluate(nodes, self.opset, feeds, uses_runtime)
        if is_plain or self.is_closed:
            return [run for run in runs[:: 1 if is_plain else 3] for _ in range(3)]
        return runs

    def _result(self, node, name, tracks, real, read, is_exact):
        require(tracks[0].size > 0 and all(track.size <= MOST_ELEMENTS for track in tracks))
        require(tracks[0].ndim <= 6 and all(track.ndim == tracks[0].ndim for track in tracks))
        element = element_of(tracks[0])
        element = real if element == Type.FLOAT and real in REALS else element
        tracks, level = [held(track) for track in tracks], max((x.noise for x in read), default=0)
        if element not in REALS or node.op_type in noise.JUMPS:
            require(level <= noise.FINE)
        if node.op_type in noise.JUMPS:
            require(all(noise.largest(array) < 500 for x in read for array in x.arrays))
        if node.op_type in noise.FADES:
            require(all(noise.rms(array) > 0.01 for array in tracks[::3] if array.size))
        if element in INTEGERS and not is_exact and node.op_type not in noise.WRAPS:
            arrays = [*tracks, *(array for x in read for array in x.arrays)]
            require(all(noise.largest(array) < MOST_INTEGER for array in arrays))
        if element in REALS and (level or not is_exact):
            level = max(level, noise.NOISE[element])
        if element in REALS and not is_exact:
            require(all(track.shape == tracks[i // 3 * 3].shape for i, track in enumerate(tracks)))
            tracks = noise.shaken(tracks, noise.NOISE[element], self.random, of_rms=True)
        return Value(name, element, tuple(tracks), noise.require_steady(tracks, element, level))

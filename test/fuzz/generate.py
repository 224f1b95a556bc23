"""Draws the graph for a seed: chains on which a law fires, or steps around one chosen operator."""

import contextlib
import math
from dataclasses import dataclass
from random import Random

import numpy as np
from onnx import TensorProto as Type

from fuzz.elements import ALL, REALS, allowed, converted
from fuzz.graph import MOST_ELEMENTS, Graph, Value
from fuzz.noise import FINE, NOISE
from fuzz.operators import STEPS, is_in, take_step, types_for
from fuzz.oracle import UnfitError, require
from fuzz.parts import SIZES, SMALL_SIZES, as_one_of, cast
from fuzz.steps import KINDS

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
OPSETS = (9, 11, 13, 17, 18, 21, 21, 23, 25, 28, 28, 28, 28)
OPERATORS = sorted(STEPS)
# After so many graphs without its operator, as where that takes no ranges, a seed does without.
MOST_TRIES = 40

# So many seeds in a row have the same options, and so can share a process.
BLOCK = 40
RANGES = ((0, 9), (1, 4), (1, 17), (1, 40), (2, 33), (5, 70))


@dataclass(frozen=True)
class Style:
    """How a block's graphs are compiled."""

    forces_rewrites: bool
    schedules: int | None
    ranges: dict[str, tuple[int, int]]
    buckets: int

    @staticmethod
    def of(seed):
        block = seed // BLOCK
        random = Random(f"block {block}")
        names = random.choice(["n", "n", "nm"]) if block % 5 == 4 else ""
        ranges = {name: random.choice(RANGES) for name in names}
        # Most graphs are too small for the cost model to take a rewrite.
        return Style(block % 2 == 1, block if block % 3 else None, ranges, random.choice([1, 2, 3]))

    def flags(self):
        flags = ["--force-rewrites"] * self.forces_rewrites
        flags += [f"--random-schedules={self.schedules}"] * (self.schedules is not None)
        flags += [f"--dim={name}={low}..{high}" for name, (low, high) in self.ranges.items()]
        return flags + [f"--buckets={self.buckets}"] * bool(self.ranges)


def draw(seed: int) -> tuple[Graph, list[Value]]:
    """A graph and its outputs. Most seeds take turns through the operators, and some the types."""
    random, ranges = Random(seed), Style.of(seed).ranges
    op = OPERATORS[(seed - seed // 3) % len(OPERATORS)] if seed % 3 else None
    element = ALL[seed // 12 % len(ALL)] if seed % 12 == 0 else None
    if element:
        op = random.choice(["Cast", random.choice(_takers(element))])
    for tries in range(10_000):
        op, element = (op, element) if tries < MOST_TRIES else (None, None)
        opset = random.choice([n for n in OPSETS if (is_in(op, n) if op else n >= 18)])
        graph = Graph(random, opset, {name: _sizes(random, *ends) for name, ends in ranges.items()})
        with contextlib.suppress(UnfitError), np.errstate(all="ignore"):
            return graph, _grow(graph, op, element or _some_type(graph, op))
    raise AssertionError(f"seed {seed} gives no graph")


def as_output(graph, value):
    """What has been in 16 bits is no more exact than that, so it leaves in that type."""
    if value.noise <= FINE:
        return value
    return cast(graph, value, next(type for type, noise in NOISE.items() if noise == value.noise))


def _sizes(random, low, high):
    """For three data sets. Both ends are among them, so a size that follows from these shows."""
    return random.randint(max(low, 1), high), high, low


def _first_shape(g):
    long = g.chance(LONG_AXIS_RATE) and not g.dimensions
    while True:
        rank = max(g.pick(1, 2, 2, 2, 3, 3, 4, 4, 4, 5), len(g.dimensions))
        shape = [g.random.choice(SIZES if rank <= 3 else SMALL_SIZES) for _ in range(rank)]
        if long:
            shape[g.random.randrange(rank)] = g.random.choice(LONG_SIZES)
        axes = g.random.sample(range(rank), len(g.dimensions)) if g.chance() else range(rank)
        for axis, name in zip(axes, g.dimensions, strict=False):
            shape[axis] = name
        sizes = [max(g.dimensions.get(size, [size])) for size in shape]
        if math.prod(sizes) <= MOST_ELEMENTS // (1 if long else 4):
            return shape


def _takers(element):
    newest = max(OPSETS)
    return [op for op in OPERATORS if is_in(op, newest) and element in types_for(op, newest)]


def _some_type(g, op):
    others = g.random.choices(types_for(op or "Identity", g.opset), k=6 if op else 1)
    return g.random.choice([Type.FLOAT] * (4 if op else 16) + [*REALS, *others])


def _first_value(g, element):
    require(element in allowed("Cast", g.opset))
    offset = g.pick(0, 0, 1, -3)
    return g.input(_first_shape(g), lambda shape: converted(g.normal(shape) + offset, element))


def _plan(g, op):
    """Kinds of steps, and operators."""
    if op:

        def some(count):
            return [g.random.choice(g.pick(OPERATORS, list(KINDS))) for _ in range(count)]

        return [*some(g.pick(0, 0, 1, 2)), op, *some(g.pick(0, 1, 2, 3, 4))]
    plan = []
    for kind in " ".join(g.random.sample(CHAINS, g.random.randint(1, 2))).split():
        if g.chance(INTERRUPTION_RATE):
            plan.append(g.random.choice(g.pick(OPERATORS, list(KINDS), list(KINDS))))
        if not g.chance(INTERRUPTION_RATE):
            plan.append(kind)
    return plan


def _step(g, x, name):
    if name in STEPS:
        require(is_in(name, g.opset))
        return take_step(g, x, name)
    steps = g.random.sample(KINDS[name], len(KINDS[name]))
    for takes in ([x.element], REALS):
        for step in steps:
            with contextlib.suppress(UnfitError):
                return step(g, as_one_of(g, x, takes))
    raise UnfitError


def _grow(g, op, element):
    value = _first_value(g, element)
    for name in _plan(g, op):
        try:
            value = _step(g, value, name)
        except UnfitError:
            require(name != op and not g.is_closed)
        if g.is_closed:
            break
        if g.chance(EXTRA_OUTPUT_RATE):
            g.outputs.append(value)
    outputs = [y for y in dict.fromkeys([*g.outputs, value]) if y in g.results and y.can_be_port]
    require(value in outputs)
    outputs = [as_output(g, y) for y in outputs]
    require(not op or op in g.operators(outputs))
    return outputs

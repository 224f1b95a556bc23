"""Random operands. `r` is a random.Random."""

import numpy as np


def floats(r, shape):
    return np.random.default_rng(r.getrandbits(32)).normal(size=shape).astype(np.float32)


def integers(r, shape, least, most, dtype=np.int64):
    return np.random.default_rng(r.getrandbits(32)).integers(least, most, shape, dtype, True)


def sizes(r, count, least, most):
    return [r.randint(least, most) for _ in range(count)]


def flags(r, *names):
    return {name: r.randint(0, 1) for name in names}


def maybe(r, value):
    return value if r.random() < 0.5 else None


def answered_by(oracle):
    """Marks a generator whose operator ONNX Runtime lacks on the CPU, or cannot be trusted with.

    `oracle` takes the node's inputs and attributes, and returns its outputs.
    """

    def mark(generate):
        generate.oracle = oracle
        return generate

    return mark

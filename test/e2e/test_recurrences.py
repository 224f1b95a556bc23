"""Recurrent layers on the emulator against NumPy in float64, at sizes that fit no team."""

import numpy as np
import pytest
from onnx import helper
from test_kernels import FORCE, labels, model, normal, seed  # noqa: F401

# ruff: noqa: F811

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
BOUND = 2e-6


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def small(*shape):
    return normal(*shape) / 2 ** np.ceil(np.log2(shape[-1]) / 2)


def step(kind, x, h, c, r, bias, peepholes, functions, options):
    """`x` is projected already, and has a leading axis for the gates, as `r` and `bias` do."""
    clip = options.get("clip", np.inf)
    f, g, *last = functions
    old = h @ r.transpose(0, 2, 1) + bias
    sums = x + old

    def gate(function, total):
        return function(np.clip(total, -clip, clip))

    if kind == "RNN":
        return gate(f, sums[0]), c
    if kind == "GRU":
        update, reset = gate(f, sums[0]), gate(f, sums[1])
        late = options.get("linear_before_reset")
        fresh = gate(g, x[2] + (reset * old[2] if late else (reset * h) @ r[2].T + bias[2]))
        return (1 - update) * fresh + update * h, c
    enter = gate(f, sums[0] + peepholes[0] * c)
    keep = 1 - enter if options.get("input_forget") else gate(f, sums[2] + peepholes[2] * c)
    c = keep * c + enter * gate(g, sums[3])
    return gate(f, sums[1] + peepholes[1] * c) * last[0](c), c


def layer(model, kind, source, units, *, given="bhc", lengths=None, functions=None, **options):
    """Expects the last states, and gives Y. `source` and the result are (name, values).

    `given` has a letter for each optional input: the bias, h, c and the peepholes.
    """
    name, x = source
    batch_first = options.get("layout")
    x = x.swapaxes(0, 1) if batch_first else x
    (steps, rows, width), gates = x.shape, GATES[kind]
    backward = {"forward": [0], "reverse": [1], "bidirectional": [0, 1]}
    backward = backward[options.get("direction", "forward")]
    count = len(backward)
    w, r = small(count, gates, units, width), small(count, gates, units, units)
    bias, peepholes = (
        small(count, n * units) * (k in given) for n, k in ((2 * gates, "b"), (3, "p"))
    )
    h, c = (normal(count, rows, units) * (k in given) for k in "hc")

    def outer(state):
        return state.swapaxes(0, 1).copy() if batch_first else state.copy()

    operands = [name, *(model.weight(m.reshape(count, gates * units, -1)) for m in (w, r))]
    operands.append(model.weight(bias) if "b" in given else "")
    operands.append("" if lengths is None else model.input(np.int32(lengths)))
    operands.append(model.input(outer(h)) if "h" in given else "")
    if kind == "LSTM":
        operands.append(model.input(outer(c)) if "c" in given else "")
        operands.append(model.weight(peepholes) if "p" in given else "")
    node = f"{kind}{len(model.nodes)}"
    outputs = [node, f"{node}h", f"{node}c"][: 3 if kind == "LSTM" else 2]
    model.nodes.append(
        helper.make_node(kind, operands, outputs, node, hidden_size=units, **options)
    )

    usual = [np.tanh] * 2 if kind == "RNN" else [sigmoid, np.tanh, np.tanh]
    y = np.zeros((steps, count, rows, units))
    for d in range(count):
        outside, inside = bias[d].reshape(2, gates, 1, units)
        for t in range(steps)[:: -1 if backward[d] else 1]:
            live = np.reshape(t < np.array(lengths or [steps] * rows), (rows, 1))
            projected = x[t] @ w[d].transpose(0, 2, 1) + outside
            chosen = functions[d] if functions else usual
            eyes = peepholes[d].reshape(3, units)
            new = step(kind, projected, h[d], c[d], r[d], inside, eyes, chosen, options)
            h[d], c[d] = np.where(live, new, (h[d], c[d]))
            y[t, d] = np.where(live, h[d], 0)
    for output, state in zip(outputs[1:], (h, c), strict=False):
        model.expect(output, outer(state))
    return node, y.transpose(2, 0, 1, 3) if batch_first else y


def sequence(model, *shape):
    x = normal(*shape)
    return model.input(x), x


def squeezed(model, y):
    return model.op("Squeeze", y[0], model.weight([1])), y[1][:, 0]


def recurrences(kernels):
    return labels(kernels).count("recurrence")


def test_every_option(model):
    def add(kind, shape, units, **options):
        model.expect(*layer(model, kind, sequence(model, *shape), units, **options))

    both = {"direction": "bidirectional"}
    add("LSTM", (5, 3, 7), 9, given="bhcp", lengths=[5, 0, 2], clip=0.75, **both)
    add("LSTM", (2, 4, 3), 6, given="c", input_forget=1, layout=1, direction="reverse")
    add("GRU", (4, 3, 5), 7, lengths=[1, 4, 3], **both)
    add("GRU", (3, 2, 5), 4, given="", direction="reverse")
    add("GRU", (2, 3, 5), 10, linear_before_reset=1, layout=1, **both)
    add(
        "RNN",
        (4, 1, 2),
        5,
        activations=["LeakyRelu", "ScaledTanh"],
        activation_alpha=[0.25, 1.5],
        activation_beta=[0.5],
        functions=[[lambda x: np.maximum(x, x / 4)] * 2, [lambda x: 1.5 * np.tanh(x / 2)] * 2],
        **both,
    )
    assert recurrences(model.compile("gfx942")) == 6
    model.check(BOUND)


def test_teams_of_blocks(model):
    model.expect(*layer(model, "LSTM", sequence(model, 4, 3, 5), 203, direction="bidirectional"))
    # More rows than there are teams for, and more weights than a team can hold.
    model.expect(*layer(model, "RNN", sequence(model, 2, 709, 2), 44))
    model.expect(*layer(model, "GRU", sequence(model, 2, 3, 2), 1300, linear_before_reset=1))
    model.compile("gfx1100")
    model.check(BOUND)


@pytest.mark.parametrize(
    ("target", "kind", "units", "options"),
    [("gfx942", "LSTM", 150, {}), ("gfx1100", "GRU", 37, {"linear_before_reset": 1})],
)
def test_stacked_layers_share_a_launch(model, target, kind, units, options):
    x = normal(5, 5, 3)
    x[1, 1, 0], x[0, 2, 1] = np.nan, np.inf
    y = model.input(x), x
    for _ in range(3):
        y = squeezed(model, layer(model, kind, y, units, **options))
    assert np.isnan(y[1][2, 1]).all()
    assert np.isfinite(y[1][:, 2]).all()
    model.expect(*y)
    assert recurrences(model.compile(target, FORCE)) == 1
    model.check(BOUND)


def test_unrolled_steps_are_rolled(model):
    """An LSTM cell as frameworks export one, with a projection of each step's output."""
    steps, rows, width, units = 6, 3, 5, 7
    (source, x), (h_name, h), (c_name, c) = (
        sequence(model, *shape) for shape in ((steps, rows, width), (rows, units), (rows, units))
    )
    w, bias, out = small(4 * units, width + units), normal(4 * units), small(units, 2)
    w_name, bias_name, out_name = (model.weight(values) for values in (w, bias, out))
    names, outputs = [], []
    for t in range(steps):
        x_name = model.op("Gather", source, model.weight(np.int64(t)))
        joined = model.op("Concat", h_name, x_name, axis=1)
        sums = model.op("Gemm", joined, w_name, bias_name, transB=1)
        i, f, g, o = (
            model.op(
                "Tanh" if n == 2 else "Sigmoid",
                model.op(
                    "Slice", sums, *(model.weight([v]) for v in (n * units, (n + 1) * units, 1))
                ),
            )
            for n in range(4)
        )
        c_name = model.op("Add", model.op("Mul", f, c_name), model.op("Mul", i, g))
        h_name = model.op("Mul", o, model.op("Tanh", c_name))
        names.append(model.op("MatMul", h_name, out_name))

        i, f, g, o = np.split(np.hstack([h, x[t]]) @ w.T + bias, 4, 1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        outputs.append(h @ out)
    model.expect(model.op("Concat", *names, axis=1), np.hstack(outputs))
    model.expect(c_name, c)
    kernels = model.compile("gfx942")
    assert recurrences(kernels) == 1
    assert len(kernels) < steps
    model.check(BOUND)

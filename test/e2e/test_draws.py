"""The random operators. Their numbers are fixed from load, so no test here fails by chance."""

import itertools
import math

import numpy as np
import onnx
import pytest

from rocm_graph import compile, inspect, load

SIDE = 256
# An ideal generator passes this many standard errors once in 16,000 tries.
LIMIT = 4


@pytest.fixture
def save(tools, tmp_path):
    def write(text):
        header = '<ir_version: 10, opset_import: ["": 22, "local": 1]>'
        onnx.save(onnx.parser.parse_model(header + text), tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return write


def build(source):
    compile(source, source.with_suffix(".rxp"), target="gfx942")
    return source.with_suffix(".rxp")


def assert_uniform(fractions):
    """By Kolmogorov's test, at the 0.1% level."""
    ordered = np.sort(fractions, axis=None)
    gap = np.abs(ordered - (np.arange(ordered.size) + 0.5) / ordered.size).max()
    assert gap * math.sqrt(ordered.size) < 1.95


def assert_unrelated(a, b):
    for power in 1, 2:
        x, y = ((v - v.mean()).ravel() ** power for v in (a, b))
        assert abs(np.corrcoef(x, y)[0, 1]) * math.sqrt(x.size) < LIMIT


def normal_cdf(x):
    return (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def test_floats_follow_their_distributions(save, rocm_graph):
    shape = f"[{SIDE}, {SIDE}]"
    source = save(f"""g (int32{shape} x) => (
        float{shape} n, float{shape} m, double{shape} d, float{shape} u, double{shape} v,
        float16{shape} h) {{
      n = RandomNormal<shape = {shape}, seed = 5.0>()
      m = RandomNormalLike<dtype = 1, mean = 3.0, scale = 0.5, seed = 5.0>(x)
      d = RandomNormalLike<dtype = 11>(x)
      u = RandomUniform<shape = {shape}, low = -2.0, high = 6.0>()
      v = RandomUniformLike(d)
      h = RandomUniformLike<dtype = 10, low = 1.0001, high = 1.0039>(x)
    }}""")
    package, x = build(source), np.zeros((SIDE, SIDE), np.int32)
    model = load(package, emulate=True)
    runs = [model(x) for _ in range(2)]
    samples = []
    for n, m, d, u, v, h in runs:
        samples += [normal_cdf(n), normal_cdf((m - 3) * 2), normal_cdf(d), (u + 2) / 8, v]
        assert set(h.flat) == {1 + step / 1024 for step in (1, 2, 3)}
        assert (v.astype(np.float32) != v).mean() > 0.99
    for sample in samples:
        assert_uniform(sample)
        assert_unrelated(sample[1:], sample[:-1])
        assert_unrelated(sample[:, 1:], sample[:, :-1])
        assert_unrelated(*(side[np.triu_indices(SIDE, 1)] for side in (sample, sample.T)))
    for pair in itertools.combinations(samples, 2):
        assert_unrelated(*pair)

    again = load(package, emulate=True)
    for run in runs:
        np.testing.assert_equal(again(x), run)
    rocm_graph("verify", source, "--target", "gfx1100", "--emulate")


def test_choices_follow_their_chances(save):
    count = 20000
    source = save(f"""g (float[5, {count}] p, float[2, 4] logits)
        => (int32[5, {count}] b, int32[2, {count}] c) {{
      b = Bernoulli<dtype = 6>(p)
      c = Multinomial<sample_size = {count}>(logits)
    }}""")
    chances = np.float32([0, 0.01, 0.3, 0.999, 1])
    logits = np.float32([[0, -np.inf, 1, -3], [1e8, 1e8, 0, 1e8]])
    b, c = load(build(source), emulate=True)(np.repeat(chances[:, None], count, 1), logits)
    weights = np.exp(logits - logits.max(1, keepdims=True))
    for seen, expected in [
        (b.mean(1), chances),
        ((c[..., None] == np.arange(4)).mean(1), weights / weights.sum(1, keepdims=True)),
    ]:
        assert (abs(seen - expected) <= LIMIT * np.sqrt(expected * (1 - expected) / count)).all()


def test_the_seed_counts_and_noise_fuses(save):
    def draw(seed):
        package = build(
            save(f"""g (float[3, 40, 50] x) => (float[3, 40, 50] y) {{
              noise = RandomNormalLike<seed = {seed}>(x)
              y = Add(x, noise)
            }}""")
        )
        # Only x and y pass through memory, and a few counters.
        assert sum(kernel["bytes"] for kernel in inspect(package)["kernels"]) < 2.2 * 4 * 6000
        return load(package, emulate=True)(np.zeros((3, 40, 50), np.float32))[0]

    assert_unrelated(draw(1.0), draw(1.5))


def test_every_trip_and_call_draws_anew(save, rocm_graph):
    def loop(name, trips, inner="RandomUniform<shape = [2], dtype = 11>()"):
        return f"""{name}_trips = Constant<value = int64 {{{trips}}}>()
          {name} = Loop<body = {name}_body (int64 {name}_i, bool {name}_c)
              => (bool {name}_go, double[] {name}_r) {{
            {name}_go = Identity({name}_c)
            {name}_r = {inner}
          }}>({name}_trips, "")"""

    source = save(f"""g (double[2] x) => (
        double[3, 2] unrolled, double[70, 2] rolled, double[4] a, double[4] b, double[4] mapped) {{
      {loop("unrolled", 3)}
      {loop("rolled", 70)}
      a = local.Twice(x)
      b = local.Twice(x)
      both = SequenceConstruct(x, x)
      each = SequenceMap<body = body (double[2] e) => (double[2] r) {{
        r = RandomUniformLike(e)
      }}>(both)
      mapped = ConcatFromSequence<axis = 0>(each)
    }}
    <domain: "local", opset_import: ["": 22]> Once (x) => (y) {{ y = RandomUniformLike(x) }}
    <domain: "local", opset_import: ["": 22, "local": 1]> Twice (x) => (y) {{
      first = local.Once(x)
      second = local.Once(x)
      y = Concat<axis = 0>(first, second)
    }}""")
    model = load(build(source), emulate=True)
    numbers = np.concatenate([*model(np.zeros(2)), *model(np.zeros(2))], axis=None)
    assert len(set(numbers)) == numbers.size == 2 * (6 + 140 + 12)
    rocm_graph("verify", source, "--target", "gfx942", "--emulate")


def test_padding_does_not_change_the_numbers(save, rocm_graph):
    source = save("""g (float[n, m] x) => (float[n, m] y, float[n, m] b, int32[n, 3] c) {
      y = RandomNormalLike(x)
      b = Bernoulli(x)
      c = Multinomial<sample_size = 3>(x)
    }""")
    ranges = "--dim", "n=1..3", "--dim", "m=2..9"
    for mode in "--ir-only", "--emulate":
        rocm_graph("verify", source, *ranges, "--target", "gfx942", mode)


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("RandomNormalLike(i)", "must be a float"),
        ("RandomNormal<shape = [-1]>()", "negative"),
        ("RandomUniformLike<low = 2.0>(x)", "must be in order"),
        ("Multinomial(x)", "must be a matrix"),
    ],
)
def test_refusals(save, rocm_graph, node, cause):
    source = save(f"g (float[3] x, int32[3] i) => (float[3] y) {{ y = {node} }}")
    assert cause in rocm_graph("verify", source, "--ir-only", expect=2).stderr

"""A tiny decoder generates on the emulator, and ONNX Runtime says what each step should give."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from text_models import normal

from rocm_graph import Error, load
from rocm_graph._session import Allocation, Session, pointers

HIDDEN, HEADS, GROUPS, DEPTH, CAPACITY = 128, 4, 2, 32, 300
PORTS = f"""
decoder (float[batch, sequence, {HIDDEN}] x, bool[batch, total] mask,
         float[batch, {GROUPS}, past, {DEPTH}] past_keys,
         float[batch, {GROUPS}, past, {DEPTH}] past_values)
  => (float[?, ?, ?] y, float[?, ?, ?, ?] keys, float[?, ?, ?, ?] values)"""
# As PyTorch exports a Llama layer.
LAYER = """{
  normed = RMSNormalization(x, gain)
  q0 = MatMul(normed, wq)  q1 = Reshape(q0, heads)  q = Transpose<perm = [0, 2, 1, 3]>(q1)
  k0 = MatMul(normed, wk)  k1 = Reshape(k0, heads)  k2 = Transpose<perm = [0, 2, 1, 3]>(k1)
  v0 = MatMul(normed, wv)  v1 = Reshape(v0, heads)  v = Transpose<perm = [0, 2, 1, 3]>(v1)
  k = Mul(k2, v)
  keys = Concat<axis = 2>(past_keys, k)
  values = Concat<axis = 2>(past_values, v)
  old = Shape<start = 2, end = 3>(past_keys)  start = Squeeze(old)
  all = Shape<start = 2, end = 3>(keys)  end = Squeeze(all)
  rows = Range(start, end, one)  column = Unsqueeze(rows, second)
  positions = Range(zero, end, one)
  causal = LessOrEqual(positions, column)
  wide = Unsqueeze(mask, middle)
  visible = And(wide, causal)
  attended = Attention(q, keys, values, visible)
  y0 = Transpose<perm = [0, 2, 1, 3]>(attended)  y1 = Reshape(y0, merged)
  y = Add(x, y1)
}"""
RANGES = ["--dim", f"past=0..{CAPACITY}", "--dim", f"total=1..{CAPACITY}"]


@pytest.fixture
def decoder(tmp_path):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 23]>{PORTS}{LAYER}')
    constants = {"heads": [0, 0, -1, DEPTH], "merged": [0, 0, -1], "middle": [1, 2]}
    constants |= {"zero": 0, "one": 1, "second": [1], "gain": normal(HIDDEN)}
    for seed, (name, heads) in enumerate({"wq": HEADS, "wk": GROUPS, "wv": GROUPS}.items()):
        constants[name] = normal(HIDDEN, heads * DEPTH, seed=seed) / 12
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    onnx.save(model, tmp_path / "decoder.onnx")
    return tmp_path / "decoder.onnx"


class Generation:
    """Each cache is uploaded once, full of `junk`, and from then on only kernels touch it."""

    def __init__(self, package, target, batch, junk):
        self.session, self.batch, self.past = Session(package, 0, target), batch, 0
        self.room = (batch, GROUPS, CAPACITY, DEPTH)
        self.caches = [self.upload(np.full(self.room, junk, np.float32)) for _ in range(2)]

    def upload(self, array):
        session, buffer = self.session, Allocation(self.session, array.nbytes)
        session.api.rocm_graph_upload(
            session.handle, 0, buffer.address, array.ctypes.data, array.nbytes
        )
        return buffer

    def download(self, buffer, shape):
        session, array = self.session, np.empty(shape, np.float32)
        session.api.rocm_graph_download(
            session.handle, 0, array.ctypes.data, buffer.address, array.nbytes
        )
        return array

    def step(self, x, mask):
        cache = ("float32", (self.batch, GROUPS, self.past, DEPTH))
        binding = self.session.bind((("float32", x.shape), ("bool", mask.shape), cache, cache))
        inputs, outputs = [self.upload(x), self.upload(mask)], [self.upload(x)]
        addresses = ([one.address for one in own + self.caches] for own in (inputs, outputs))
        self.session.run(0, binding, *map(pointers, addresses))
        self.session.wait(0)
        self.past += x.shape[1]
        return [
            self.download(outputs[0], x.shape),
            *(self.download(cache, self.room) for cache in self.caches),
        ]


def test_generation_in_place(rocm_graph, decoder):
    target, batch = "gfx942", 2
    package = decoder.with_suffix(".rxp")
    sizes = [*RANGES, "--dim", "batch=2..3", "--dim", "sequence=1..140", "--buckets", "2"]
    rocm_graph("compile", decoder, *sizes, "--cache-in-place", "--target", target, "-o", package)
    oracle = onnxruntime.InferenceSession(decoder)
    runs = [Generation(package, target, batch, junk) for junk in (np.nan, 1e30)]
    caches = [np.zeros((batch, GROUPS, 0, DEPTH), np.float32)] * 2
    masks = np.arange(CAPACITY + 1) % np.arange(7, 7 + batch)[:, None] != 3
    for seed, length in enumerate([1, 5, 1, 1, 139, 1, 70, 81, 1]):
        x, total = normal(batch, length, HIDDEN, seed=seed), caches[0].shape[2] + length
        mask = masks[:, :total].copy()
        feeds = dict(
            zip(["x", "mask", "past_keys", "past_values"], [x, mask, *caches], strict=True)
        )
        y, *caches = oracle.run(None, feeds)
        first, second = (run.step(x, mask) for run in runs)
        np.testing.assert_allclose(first[0], y, rtol=1e-5, atol=1e-5)
        np.testing.assert_array_equal(first[0], second[0])
        for held, expected in zip(first[1:], caches, strict=True):
            np.testing.assert_allclose(held[:, :, :total], expected, rtol=1e-5, atol=1e-5)
            assert np.isnan(held[:, :, total:]).all()
    with pytest.raises(Error, match=r"total|room"):
        runs[0].step(x, masks)


def test_a_step_takes_few_launches_and_none_depends_on_the_length(rocm_graph, decoder):
    package = decoder.with_suffix(".rxp")
    sizes = [*RANGES, "--dim", "batch=1", "--dim", "sequence=1", "--cache-in-place"]
    flags = ["--target", "gfx942", "--emit-dir", decoder.parent]
    rocm_graph("compile", decoder, *sizes, *flags, "-o", package)
    kernels = json.loads(rocm_graph("inspect", package, "--json").stdout)["kernels"]
    # The norm with the projections, the mask, and attention, which stores the new rows.
    assert [kernel["label"] for kernel in kernels] == ["gemv", "reduce", "attention"]
    text = "".join(path.read_text() for path in decoder.parent.glob("*.hip"))
    assert "const I64 size0 = loadOne" in text
    assert "I64 size0) {" not in text


@pytest.mark.parametrize("flags", [[], ["--cache-in-place"]])
def test_verify(rocm_graph, decoder, flags):
    sizes = [*RANGES, "--dim", "batch=1", "--dim", "sequence=1", "--at=past=40", "--at=total=41"]
    assert "1 passed" in rocm_graph("verify", decoder, *sizes, *flags, "--target", "gfx942").stdout


def test_group_query_attention(rocm_graph, tmp_path):
    cache = "float[2, 2, past, 16]"
    text = f"""<ir_version: 8, opset_import: ["": 18, "com.microsoft": 1]>
    g (float[2, sequence, 64] q, float[2, sequence, 32] k, float[2, sequence, 32] v,
       {cache} past_keys, {cache} past_values, int32[2] last, bool[total] mask)
      => (float[?, ?, ?] y, float[?, ?, ?, ?] keys, float[?, ?, ?, ?] values) {{
      size = Shape(mask)  count = Cast<to = 6>(size)
      y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(
          q, k, v, past_keys, past_values, last, count)
    }}"""
    source, package = tmp_path / "model.onnx", tmp_path / "model.rxp"
    onnx.save(onnx.parser.parse_model(text), source)
    sizes = ["--dim=past=0..40", "--dim=sequence=1", "--dim=total=past+sequence"]
    rocm_graph("compile", source, *sizes, "--cache-in-place", "--target", "gfx942", "-o", package)
    feeds = {"q": normal(2, 1, 64), "k": normal(2, 1, 32), "v": normal(2, 1, 32, seed=1)}
    feeds |= {"past_keys": normal(2, 2, 9, 16), "past_values": normal(2, 2, 9, 16, seed=1)}
    feeds |= {"last": np.int32([9, 9]), "mask": np.ones(10, bool)}
    model = load(package, emulate=True)
    expected = onnxruntime.InferenceSession(source).run(None, feeds)
    for actual, wanted in zip(model(**feeds), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5)
    with pytest.raises(Error, match="out of range"):
        model(**feeds | {"last": np.int32([9, 7])})


def test_a_cache_needs_a_range(rocm_graph, decoder):
    sizes = ["--dim=past=4", "--dim=total=5", "--dim=batch=1", "--dim=sequence=1"]
    flags = ["--cache-in-place", "--target", "gfx942", "-o", decoder.with_suffix(".rxp")]
    assert "found no output" in rocm_graph("compile", decoder, *sizes, *flags, expect=2).stderr

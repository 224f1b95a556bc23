"""Sizes that depend on data, and the operators downstream of them."""

import re

import numpy as np
from text_models import normal, text_model  # noqa: F401

# ruff: noqa: F811

NUMBERS = {"zero": [0], "one": [1], "two": [2], "minus": [-1], "far": [2**63 - 1], "last": -1}


def of_rows(text_model, lines, *flags, **constants):
    """`r` and `q` are some rows of `x`. Every name that starts with `y` is an output."""
    outputs = ", ".join(dict.fromkeys(re.findall(r"\by\w*", lines)))
    return text_model(
        f"""g (float[7, 4] x, bool[1, 7] keep, bool[1, 7] also) => ({outputs}) {{
          k = Squeeze(keep)  r = Compress<axis = 0>(x, k)
          l = Squeeze(also)  q = Compress<axis = 0>(x, l)
          {lines}
        }}""",
        *flags,
        **NUMBERS,
        **constants,
    )


def rows(keep, also="0110100"):
    """Inputs for `of_rows`. The rows that neither picks are NaN, so padding shows if it is read."""
    keep, also = (np.array([[digit == "1" for digit in digits]]) for digits in (keep, also))
    return [np.where((keep | also).T, normal(7, 4), np.float32("nan")), keep, also]


NONE, ONE, THREE, ALL = (rows(keep) for keep in ("0000000", "0001000", "0101010", "1111111"))


def test_selections(text_model):
    model = text_model(
        """g (float[3, 5] x, int64[40] ids) => (at, places, picked, flat, u, first, inverse, counts,
              v, first_v, inverse_v, counts_v) {
          positive = Greater(x, nought)
          at = NonZero(positive)
          places = Transpose(at)
          picked = GatherND(x, places)
          flags = Reshape(positive, minus)
          flat = Compress(x, flags)
          u, first, inverse, counts = Unique(ids)
          large = Greater(ids, three)
          some = Compress(ids, large)
          v, first_v, inverse_v, counts_v = Unique<sorted = 0>(some)
        }""",
        nought=0.0,
        minus=[-1],
        three=3,
    )
    ids = np.random.default_rng(0).integers(-3, 9, 40)
    model.check(*([normal(3, 5) + shift, ids + shift] for shift in (0, -9, 9)))
    model.compile("gfx1100")


def test_unique_rows(text_model):
    model = text_model(
        """g (int64[2, 30, 2] x) => (a, b, c, d, e, f, g, h) {
          a, b, c, d = Unique<axis = 1>(x)
          e, f, g, h = Unique<axis = 1, sorted = 0>(x)
        }"""
    )
    model.check([np.random.default_rng(0).integers(-1, 1, (2, 30, 2))])


def test_reductions_and_products_skip_the_padding(text_model):
    lines = """
      y_sum = ReduceSum(r, zero)  y_mean = ReduceMean(r)  y_max = ReduceMax(r, zero)
      y_rows = ReduceMean(r, one)  y_arg = ArgMin<select_last_index = 1>(r)
      y_soft = Softmax<axis = 0>(r)  axis = Squeeze(zero)  y_run = CumSum(r, axis)
      y_gram = Gemm<transA = 1>(r, r)  y_pairs = Gemm<transB = 1>(r, q)  y_layer = MatMul(r, w)
      y_norm = LayerNormalization(r, gain)  y_last = Gather(r, last)"""
    of_rows(text_model, lines, w=normal(4, 3), gain=normal(4)).check(ONE, THREE, ALL)


def test_layouts(text_model):
    lines = """
      t = Transpose(r)  y_flat = Reshape(t, minus)  y_halves = Reshape(r, halves)
      y_joined = Concat<axis = 0>(r, x, q)  y_beside = Concat<axis = 1>(r, r)
      y_shape = Shape(t)  y_size = Size(r)  y_like = ConstantOfShape(y_shape)
      y_tail = Slice(r, one, far, zero)  y_end = Slice(r, minus, far, zero)
      y_back = Slice(r, minus, before, zero, backward)  y_tiled = Tile(r, twice)
      y_padded = Pad(r, pads, fill)  y_same = Reshape(r, y_shape)"""
    constants = {"halves": [-1, 2], "before": [-9], "backward": [-2], "twice": [2, 2]}
    of_rows(text_model, lines, **constants, pads=[1, 0, 2, 1], fill=5.0).check(ONE, THREE, ALL)


def test_nothing_selected(text_model):
    lines = """
      y_sum = ReduceSum(r, zero)  y_turned = Transpose(r)  y_joined = Concat<axis = 0>(r, q)
      y_flat = Reshape(r, minus)  y_tail = Slice(r, one, far, zero)"""
    of_rows(text_model, lines).check(NONE)


def test_two_sizes_broadcast_or_fail(text_model):
    model = of_rows(text_model, "y = Add(r, q)  y_fixed = Mul(r, w)", w=normal(3, 1))
    model.check(ONE, THREE, rows("0101010", "0000001"))
    model.compile()
    x, keep, also = ALL
    said = model.run(expect=2, x=x, keep=keep, also=also)
    nodes = said.partition("one of these nodes: ")[2].partition(";")[0].split(", ")
    assert "y_fixed" in nodes
    assert len(nodes) == len(set(nodes))


def test_the_best_of_what_passes_a_threshold(text_model):
    lines = """
      count = Shape<end = 1>(r)  wanted = Min(count, two)
      y_top, y_at = TopK<axis = 0>(r, wanted)  y_low, y_low_at = TopK<axis = 0, largest = 0>(r, one)
      found = NonZero(k)  places = Transpose(found)  negated = Neg(r)
      y_put = ScatterND(x, places, negated)"""
    of_rows(text_model, lines).check(ONE, THREE, ALL)


def test_tuples_index_the_true_shape(text_model):
    lines = """
      y_corners = GatherND(r, corners)  y_set = ScatterND(r, corners, values)
      positive = Greater(r, nought)  found = NonZero(positive)  places = Transpose(found)
      picked = GatherND(r, places)  y_doubled = ScatterND<reduction = "add">(r, places, picked)"""
    model = of_rows(text_model, lines, corners=[[-1, 0], [1, -1]], values=[7.0, 8.0], nought=0.0)
    model.check(THREE, ALL)
    model.compile()
    x, keep, also = ONE
    assert "index is out of range" in model.run(expect=2, x=x, keep=keep, also=also)


def test_boxes_that_survive_suppression(text_model):
    text = """g (float[2, 150, 4] boxes, float[2, 3, 150] scores) => (kept, corners) {{
      kept = NonMaxSuppression<center_point_box = {}>(boxes, scores, most, overlap, least)
      index = Gather<axis = 1>(kept, two)
      corners = Gather<axis = 1>(boxes, index)
    }}"""
    boxes, scores = np.abs(normal(2, 150, 4)), normal(2, 3, 150)
    for centred, most in ((0, 5), (1, 2**63 - 1)):
        model = text_model(text.format(centred), most=[most], overlap=[0.1], least=[0.5], two=2)
        model.check([boxes, scores], [boxes, scores - 2], [boxes, scores - 9])


def test_a_predicted_length(text_model):
    """A voice: each sound lasts a predicted number of frames, which are then convolved."""
    model = text_model(
        """g (float[1, 3, 5] sounds, float[1, 1, 5] durations) => (audio, coarse) {
          whole = Ceil(durations)
          total = ReduceSum<keepdims = 0>(whole)
          length = Cast<to = 7>(total)
          frames = Range(origin, length, step)
          inside = Less(frames, length)
          flags = Cast<to = 1>(inside)
          mask = Unsqueeze(flags, front)
          shape = Shape(mask)
          count = Gather(shape, second)
          limit = Cast<to = 1>(count)
          times = Range(start, limit, tick)
          ends = CumSum(whole, second)
          column = Reshape(ends, tall)
          before = Less(times, column)
          ones = Cast<to = 1>(before)
          list = Unsqueeze(count, zero)
          wanted = Concat<axis = 0>(lead, list)
          steps = Reshape(ones, wanted)
          padded = Pad(steps, pads)
          shifted = Slice(padded, zero, minus, one)
          path = Sub(steps, shifted)
          spread = MatMul(sounds, path)
          wide = Expand(mask, shape)
          z = Mul(spread, wide)
          hidden = Conv<pads = [2, 2], dilations = [2]>(z, w, bias)
          sum = Add(hidden, z)
          up = ConvTranspose<strides = [4], pads = [2, 2]>(sum, v, bias)
          active = LeakyRelu(up)
          audio = Conv<pads = [1, 1]>(active, w, bias)
          coarse = Conv<pads = [1, 1], strides = [3]>(active, w)
        }""",
        "--bound",
        "frames=20",
        **NUMBERS,
        origin=0,
        step=1,
        second=2,
        start=0.0,
        tick=1.0,
        front=[0, 1],
        tall=[5, 1],
        lead=[1, 5],
        pads=[0, 1, 0, 0, 0, 0],
        w=normal(3, 3, 3) / 3,
        v=normal(3, 3, 8) / 3,
        bias=normal(3),
    )
    sounds, durations = normal(1, 3, 5), np.float32([[[0.5, 2, 0, 1.5, 1]]])
    model.check([sounds, durations], [sounds, np.full_like(durations, 4)])
    model.compile()
    error = model.run(expect=2, sounds=sounds, durations=durations + 3)
    assert "'frames' is 21, past its bound of 20" in error


def test_sizes_computed_from_inputs(text_model):
    model = text_model(
        """g (float[6, 2] x, int64[1, 2] numbers, float[1, 1] top) => (cut, tiled, ramp, down) {
          both = Reshape(numbers, two)
          from, to = Split<num_outputs = 2>(both)
          cut = Slice(x, from, to, zero)
          repeats = Abs(both)
          tiled = Tile(x, repeats)
          limit = Squeeze(top)
          ramp = Range(start, limit, tick)
          high = Squeeze(to)
          down = Range(high, last, stride)
        }""",
        *("--bound", "tiled=5", "--bound", "ramp=9", "--bound", "down=4"),
        **NUMBERS,
        start=0.5,
        tick=0.25,
        stride=-2,
    )
    runs = (([1, 4], 2.6), ([-2, 5], 0.0), ([3, -3], 1.0))
    model.check(*([normal(6, 2), [pair], np.float32([[top]])] for pair, top in runs))

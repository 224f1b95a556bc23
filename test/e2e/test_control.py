"""If, Loop and Scan that run at run time, and sequences."""

import numpy as np
from text_models import normal, text_model  # noqa: F401

# ruff: noqa: F811


def test_a_branch_that_is_not_taken_does_not_fault(text_model):
    model = text_model(
        """g (float[5, 3] x, int64[2] at) => (float[2, 3] y, float[5, 3] z) {
          last = ReduceMax<keepdims = 0>(at)
          fits = Less(last, five)
          scaled = MatMul(x, w)
          y = If(fits)<then_branch = a () => (float[2, 3] picked) { picked = Gather(scaled, at) },
                       else_branch = b () => (float[2, 3] rest) { rest = Gather(table, outside) }>
          z = Add(scaled, x)
        }""",
        five=5,
        w=normal(3, 3),
        table=normal(4, 3),
        outside=[1, 3],
    )
    model.check([normal(5, 3), [4, 0]], [normal(5, 3), [99, 0]])


def test_work_on_weights_in_a_branch_does_not_fault_at_load(text_model):
    model = text_model(
        """g (float[2, 3] x, bool c) => (float[2, 3] y) {
          y = If(c)<then_branch = a () => (float[2, 3] kept) { kept = Identity(x) },
                    else_branch = b () => (float[2, 3] bad) { bad = Gather(table, outside) }>
        }""",
        table=normal(4, 3),
        outside=[1, 9],
    )
    model.compile()
    np.testing.assert_array_equal(model.run(x=normal(2, 3), c=True)["y"], normal(2, 3))
    assert "index is out of range" in model.run(expect=2, x=normal(2, 3), c=False)


def test_branches_of_different_shapes(text_model):
    model = text_model(
        """g (float[4, 3] x) => (float[?, ?] y, float sum) {
          total = ReduceSum<keepdims = 0>(x)
          c = Greater(total, zero)
          y = If(c)<then_branch = a () => (float[3, 4] turned) { turned = Transpose(x) },
                    else_branch = b () => (float[4, 3] same) { same = Exp(x) }>
          sum = ReduceMean<keepdims = 0>(y)
        }""",
        zero=0.0,
    )
    model.check([normal(4, 3) + 3], [normal(4, 3) - 3])


def test_a_long_loop_is_not_unrolled(text_model):
    model = text_model(
        """g (float[3] h0, float[101, 3] xs) => (float[3] h, float[3] kept, float[101, 3] all) {
          h, kept, all = Loop(trips, yes, h0, h0)<body = b (int64 i, bool c, float[3] state,
                float[3] same) => (bool c2, float[3] next, float[3] same2, float[3] row) {
            c2 = Identity(c)
            same2 = Identity(same)
            start = Unsqueeze(i, zero)
            end = Add(start, one)
            x = Slice(xs, start, end, zero)
            flat = Reshape(x, three)
            mixed = MatMul(state, w)
            sum = Add(mixed, flat)
            next = Tanh(sum)
            row = Neg(next)
          }>
        }""",
        trips=101,
        yes=True,
        zero=[0],
        one=[1],
        three=[3],
        w=normal(3, 3) / 3,
    )
    model.check([normal(3), normal(101, 3)], target="gfx1100")
    assert len(model.compile("gfx1100")) <= 10


def test_a_long_loop_over_lists_is_not_unrolled(text_model):
    model = text_model(
        """g (float[2] h0, float[2, 90] xs) => (float[2] h, float[2, 91] beside, float[182] flat) {
          columns = SplitToSequence<axis = 1, keepdims = 0>(xs)
          trips = SequenceLength(columns)
          first = SequenceConstruct(h0)
          h, all = Loop(trips, "", h0, first)<body = b (int64 i, bool c, float[2] state,
                seq(float[2]) list) => (bool c2, float[2] next, seq(float[2]) longer) {
            c2 = Identity(c)
            x = SequenceAt(columns, i)
            sum = Add(state, x)
            next = Tanh(sum)
            longer = SequenceInsert(list, next)
          }>
          beside = ConcatFromSequence<axis = 1, new_axis = 1>(all)
          flat = ConcatFromSequence<axis = 0>(all)
        }"""
    )
    model.check([normal(2), normal(2, 90)])
    assert len(model.compile()) <= 10


COLLATZ = """g (int64[1, 1] from) => (int64 last, int64[?] path, int64 peak) {
  n0 = Squeeze(from)
  starts = Greater(n0, one)
  last, path = Loop("", starts, n0)<body = b (int64 i, bool c, int64 n)
        => (bool more, int64 next, int64 row) {
    rest = Mod(n, two)
    odd = Equal(rest, one)
    next = If(odd)<
      then_branch = t () => (int64 up) { triple = Gather(triples, n)  up = Add(triple, one) },
      else_branch = e () => (int64 down) { down = Div(n, two) }>
    more = Greater(next, one)
    row = Identity(n)
  }>
  peak = ReduceSum<keepdims = 0>(path)
}"""


def test_a_loop_runs_until_its_condition_fails(text_model):
    model = text_model(COLLATZ, "--bound", "path=16", one=1, two=2, triples=3 * np.arange(20))
    model.check([[[7]]], [[[6]]], [[[2]]])
    model.compile()
    assert model.run(**{"from": [[1]]})["path"].shape == (0,)
    assert "'path' is 17, past its bound of 16" in model.run(expect=2, **{"from": [[9]]})


def test_a_state_grows_up_to_its_bound(text_model):
    model = text_model(
        """g (int64[1, 2] prompt) => (int64[1, ?] tokens) {
          tokens = Loop(most, yes, prompt)<body = b (int64 i, bool c, int64[1, ?] so_far)
                => (bool more, int64[1, ?] longer) {
            embedded = Gather(table, so_far)
            context = ReduceMean<keepdims = 0>(embedded, one)
            final = Gather<axis = 1>(embedded, last)
            both = Add(context, final)
            logits = MatMul(both, head)
            token = ArgMax<axis = 1>(logits)
            longer = Concat<axis = 1>(so_far, token)
            scalar = Squeeze(token)
            more = Greater(scalar, stop)
          }>
        }""",
        "--bound",
        "tokens=9",
        most=7,
        yes=True,
        one=[1],
        last=-1,
        stop=1,
        table=normal(7, 4),
        head=normal(4, 7),
    )
    model.check(*([[[first, 6 - first]]] for first in range(4)))


def test_a_loop_that_a_bound_keeps_from_ending_fails(text_model):
    model = text_model(
        """g (float[1] x, int64 wanted) => (y) { y = local.Grow(x, wanted) }
        <domain: "local", opset_import: ["": 18]>
        Grow (x, wanted) => (grown) {
          grown = Loop("", "", x)<body = b (i, c, so_far) => (more, longer) {
            longer = Concat<axis = 0>(so_far, x)
            length = Size(longer)
            more = Less(length, wanted)
          }>
        }""",
        "--bound",
        "grown=4",
    )
    model.compile()
    np.testing.assert_array_equal(model.run(x=np.float32([2]), wanted=3)["y"], [2, 2, 2])
    assert "one of these nodes: y" in model.run(expect=2, x=np.float32([2]), wanted=5)


def test_nested_loops_with_counts_from_data(text_model):
    model = text_model(
        """g (int64[1, 1] count, float[2] x) => (float[2] y) {
          trips = Squeeze(count)
          y = Loop(trips, "", x)<body = outer (int64 i, bool c, float[2] a) => (c2, a2) {
            c2 = Identity(c)
            a2 = Loop(i, "", a)<body = inner (int64 j, bool d, float[2] b) => (d2, b2) {
              d2 = Identity(d)
              step = Cast<to = 1>(j)
              half = Mul(b, factor)
              b2 = Add(half, step)
            }>
          }>
        }""",
        factor=0.5,
    )
    model.check(*([[[count]], normal(2)] for count in (0, 3, 4)))


def test_scans_along_any_axis_in_either_direction(text_model):
    text = """g (float[3] s0, float[3, {0}] x, bool[{0}] flags) => (s, y, z) {{
      {1}
      s, y, z = Scan(s0, xs, fs)<num_scan_inputs = 2, scan_input_axes = [1, 0],
          scan_input_directions = [1, 0], scan_output_axes = [-1, 0],
          scan_output_directions = [1, 0],
          body = b (float[3] state, float[3] row, bool f) => (next, out, g) {{
        sum = Add(state, row)
        next = Where(f, row, sum)
        out = Abs(next)
        g = Not(f)
      }}>
    }}"""
    whole = "xs = Identity(x)  fs = Identity(flags)"
    some = "xs = Compress<axis = 1>(x, flags)  fs = Compress(flags, flags)"
    for length, operands in ((4, whole), (70, whole), (9, some)):
        inputs = [normal(3), normal(3, length), normal(length) > -0.3]
        text_model(text.format(length, operands)).check(inputs)


def test_sequences(text_model):
    model = text_model(
        """g (seq(float[?]) s, float[2] x, int64[1, 1] at)
              => (seq(float[?]) mapped, float[?] joined, float[2] picked, int64 count) {
          longer = SequenceInsert(s, x, first)
          shorter = SequenceErase(longer)
          mapped = SequenceMap(shorter, x)<body = b (float[?] e, float[2] all)
                => (float[?] scaled) {
            total = ReduceSum(all)
            scaled = Mul(e, total)
          }>
          joined = ConcatFromSequence<axis = 0>(mapped)
          negated = Neg(x)
          pair = SequenceConstruct(x, negated)
          position = Squeeze(at)
          picked = SequenceAt(pair, position)
          count = SequenceLength(longer)
        }""",
        first=0,
    )
    model.check([(normal(3), normal(1), normal(4)), normal(2), [[-1]]])


def test_a_long_sequence_cannot_shrink_in_a_rolled_loop(text_model, rocm_graph):
    model = text_model(
        """g (float[257, 3] x, int64 trips) => (float[?, 3] y) {
          parts = SplitToSequence(x)
          left = Loop(trips, , parts)<body = b (int64 i, bool goes, seq(float[1, 3]) all)
                => (bool goes, seq(float[1, 3]) fewer) {
            fewer = SequenceErase(all)
          }>
          y = ConcatFromSequence<axis = 0>(left)
        }"""
    )
    done = rocm_graph("verify", model.path, "--ir-only", expect=2)
    assert "sequences of 257 and 256 tensors" in done.stderr

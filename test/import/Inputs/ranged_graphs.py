"""Graphs as exporters write them, imported with ranges and at exact sizes."""

import numpy as np
import onnx
from onnx import numpy_helper
from ranged_nodes import compare_ranges

RANDOM = np.random.default_rng(0)
END = 2**63 - 1
CONSTANTS = {"zero": 0, "one": 1, "two": 2, "last": -1, "half": np.float32(0.5)}
CONSTANTS |= {f"v{size}": [size] for size in range(5)} | {"vlast": [-1], "vend": [END]}


def weights(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def graph(ranges, text, opset=23, valid=7, **constants):
    """`valid` is how many of the seven trials, at least, have sizes that suit the model."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(f"{header}\n{text}")
    for name, value in (CONSTANTS | constants).items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model, ranges.split(), valid


def reshapes():
    yield graph(
        "b=1..3 s=0..4",
        """rows (float[b,s,4] x) => (y, flat, sums, soft, best) {
          rows = Reshape(x, to) flat = Gemm(rows, w) shape = Shape(x)
          y = Reshape<allowzero = 1>(flat, shape)
          sums = ReduceMean(flat, v0) soft = Softmax<axis = 0>(flat) best = CumSum(flat, zero) }""",
        to=[-1, 4],
        w=weights(4, 4),
    )
    yield graph(
        "b=1..3 s=1..4",
        """heads (float[b,2,s,3] x) => (y, z, t) {
          tail = Shape<start = 2>(x) to = Concat<axis = 0>(vlast, tail) merged = Reshape(x, to)
          turned = Transpose<perm = [0, 2, 1]>(merged) head = Shape<end = 2>(x)
          back = Concat<axis = 0>(head, v3, vlast) y = Reshape(turned, back)
          z = Flatten<axis = 1>(x) t = ArgMax<axis = 1>(z) }""",
    )
    yield graph(
        "b=0..1 s=1..8",
        "pairs (float[b,s] x) => (y) { y = Reshape(x, to) }",
        to=[0, -1, 2],
        valid=1,
    )
    yield graph(
        "a=1..4 b=1..3",
        """swap (float[a,b] x) => (y, z) {
          s = Shape(x) t = Gather(s, order) y = Reshape(x, t) count = ReduceProd(s)
          z = Reshape(x, count) }""",
        order=[1, 0],
    )
    yield graph(
        "b=1..2 h=1..3 w=1..3",
        """tokens (float[b,2,h,w] x) => (y, z, n) {
          flat = Reshape(x, to) count = Shape<start = 2>(flat) size = Squeeze(count)
          at = Range(zero, size, one) f = Cast<to = 1>(at) y = Add(flat, f)
          t = Transpose<perm = [0, 2, 1]>(y) scores = MatMul(t, y) p = Softmax(scores)
          o = MatMul(p, t)
          first = Slice(o, v0, v1, v1) z = Concat<axis = 1>(first, o)
          n = GroupNormalization<num_groups = 1>(x, g, g) }""",
        to=[0, 2, -1],
        g=weights(2),
    )
    yield graph(
        "t=1..5",
        """relative (float[2,t,t] x) => (y) {
          t = Shape<start = 2>(x) less = Sub(t, v1)
          pads = Concat<axis = 0>(v0, v0, v0, v0, v0, less)
          wide = Pad(x, pads) flat = Reshape(wide, row) front = Concat<axis = 0>(v0, t, v0, v0)
          longer = Pad(flat, front) twice = Mul(t, v2) to = Concat<axis = 0>(v2, t, twice)
          skewed = Reshape(longer, to) y = Slice(skewed, v1, vend, v2) }""",
        row=[2, -1],
    )


def layouts():
    yield graph(
        "s=1..6 p=0..4",
        """joins (float[2,p] past, float[2,s] x) => (y, z, u, v, last_one) {
          y = Concat<axis = 1>(past, x) z = Concat<axis = 1>(w, x, past, w)
          u = Concat<axis = 1>(x, w)
          start = Shape<start = 1>(past) v = Slice(y, start, vend, v1)
          last_one = Gather<axis = 1>(y, last) }""",
        w=weights(2, 2),
    )
    yield graph(
        "s=0..7",
        """cuts (float[s,2] x) => (a, b, c, d, e, f, g) {
          a = Slice(x, v2, v4, v0) b = Slice(x, vlast, far, v0, back)
          c = Slice(x, v1, vlast, v0, v2)
          d, e = Split<num_outputs = 2>(x) f = Tile(x, times) shape = Shape(x)
          g = Tile(w, shape) }""",
        far=[-END],
        back=[-2],
        times=[2, 3],
        w=weights(2, 1),
    )
    yield graph(
        "s=1..6",
        """masks (float[s,s] x) => (y, z, e, top, at) {
          shape = Shape(x) ones = ConstantOfShape<value = float[1] {1}>(shape) y = Trilu(ones, one)
          wide = Expand(half, shape) above = Greater(x, wide) z = Where(above, y, x) e = EyeLike(x)
          size = Shape<end = 1>(x) k = Min(size, v3) top, at = TopK(x, k) }""",
    )
    yield graph(
        "s=2..9",
        """floats (float[s] x) => (y, z) {
          shape = Shape(x) f = Cast<to = 1>(shape) scaled = Mul(f, half) up = Ceil(scaled)
          end = Cast<to = 7>(up) y = Slice(x, v0, end) third = Div(f, three)
          cut = Cast<to = 7>(third)
          rest = Sub(shape, cut) sizes = Concat<axis = 0>(cut, rest)
          z, unused = Split(x, sizes) }""",
        three=np.float32(3),
    )
    yield graph(
        "h=1..6 w=1..2",
        """blocks (float[1,4,h,w] x) => (y, z) {
          y = DepthToSpace<blocksize = 2>(x) z = SpaceToDepth<blocksize = 2>(y) }""",
    )


def indexing():
    yield graph(
        "b=1..3 s=2..5 k=1..2",
        """elements (float[b,s] x, int64[b,k] at, float[b,k] new) => (y, part, z, hard) {
          y = GatherElements<axis = 1>(x, at) part = GatherElements<axis = 0>(x, corner)
          back = Sub(at, one) z = ScatterElements<axis = 1, reduction = "add">(x, back, new)
          hard = Hardmax(x) }""",
        corner=[[0, -1]],
    )
    yield graph("a=1..3 b=0..2", "determinants (float[a,b,2,2] x) => (y) { y = Det(x) }")
    yield graph(
        "a=1..3",
        "repeats (float[a,2] x) => (y) { y = Add(x, w) }",
        w=weights(3, 2),
        valid=2,
    )


def images():
    yield graph(
        "b=1..2 h=3..12 w=5..9",
        """network (float[b,2,h,w] x) => (y, m) {
          c = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, k) n = InstanceNormalization(c, g, g)
          m = MaxPool<kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1>(n)
          skip = AveragePool<kernel_shape = [1, 1], strides = [2, 2]>(x) sum = Add(n, skip)
          same = Conv<auto_pad = "SAME_UPPER", strides = [2, 2]>(sum, k)
          y = GlobalAveragePool(same) }""",
        k=weights(2, 2, 3, 3),
        g=weights(2),
    )
    for mode in ("nearest", "linear", "cubic"):
        for places in ("asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"):
            resize = f'Resize<mode = "{mode}", coordinate_transformation_mode = "{places}">'
            yield graph(
                "h=1..7 w=2..5 u=1..9",
                f"""{mode}_{places} (float[1,1,h,w] x, float[1,1,u,3] like) => (y, z, fixed) {{
                  shape = Shape(like) y = {resize}(x, "", "", shape) z = {resize}(x, "", scales)
                  fixed = {resize}(w, "", "", shape) }}""",
                scales=np.float32([1, 1, 2, 0.7]),
                w=weights(1, 1, 4, 2),
            )


def attention():
    for mask in ("bool", "float"):
        yield graph(
            "b=1..2 s=1..3 p=0..3",
            f"""cached_{mask} (float[b,4,s,2] q, float[b,2,s,2] k, float[b,2,p,2] past,
                               {mask}[b,1,s,"p + s"] mask) => (y, keys, values) {{
              y, keys, values = Attention<is_causal = 1>(q, k, k, mask, past, past) }}""",
        )
    yield graph(
        "s=1..4 t=2..5 m=2..3",
        """short_mask (float[1,1,s,2] q, float[1,1,t,2] k, bool[s,m] mask) => (y, z) {
          y = Attention(q, k, k, mask) z = Attention<left_window_size = 0>(q, k, k) }""",
        opset=25,
        valid=4,
    )
    yield graph(
        "b=1..2 s=1..3 p=0..3",
        """grouped (float[b,s,8] q, float[b,s,4] k, float[b,1,p,4] past, int64[b,"p + s"] mask)
                => (y, keys, values) {
          size = Shape<start = 1>(mask) total = Cast<to = 6>(size) before = Sub(size, v1)
          rows = Shape<end = 1>(mask) each = Expand(before, rows) lengths = Cast<to = 6>(each)
          y, keys, values = com.microsoft.GroupQueryAttention
            <num_heads = 2, kv_num_heads = 1, do_rotary = 1>(
            q, k, k, past, past, lengths, total, table, table) }""",
        table=weights(6, 2),
    )
    yield graph(
        "b=1..2 s=1..3 t=1..3 p=0..2",
        """several (float[b,s,4] q, float[b,t,4] k, float[b,2,p,2] past, int32[b,"p + t"] mask)
                => (y) {
          y = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>(
            q, k, k, "", mask, "", past, past) }""",
    )


def layers():
    for kind, gates in (("RNN", 1), ("GRU", 3), ("LSTM", 4)):
        yield graph(
            "b=1..3 t=1..4",
            f"""{kind.lower()} (float[t,b,2] x, float[2,b,3] h) => (y, state) {{
              y, state = {kind}<hidden_size = 3, direction = "bidirectional">(
                x, w, r, "", "", h) }}""",
            w=weights(2, gates * 3, 2),
            r=weights(2, gates * 3, 3),
        )
    yield graph(
        "b=1..3 s=1..4",
        """quantized (float[b,s,4] x) => (y, z) {
          bytes, scale, offset = DynamicQuantizeLinear(x) y = MatMulInteger(bytes, w, offset)
          z = DequantizeLinear(bytes, scale, offset) }""",
        w=np.int8(weights(4, 3) * 40),
    )
    yield graph(
        "b=1..3 c=2..4",
        "loss (float[b,c] x, int64[b] labels) => (y) { y = SoftmaxCrossEntropyLoss(x, labels) }",
    )


def control():
    yield graph(
        "s=1..6",
        """branches (float[s,2] x) => (y, z) {
          shape = Shape(x) size = Gather(shape, zero) always = Greater(size, zero)
          y = If(always)<then_branch = a () => (p) { p = Neg(x) },
                         else_branch = b () => (q) { q = Squeeze(x, v1) }>
          long = Greater(size, two)
          z = If(long)<then_branch = c () => (r) { r = Gather(x, two) },
                       else_branch = d () => (t) { t = ReduceSum<keepdims = 0>(x, v0) }> }""",
    )
    yield graph(
        "s=1..5 b=1..3",
        """scan (float[s,b] x, float[b] first) => (total, y) {
          total, y = Scan(first, x)<num_scan_inputs = 1, body = b (sum, row) => (next, out) {
            next = Add(sum, row) out = Softmax(next) }> }""",
    )
    yield graph(
        "b=1..3 s=1..4",
        """selected (float[b,s] x) => (y, z) {
          keep = Greater(x, half) at = NonZero(keep) pairs = Transpose(at) y = GatherND(x, pairs)
          twice = Mul(y, y) z = ScatterND(x, pairs, twice) }""",
    )


def cases():
    return [*reshapes(), *layouts(), *indexing(), *images(), *attention(), *layers(), *control()]


def main():
    graphs, faults = cases(), []
    for (model, _, valid), verdict in zip(
        graphs, compare_ranges(case[:2] for case in graphs), strict=True
    ):
        if not verdict.startswith("equal") or int(verdict.split()[1]) < valid:
            faults.append(f"{model.graph.name}: {verdict}")
    assert not faults, "\n".join(faults)


if __name__ == "__main__":
    main()

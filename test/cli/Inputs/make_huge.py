"""Writes models, most with tensors past 2^32 bytes, and stand-ins for clang that plant faults."""

import os
import sys
from pathlib import Path

import onnx

MODELS = {
    "rows": """g (float[1100000, 1024] x, float[1024] w) => (float[1100000, 1024] y) {
      h = Mul(x, w)
      y = Softmax(h)
    }""",
    "product": """g (float[9000000, 32] a, float[32, 128] b) => (float[9000000, 128] y) {
      h = MatMul(a, b)
      y = Tanh(h)
    }""",
    "biased": """g (float[9000, 32] a, float[32, 128] b, float[128] c) => (float[9000, 128] y) {
      y = Gemm(a, b, c)
    }""",
    "assorted": """g (float[3000, 70] x, int64[900] ids, float16[500, 300] h, float[70] v,
                      float[4, 5, 33, 31] image)
        => (float[3900, 70] joined, int64[3000, 1] best, float16[500, 300] soft,
            float[3000, 70] scaled, float[4, 5, 17, 16] pooled) {
      picked = Gather(x, ids)
      joined = Concat<axis = 0>(picked, x)
      best = ArgMax<axis = 1>(x)
      soft = LogSoftmax(h)
      root = Sqrt(v)
      scaled = Div(x, root)
      pooled = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(image)
    }""",
    "fresh": f"""g (float[2, 32, 300] x) => (float[2, 16, 298] y)
      <float[16, 32, 3] w = {{{", ".join(str(i % 7 - 3) for i in range(16 * 32 * 3))}}}> {{
      y = Conv(x, w)
    }}""",
    "map": "g (float[1100000, 1024] x) => (float[1100000, 1024] y) { y = Neg(x) }",
}
for name, graph in MODELS.items():
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    onnx.save(model, f"{name}.onnx")

NARROW = """
template <class T> struct Narrow {
  T *base;
  T *operator+(long long index) const { return (T *)((char *)base + unsigned(index * sizeof(T))); }
};
template <class T> Narrow<T> narrow(T *base) { return {base}; }
"""
# Each is a pattern in the kernels' text, and what replaces it.
FAULTS = {
    "narrow-loads": (r"\b(in0) \+ ", r"narrow(\1) + "),
    "narrow-both": (r"\b(in0|out0) \+ ", r"narrow(\1) + "),
    "overrun": (r"\b(out0) \+ ", r"\1 + 4 + "),
    "no-stores": (r"\b(store(One)?\(out0)", r"if (arch::block() != 0) \1"),
}
for name, (pattern, replacement) in FAULTS.items():
    Path(name).write_text(f"""#!{sys.executable}
import os, re, subprocess, sys
if "-xhip" in sys.argv:
    os.execvp("clang-22", ["clang-22", *sys.argv[1:]])
source, count = re.subn({pattern!r}, {replacement!r}, sys.stdin.read())
assert count > 0, "the fault was not planted"
subprocess.run(["clang-22", *sys.argv[1:]], input={NARROW!r} + source, text=True, check=True)
""")
    os.chmod(name, 0o755)

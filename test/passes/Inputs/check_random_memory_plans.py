"""Plans a random graph, and checks that no two live buffers overlap and that space is reused."""

import random
import re
import subprocess

KERNELS = 400
generator = random.Random(0)
sizes = [generator.choice([0, 1, 64, 65, 300, 1000, 1 << 31]) for _ in range(KERNELS)]
reads = [generator.choices(range(max(0, i - 12), i), k=min(i, 2)) for i in range(KERNELS)]
types = [f"tensor<{size}xi8>" for size in sizes]

lines = ["func.func @main() {"]
for i, inputs in enumerate(reads):
    operands = ", ".join(f"%v{j}" for j in inputs)
    arguments = ", ".join(f"%in{k}: {types[j]}" for k, j in enumerate(inputs))
    lines.append(f"""
      %v{i} = rx.kernel "fill" map [{sizes[i]}]({operands})
          attributes {{places = [affine_map<(i) -> (i)>]}} {{
      ^bb0({arguments}):
        %ones = arith.constant dense<1> : {types[i]}
        rx.yield %ones : {types[i]}
      }} : ({", ".join(types[j] for j in inputs)}) -> {types[i]}""")
lines.append("return }")

command = ["rocm-opt", "-", "--rx-plan-memory", "--mlir-print-local-scope"]
planned = subprocess.check_output(command, input="\n".join(lines), text=True)
arena, *offsets = map(int, re.findall(r"extents<affine_map<\(\) -> \((\d+)\)", planned))
assert len(offsets) == KERNELS

last_read = {j: i for i, inputs in enumerate(reads) for j in inputs}
peak = 0
for step in range(KERNELS):
    live = [i for i in range(step + 1) if last_read.get(i, i) >= step and sizes[i] > 0]
    end = 0
    for i in sorted(live, key=offsets.__getitem__):
        assert offsets[i] % 256 == 0
        assert offsets[i] >= end, f"buffer {i} overlaps another at kernel {step}"
        end = offsets[i] + sizes[i]
    assert end <= arena
    peak = max(peak, sum(sizes[i] for i in live))
assert arena <= 2 * peak < sum(sizes)

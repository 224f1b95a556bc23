"""The problems that every compiler gets. All peers' tiles divide their sizes."""

from dataclasses import dataclass

GEMM = 4096
# A 3x3 convolution that keeps its input's shape.
IMAGES, CHANNELS, SIDE = 64, 256, 32
SOFTMAX_ROWS, SOFTMAX_COLUMNS = 16384, 4096
HEADS, LENGTH, HEAD_SIZE = 64, 2048, 128


@dataclass(frozen=True)
class Problem:
    kind: str
    # Of the operands. Sums and results are fp32.
    precision: str
    # Useful FLOPs; 0 for a problem that only streams its elements.
    flops: int

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.precision}"


PRODUCTS = {
    "gemm": 2 * GEMM**3,
    "convolution": 2 * IMAGES * SIDE**2 * CHANNELS**2 * 9,
    "attention": 4 * HEADS * LENGTH**2 * HEAD_SIZE,
}
PROBLEMS = [
    *(Problem(kind, p, flops) for kind, flops in PRODUCTS.items() for p in ("fp16", "fp32")),
    Problem("softmax", "fp32", 0),
]

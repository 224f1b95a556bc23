#include "Indexing.h"

namespace rx::import {
namespace {

/// Gaussian elimination with partial pivoting, on all matrices at once.
Results determinant(Node &n) {
  ArrayRef<int64_t> shape = shapeOf(n.inputOfRank(0, 2)), leading = shape.drop_back(2);
  int64_t batch = countOf(leading), size = shape.back();
  require(shape[leading.size()] == size, "shape {0} must end in a square matrix", describe(shape));
  require(size <= kMaxDeterminantRows, "{0} rows are past the limit of {1}", size,
          kMaxDeterminantRows);
  Value matrix = n.reshape(n.input(0), {batch, size, size});
  Value product = n.splat(batch, n.scalar(elementOf(matrix), 1));
  AffineExpr zero = n.getAffineConstantExpr(0);
  for (; size > 0; --size) {
    Value magnitudes = n.abs(n.view(matrix, {batch, size}, {n.dim(0), n.dim(1), zero}));
    Value chosen = n.locate(magnitudes, n.reduce(Combiner::Max, magnitudes, 1),
                            n.positions({batch, size}, 1), 1);
    Value pivotRow = pickAlong(n, matrix, 1, n.broadcast(chosen, {batch, 1, size}, 0));
    Value pivot = n.view(pivotRow, batch, {n.dim(0), zero, zero});
    product = n.mul(product, n.select(n.equal(chosen, 0), pivot, n.neg(pivot)));
    if (size == 1)
      break;

    // The first row takes the place of the pivot's.
    Shape rest{batch, size - 1, size};
    Value isVacated = n.equal(n.add(n.positions(rest, 1), 1), n.broadcast(chosen, rest, 0));
    Value first = n.viewAxis(matrix, 1, size - 1, zero);
    Value rows = n.select(isVacated, first, n.viewAxis(matrix, 1, size - 1, n.dim(1) + 1));
    // Below a pivot of zero there are only zeros.
    Value divisor = n.reshape(n.select(n.equal(pivot, 0), 1, pivot), {batch, 1, 1});
    Value factors = n.div(n.viewAxis(rows, 2, 1, zero), divisor);
    rows = n.sub(rows, n.mul(factors, pivotRow));
    matrix = n.make<MaterializeOp>(n.viewAxis(rows, 2, size - 1, n.dim(2) + 1));
  }
  return n.reshape(product, leading);
}

constexpr Operator kOperators[] = {
    {"Det", 11, determinant},
};

} // namespace

ArrayRef<Operator> determinantOperators() { return kOperators; }

} // namespace rx::import

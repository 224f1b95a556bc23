// Brute force over small domains, sharing no code with the analyses that it checks.
#pragma once

#include "rx/IR/Ops.h"

#include <random>

namespace rx {

class Dice {
public:
  explicit Dice(unsigned seed) : engine(seed) {}

  /// From `min` to `max` inclusive, alike in every standard library.
  int64_t roll(int64_t min, int64_t max) {
    return min + static_cast<int64_t>(engine()) % (max - min + 1);
  }

  /// Up to `rank` extents whose product is `count`.
  Shape factor(int64_t count, int64_t rank) {
    Shape shape(roll(1, rank), 1);
    for (int64_t prime = 2; count > 1; ++prime)
      for (; count % prime == 0; count /= prime)
        shape[roll(0, std::ssize(shape) - 1)] *= prime;
    return shape;
  }

private:
  std::mt19937 engine;
};

/// Every point of `shape`, in row-major order.
inline std::vector<Shape> pointsOf(ArrayRef<int64_t> shape) {
  std::vector<Shape> points(countOf(shape), Shape(shape.size()));
  for (auto [offset, point] : llvm::enumerate(points)) {
    auto rest = static_cast<int64_t>(offset);
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
      point[axis] = rest % shape[axis];
  }
  return points;
}

inline int64_t valueOf(AffineExpr expr, ArrayRef<int64_t> point, int64_t symbol = 0) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return point[dim.getPosition()];
  if (isa<AffineSymbolExpr>(expr))
    return symbol;
  int64_t a = valueOf(cast<AffineBinaryOpExpr>(expr).getLHS(), point, symbol);
  int64_t b = valueOf(cast<AffineBinaryOpExpr>(expr).getRHS(), point, symbol);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return a + b;
  case AffineExprKind::Mul:
    return a * b;
  case AffineExprKind::FloorDiv:
    return llvm::divideFloorSigned(a, b);
  case AffineExprKind::CeilDiv:
    return llvm::divideCeilSigned(a, b);
  default:
    return llvm::mod(a, b);
  }
}

inline Shape valuesOf(ArrayRef<AffineExpr> exprs, ArrayRef<int64_t> point) {
  return llvm::map_to_vector<6>(exprs, [&](AffineExpr expr) { return valueOf(expr, point); });
}

} // namespace rx

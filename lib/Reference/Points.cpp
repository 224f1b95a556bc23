#include "Points.h"

namespace rx::reference {

Points::Points(ArrayRef<int64_t> offsets, ArrayRef<int64_t> shape)
    : count(offsets.size()), coordinates(shape.size(), Column(count)) {
  std::vector<uint64_t> rest(count);
  llvm::transform(offsets, rest.begin(), [](int64_t at) { return std::max<int64_t>(at, 0); });
  for (size_t axis = shape.size(); axis-- > 0;) {
    uint64_t extent = shape[axis];
    for (size_t i = 0; extent > 1 && i < count; ++i) {
      coordinates[axis][i] = static_cast<int64_t>(rest[i] % extent);
      rest[i] /= extent;
    }
  }
}

Column Points::valuesOf(AffineExpr expr) const {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return coordinates[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return Column(count, constant.getValue());
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Column lhs = valuesOf(binary.getLHS());
  Column rhs = valuesOf(binary.getRHS());
  auto combine = [&](auto function) {
    std::transform(lhs.begin(), lhs.end(), rhs.begin(), lhs.begin(), function);
    return std::move(lhs);
  };
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return combine(std::plus());
  case AffineExprKind::Mul:
    return combine(std::multiplies());
  case AffineExprKind::Mod:
    return combine([](int64_t a, int64_t b) { return llvm::mod(a, b); });
  case AffineExprKind::FloorDiv:
    return combine([](int64_t a, int64_t b) { return llvm::divideFloorSigned(a, b); });
  default:
    return combine([](int64_t a, int64_t b) { return llvm::divideCeilSigned(a, b); });
  }
}

Column Points::signsOf(AffineMap guard) const {
  // The sign of a bitwise or is set if that of any term is.
  Column signs(count);
  for (AffineExpr condition : guard ? guard.getResults() : ArrayRef<AffineExpr>()) {
    Column values = valuesOf(condition);
    for (size_t i = 0; i < count; ++i)
      signs[i] |= values[i];
  }
  return signs;
}

} // namespace rx::reference

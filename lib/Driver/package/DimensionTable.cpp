#include "DimensionTable.h"

namespace rx {

int64_t DimensionTable::numberOf(const Dimension &dimension) {
  int64_t index = std::ranges::find(all, dimension.name, &Dimension::name) - all.begin();
  if (index == std::ssize(all))
    all.push_back(dimension);
  auto widen = [&](auto &range) {
    range.min = std::min(range.min, dimension.min);
    range.max = std::max(range.max, dimension.max);
  };
  widen(all[index]);
  widen(ranges.try_emplace(index, SizeExpr::Range{dimension.min, dimension.max}).first->second);
  return index;
}

int64_t DimensionTable::numberOf(DimensionAttr dimension) {
  return numberOf({dimension.getName().str(), dimension.getMin(), dimension.getMax()});
}

SizeExpr DimensionTable::convert(AffineExpr expr, ArrayRef<DimensionAttr> dimensions) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return SizeExpr::dimension(numberOf(dimensions[symbol.getPosition()]));
  static const std::map<AffineExprKind, SizeExpr::Op> kOps = {
      {AffineExprKind::Add, SizeExpr::Op::Add},
      {AffineExprKind::Mul, SizeExpr::Op::Mul},
      {AffineExprKind::Mod, SizeExpr::Op::Mod},
      {AffineExprKind::FloorDiv, SizeExpr::Op::FloorDiv},
      {AffineExprKind::CeilDiv, SizeExpr::Op::CeilDiv}};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  SizeExpr lhs = convert(binary.getLHS(), dimensions);
  SizeExpr rhs = convert(binary.getRHS(), dimensions);
  // A run whose divisor is less than 1 is refused, but a plan must be safe at any sizes.
  bool divides = expr.getKind() != AffineExprKind::Add && expr.getKind() != AffineExprKind::Mul;
  if (divides && !isa<AffineConstantExpr>(binary.getRHS()))
    rhs = SizeExpr::binary(SizeExpr::Op::Max, rhs, 1);
  return SizeExpr::binary(kOps.at(expr.getKind()), lhs, rhs);
}

std::vector<SizeExpr> DimensionTable::convert(ExtentsAttr extents) {
  std::vector<SizeExpr> sizes;
  for (AffineExpr size : extents.getSizes().getValue().getResults())
    sizes.push_back(convert(size, extents.getDimensions()));
  return sizes;
}

SizeExpr DimensionTable::bytesOf(ExtentsAttr shape, Type element) {
  AffineExpr bytes = getAffineConstantExpr(rx::bytesOf(element), element.getContext());
  for (AffineExpr extent : shape.getSizes().getValue().getResults())
    bytes = bytes * extent;
  return convert(bytes, shape.getDimensions());
}

} // namespace rx

#include "rx/IR/Append.h"

#include "rx/IR/Ranged.h"

#define GET_OP_CLASSES
#include "rx/IR/Append.cpp.inc"

namespace rx {

LogicalResult AppendOp::verify() {
  Shape shape(shapeOf(getRows()));
  if (getAxis() < shape.size())
    shape[getAxis()] = getType().getShape()[getAxis()];
  if (getAxis() >= shape.size() || ArrayRef(shape) != getType().getShape())
    return emitOpError("needs rows that differ from the cache only along its axis");
  auto function = dyn_cast<func::FuncOp>((*this)->getParentOp());
  // The importer checks each op as it is made, and declares the ports at its end.
  if (function && !function.front().mightHaveTerminator())
    return success();
  auto has = [&](Value value, StringRef attribute) {
    auto argument = dyn_cast<BlockArgument>(value);
    return function && argument && function.getArgAttr(argument.getArgNumber(), attribute);
  };
  if (!has(getCache(), kCacheAttr) || !has(getStart(), kHostSizeAttr) ||
      (getCount() && !has(getCount(), kHostSizeAttr)) ||
      llvm::count_if(getResult().getUsers(), llvm::IsaPred<func::ReturnOp>) != 1)
    return emitOpError("needs a cache and sizes that are arguments, and must be returned once");
  return success();
}

ExtentsAttr shapeInMemory(DictionaryAttr attributes, ArrayRef<int64_t> extents) {
  auto shape = attributes ? attributes.getAs<ExtentsAttr>(kRangedShapeAttr) : nullptr;
  auto cache = shape ? attributes.getAs<DenseI64ArrayAttr>(kCacheAttr) : nullptr;
  if (!cache || cache.empty())
    return shape;
  AffineMap map = shape.getSizes().getValue();
  Indices sizes(map.getResults());
  for (auto [axis, size, extent] : llvm::enumerate(sizes, extents))
    if (std::cmp_equal(axis, cache[0]))
      size = getAffineConstantExpr(extent, map.getContext());
  map = AffineMap::get(0, map.getNumSymbols(), sizes, map.getContext());
  return ExtentsAttr::get(map.getContext(), AffineMapAttr::get(map), shape.getDimensions());
}

bool isGrowing(Operation *op, StringRef dimension) {
  auto module = isa<ModuleOp>(op) ? cast<ModuleOp>(op) : op->getParentOfType<ModuleOp>();
  auto names = module ? module->getAttrOfType<ArrayAttr>(kGrowingAttr) : nullptr;
  return names && llvm::is_contained(names, StringAttr::get(op->getContext(), dimension));
}

} // namespace rx

#include "rx/IR/Ops.h"

#include "mlir/IR/Matchers.h"

#include <map>

namespace rx {

constexpr int64_t kMaxLabels = 1024;

bool isElementwise(Operation *op) {
  return op && op->hasTrait<OpTrait::Elementwise>() && op->getNumResults() == 1;
}

TypedAttr splatOf(Value value) {
  SplatElementsAttr splat;
  if (!matchPattern(value, m_Constant(&splat)))
    return {};
  return cast<TypedAttr>(splat.getSplatValue<Attribute>());
}

TypedAttr identityOf(Combiner kind, Type element) {
  bool isBound = kind == Combiner::Max || kind == Combiner::Min;
  if (auto type = dyn_cast<FloatType>(element)) {
    if (isBound)
      return FloatAttr::get(type, APFloat::getInf(type.getFloatSemantics(), kind == Combiner::Max));
    return FloatAttr::get(type, kind == Combiner::Mul ? 1.0 : 0.0);
  }
  unsigned bits = element.getIntOrFloatBitWidth();
  if (isBound)
    return IntegerAttr::get(element, kind == Combiner::Max ? APInt::getSignedMinValue(bits)
                                                           : APInt::getSignedMaxValue(bits));
  return IntegerAttr::get(element, APInt(bits, kind == Combiner::Mul ? 1 : 0));
}

const Target &targetOf(Operation *op) {
  Operation *module = isa<ModuleOp>(op) ? op : op->getParentOfType<ModuleOp>();
  auto name = module->getAttrOfType<StringAttr>(kTargetAttr);
  const Target *target = name ? findTarget(name.getValue()) : nullptr;
  return target ? *target : kTargets.front();
}

/// Each axis's size in a form that compares across tensors: named dimensions by name.
static SmallVector<Attribute> sizesOf(Value value) {
  ExtentsAttr extents = ExtentsAttr::of(typeOf(value));
  SmallVector<Attribute> sizes;
  for (AffineExpr size : extents.getSizes().getValue().getResults()) {
    SmallVector<DimensionAttr> used;
    Indices renamed;
    for (auto [position, dimension] : llvm::enumerate(extents.getDimensions())) {
      renamed.push_back(getAffineSymbolExpr(used.size(), value.getContext()));
      if (size.isFunctionOfSymbol(position))
        used.push_back(dimension);
    }
    AffineMap map = AffineMap::get(0, used.size(), size.replaceSymbols(renamed));
    sizes.push_back(ExtentsAttr::get(value.getContext(), AffineMapAttr::get(map), used));
  }
  return sizes;
}

/// Whether `map` has `dimensions`, names only the sizes of `sized`, and divides by nothing below 1.
static bool isIndexMap(AffineMap map, int64_t dimensions, Value sized) {
  bool dividesBadly = false;
  map.walkExprs([&](AffineExpr expr) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
    if (!binary || expr.getKind() == AffineExprKind::Add)
      return;
    auto constant = dyn_cast<AffineConstantExpr>(binary.getRHS());
    dividesBadly |= expr.getKind() != AffineExprKind::Mul &&
                    (constant ? constant.getValue() < 1 : !binary.getRHS().isSymbolicOrConstant());
  });
  return !dividesBadly && map.getNumDims() == dimensions &&
         map.getNumSymbols() <= ExtentsAttr::of(typeOf(sized)).getDimensions().size();
}

LogicalResult ViewOp::verify() {
  if (getMap().getNumDims() != getType().getRank())
    return emitOpError("map must have one dimension per result axis");
  if (getMap().getNumResults() != rankOf(getSource()))
    return emitOpError("map must have one result per source axis");
  if (getGuard().has_value() != getFill().has_value())
    return emitOpError("needs a guard and a fill value together");
  if (getGuard() && getGuard()->getNumDims() != getType().getRank())
    return emitOpError("guard must have one dimension per result axis");
  if (!isIndexMap(getMap(), getType().getRank(), *this) ||
      (getGuard() && !isIndexMap(*getGuard(), getType().getRank(), *this)))
    return emitOpError("may divide only by positive sizes, and name only the result's dimensions");
  if (getFill() && getFill()->getType() != getType().getElementType())
    return emitOpError("fill value must have the element type");
  return success();
}

OpFoldResult ViewOp::fold(FoldAdaptor adaptor) {
  if (!getGuard() && getSource().getType() == getType() && getMap().isIdentity())
    return getSource();
  auto splat = dyn_cast_or_null<SplatElementsAttr>(adaptor.getSource());
  if (splat && getType().hasStaticShape() &&
      (!getGuard() || getFillAttr() == splat.getSplatValue<Attribute>()))
    return splat.resizeSplat(getType());
  return {};
}

LogicalResult ContractOp::verify() {
  std::map<int64_t, SmallVector<Attribute>> uses;
  for (auto [operand, labels] : {std::pair<Value, ArrayRef<int64_t>>(getLhs(), getLhsLabels()),
                                 {getRhs(), getRhsLabels()}}) {
    if (rankOf(operand) != std::ssize(labels))
      return emitOpError("needs one label per operand axis");
    for (auto [label, size] : llvm::zip(labels, sizesOf(operand))) {
      if (label < 0 || llvm::count(labels, label) > 1)
        return emitOpError() << "label " << label << " is negative or repeats in one operand";
      uses[label].push_back(size);
    }
  }
  for (auto [label, size] : llvm::enumerate(sizesOf(getResult())))
    uses[static_cast<int64_t>(label)].push_back(size);
  for (auto &[label, sizes] : uses) {
    if (sizes.size() < 2)
      return emitOpError() << "label " << label << " is used only once";
    if (!llvm::all_equal(sizes))
      return emitOpError() << "label " << label << " has different extents";
  }
  if (!uses.empty() && uses.rbegin()->first >= kMaxLabels)
    return emitOpError() << "labels must be below " << kMaxLabels;
  if (auto mask = (*this)->getAttrOfType<AffineMapAttr>(kMaskAttr);
      mask && !isIndexMap(mask.getValue(), std::ssize(getLabelExtents()), *this))
    return emitOpError("mask must have one dimension per label");
  return success();
}

Shape ContractOp::getLabelExtents() {
  Shape extents;
  for (auto [labels, shape] :
       {std::pair(getLhsLabels(), shapeOf(getLhs())), std::pair(getRhsLabels(), shapeOf(getRhs()))})
    for (auto [label, extent] : llvm::zip(labels, shape)) {
      extents.resize(std::max<size_t>(extents.size(), label + 1), 1);
      extents[label] = extent;
    }
  return extents;
}

LogicalResult ReduceOp::verify() {
  SmallVector<Attribute> kept = sizesOf(getSource());
  int64_t limit = std::ssize(kept);
  for (int64_t axis : llvm::reverse(getAxes())) {
    if (axis < 0 || axis >= limit)
      return emitOpError("axes must ascend and exist in the source");
    kept.erase(kept.begin() + axis);
    limit = axis;
  }
  if (kept != sizesOf(getResult()))
    return emitOpError("result must have the source's other axes");
  return success();
}

OpFoldResult ReduceOp::fold(FoldAdaptor) { return getAxes().empty() ? getSource() : Value(); }

int64_t ReduceOp::getReducedCount() {
  int64_t count = 1;
  for (int64_t axis : getAxes())
    count *= shapeOf(getSource())[axis];
  return count;
}

LogicalResult GatherOp::verify() {
  SmallVector<Attribute> source = sizesOf(getSource()), result = sizesOf(getResult());
  if (sizesOf(getIndices()) != result)
    return emitOpError("indices must have the result's shape");
  if (source.empty() || ArrayRef(source).drop_back() != ArrayRef(result))
    return emitOpError("source must have the result's shape and one more axis");
  return success();
}

LogicalResult ConcatOp::verify() {
  size_t axis = getAxis();
  SmallVector<Attribute> result = sizesOf(getResult());
  if (axis >= result.size())
    return emitOpError() << "axis " << getAxisAttr().getInt() << " does not exist";
  int64_t total = 0;
  for (Value source : getSources()) {
    SmallVector<Attribute> sizes = sizesOf(source);
    if (sizes.size() == result.size())
      sizes[axis] = result[axis];
    if (sizes != result)
      return emitOpError("sources must agree on all other axes");
    total += typeOf(source).isDynamicDim(axis) ? 0 : shapeOf(source)[axis];
  }
  if (!getType().isDynamicDim(axis) && total != getType().getDimSize(axis))
    return emitOpError("result must be as long as its sources together");
  return success();
}

OpFoldResult ConcatOp::fold(FoldAdaptor) {
  return getSources().size() == 1 ? getSources().front() : Value();
}

static LogicalResult verifyProductShapes(Operation *op, Value lhs, Value rhs) {
  SmallVector<Attribute> a = sizesOf(lhs), b = sizesOf(rhs), c = sizesOf(op->getResult(0));
  if (a[0] != c[0] || b[0] != c[0] || a[1] != c[1] || b[1] != c[2] || a[2] != b[2])
    return op->emitOpError("shapes must be [b, m, k] and [b, n, k] to [b, m, n]");
  return success();
}

Value MatmulOp::getFresh() {
  Value lhs = getLhs()[0], rhs = getRhs()[0];
  return elementOf(lhs) == elementOf(rhs) ? Value() : elementOf(lhs).isF32() ? lhs : rhs;
}

OperandRange MatmulOp::getPacked() { return getFresh() == getLhs()[0] ? getRhs() : getLhs(); }

int64_t MatmulOp::getTaps() {
  return getWindow() ? shapeOf(getPacked()[0])[2] / shapeOf(getFresh())[2] : 1;
}

LogicalResult MatmulOp::verify() {
  for (OperandRange planes : {getLhs(), getRhs()}) {
    if (planes.empty() || planes.size() > 2)
      return emitOpError("needs one or two planes per operand");
    if (!llvm::all_equal(planes.getTypes()))
      return emitOpError("planes must have one type");
    if (int64_t depth = shapeOf(planes[0])[2];
        !ShapedType::isDynamic(depth) && depth * bytesOf(elementOf(planes[0])) % 16 != 0)
      return emitOpError("depth must be a multiple of 16 bytes");
  }
  Value fresh = getFresh();
  if (getLhs().size() + getRhs().size() != getPacked().size() + (fresh ? 1 : getPacked().size()))
    return emitOpError("needs as many planes on each side, or one that is fresh");
  Type packed = elementOf(getPacked()[0]);
  if ((fresh || getPacked().size() == 2) && !packed.isF16() && !packed.isF32())
    return emitOpError("only fp16 planes can be split, or meet a fresh operand");
  if (fresh && !elementOf(fresh).isF32())
    return emitOpError("a fresh operand must be fp32");
  if (packed.isInteger() != getType().getElementType().isInteger())
    return emitOpError("integers sum to i32, and floats to f32");
  if (!getWindow())
    return verifyProductShapes(*this, getLhs()[0], getRhs()[0]);

  if (fresh != getRhs()[0] || !isIndexMap(*getWindow(), 2, *this) ||
      getWindow()->getNumResults() != 1)
    return emitOpError("a window must map (n, t) to a row of a fresh right operand");
  ArrayRef<int64_t> lhs = shapeOf(getLhs()[0]), rhs = shapeOf(fresh);
  if (lhs.take_front(2) != getType().getShape().take_front(2) || lhs[0] != rhs[0] || rhs[2] < 1 ||
      lhs[2] % rhs[2] != 0)
    return emitOpError("operands and result must agree in shape, with a whole number of taps");
  return success();
}

LogicalResult RepairOp::verify() {
  if (getMask() && !isIndexMap(*getMask(), 3, *this))
    return emitOpError("mask must be over (b, m, k)");
  return verifyProductShapes(*this, getLhs(), getRhs());
}

LogicalResult KernelOp::verifyRegions() {
  if (!llvm::equal(getBody()->getArgumentTypes(), getInputs().getTypes()))
    return emitOpError("body must take the inputs");
  auto yield = dyn_cast<YieldOp>(getBody()->getTerminator());
  if (!yield || !llvm::equal(yield.getOperandTypes(), getResultTypes()))
    return emitOpError("body must yield the results");
  size_t axes = getSkeleton() == Skeleton::Map ? 1 : getSkeleton() == Skeleton::Reduce ? 2 : 3;
  auto anchors = getBody()->getOps<AnchorOpInterface>();
  if (getSkeleton() > Skeleton::Contract) {
    if (!llvm::hasSingleElement(anchors) || (*anchors.begin()).getSkeleton() != getSkeleton())
      return emitOpError("needs exactly one op that its skeleton computes");
    axes = (*anchors.begin()).getDomain().size();
  } else if (!anchors.empty()) {
    return emitOpError("holds an op that needs another skeleton");
  }
  if (getDomain().size() != axes)
    return emitOpError() << "domain must have " << axes << " axes";
  if (llvm::any_of(getDomain(), [&](int64_t extent) { return extent < (axes == 1 ? 0 : 1); }))
    return emitOpError("only a map's domain may be empty");
  bool isContract = getSkeleton() == Skeleton::Contract;
  if (llvm::range_size(getBody()->getOps<MatmulOp>()) != (isContract ? 1 : 0))
    return emitOpError("needs exactly one matmul if it is a contract, and otherwise none");
  if (auto cell = getCell();
      cell && (!isContract || cell->size() != 2 || (*cell)[0] < 1 || (*cell)[1] < 1))
    return emitOpError("only a contract has a cell, of positive rows and columns");
  if (getPlaces().size() != getNumResults())
    return emitOpError("needs one place per result");
  for (auto [place, result] : llvm::zip(getPlaces().getAsValueRange<AffineMapAttr>(), getResults()))
    if (place.getNumDims() != axes || place.getNumResults() != rankOf(result))
      return emitOpError("a place must map the domain to its result's axes");
  return success();
}

} // namespace rx

#include "Read.h"

#include "rx/Analysis/Narrow.h"

#include "rx/Analysis/Relayout.h"

#include <numeric>

namespace rx::algebra {

/// Keeps the work for one rewrite bounded.
static constexpr int64_t kMaxPoints = 1 << 18;

Shape listOf(const DimSet &dims) { return Shape(dims.set_bits()); }

bool fillsWithZero(ViewOp view) {
  return !view.getGuard() || view.getFillAttr() == Builder(view).getZeroAttr(elementOf(view));
}

Value buildConcat(TensorBuilder &builder, ValueRange parts, int64_t axis) {
  if (parts.size() == 1)
    return parts.front();
  // Factors join while they are narrow, and so stay factors.
  if (Type narrow = factorTypeOf(parts.front());
      narrow && llvm::all_of(parts, [&](Value part) { return factorTypeOf(part) == narrow; })) {
    auto factors =
        llvm::map_to_vector(parts, [&](Value part) { return narrowFactor(builder, part); });
    return widenFactor(builder, buildConcat(builder, factors, axis));
  }
  Shape shape(shapeOf(parts.front()));
  for (Value part : parts.drop_front())
    shape[axis] += shapeOf(part)[axis];
  return builder.make<ConcatOp>(typeOf(parts.front()).clone(shape), parts, axis);
}

Domain Domain::of(Value value) {
  return {value.getContext(), Shape(shapeOf(value)), rankOf(value)};
}

bool Domain::isHuge() const {
  return std::accumulate(extents.begin(), extents.end(), 1.0, std::multiplies<double>()) > 0x1p50;
}

AffineExpr Domain::addDim(int64_t extent) {
  extents.push_back(extent);
  return extent == 1 ? getAffineConstantExpr(0, context) : getAffineDimExpr(size() - 1, context);
}

Shape Domain::extentsOf(ArrayRef<int64_t> dims) const {
  return llvm::map_to_vector<6>(dims, [&](int64_t dim) { return extents[dim]; });
}

DimSet Domain::keptDims() const {
  DimSet dims(size());
  return dims.set(0, kept);
}

DimSet Domain::dimsOf(ArrayRef<AffineExpr> exprs) const {
  DimSet dims(size());
  for (AffineExpr expr : exprs)
    expr.walk([&](AffineExpr part) {
      if (auto dim = dyn_cast<AffineDimExpr>(part))
        dims.set(dim.getPosition());
    });
  return dims;
}

Read Domain::readAll(Value value) const {
  AffineMap identity = AffineMap::getMultiDimIdentityMap(kept, context);
  return {value, simplifier().simplify(identity.getResults())};
}

Read Domain::enter(ReduceOp op, ArrayRef<AffineExpr> indices) {
  Read read{op.getSource(), Indices(indices)};
  for (int64_t axis : op.getAxes())
    read.indices.insert(read.indices.begin() + axis, addDim(shapeOf(read.source)[axis]));
  return read;
}

std::pair<Read, Read> Domain::enter(ContractOp op, ArrayRef<AffineExpr> indices) {
  Indices labels(indices);
  Shape labelExtents = op.getLabelExtents();
  for (int64_t extent : ArrayRef(labelExtents).drop_front(indices.size()))
    labels.push_back(addDim(extent));
  auto read = [&](Value operand, ArrayRef<int64_t> own) {
    return Read{operand, llvm::map_to_vector<6>(own, [&](int64_t label) { return labels[label]; })};
  };
  return {read(op.getLhs(), op.getLhsLabels()), read(op.getRhs(), op.getRhsLabels())};
}

std::optional<Read> Domain::enterView(const Read &read) const {
  auto view = read.source.getDefiningOp<ViewOp>();
  if (!view)
    return std::nullopt;
  IndexSimplifier indexer = simplifier();
  Read inner{view.getSource(), indexer.apply(view.getMap(), read.indices), read.guard};
  if (view.getGuard())
    inner.guard.append(indexer.apply(*view.getGuard(), read.indices));
  inner.guard = indexer.simplifyGuard(inner.guard);
  bool isTooLong = isTooLongToCompose(inner.indices) || isTooLongToCompose(inner.guard);
  return isTooLong ? std::nullopt : std::optional(inner);
}

Read Domain::throughViews(Read read) const {
  while (std::optional<Read> inner = enterView(read)) {
    if (!fillsWithZero(read.source.getDefiningOp<ViewOp>()))
      break;
    read = *inner;
  }
  if (splatOf(read.source))
    llvm::fill(read.indices, getAffineConstantExpr(0, context));
  return read;
}

Indices Domain::boundsOf(AffineExpr index, int64_t extent) const {
  return simplifier().simplifyGuard({index, extent - 1 - index});
}

Read Domain::clip(Read read) const {
  for (auto [index, extent] : llvm::zip_equal(read.indices, shapeOf(read.source)))
    read.guard.append(boundsOf(index, extent));
  read.guard = simplifier().simplifyGuard(read.guard);
  return read;
}

bool Domain::forEachPoint(const DimSet &dims, ArrayRef<AffineExpr> guard,
                          function_ref<void(ArrayRef<int64_t>)> visit) const {
  Shape moving = listOf(dims), point(size(), 0);
  int64_t count = 1;
  for (int64_t dim : moving)
    if (llvm::MulOverflow(count, extents[dim], count) || count > kMaxPoints)
      return false;
  for (int64_t offset : llvm::seq(count)) {
    for (int64_t dim : llvm::reverse(moving)) {
      point[dim] = offset % extents[dim];
      offset /= extents[dim];
    }
    if (llvm::all_of(guard,
                     [&](AffineExpr condition) { return evaluateAt(condition, point) >= 0; }))
      visit(point);
  }
  return true;
}

Value Domain::build(TensorBuilder &builder, const Read &read, ArrayRef<int64_t> dims,
                    TypedAttr fill) const {
  Shape shape = extentsOf(dims);
  Indices renamed(size(), builder.getAffineConstantExpr(0));
  for (auto [axis, dim] : llvm::enumerate(dims))
    renamed[dim] = builder.getAffineDimExpr(axis);
  IndexSimplifier indexer(context, shape);
  auto rename = [&](ArrayRef<AffineExpr> exprs) {
    return indexer.apply(AffineMap::get(size(), 0, exprs, context), renamed);
  };
  Indices indices = rename(read.indices), guard = indexer.simplifyGuard(rename(read.guard));
  if (guard.empty() && shapeOf(read.source) == ArrayRef(shape) &&
      indices == indexer.simplify(builder.dims(std::ssize(shape))))
    return read.source;
  if (TypedAttr value = splatOf(read.source); value && guard.empty())
    return builder.splat(shape, value);
  return builder.view(read.source, shape, indices, guard, fill);
}

Value Domain::spread(TensorBuilder &builder, Value value, ArrayRef<int64_t> dims,
                     ArrayRef<AffineExpr> guard) const {
  Indices indices = llvm::map_to_vector<6>(dims, [&](int64_t dim) { return builder.dim(dim); });
  return build(builder, {value, indices, Indices(guard)}, listOf(keptDims()));
}

DimSet varyingAxesOf(Value value) {
  Domain domain = Domain::of(value);
  Read read = domain.readAll(value);
  while (std::optional<Read> inner = domain.enterView(read))
    read = *inner;
  return splatOf(read.source) ? domain.dimsOf(read.guard) : domain.dimsOf(read);
}

static Value readAlong(TensorBuilder &builder, Value value, ArrayRef<int64_t> axes) {
  Domain domain = Domain::of(value);
  return domain.build(builder, domain.throughViews(domain.readAll(value)), axes);
}

Compact compact(TensorBuilder &builder, Value value) {
  Shape axes = listOf(varyingAxesOf(value));
  return {readAlong(builder, value, axes), axes};
}

Value combineCompactly(TensorBuilder &builder, ValueRange operands,
                       function_ref<Value(ArrayRef<Value>)> combine) {
  DimSet varying;
  for (Value operand : operands)
    varying |= varyingAxesOf(operand);
  Shape axes = listOf(varying);
  auto parts = llvm::map_to_vector(
      operands, [&](Value operand) { return readAlong(builder, operand, axes); });
  return Domain::of(operands.front()).spread(builder, combine(parts), axes);
}

} // namespace rx::algebra

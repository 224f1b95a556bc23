#include "ChunkedFactors.h"

#include "rx/Analysis/IndexSimplifier.h"
#include "rx/Analysis/Narrow.h"

namespace rx {
namespace {

/// On a chunked copy: the axis of its source that is cut into chunks.
constexpr StringLiteral kChunkedAxisAttr = "rx.chunked_axis";

Value roundedActivation(const Product &product, int side) {
  Value narrow = product.factors ? factorBeneath(product.sides[side].source) : Value();
  return narrow && narrow.getDefiningOp<arith::TruncFOp>() ? narrow : Value();
}

/// The axis of the activation in which each of the product's chunks is eight aligned neighbours.
std::optional<int64_t> chunkedAxisOf(const Product &product, int side) {
  ProductSide read = product.sides[side].throughView();
  if (!product.chunkLabel || product.extents[*product.chunkLabel] % kHalvesPerChunk != 0 ||
      !read.source.getDefiningOp<arith::ExtFOp>())
    return std::nullopt;
  auto moves = [&](AffineExpr index) { return index.isFunctionOfDim(*product.chunkLabel); };
  if (llvm::count_if(read.indices, moves) != 1)
    return std::nullopt;
  int64_t axis = llvm::find_if(read.indices, moves) - read.indices.begin();
  LinearForm rest = LinearForm::of(read.indices[axis] -
                                   getAffineDimExpr(*product.chunkLabel, read.source.getContext()));
  bool isAligned =
      rest.constant % kHalvesPerChunk == 0 && shapeOf(read.source)[axis] % kHalvesPerChunk == 0 &&
      llvm::all_of(rest.terms, [&](LinearForm::Term term) {
        return term.factor == 0 || (term.factor % kHalvesPerChunk == 0 && !moves(term.atom));
      });
  return isAligned ? std::optional(axis) : std::nullopt;
}

MaterializeOp chunkedCopyOf(Value narrow, int64_t axis) {
  TensorBuilder builder(narrow.getLoc(), narrow.getContext());
  IntegerAttr note = builder.getI64IntegerAttr(axis);
  for (Operation *view : narrow.getUsers())
    for (Operation *copy : view->getUsers())
      if (copy->getAttr(kChunkedAxisAttr) == note)
        return cast<MaterializeOp>(copy);
  builder.setInsertionPointAfterValue(narrow);
  Shape shape(shapeOf(narrow));
  shape.erase(shape.begin() + axis);
  shape.insert(shape.begin(), shapeOf(narrow)[axis] / kHalvesPerChunk);
  shape.push_back(kHalvesPerChunk);
  Indices at = builder.dims(std::ssize(shape)), indices(at.begin() + 1, at.end() - 1);
  indices.insert(indices.begin() + axis, at.front() * kHalvesPerChunk + at.back());
  auto copy = MaterializeOp::create(builder, builder.view(narrow, shape, indices));
  copy->setAttr(kChunkedAxisAttr, note);
  return copy;
}

/// What `copy` is a copy of, as a view of it.
Value unchunk(MaterializeOp copy, int64_t axis) {
  TensorBuilder builder(copy);
  builder.setInsertionPointAfter(copy);
  ArrayRef<int64_t> shape = shapeOf(copy.getSource().getDefiningOp<ViewOp>().getSource());
  Indices indices = builder.dims(std::ssize(shape));
  indices.erase(indices.begin() + axis);
  indices.insert(indices.begin(), builder.dim(axis).floorDiv(kHalvesPerChunk));
  indices.push_back(builder.dim(axis) % kHalvesPerChunk);
  return builder.view(copy, shape, indices);
}

} // namespace

bool isRoundedByKernel(const Product &product, int side) {
  return roundedActivation(product, side) && product.chunkLabel &&
         (product.sides[side].windowLabels.empty()
              ? product.extents[*product.chunkLabel] >= kHalvesPerChunk
              : chunkedAxisOf(product, side).has_value());
}

Value readInChunks(TensorBuilder &builder, const Product &product, int side) {
  Value narrow = roundedActivation(product, side);
  std::optional<int64_t> axis = narrow ? chunkedAxisOf(product, side) : std::nullopt;
  if (!axis)
    return {};
  Value chunked = unchunk(chunkedCopyOf(narrow, *axis), *axis);
  auto view = product.sides[side].source.getDefiningOp<ViewOp>();
  if (!view)
    return chunked;
  return builder.view(chunked, shapeOf(view), view.getMap().getResults(),
                      view.getGuard() ? view.getGuard()->getResults() : ArrayRef<AffineExpr>());
}

void shareChunkedCopy(MaterializeOp copy) {
  auto axis = dyn_cast_or_null<IntegerAttr>(copy->removeAttr(kChunkedAxisAttr));
  if (!axis)
    return;
  Value narrow = copy.getSource().getDefiningOp<ViewOp>().getSource();
  // Readers that go along the chunked axis would use half of each sector.
  if (axis.getInt() + 1 < rankOf(narrow))
    narrow.replaceUsesWithIf(unchunk(copy, axis.getInt()),
                             [](OpOperand &use) { return isa<arith::ExtFOp>(use.getOwner()); });
}

} // namespace rx

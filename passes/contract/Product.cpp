#include "Product.h"

#include "rx/Analysis/Narrow.h"
#include "rx/Analysis/Rows.h"

namespace rx {

bool usesAny(AffineExpr expr, ArrayRef<int64_t> labels) {
  return llvm::any_of(labels, [&](int64_t label) { return expr.isFunctionOfDim(label); });
}

bool mayRunInCells(ReduceOp op) {
  return !op.getAxes().empty() && op.getAxes().front() == rankOf(op) &&
         op.getReducedCount() <= kMaxCellSide;
}

bool ProductSide::slides(AffineExpr expr) const { return usesAny(expr, windowLabels); }

int64_t ProductSide::packedCount(ArrayRef<int64_t> extents) const {
  int64_t count = 1;
  for (int64_t label : labels)
    count *= llvm::is_contained(windowLabels, label) ? 1 : extents[label];
  for (auto [index, extent] : llvm::zip(indices, shapeOf(source)))
    count *= slides(index) ? extent : 1;
  return count;
}

void ProductSide::readDirectly() {
  source = operand;
  indices = llvm::map_to_vector<6>(
      labels, [&](int64_t label) { return getAffineDimExpr(label, operand.getContext()); });
  guard.clear();
}

ProductSide ProductSide::throughView() const {
  auto view = operand.getDefiningOp<ViewOp>();
  if (!view || source != operand ||
      (view.getFill() && *view.getFill() != identityOf(Combiner::Add, elementOf(view))))
    return *this;
  auto overLabels = [&](AffineMap map) {
    return llvm::map_to_vector<6>(map.getResults(),
                                  [&](AffineExpr expr) { return expr.replaceDims(indices); });
  };
  ProductSide side = *this;
  side.source = view.getSource();
  side.indices = overLabels(view.getMap());
  if (view.getGuard())
    side.guard = overLabels(*view.getGuard());
  return side;
}

/// A window is a source axis indexed by a free and a summed label together. Any label that shares
/// an index or a condition with a window's labels slides too.
static void findWindows(ProductSide &side, ArrayRef<int64_t> summed) {
  side.readDirectly();
  ProductSide viewed = side.throughView();
  if (countOf(side.operand) <= countOf(viewed.source))
    return;
  side = viewed;
  for (size_t known = -1; known != side.windowLabels.size();) {
    known = side.windowLabels.size();
    for (AffineExpr expr : llvm::concat<AffineExpr>(side.indices, side.guard))
      if (side.slides(expr) || (usesAny(expr, side.free) && usesAny(expr, summed)))
        for (int64_t label : side.labels)
          if (expr.isFunctionOfDim(label) && !llvm::is_contained(side.windowLabels, label))
            side.windowLabels.push_back(label);
  }
}

Product::Product(ContractOp op)
    : extents(op.getLabelExtents()), rank(rankOf(op)),
      hasWholeWeights(op->hasAttr(kWholeWeightsAttr)) {
  sides[0] = {.operand = op.getLhs(), .labels = Shape(op.getLhsLabels())};
  sides[1] = {.operand = op.getRhs(), .labels = Shape(op.getRhsLabels())};
  bool lhsIsInnermost = false;
  int64_t innermostExtent = 1;
  for (int64_t label : llvm::seq<int64_t>(std::ssize(extents))) {
    bool inLhs = llvm::is_contained(sides[0].labels, label);
    bool inRhs = llvm::is_contained(sides[1].labels, label);
    if (inLhs && inRhs) {
      (label < rank ? batch : summed).push_back(label);
    } else if (inLhs || inRhs) {
      sides[inRhs ? 1 : 0].free.push_back(label);
      // A few interleaved phases do not count: the epilogue stores those from neighbouring rows.
      if (extents[label] > 4 || extents[label] > innermostExtent) {
        lhsIsInnermost = inLhs;
        innermostExtent = extents[label];
      }
    }
  }
  // A repair's mask is over the rows, so the masked operand goes there.
  if (auto conditions = op->getAttrOfType<AffineMapAttr>(kMaskAttr)) {
    mask = Indices(conditions.getValue().getResults());
    lhsIsInnermost = llvm::any_of(mask, [&](AffineExpr e) { return usesAny(e, sides[1].free); });
  }
  if (lhsIsInnermost)
    std::swap(sides[0], sides[1]);
  for (ProductSide &side : sides)
    findWindows(side, summed);

  if (mask.empty() && factorTypeOf(op.getLhs()) == factorTypeOf(op.getRhs()))
    factors = factorTypeOf(op.getLhs());

  // Least padding first, then the longest.
  auto merit = [&](int64_t label) {
    auto padded = static_cast<double>(llvm::alignTo(extents[label], chunkLength()));
    return std::pair(static_cast<double>(extents[label]) / padded, extents[label]);
  };
  for (int64_t label : summed)
    if (!llvm::is_contained(sides[0].windowLabels, label) &&
        !llvm::is_contained(sides[1].windowLabels, label) &&
        (!chunkLabel || merit(label) >= merit(*chunkLabel)))
      chunkLabel = label;
}

Product::Product(const Product &product, int side, Value matrix)
    : extents{product.sizeOf(product.batch), product.sizeOf(product.sides[0].free),
              product.sizeOf(product.sides[1].free), shapeOf(matrix)[2]},
      batch{0}, summed{3}, sides{{{.free = {1}}, {.free = {2}}}}, rank(3), chunkLabel(3),
      hasWholeWeights(product.hasWholeWeights &&
                      product.sizeOf(product.batch) == product.extents[0]) {
  sides[side].operand = matrix;
  sides[side].labels = {0, 1 + side, 3};
  sides[side].readDirectly();
}

Shape Product::extentsOf(ArrayRef<int64_t> labels) const {
  return llvm::map_to_vector<6>(labels, [&](int64_t label) { return extents[label]; });
}

Value Product::asMatrix(TensorBuilder &builder, const ProductSide &side) const {
  Shape order;
  for (int64_t label : llvm::concat<const int64_t>(batch, side.free, summed))
    order.push_back(llvm::find(side.labels, label) - side.labels.begin());
  return builder.reshape(builder.transpose(side.operand, order),
                         {sizeOf(batch), sizeOf(side.free), sizeOf(summed)});
}

AffineMapAttr Product::maskOfMatrix(TensorBuilder &builder) const {
  if (mask.empty())
    return {};
  Indices labels(extents.size(), builder.getAffineConstantExpr(0));
  for (auto [axis, group] : llvm::enumerate(std::array{batch, sides[0].free, summed}))
    for (auto [label, index] :
         llvm::zip(group, delinearize(builder.getAffineDimExpr(axis), extentsOf(group))))
      labels[label] = index;
  auto conditions =
      llvm::map_to_vector(mask, [&](AffineExpr expr) { return expr.replaceDims(labels); });
  return AffineMapAttr::get(AffineMap::get(3, 0, conditions, builder.getContext()));
}

Value Product::asResult(TensorBuilder &builder, Value matrix) const {
  Indices indices;
  for (const Shape &labels : {batch, sides[0].free, sides[1].free}) {
    auto dims = llvm::map_to_vector(labels, [&](int64_t label) { return builder.dim(label); });
    indices.push_back(linearize(builder.getContext(), dims, extentsOf(labels)));
  }
  return builder.view(matrix, ArrayRef(extents).take_front(rank), indices);
}

} // namespace rx

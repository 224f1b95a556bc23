#include "Stacking.h"

namespace rx {
namespace {

/// More filters than this share a window well enough.
constexpr int64_t kMostFilters = 128;

int64_t positionOf(int64_t label, ArrayRef<int64_t> labels) {
  return llvm::find(labels, label) - labels.begin();
}

Shape pick(ArrayRef<int64_t> extents, ArrayRef<int64_t> labels) {
  return llvm::map_to_vector<6>(labels, [&](int64_t label) { return extents[label]; });
}

} // namespace

Stacker::Stacker(const Product &product, ReduceOp next)
    : product(product), filters(product.sides[0]), window(product.sides[1]),
      next(next && !next.getAxes().empty() ? next : nullptr) {
  if (!product.mask.empty() || product.factors || !filters.windowLabels.empty())
    return;
  SmallVector<size_t> sliding;
  for (auto [axis, index] : llvm::enumerate(window.indices))
    if (usesAny(index, window.free) && usesAny(index, product.summed))
      sliding.push_back(axis);
  if (sliding.size() >= 2)
    rowAxis = matchAxis(sliding.end()[-2]);
  if (sliding.size() >= 3)
    planeAxis = matchAxis(sliding.end()[-3]);
}

std::optional<Stacker::Axis> Stacker::matchAxis(size_t ofSource) const {
  MLIRContext *context = window.source.getContext();
  LinearForm index = LinearForm::of(window.indices[ofSource]);
  auto factorOf = [&](const LinearForm &form, int64_t label) {
    return form.factorOf(getAffineDimExpr(label, context));
  };
  auto finestOf = [&](ArrayRef<int64_t> labels) {
    std::optional<int64_t> finest;
    for (int64_t label : labels)
      if (int64_t factor = std::abs(factorOf(index, label));
          factor != 0 && (!finest || factor < std::abs(factorOf(index, *finest))))
        finest = label;
    return finest;
  };
  std::optional<int64_t> label = finestOf(window.free), tap = finestOf(product.summed);
  if (!label || !tap)
    return std::nullopt;
  Axis axis{ofSource, *label, *tap, factorOf(index, *label) / factorOf(index, *tap)};
  auto movesAlike = [&](AffineExpr expr) {
    LinearForm form = LinearForm::of(expr);
    return factorOf(form, *label) == axis.step * factorOf(form, *tap) &&
           llvm::none_of(form.terms, [&](LinearForm::Term term) {
             return !isa<AffineDimExpr>(term.atom) && usesAny(term.atom, {*label, *tap});
           });
  };
  bool overlaps = std::abs(axis.step) < product.extents[*tap];
  if (!overlaps || !llvm::all_of(window.indices, movesAlike) ||
      !llvm::all_of(window.guard, movesAlike) ||
      llvm::count_if(window.indices, [&](AffineExpr expr) { return usesAny(expr, *tap); }) > 1)
    return std::nullopt;
  return axis;
}

SmallVector<Stacking> Stacker::choices() const {
  auto fits = [&](const std::optional<Axis> &axis, int64_t count) {
    return count == 1 || (axis && count <= product.extents[axis->label]);
  };
  SmallVector<Stacking> all;
  for (int64_t planes : {1, 2})
    for (int64_t rows : {1, 2, 4})
      if (Stacking stacking{rows, planes};
          stacking.count() > 1 && fits(rowAxis, rows) && fits(planeAxis, planes) &&
          product.sizeOf(filters.free) * stacking.count() <= kMostFilters)
        all.push_back(stacking);
  return all;
}

SmallVector<Stacker::Axis, 2> Stacker::axesOf(Stacking stacking) const {
  SmallVector<Axis, 2> axes;
  for (auto [axis, count] : {std::pair(planeAxis, stacking.planes), {rowAxis, stacking.rows}})
    if (axis && count > 1)
      axes.emplace_back(*axis).count = count;
  return axes;
}

int64_t Stacker::strideOf(int64_t label) const {
  return countOf(ArrayRef(product.extents).take_front(product.rank).drop_front(label + 1));
}

bool Stacker::reducesFilters() const {
  return next && countOf(shapeOf(next.getSource()).drop_front(next.getAxes().back() + 1)) ==
                     strideOf(filters.free.back());
}

bool Stacker::keepsCells(Stacking stacking) const {
  if (!next || !mayRunInCells(next))
    return true;
  // A run of that many results must lie within one of each stack, or hold whole stacks.
  int64_t run = next.getReducedCount();
  return llvm::all_of(axesOf(stacking), [&](const Axis &axis) {
    int64_t stride = strideOf(axis.label);
    return product.extents[axis.label] % axis.count == 0 &&
           (stride % run == 0 || run % (stride * axis.count) == 0);
  });
}

Value Stacker::buildWindow(TensorBuilder &builder, ArrayRef<Axis> axes,
                           ArrayRef<int64_t> extents) const {
  Indices labels(extents.size(), builder.getAffineConstantExpr(0));
  for (auto [position, label] : llvm::enumerate(window.labels))
    labels[label] = builder.getAffineDimExpr(position);
  for (const Axis &axis : axes) {
    labels[axis.label] = labels[axis.label] * axis.count;
    labels[axis.tap] = labels[axis.tap] - axis.lead();
  }
  Shape shape = pick(extents, window.labels);
  IndexSimplifier simplifier(builder.getContext(), shape);
  auto moved = [&](AffineExpr expr) { return simplifier.simplify(expr.replaceDims(labels)); };
  Indices indices = llvm::map_to_vector<6>(window.indices, moved);
  Indices guard = llvm::map_to_vector<6>(window.guard, moved);
  // The last stack may have results that do not exist.
  for (const Axis &axis : axes)
    guard.append({indices[axis.ofSource],
                  shapeOf(window.source)[axis.ofSource] - 1 - indices[axis.ofSource]});
  return builder.view(window.source, shape, indices, simplifier.simplifyGuard(guard));
}

/// Has the filters' axes, then one for each of `axes`. It holds just the `places` in the first
/// stacks.
Value Stacker::buildWeights(TensorBuilder &builder, ArrayRef<Axis> axes, ArrayRef<int64_t> extents,
                            const Shape &places) const {
  Shape shape = pick(extents, filters.labels);
  int64_t rank = std::ssize(shape);
  for (auto [position, axis] : llvm::enumerate(axes))
    shape.push_back(position < places.size() ? 1 : axis.count);
  if (places.size() < axes.size()) {
    SmallVector<Value> parts;
    for (int64_t place : llvm::seq(axes[places.size()].count)) {
      Shape further = places;
      further.push_back(place);
      parts.push_back(buildWeights(builder, axes, extents, further));
    }
    return builder.make<ConcatOp>(typeOf(filters.operand).clone(shape), parts,
                                  rank + places.size());
  }
  Indices indices = builder.dims(rank), guard;
  for (auto [axis, place] : llvm::zip(axes, places)) {
    AffineExpr &tap = indices[positionOf(axis.tap, filters.labels)];
    tap = tap - (axis.lead() + axis.step * place);
    guard.append({tap, product.extents[axis.tap] - 1 - tap});
  }
  return builder.view(filters.operand, shape, indices,
                      IndexSimplifier(builder.getContext(), shape).simplifyGuard(guard));
}

ViewOp Stacker::build(TensorBuilder &builder, Stacking stacking) const {
  SmallVector<Axis, 2> axes = axesOf(stacking);
  Shape extents = product.extents;
  for (const Axis &axis : axes) {
    extents[axis.label] = llvm::divideCeilSigned(extents[axis.label], axis.count);
    extents[axis.tap] += axis.addedTaps();
  }
  // Rows go in the order of their labels, and those that are reduced together must be neighbours.
  int64_t firstNew = reducesFilters() ? 0 : product.rank, added = std::ssize(axes);
  auto renamed = [&](int64_t label) { return label < firstNew ? label : label + added; };
  Shape weightLabels = llvm::map_to_vector<6>(filters.labels, renamed);
  Indices mask, result = builder.dims(product.rank), places;
  for (auto [axis, label] : llvm::zip(axes, llvm::seq(firstNew, firstNew + added))) {
    weightLabels.push_back(label);
    AffineExpr tap = builder.dim(renamed(axis.tap)) - axis.lead() - builder.dim(label) * axis.step;
    mask.append({tap, product.extents[axis.tap] - 1 - tap});
    places.push_back(result[axis.label] % axis.count);
    result[axis.label] = result[axis.label].floorDiv(axis.count);
  }
  result.insert(result.begin() + firstNew, places.begin(), places.end());

  Value weights = buildWeights(builder, axes, extents);
  Value stacked =
      builder.contract(weights, weightLabels, buildWindow(builder, axes, extents),
                       llvm::map_to_vector<6>(window.labels, renamed), product.rank + added);
  stacked.getDefiningOp()->setAttr(
      kMaskAttr,
      AffineMapAttr::get(AffineMap::get(extents.size() + added, 0, mask, builder.getContext())));
  return builder.view(stacked, ArrayRef(product.extents).take_front(product.rank), result)
      .getDefiningOp<ViewOp>();
}

} // namespace rx

#include "rx/Analysis/Relayout.h"

#include "rx/Analysis/IndexSimplifier.h"
#include "rx/IR/Builder.h"

namespace rx {
namespace {

/// One digit of the result's offset, and where the source's offset has it.
struct Digit {
  int64_t resultStride = 1, sourceStride = 1, radix = 0;
  bool isFlipped = false;
};

/// Strips `<kind> constant` from `expr`, and returns the constant.
std::optional<int64_t> strip(AffineExpr &expr, AffineExprKind kind) {
  if (expr.getKind() != kind)
    return std::nullopt;
  auto binary = cast<AffineBinaryOpExpr>(expr);
  expr = binary.getLHS();
  return cast<AffineConstantExpr>(binary.getRHS()).getValue();
}

/// Whether the digits, at these strides, number `count` elements without gap or overlap.
bool tiles(SmallVector<Digit> digits, int64_t Digit::*stride, int64_t count) {
  std::ranges::sort(digits, {}, stride);
  int64_t covered = 1;
  for (Digit digit : digits) {
    if (digit.*stride != covered)
      return false;
    covered *= digit.radix;
  }
  return covered == count;
}

} // namespace

bool isReshape(Operation *op) {
  auto view = dyn_cast<ViewOp>(op);
  if (!view || view.getGuard() || countOf(view) != countOf(view.getSource()))
    return false;
  MLIRContext *context = view.getContext();
  AffineExpr from = linearize(context, view.getMap().getResults(), shapeOf(view.getSource()));
  AffineExpr to = linearize(context, TensorBuilder(view).dims(rankOf(view)), shapeOf(view));
  return IndexSimplifier(context, shapeOf(view)).simplify(from - to) == 0;
}

std::optional<AffineMap> invertRelayout(ViewOp view) {
  return view.getGuard() ? std::nullopt : invertMaskedRelayout(view);
}

std::optional<AffineMap> invertMaskedRelayout(ViewOp view) {
  int64_t count = countOf(view);
  if (count == 0 || count != countOf(view.getSource()))
    return std::nullopt;
  MLIRContext *context = view.getContext();
  IndexSimplifier simplifier(context, count);
  Indices source =
      simplifier.apply(view.getMap(), delinearize(getAffineDimExpr(0, context), shapeOf(view)));
  LinearForm offset =
      LinearForm::of(simplifier.simplify(linearize(context, source, shapeOf(view.getSource()))));

  SmallVector<Digit> digits;
  for (auto [atom, factor] : offset.terms) {
    std::optional<int64_t> radix = strip(atom, AffineExprKind::Mod);
    int64_t stride = strip(atom, AffineExprKind::FloorDiv).value_or(1);
    if (!isa<AffineDimExpr>(atom))
      return std::nullopt;
    digits.push_back({stride, std::abs(factor), radix.value_or(count / stride), factor < 0});
    offset.constant += std::min<int64_t>(factor, 0) * (digits.back().radix - 1);
  }
  if (offset.constant != 0 || !tiles(digits, &Digit::resultStride, count) ||
      !tiles(digits, &Digit::sourceStride, count))
    return std::nullopt;

  int64_t rank = rankOf(view.getSource());
  AffineExpr from =
      linearize(context, AffineMap::getMultiDimIdentityMap(rank, context).getResults(),
                shapeOf(view.getSource()));
  AffineExpr to = getAffineConstantExpr(0, context);
  for (Digit digit : digits) {
    AffineExpr value = from.floorDiv(digit.sourceStride) % digit.radix;
    to = to + (digit.isFlipped ? digit.radix - 1 - value : value) * digit.resultStride;
  }
  return AffineMap::get(rank, 0, delinearize(to, shapeOf(view)), context);
}

std::optional<AffineMap> invertAxisByAxis(ViewOp view) {
  AffineMap map = view.getMap();
  if (view.getGuard() || !map.isProjectedPermutation() ||
      countOf(view) != countOf(view.getSource()))
    return std::nullopt;
  return inverseAndBroadcastProjectedPermutation(map);
}

std::optional<AffineMap> invertCrop(ViewOp view) {
  if (view.getGuard() || countOf(view) == 0)
    return std::nullopt;
  MLIRContext *context = view.getContext();
  ArrayRef<int64_t> sourceShape = shapeOf(view.getSource());
  IndexSimplifier simplifier(context, shapeOf(view));
  LinearForm offset = LinearForm::of(
      simplifier.simplify(linearize(context, view.getMap().getResults(), sourceShape)));
  std::ranges::sort(offset.terms, std::greater<>(), &LinearForm::Term::factor);
  if (offset.terms.empty() || offset.terms.back().factor != 1 || offset.constant < 0)
    return std::nullopt;

  // Each term is a digit of the source's offset, and a digit of one result index plus a shift.
  Indices indices(rankOf(view), getAffineConstantExpr(0, context));
  SmallVector<SmallVector<Digit>> digits(rankOf(view));
  SmallVector<std::optional<int64_t>> shifts(rankOf(view));
  AffineExpr rest = linearize(
      context, AffineMap::getMultiDimIdentityMap(sourceShape.size(), context).getResults(),
      sourceShape);
  int64_t above = countOf(sourceShape);
  for (auto [atom, factor] : offset.terms) {
    int64_t reach = simplifier.rangeOf(offset.toExpr(context)).max;
    int64_t start = offset.constant / factor;
    AffineExpr inner = atom;
    std::optional<int64_t> radix = strip(inner, AffineExprKind::Mod);
    int64_t stride = strip(inner, AffineExprKind::FloorDiv).value_or(1);
    LinearForm shifted = LinearForm::of(inner);
    auto dim = dyn_cast<AffineDimExpr>(shifted.terms[0].atom);
    if (reach >= above || shifted.terms.size() != 1 || shifted.terms[0].factor != 1 || !dim ||
        (radix && (start != 0 || above != *radix * factor)))
      return std::nullopt;
    unsigned axis = dim.getPosition();
    if (shifts[axis].value_or(shifted.constant) != shifted.constant)
      return std::nullopt;
    shifts[axis] = shifted.constant;
    digits[axis].push_back({stride, factor, radix.value_or(0)});
    indices[axis] = indices[axis] + (rest.floorDiv(factor) - start) * stride;

    rest = rest % factor;
    above = factor;
    offset.constant %= factor;
    llvm::find_if(offset.terms, [&](auto term) { return term.atom == atom; })->factor = 0;
  }
  for (auto [index, itsDigits, shift, extent] : llvm::zip(indices, digits, shifts, shapeOf(view))) {
    // Only the leading digit has no radix, which makes the count 0.
    bool hasLeading = llvm::count_if(itsDigits, [](Digit d) { return d.radix == 0; }) == 1;
    if (extent > 1 && (!hasLeading || !tiles(itsDigits, &Digit::resultStride, 0)))
      return std::nullopt;
    index = index - shift.value_or(0);
  }
  return AffineMap::get(sourceShape.size(), 0, indices, context);
}

std::optional<SmallVector<Interval>> boxOfGuard(ViewOp view) {
  IndexSimplifier simplifier(view.getContext(), shapeOf(view));
  SmallVector<Interval> box;
  for (int64_t extent : shapeOf(view.getSource()))
    box.push_back({0, extent - 1});
  auto narrows = [&](AffineExpr condition) {
    for (auto [valid, index] : llvm::zip(box, view.getMap().getResults())) {
      if (auto lead = dyn_cast<AffineConstantExpr>(simplifier.simplify(condition - index))) {
        valid.min = std::max(valid.min, -lead.getValue());
        return true;
      }
      if (auto last = dyn_cast<AffineConstantExpr>(simplifier.simplify(condition + index))) {
        valid.max = std::min(valid.max, last.getValue());
        return true;
      }
    }
    return false;
  };
  if (view.getGuard() && !llvm::all_of(view.getGuard()->getResults(), narrows))
    return std::nullopt;
  return box;
}

Indices reducedElement(ReduceOp op, Indices kept, AffineExpr position) {
  auto shape = llvm::map_to_vector(op.getAxes(),
                                   [&](int64_t axis) { return shapeOf(op.getSource())[axis]; });
  for (auto [axis, index] : llvm::zip(op.getAxes(), delinearize(position, shape)))
    kept.insert(kept.begin() + axis, index);
  return kept;
}

int64_t evaluateAt(AffineExpr expr, ArrayRef<int64_t> point) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return point[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  auto binary = cast<AffineBinaryOpExpr>(expr);
  int64_t lhs = evaluateAt(binary.getLHS(), point), rhs = evaluateAt(binary.getRHS(), point);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return lhs * rhs;
  case AffineExprKind::FloorDiv:
    return llvm::divideFloorSigned(lhs, rhs);
  case AffineExprKind::CeilDiv:
    return llvm::divideCeilSigned(lhs, rhs);
  default:
    return llvm::mod(lhs, rhs);
  }
}

} // namespace rx

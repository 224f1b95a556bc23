#include "rx/Analysis/Relayout.h"

#include "rx/Analysis/IndexSimplifier.h"
#include "rx/IR/Builder.h"

namespace rx {
namespace {

/// One digit of the result's offset, and where the source's offset has it.
struct Digit {
  int64_t resultStride = 1, sourceStride = 1, radix = 0;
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

std::optional<AffineMap> invertRelayout(ViewOp view) {
  int64_t count = countOf(view);
  if (view.getGuard() || count == 0 || count != countOf(view.getSource()))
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
    digits.push_back({stride, factor, radix.value_or(count / stride)});
  }
  if (offset.constant != 0 || !tiles(digits, &Digit::resultStride, count) ||
      !tiles(digits, &Digit::sourceStride, count))
    return std::nullopt;

  int64_t rank = rankOf(view.getSource());
  AffineExpr from = linearize(context, AffineMap::getMultiDimIdentityMap(rank, context).getResults(),
                              shapeOf(view.getSource()));
  AffineExpr to = getAffineConstantExpr(0, context);
  for (Digit digit : digits)
    to = to + from.floorDiv(digit.sourceStride) % digit.radix * digit.resultStride;
  return AffineMap::get(rank, 0, delinearize(to, shapeOf(view)), context);
}

int64_t evaluateAt(AffineExpr expr, ArrayRef<int64_t> point) {
  AffineExpr value = expr.replaceDims(getAffineConstantExprs(point, expr.getContext()));
  return cast<AffineConstantExpr>(value).getValue();
}

} // namespace rx

#include "PhaseSpans.h"

#include "rx/Analysis/Relayout.h"
#include "rx/Analysis/Uses.h"

namespace rx {
namespace {

/// A phase should fill a tile, and there should be few enough to try every tap of each.
constexpr int64_t kFewestRowsInPhase = 64, kMostPhases = 16, kMostTerms = 1 << 14;

/// Sets `labels` of `point` to the digits of `index`.
void setDigits(Shape &point, const Product &product, ArrayRef<int64_t> labels, int64_t index) {
  for (int64_t label : llvm::reverse(labels)) {
    point[label] = index % product.extents[label];
    index /= product.extents[label];
  }
}

} // namespace

bool phasesMayPart(ContractOp op, ReduceOp next) {
  auto crops = [&](Operation *user) { return countOf(user->getResult(0)) < countOf(op); };
  if (llvm::any_of(llvm::make_filter_range(op->getUsers(), llvm::IsaPred<ViewOp>), crops))
    return false;
  return !next || (isSpreadBack(next, countOf(op)) && !mayRunInCells(next));
}

Product withPhaseSpans(Product product, bool mayPart) {
  auto isMasked = [&](int64_t label) {
    return llvm::any_of(product.mask, [&](AffineExpr e) { return e.isFunctionOfDim(label); });
  };
  if (product.mask.empty() || !product.chunkLabel || isMasked(*product.chunkLabel) ||
      product.sides[1].free.empty() || llvm::any_of(product.batch, isMasked))
    return product;
  // The phases of the innermost axis stay neighbours, to be stored together.
  Shape rows = product.sides[0].free;
  if (mayPart)
    std::ranges::sort(rows, {}, [&](int64_t label) {
      return std::pair(!isMasked(label) || label > product.sides[1].free.back(), label);
    });
  ArrayRef<int64_t> outer = ArrayRef(rows).take_while(
      [&](int64_t label) { return isMasked(label) || product.extents[label] == 1; });
  Shape inner = llvm::filter_to_vector<6>(ArrayRef(rows).drop_front(outer.size()), isMasked);
  Shape taps = product.summed;
  llvm::erase(taps, *product.chunkLabel);
  int64_t phases = product.sizeOf(outer), tapCount = product.sizeOf(taps);
  if (phases > kMostPhases || product.sizeOf(rows) < phases * kFewestRowsInPhase ||
      phases * product.sizeOf(inner) * tapCount > kMostTerms)
    return product;

  auto depthOfTap = static_cast<int64_t>(
      llvm::alignTo(product.extents[*product.chunkLabel], product.chunkLength()));
  Shape point(product.extents.size(), 0);
  auto isReal = [&](int64_t tap) {
    setDigits(point, product, taps, tap);
    return llvm::any_of(llvm::seq(product.sizeOf(inner)), [&](int64_t index) {
      setDigits(point, product, inner, index);
      return llvm::all_of(product.mask, [&](AffineExpr e) { return evaluateAt(e, point) >= 0; });
    });
  };
  Shape spans;
  int64_t kept = 0;
  for (int64_t phase : llvm::seq(phases)) {
    setDigits(point, product, outer, phase);
    Shape real = llvm::filter_to_vector<6>(llvm::seq(tapCount), isReal);
    int64_t first = real.empty() ? 0 : real.front(), end = real.empty() ? 0 : real.back() + 1;
    spans.append({first * depthOfTap, end * depthOfTap});
    kept += end - first;
  }
  if (kept * 6 > phases * tapCount * 5)
    return product;
  product.sides[0].free = rows;
  product.summed = taps;
  product.summed.push_back(*product.chunkLabel);
  product.spans = spans;
  return product;
}

} // namespace rx

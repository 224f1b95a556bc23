#include "Staircase.h"

#include <numeric>
#include <set>

namespace rx {

Staircase::Staircase(ArrayRef<int64_t> extents, ArrayRef<int64_t> strides) {
  int64_t period = 1, covered = 0;
  for (auto [extent, stride] : llvm::reverse(llvm::zip(extents, strides))) {
    if (extent == 1)
      continue;
    if (stride != covered)
      steps.push_back({period, stride - covered});
    period *= extent;
    covered = extent * stride;
  }
}

Staircase::Staircase(AffineExpr expr, AffineExpr index) {
  for (auto [atom, factor] : LinearForm::of(expr).terms) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(atom);
    if ((binary ? binary.getLHS() : atom) != index)
      continue;
    int64_t divisor = binary ? cast<AffineConstantExpr>(binary.getRHS()).getValue() : 1;
    if (atom.getKind() == AffineExprKind::Mod)
      steps.append({{1, factor}, {divisor, -factor * divisor}});
    else
      steps.push_back({divisor, factor});
  }
}

AffineExpr Staircase::at(AffineExpr index) const {
  AffineExpr offset = getAffineConstantExpr(0, index.getContext());
  for (auto [period, gap] : steps)
    offset = offset + index.floorDiv(period) * gap;
  return offset;
}

int64_t Staircase::at(int64_t index) const {
  int64_t offset = 0;
  for (auto [period, gap] : steps)
    offset += index / period * gap;
  return offset;
}

Interval Staircase::reach(int64_t count) const {
  // How far into its period the first index can be.
  auto slacks = llvm::map_to_vector<6>(
      steps, [&](Step step) { return step.period - std::gcd(step.period, count); });
  Interval reach;
  for (int64_t distance : llvm::seq(count)) {
    Interval here;
    for (auto [step, slack] : llvm::zip(steps, slacks)) {
      int64_t early = distance / step.period * step.gap;
      int64_t late = (distance + slack) / step.period * step.gap;
      here = {here.min + std::min(early, late), here.max + std::max(early, late)};
    }
    reach = {std::min(reach.min, here.min), std::max(reach.max, here.max)};
  }
  return reach;
}

Interval Staircase::rangeBelow(int64_t count) const {
  Interval range;
  for (int64_t index : llvm::seq(count))
    range = {std::min(range.min, at(index)), std::max(range.max, at(index))};
  return range;
}

SmallVector<int64_t> Staircase::periods() const {
  std::set<int64_t> periods;
  for (Step step : steps)
    periods.insert(step.period);
  return {periods.begin(), periods.end()};
}

int Staircase::phases() const {
  int64_t divisor = steps.empty() ? 1 : 8;
  for (Step step : steps)
    divisor = std::gcd(divisor, step.gap);
  return static_cast<int>(divisor);
}

} // namespace rx

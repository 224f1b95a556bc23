#include "ShrinkGrid.h"

#include "rx/Analysis/Liveness.h"
#include "rx/IR/Builder.h"

namespace rx {

/// Digits of the domain that hold wherever a point stores some live element.
static LiveDigits livePointsOf(KernelOp kernel, const Liveness &liveness) {
  ArrayRef<int64_t> domain = kernel.getDomain();
  Indices point = TensorBuilder(kernel).dims(std::ssize(domain));
  std::optional<LiveDigits> common;
  for (auto [result, place, buffer] :
       llvm::zip(kernel.getResults(), kernel.getPlaces().getAsValueRange<AffineMapAttr>(),
                 ArrayRef(liveness.buffers).take_back(kernel.getNumResults()))) {
    LiveDigits own;
    for (const LiveDigit &digit : buffer.digits)
      if (std::optional<LiveDigit> same = findDigit(digit.at(place.getResults(), shapeOf(result)),
                                                    digit.size, point, domain, domain))
        own.push_back(*same);
    common = common ? liveness.table.either(*common, own) : own;
  }
  return common.value_or(LiveDigits());
}

/// `digit` in steps that keep granules whole, if `walk` can skip by it.
static std::optional<LiveDigit> fit(LiveDigit digit, const AxisWalk &walk, ArrayRef<int64_t> domain,
                                    const RangedSizes &table) {
  int64_t span = digit.stride * digit.extent;
  Interval range = table.rangeOf(digit.size);
  if (span % walk.granule != 0 || span == walk.granule || range.min < 0 ||
      range.max > digit.extent || domain[digit.axis] % span != 0 ||
      (walk.onlyShortens && !digit.leads(domain)))
    return std::nullopt;
  if (digit.stride % walk.granule == 0)
    return digit;
  return LiveDigit{digit.axis, walk.granule, span / walk.granule,
                   (digit.size * digit.stride).ceilDiv(walk.granule)};
}

SmallVector<double> leastSharesOf(KernelOp kernel) {
  std::optional<Liveness> liveness = Liveness::of(kernel);
  int64_t axes = std::ssize(kernel.getDomain());
  return liveness ? liveness->table.leastShares(livePointsOf(kernel, *liveness), axes)
                  : SmallVector<double>(axes, 1);
}

void shrinkGrid(KernelOp kernel, int64_t blocks, ArrayRef<AxisWalk> walks) {
  std::optional<Liveness> liveness = Liveness::of(kernel);
  if (!liveness || blocks == 0)
    return;
  ArrayRef<int64_t> domain = kernel.getDomain();
  LiveDigits live = livePointsOf(kernel, *liveness);
  llvm::erase_if(live, [&](auto &digit) { return liveness->table.grows(digit.size, kernel); });
  std::ranges::sort(live, {}, [](auto &digit) { return std::pair(digit.stride, digit.extent); });
  liveness->domain.clear();
  AffineExpr grid = getAffineConstantExpr(1, kernel.getContext());
  for (const AxisWalk &walk : walks) {
    AffineExpr points = getAffineConstantExpr(1, kernel.getContext());
    int64_t fixed = domain[walk.axis], below = 1;
    for (const LiveDigit &candidate : live) {
      std::optional<LiveDigit> digit = fit(candidate, walk, domain, liveness->table);
      if (candidate.axis != walk.axis || !digit || digit->stride % below != 0)
        continue;
      liveness->domain.push_back(*digit);
      points = points * digit->size;
      fixed /= digit->extent;
      below = digit->stride * digit->extent;
    }
    blocks /= llvm::divideCeilSigned(domain[walk.axis], walk.span);
    grid = grid * (points * fixed).ceilDiv(walk.span);
  }
  liveness->attachTo(kernel);
  if (!liveness->domain.empty())
    kernel.setGridAttr(liveness->table.attributeOf(grid * blocks));
}

} // namespace rx

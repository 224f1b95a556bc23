#include "Schedule.h"
#include "rx/Analysis/Accesses.h"
#include "rx/Analysis/Relayout.h"

namespace rx {

using llvm::divideCeilSigned;

int64_t vectorWidth(KernelOp kernel, int64_t count) {
  bool storesHalves =
      llvm::any_of(kernel.getResults(), [](Value result) { return elementOf(result).isF16(); });
  return std::gcd(count, storesHalves ? 8 : 4);
}

/// How many times a map goes through its largest input that is repeated whole, if that is too large
/// to stay in the cache meanwhile.
static int64_t lapsOf(KernelOp kernel) {
  constexpr int64_t kCachedBytes = 4 << 20;
  IndexSimplifier simplifier(kernel.getContext(), kernel.getDomain());
  int64_t count = kernel.getDomain()[0], lap = 0;
  Value result = kernel.getBody()->getTerminator()->getOperand(0);
  Indices place(cast<AffineMapAttr>(kernel.getPlaces()[0]).getValue().getResults());
  for (auto [buffer, offset] : collectAccesses(result, place, simplifier))
    if (bytesOf(buffer) > kCachedBytes && countOf(buffer) < count &&
        offset == getAffineDimExpr(0, kernel.getContext()) % countOf(buffer))
      lap = std::max(lap, countOf(buffer));
  return lap > 0 ? count / lap : 1;
}

Schedule scheduleMap(KernelOp kernel, const Target &target) {
  if (std::optional<Schedule> tiled = scheduleStencil(kernel, target))
    return *tiled;
  // Where each element is a reduction, threads matter more than wide stores.
  int64_t count = kernel.getDomain()[0];
  bool isLarge = count >= target.processors * kThreads * 64;
  bool reduces = !kernel.getBody()->getOps<ReduceOp>().empty();
  int64_t width = reduces && !isLarge ? 1 : vectorWidth(kernel, count);
  // Narrow accesses need more of them in flight.
  int64_t unroll = isLarge && !reduces ? std::max<int64_t>(4 / width, 1) : 1;
  int64_t blocks = divideCeilSigned(count, width * unroll * kThreads), laps = lapsOf(kernel);
  return {{{"width", width}, {"unroll", unroll}, {"laps", blocks % laps == 0 ? laps : 1}},
          kThreads,
          blocks};
}

} // namespace rx

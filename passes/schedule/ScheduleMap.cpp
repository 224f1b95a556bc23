#include "Schedule.h"

namespace rx {

using llvm::divideCeilSigned;

int64_t vectorWidth(KernelOp kernel, int64_t count) {
  bool storesHalves =
      llvm::any_of(kernel.getResults(), [](Value result) { return elementOf(result).isF16(); });
  return std::gcd(count, storesHalves ? 8 : 4);
}

Schedule scheduleMap(KernelOp kernel, const Target &target) {
  // Where each element is a reduction, threads matter more than wide stores.
  int64_t count = kernel.getDomain()[0];
  bool isLarge = count >= target.processors * kThreads * 64;
  bool reduces = !kernel.getBody()->getOps<ReduceOp>().empty();
  int64_t width = reduces && !isLarge ? 1 : vectorWidth(kernel, count);
  // Narrow accesses need more of them in flight.
  int64_t unroll = isLarge && !reduces ? std::max<int64_t>(4 / width, 1) : 1;
  return {{{"width", width}, {"unroll", unroll}},
          kThreads,
          divideCeilSigned(count, width * unroll * kThreads)};
}

} // namespace rx

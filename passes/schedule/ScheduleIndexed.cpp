#include "Schedule.h"
#include "rx/IR/Indexed.h"

namespace rx {

using llvm::divideCeilSigned;

Schedule scheduleIndexed(KernelOp kernel, const Target &target) {
  auto sorts = kernel.getBody()->getOps<SortOp>();
  if (sorts.empty()) {
    int64_t count = kernel.getDomain()[0], width = vectorWidth(kernel, count);
    return {{{"width", width}, {"unroll", 1}, {"laps", 1}},
            kThreads,
            divideCeilSigned(count, width * kThreads)};
  }
  SortOp op = *sorts.begin();
  if (op.getMerges())
    return {{}, kThreads, divideCeilSigned(countOf(op), kThreads)};

  if (op.getLength() > SortOp::kMostInBlock)
    return {};

  // A thread has one pair to compare, unless there are rows enough to fill the GPU anyway.
  int64_t span = powerOfTwoAbove(op.getLength()), rows = kernel.getDomain()[0];
  int64_t blockRows = std::max<int64_t>(2 * kThreads / span, 1), count = span * blockRows;
  int64_t threads = rows < 2 * target.processors ? std::min(count / 2, kMaxThreads) : kThreads;
  int64_t entryBytes = std::max<int64_t>(bytesOf(elementOf(op.getSource())), 4) + 4;
  return {{{"span", span}, {"block_rows", blockRows}, {"lds_bytes", count * entryBytes}},
          threads,
          divideCeilSigned(rows, blockRows)};
}

} // namespace rx

#include "Schedule.h"
#include "StreamModel.h"
#include "rx/IR/Indexed.h"

namespace rx {
namespace {

using llvm::divideCeilSigned;

/// The loads of a binary search.
int64_t searchSteps(int64_t count) { return llvm::Log2_64(powerOfTwoAbove(count)) + 1; }

Schedule scheduleScatter(KernelOp kernel, const Target &target, Choices &choices) {
  ScatterOp op = *kernel.getBody()->getOps<ScatterOp>().begin();
  int64_t widest = vectorWidth(kernel, kernel.getDomain()[0]);
  FlatMap map{.threads = pickThreads(choices),
              .width = choices.pick("width", widest, {std::max<int64_t>(widest / 2, 1), 1}),
              .unroll = choices.pick("unroll", 1, {2})};
  return flatSchedule(kernel, target, map, map.width * searchSteps(op.getUpdatesPerLine()));
}

Schedule scheduleMerge(KernelOp kernel, const Target &target, SortOp op, Choices &choices) {
  int64_t threads = pickThreads(choices);
  return withModel({{}, threads, divideCeilSigned(countOf(op), threads)}, kernel, target,
                   {.visits = searchSteps(op.getLength())});
}

std::optional<Schedule> scheduleSort(KernelOp kernel, const Target &target, SortOp op,
                                     Choices &choices) {
  if (op.getLength() > SortOp::kMostInBlock)
    return std::nullopt;
  int64_t span = powerOfTwoAbove(op.getLength()), rows = kernel.getDomain()[0];
  int64_t usualRows = std::max<int64_t>(2 * kThreads / span, 1);
  int64_t blockRows = choices.pick(
      "block_rows", usualRows, {std::max<int64_t>(usualRows / 2, 1), 2 * usualRows, 4 * usualRows});
  // A thread has one pair to compare, unless there are rows enough to fill the GPU anyway.
  int64_t count = span * blockRows, most = std::min(count / 2, kMaxThreads);
  int64_t usual = rows < 2 * target.processors ? most : std::min(kThreads, most);
  int64_t threads = choices.pick("threads", usual, {usual / 2, 2 * usual, most});
  int64_t ldsBytes = count * (std::max<int64_t>(bytesOf(elementOf(op.getSource())), 4) + 4);
  if (!choices.areAllPreferred() &&
      (!isBlockSize(threads) || threads > most || ldsBytes > target.ldsBytes ||
       blockRows >= 2 * std::max(rows, usualRows)))
    return std::nullopt;

  int64_t levels = llvm::Log2_64(span), rounds = levels * (levels + 1) / 2;
  int64_t visits = (rounds + 2) * count / threads;
  return withModel({{{"span", span}, {"block_rows", blockRows}, {"lds_bytes", ldsBytes}},
                    threads,
                    divideCeilSigned(rows, blockRows)},
                   kernel, target,
                   {.visits = visits, .inFlight = 32, .barriers = rounds, .ldsBytes = ldsBytes});
}

} // namespace

void scheduleIndexed(KernelOp kernel, const Target &target, Space &space) {
  auto sorts = kernel.getBody()->getOps<SortOp>();
  space.explore(kMostStreamPoints, [&](Choices &choices) -> std::optional<Schedule> {
    if (sorts.empty())
      return scheduleScatter(kernel, target, choices);
    SortOp op = *sorts.begin();
    return op.getMerges() ? scheduleMerge(kernel, target, op, choices)
                          : scheduleSort(kernel, target, op, choices);
  });
}

} // namespace rx

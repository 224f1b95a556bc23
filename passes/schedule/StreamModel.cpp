#include "StreamModel.h"

#include "../contract/Tiles.h"
#include "rx/Analysis/Cost.h"

#include <cmath>

namespace rx {
namespace {

using llvm::divideCeilSigned;

constexpr int64_t kProcessorThreads = 2048, kWorkingRegisters = 28;
constexpr double kLoadSeconds = 0.5e-6, kBarrierSeconds = 0.05e-6, kBlockSeconds = 0.2e-6;
constexpr double kPerThread = 24, kPerVisit = 8, kPerBarrier = 12;
/// How many times its share of the memory's rate one processor can draw.
constexpr double kBurst = 2;

} // namespace

int64_t residentBlocks(const Target &target, int64_t threads, int64_t registers, int64_t ldsBytes) {
  return std::max<int64_t>(
      std::min({kProcessorThreads / threads, target.registersPerProcessor / threads / registers,
                target.ldsBytes / std::max<int64_t>(ldsBytes, 1)}),
      1);
}

double wasteOfRuns(int64_t runBytes) {
  constexpr double kSectorBytes = 32;
  return std::hypot(1, kSectorBytes / static_cast<double>(runBytes));
}

Schedule withModel(Schedule schedule, KernelOp kernel, const Target &target, const Stream &stream) {
  schedule.model = [kernel, &target, stream, threads = schedule.threads,
                    blocks = std::max<int64_t>(schedule.blocks, 1)](int64_t residents) {
    auto real = [](int64_t count) { return static_cast<double>(count); };
    if (residents == 0)
      residents =
          residentBlocks(target, threads, kWorkingRegisters + stream.registers, stream.ldsBytes);
    int64_t perProcessor = divideCeilSigned(blocks, target.processors);
    double imbalance = real(perProcessor * target.processors) / real(blocks);

    double memory = real(trafficOf(kernel)) * stream.waste / target.bytesPerSecond *
                    std::max(imbalance / kBurst, 1.0);
    double perThread =
        kPerThread + kPerVisit * real(stream.visits) + kPerBarrier * real(stream.barriers);
    double issue = (real(flopsOf(kernel)) + perThread * real(threads * blocks)) * imbalance /
                   target.fp32PerSecond;
    double perBlock = kBlockSeconds + kBarrierSeconds * real(stream.barriers) +
                      kLoadSeconds * real(divideCeilSigned(stream.visits, stream.inFlight));
    double waiting = real(divideCeilSigned(perProcessor, residents)) * perBlock;
    return kLaunchSeconds + std::hypot(memory, issue, waiting);
  };
  return schedule;
}

} // namespace rx

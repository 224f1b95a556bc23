#include "Teams.h"

#include <numeric>

namespace rx {
namespace {

using llvm::divideCeilSigned;

/// A team must be resident all at once; see skeletons/team.h.
constexpr int64_t kMostMembers = 32;
constexpr int64_t kMostTeamRows = 16, kMostAwaited = 6;
/// What a lane can address, and what the cell and the addresses take of it.
constexpr int64_t kMostRegisters = 256, kOtherRegisters = 56;
/// Stacked layers keep all that they post.
constexpr double kMostHistoryBytes = 256 << 20;

// Latencies in cycles, and rates per cycle and processor. They were set on an H100.
constexpr double kCyclesPerSecond = 1.8e9, kExchangeCycles = 900, kCellCycles = 350;
constexpr double kShuffleCycles = 25, kPartCycles = 8, kLoadCycles = 300;
constexpr double kCacheBytesPerCycle = 32, kLdsWordsPerCycle = 32, kSimds = 4;

/// Fills in the rest of `teams`. False if that does not fit a processor.
bool complete(Teams &teams, const RecurrenceSizes &sizes, const Target &target) {
  int64_t sides = sizes.isStacked ? 2 : 1, threads = teams.threads();
  int64_t fold = teams.threadUnits * teams.threadRows, parts = teams.slices / fold;
  int64_t depth = divideCeilSigned(sizes.units, teams.slices * teams.width) * teams.width;
  int64_t cells = teams.passes * teams.groups * teams.threadUnits * teams.teamRows;
  int64_t posts = teams.teamRows * sizes.units / teams.width, columns = teams.threadUnits * sizes.gates;
  teams.awaited = std::min(kMostAwaited, divideCeilSigned(posts, threads));
  teams.blocks = divideCeilSigned(sizes.rows, teams.teamRows) * sizes.layers * teams.members;
  int64_t sumWidth = sizes.gates == 3 ? 4 : sizes.gates;
  teams.ldsBytes = 4 * (sides * (teams.teamRows * depth * teams.slices + parts * cells * sumWidth) +
                        sizes.states * cells) +
                   64;
  int64_t registers = kOtherRegisters + 3 * sizes.inputs + teams.width * teams.awaited + fold * sizes.gates +
                      teams.threadRows * teams.width +
                      columns * (teams.isHeld ? sides * depth : 2 * teams.width);
  // A SIMD holds whole waves.
  int64_t lanes = llvm::alignTo(threads, 4 * target.waveSize);
  if (parts == 0 || threads % target.waveSize != 0 || teams.ldsBytes > target.ldsBytes ||
      registers > std::min(kMostRegisters, target.registersPerProcessor / lanes) ||
      (sizes.isStacked && (cells > threads || posts > teams.awaited * threads)))
    return false;

  // One side's product: per thread, then per block.
  auto rowVisits = static_cast<double>(teams.passes * teams.teamRows);
  double shuffles = rowVisits / teams.threadRows * (fold - 1) * sizes.gates;
  double instructions = rowVisits * (columns + 1.0 / teams.width) * depth + 2 * shuffles;
  double issue = instructions * lanes / (kSimds * 32);
  double lds = (rowVisits * depth * (fold < 8 ? 0.5 : 1) + shuffles) * threads / kLdsWordsPerCycle;
  double product = std::max(issue, lds) + std::min(issue, lds) / 4 +
                   kShuffleCycles * llvm::Log2_64(fold) + kPartCycles * parts;
  if (!teams.isHeld) {
    double visits = rowVisits / teams.threadRows * depth;
    product += std::max(4 * visits * columns * threads / kCacheBytesPerCycle,
                        visits / (2 * teams.width) * kLoadCycles);
  }
  double traffic = 4.0 * teams.width * posts / kCacheBytesPerCycle;
  double exchange =
      teams.members == 1
          ? 0
          : kExchangeCycles * divideCeilSigned(posts, teams.awaited * threads) + traffic;
  double step = product + kCellCycles * divideCeilSigned(cells, threads) +
                (sizes.isStacked ? std::max(product, exchange) : exchange);
  int64_t rounds = divideCeilSigned(teams.blocks, target.processors);
  teams.seconds =
      step * rounds * (sizes.steps + (sizes.isStacked ? 2 * sizes.layers : 0)) / kCyclesPerSecond;
  return true;
}

/// Tries each shape of block for a member with `units` units.
void tryBlocks(Teams teams, int64_t units, const RecurrenceSizes &sizes,
               function_ref<void(Teams)> consider) {
  for (teams.threadUnits = 1; teams.threadUnits * sizes.gates <= 8; teams.threadUnits *= 2)
    for (teams.threadRows = 1; teams.teamRows % teams.threadRows == 0; teams.threadRows *= 2)
      for (teams.slices = 1; teams.slices <= 64; teams.slices *= 2) {
        if (teams.threadUnits * teams.threadRows > 16)
          continue;
        int64_t groups = divideCeilSigned(units, teams.threadUnits);
        for (bool isHeld : {true, false}) {
          teams.isHeld = isHeld;
          int64_t aligned = llvm::alignTo(groups, 64 / teams.slices);
          teams.groups = isHeld ? aligned : std::min(aligned, 256 / teams.slices);
          teams.passes = divideCeilSigned(groups, teams.groups);
          teams.members =
              divideCeilSigned(sizes.units, teams.passes * teams.groups * teams.threadUnits);
          if (teams.threads() <= 512 && (isHeld || !sizes.isStacked))
            consider(teams);
        }
      }
}

} // namespace

RecurrenceSizes RecurrenceSizes::of(RecurrenceOp op) {
  return {op.getSteps(),
          op.getRows(),
          op.getLayers(),
          op.getUnits(),
          op.getGates(),
          shapeOf(op)[0],
          std::ssize(op.getInputs()),
          bool(op.getFeed())};
}

double secondsOfMatmul(int64_t terms, const Target &target) {
  constexpr double kLaunchSeconds = 6e-6;
  double rate = target.splitsFp32 ? target.fp16PerSecond / 5 : target.fp32PerSecond;
  return kLaunchSeconds + 2 * static_cast<double>(terms) / rate;
}

std::optional<Teams> chooseTeams(const RecurrenceSizes &sizes, const Target &target) {
  if (sizes.isStacked &&
      4.0 * sizes.steps * sizes.rows * sizes.layers * sizes.units > kMostHistoryBytes)
    return std::nullopt;
  std::optional<Teams> best;
  auto consider = [&](Teams teams) {
    if (complete(teams, sizes, target) && (!best || teams.seconds < best->seconds))
      best = teams;
  };
  Teams teams{.width = std::gcd<int64_t>(sizes.units, 4)};
  for (; teams.teamRows <= std::min(kMostTeamRows, sizes.rows + 1); ++teams.teamRows)
    for (int64_t members = 1; members <= kMostMembers; ++members)
      tryBlocks(teams, divideCeilSigned(sizes.units, members), sizes, consider);
  return best;
}

} // namespace rx

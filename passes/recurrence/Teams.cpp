#include "Teams.h"

#include <numeric>
#include <set>

namespace rx {
namespace {

using llvm::divideCeilSigned;

constexpr int64_t kMostTeamRows = 16, kMostAwaited = 6, kMostParts = 8, kMostOwnThreads = 512;
/// What a lane can address, and what the cell, the gathering and the addresses take of it.
constexpr int64_t kMostRegisters = 256, kOtherRegisters = 32, kOtherAmdRegisters = 60;
/// Loading the weights, and putting them in order, needs room too. On AMD nothing may spill.
constexpr int64_t kMostWeightEighths = 5;
/// For the ticket, and for alignment.
constexpr int64_t kLdsSlackBytes = 64;
/// Stacked layers keep all that they post.
constexpr int64_t kMostHistoryFloats = 64 << 20;

// Latencies in cycles, and rates per cycle and processor. They were set on an H100.
constexpr double kCyclesPerSecond = 1.8e9;
constexpr int64_t kExchangeCycles = 1000, kCellCycles = 450, kPartCycles = 16;
constexpr int64_t kBatchCycles = 80, kShuffleCycles = 25, kLoadCycles = 300;
constexpr int64_t kCacheBytesPerCycle = 24, kLdsWordsPerCycle = 32, kSimds = 4;

int64_t depthOf(const Teams &teams, const RecurrenceSizes &sizes) {
  return divideCeilSigned(sizes.units, teams.slices * teams.width) * teams.width;
}
int64_t foldOf(const Teams &teams) { return teams.threadUnits * teams.threadRows; }
int64_t cellsOf(const Teams &teams) {
  return teams.passes * teams.groups * teams.threadUnits * teams.teamRows;
}
int64_t vectorsOf(const Teams &teams, const RecurrenceSizes &sizes) {
  return teams.teamRows * sizes.units / teams.width;
}

/// Fills in the threads and the memory of `teams`. False if they do not fit a processor.
bool furnish(Teams &teams, const RecurrenceSizes &sizes, const Target &target) {
  int64_t own = teams.groups * teams.slices, roles = sizes.isStacked ? 2 : 1;
  int64_t depth = depthOf(teams, sizes), cells = cellsOf(teams), vectors = vectorsOf(teams, sizes);
  teams.servers = std::min<int64_t>(own, llvm::alignTo(cells, target.waveSize));
  teams.gatherers = std::min<int64_t>(own, llvm::alignTo(vectors, target.waveSize));
  teams.awaited = std::min(kMostAwaited, divideCeilSigned(vectors, teams.gatherers));
  teams.threads = own + (sizes.isStacked ? own : teams.servers);
  teams.blocks = divideCeilSigned(sizes.rows, teams.teamRows) * sizes.layers * teams.members;

  int64_t parts = teams.slices / foldOf(teams), sumWidth = sizes.gates == 3 ? 4 : sizes.gates;
  int64_t floats = roles * (teams.teamRows * depth * teams.slices + parts * cells * sumWidth) +
                   (sizes.gates + sizes.inputs + sizes.states) * cells;
  teams.ldsBytes = 4 * floats + kLdsSlackBytes;
  // AMD's compiler loads at once the operands of all the depth that is unrolled, and all parts.
  int64_t span = teams.isHeld ? depth : 2 * teams.width;
  int64_t weights = teams.threadUnits * sizes.gates * span;
  int64_t forProduct =
      foldOf(teams) * sizes.gates + teams.threadRows * (target.isAmd ? span : teams.width);
  int64_t forCell = 2 * sizes.inputs + (target.isAmd ? parts * sumWidth : 0);
  int64_t registers = (target.isAmd ? kOtherAmdRegisters : kOtherRegisters) + weights +
                      std::max(forProduct, forCell);
  // A SIMD holds whole waves.
  int64_t lanes = llvm::alignTo(teams.threads, kSimds * target.waveSize);
  int64_t available = std::min(kMostRegisters, target.registersPerProcessor / lanes);
  return parts > 0 && parts <= kMostParts && teams.ldsBytes <= target.ldsBytes &&
         registers <= available && (!target.isAmd || weights <= available * kMostWeightEighths / 8);
}

/// The cycles in which one role multiplies.
int64_t productCycles(const Teams &teams, const RecurrenceSizes &sizes, const Target &target) {
  int64_t own = teams.groups * teams.slices, fold = foldOf(teams), depth = depthOf(teams, sizes);
  int64_t batches = teams.passes * teams.teamRows / teams.threadRows;
  int64_t waves = divideCeilSigned(own, kSimds * target.waveSize);
  // For one batch of one thread.
  int64_t loads = teams.threadRows * depth, shuffles = (fold - 1) * sizes.gates;
  int64_t instructions = fold * sizes.gates * depth + loads / teams.width + 2 * shuffles + 4;
  int64_t issue = instructions * target.waveSize / 32;
  int64_t latency = issue + kBatchCycles + kShuffleCycles * llvm::Log2_64(fold);
  int64_t lds =
      ((target.isAmd ? loads + 4 : loads / 2 + 2 * shuffles + 4)) * own / kLdsWordsPerCycle;
  int64_t batch = std::max({issue * waves + kBatchCycles / 2, latency, lds});
  if (!teams.isHeld)
    batch += std::max(4 * depth * teams.threadUnits * sizes.gates * own / kCacheBytesPerCycle,
                      divideCeilSigned(depth, 2 * teams.width) * kLoadCycles);
  return batches * batch;
}

double secondsOf(const Teams &teams, const RecurrenceSizes &sizes, const Target &target) {
  int64_t vectors = vectorsOf(teams, sizes);
  int64_t cells = divideCeilSigned(cellsOf(teams), teams.servers) *
                  (kCellCycles + kPartCycles * teams.slices / foldOf(teams));
  int64_t exchange = kExchangeCycles * divideCeilSigned(vectors, teams.awaited * teams.gatherers) +
                     4 * teams.width * vectors / kCacheBytesPerCycle;
  int64_t product = productCycles(teams, sizes, target);
  int64_t step =
      cells + product + std::max(sizes.isStacked ? product : 0, teams.members > 1 ? exchange : 0);
  int64_t steps = divideCeilSigned(teams.blocks, target.processors) *
                  (sizes.steps + (sizes.isStacked ? 2 * sizes.layers : 0));
  return static_cast<double>(step) * static_cast<double>(steps) / kCyclesPerSecond;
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
          if (teams.groups * teams.slices <= kMostOwnThreads && (isHeld || !sizes.isStacked))
            consider(teams);
        }
      }
}

/// May visit a division more than once.
void forEachFit(const RecurrenceSizes &sizes, const Target &target,
                function_ref<void(const Teams &)> visit) {
  if (sizes.isStacked && sizes.steps * sizes.rows * sizes.layers * sizes.units > kMostHistoryFloats)
    return;
  auto consider = [&](Teams teams) {
    if (!furnish(teams, sizes, target))
      return;
    teams.seconds = secondsOf(teams, sizes, target);
    visit(teams);
  };
  Teams teams{.width = std::gcd<int64_t>(sizes.units, 4)};
  for (; teams.teamRows <= std::min(kMostTeamRows, sizes.rows + 1); ++teams.teamRows)
    // A team must be resident all at once; see skeletons/team.h.
    for (int64_t members = 1; members <= target.teamProcessors; ++members)
      tryBlocks(teams, divideCeilSigned(sizes.units, members), sizes, consider);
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

std::vector<Teams> listTeams(const RecurrenceSizes &sizes, const Target &target) {
  std::vector<Teams> all;
  std::set<std::array<int64_t, 7>> seen;
  forEachFit(sizes, target, [&](const Teams &teams) {
    if (seen.insert({teams.teamRows, teams.threadUnits, teams.threadRows, teams.slices,
                     teams.groups, teams.passes, teams.isHeld})
            .second)
      all.push_back(teams);
  });
  return all;
}

std::optional<Teams> chooseTeams(const RecurrenceSizes &sizes, const Target &target) {
  std::optional<Teams> best;
  forEachFit(sizes, target, [&](const Teams &teams) {
    if (!best || teams.seconds < best->seconds)
      best = teams;
  });
  return best;
}

} // namespace rx

#include "Schedule.h"
#include "rx/Analysis/Stencil.h"

namespace rx {
namespace {

using llvm::divideCeilSigned;

/// A box passes through registers on its way to LDS, and several must fit a processor.
constexpr int64_t kBoxRegisters = 24, kResidents = 4;
constexpr int64_t kFewPoints = 1 << 16, kBanks = 32;
/// A box pays where each of its elements serves this many taps.
constexpr int64_t kMinReuse = 3;
/// A strip's taps bound its text, and without a box its loads in flight.
constexpr int64_t kMaxStrip = 8, kMaxBoxedTaps = 256, kMaxDirectTaps = 64;
/// Extents of a tile along the innermost loop. A transpose needs as long a run along another.
constexpr int64_t kLongRun = 512, kShortRun = 128, kTransposedRun = 64, kShortestRun = 16;

/// The least multiple of `unit` that covers `extent` in no more steps than `step` does.
int64_t balanced(int64_t extent, int64_t step, int64_t unit) {
  return divideCeilSigned(extent, divideCeilSigned(extent, step) * unit) * unit;
}

class Tiler {
public:
  /// Without a box, threads read their taps straight from memory.
  Tiler(const Stencil &stencil, const Target &target, bool hasBox)
      : stencil(stencil), target(target), hasBox(hasBox), tile(loops.size(), 1) {}

  std::optional<Schedule> run();

private:
  /// In LDS, `gap` unused elements follow each `run` of the box.
  struct Gaps {
    int64_t run = 0, gap = 0;
  };

  int64_t sizeOfBox(ArrayRef<int64_t> extents) const {
    return countOf(stencil.boxOf(extents).extents);
  }
  int64_t unitOf(size_t loop) const { return loop == stripLoop ? strip : 1; }
  int64_t unroll() const { return strip * stencil.taps <= 8 ? 4 : 1; }
  bool fits(ArrayRef<int64_t> extents) const;
  int64_t blocksOf(ArrayRef<int64_t> extents) const;
  bool start();
  bool grow();
  void balance();
  Gaps chooseGaps() const;

  const Stencil &stencil;
  const Target &target;
  bool hasBox, transposes = stencil.axes.back().factors.back() == 0;
  ArrayRef<int64_t> loops = stencil.loops;
  int64_t elementBytes = bytesOf(elementOf(ViewOp(stencil.view)));
  size_t innermost = loops.size() - 1, stripLoop = 0;
  /// Where a processor gets only a few tiles, smaller ones end more evenly.
  int64_t threads = countOf(loops) < target.processors * kFewPoints ? kThreads / 2 : kThreads;
  int64_t strip = 1;
  Shape tile;
};

bool Tiler::fits(ArrayRef<int64_t> extents) const {
  if (!hasBox)
    return countOf(extents) <= threads * strip * unroll();
  int64_t size = sizeOfBox(extents);
  return size <= threads * kBoxRegisters && size * elementBytes * kResidents <= target.ldsBytes;
}

int64_t Tiler::blocksOf(ArrayRef<int64_t> extents) const {
  int64_t blocks = 1;
  for (auto [loop, extent] : llvm::zip(loops, extents))
    blocks *= divideCeilSigned(loop, extent);
  return blocks;
}

/// Finds a tile of one row of strips. Lanes lie along the innermost loop, so a strip takes the next
/// one that slides.
bool Tiler::start() {
  int64_t toFill = countOf(loops) / (target.processors * kThreads * 2);
  int64_t taps = hasBox ? kMaxBoxedTaps : kMaxDirectTaps;
  int64_t most = std::clamp<int64_t>(std::min(taps / stencil.taps, toFill), 1, kMaxStrip);
  for (size_t loop : llvm::seq(innermost))
    if (stencil.slidesAlong(loop)) {
      stripLoop = loop;
      strip = balanced(loops[loop], most, 1);
    }
  tile[stripLoop] = strip;
  tile[innermost] = std::min(loops[innermost], transposes ? kTransposedRun : kLongRun);
  while (!fits(tile)) {
    // Short rows waste more than short strips do.
    if (strip > 1 && tile[innermost] <= kShortRun)
      tile[stripLoop] = strip = strip / 2;
    else if (tile[innermost] > kShortestRun)
      tile[innermost] = powerOfTwoAbove(tile[innermost]) / 2;
    else
      return false;
  }
  return true;
}

/// Doubles the tile where that shrinks a box's halo most, or else where memory is most contiguous.
bool Tiler::grow() {
  bool hasWork = countOf(tile) >= threads * std::max(strip, 8 / stencil.taps);
  std::optional<std::tuple<double, int64_t, Shape>> best;
  for (size_t loop : llvm::seq(loops.size())) {
    Shape larger = tile;
    larger[loop] = std::min(2 * tile[loop], balanced(loops[loop], loops[loop], unitOf(loop)));
    if (tile[loop] >= loops[loop] || !fits(larger) ||
        (hasWork && blocksOf(larger) < 4 * kThreads / threads * target.processors))
      continue;
    double halo = static_cast<double>(sizeOfBox(larger)) / static_cast<double>(countOf(larger));
    std::tuple candidate(hasBox ? halo : 0, stencil.strideOf(loop), larger);
    best = std::min(best.value_or(candidate), candidate);
  }
  if (best)
    tile = std::get<Shape>(*best);
  return best.has_value();
}

/// Evens out the tiles of each loop, keeping their alignment, and spreads strips over the threads.
void Tiler::balance() {
  for (auto [loop, extent] : llvm::enumerate(tile)) {
    int64_t alignment = std::gcd<int64_t>(extent, extent > kTransposedRun ? 32 : 4);
    if (extent < loops[loop])
      extent = balanced(loops[loop], extent, unitOf(loop) > 1 ? strip : alignment);
  }
  while (strip % 2 == 0 && countOf(tile) / strip <= threads / 2)
    strip /= 2;
}

/// Spreads a wave's reads over the banks. Lanes that go down a column of the box need an odd
/// distance. A wave that spans several planes needs each to start where the one before left off.
Tiler::Gaps Tiler::chooseGaps() const {
  size_t loop = innermost;
  while (!transposes && loop > 0 && (loop == innermost || loop == stripLoop || tile[loop] == 1))
    --loop;
  Shape extents = stencil.boxOf(tile).extents;
  int64_t run = 0;
  for (auto [position, axis] : llvm::enumerate(ArrayRef(stencil.axes).drop_back()))
    if (axis.factors[loop] != 0)
      run = countOf(ArrayRef(extents).drop_front(position + 1));
  if (transposes)
    return {run, run % 2 == 0 ? 1 : 0};
  if (run < kBanks || tile[loop] < 4 || tile[innermost] > kBanks || stencil.slidesAlong(loop))
    return {};
  return {run, llvm::mod(tile[innermost] * stencil.axes.back().factors.back() - run, kBanks)};
}

std::optional<Schedule> Tiler::run() {
  if (!start())
    return std::nullopt;
  for (bool hasGrown = true; hasGrown;)
    hasGrown = grow();
  balance();

  int64_t size = hasBox ? sizeOfBox(tile) : 0;
  auto [boxRun, boxGap] = chooseGaps();
  if (!transposes && size * kMinReuse > countOf(tile) * stencil.taps)
    return std::nullopt;
  Schedule schedule{
      {{"strip", strip},
       {"strip_loop", stripLoop},
       {"unroll", unroll()},
       {"box_run", boxRun},
       {"box_gap", boxGap},
       {"lds_bytes", (size + (boxRun > 0 ? size / boxRun * boxGap : 0)) * elementBytes}},
      threads,
      blocksOf(tile)};
  for (auto [name, extent] : llvm::zip(kTileParameters, llvm::reverse(tile)))
    schedule.parameters.push_back({name, extent});
  return schedule;
}

} // namespace

std::optional<Schedule> scheduleStencil(KernelOp kernel, const Target &target, int64_t flatWidth) {
  std::optional<Stencil> stencil = Stencil::of(kernel);
  if (!stencil)
    return std::nullopt;
  if (std::optional<Schedule> boxed = Tiler(*stencil, target, /*hasBox=*/true).run())
    return boxed;
  // A flat map shares its loads as well, where rows are whole vectors.
  bool isAligned = flatWidth > 1 && stencil->loops.back() % flatWidth == 0 &&
                   shapeOf(stencil->view.getSource()).back() % flatWidth == 0;
  return isAligned ? std::nullopt : Tiler(*stencil, target, /*hasBox=*/false).run();
}

} // namespace rx

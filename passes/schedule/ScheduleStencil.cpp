#include "ScheduleStencil.h"

#include "Schedule.h"
#include "StreamModel.h"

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
  Tiler(const Stencil &stencil, const Target &target, bool hasBox)
      : stencil(stencil), target(target), hasBox(hasBox), tile(loops.size(), 1) {}

  /// Lets `choices` change the limits within which the tile is found.
  void pickLimits(Choices &choices);
  bool findTile();
  bool pays() const;
  Schedule schedule(KernelOp kernel) const;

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
  int64_t preferredStrip() const;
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
  int64_t longestStrip = preferredStrip(), longestRun = transposes ? kTransposedRun : kLongRun;
  /// Percent of the usual limit on a tile's size.
  int64_t room = 100;
  int64_t strip = 1;
  Shape tile;
};

int64_t Tiler::preferredStrip() const {
  int64_t toFill = countOf(loops) / (target.processors * kThreads * 2);
  int64_t taps = hasBox ? kMaxBoxedTaps : kMaxDirectTaps;
  return std::clamp<int64_t>(std::min(taps / stencil.taps, toFill), 1, kMaxStrip);
}

void Tiler::pickLimits(Choices &choices) {
  threads = pickThreads(choices, threads);
  bool canLengthen = longestStrip * stencil.taps <= (hasBox ? kMaxBoxedTaps : kMaxDirectTaps);
  longestStrip =
      choices.pick("longest_strip", longestStrip,
                   {std::max<int64_t>(longestStrip / 2, 1), longestStrip << canLengthen});
  longestRun = choices.pick(
      "longest_run", longestRun,
      {transposes ? longestRun / 2 : kShortRun, transposes ? kShortRun : kTransposedRun});
  room = choices.pick("tile_percent", room, {50, hasBox ? 150 : 200});
}

bool Tiler::fits(ArrayRef<int64_t> extents) const {
  if (!hasBox)
    return countOf(extents) <= threads * strip * unroll() * room / 100;
  int64_t size = sizeOfBox(extents);
  return size * 100 <= threads * kBoxRegisters * room &&
         size * elementBytes * kResidents * 100 <= target.ldsBytes * room;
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
  for (size_t loop : llvm::seq(innermost))
    if (stencil.slidesAlong(loop)) {
      stripLoop = loop;
      strip = balanced(loops[loop], longestStrip, 1);
    }
  tile[stripLoop] = strip;
  tile[innermost] = std::min(loops[innermost], longestRun);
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

bool Tiler::findTile() {
  if (!start())
    return false;
  for (bool hasGrown = true; hasGrown;)
    hasGrown = grow();
  balance();
  return true;
}

bool Tiler::pays() const {
  return !hasBox || transposes || sizeOfBox(tile) * kMinReuse <= countOf(tile) * stencil.taps;
}

Schedule Tiler::schedule(KernelOp kernel) const {
  int64_t size = hasBox ? sizeOfBox(tile) : 0;
  auto [boxRun, boxGap] = chooseGaps();
  int64_t ldsBytes = (size + (boxRun > 0 ? size / boxRun * boxGap : 0)) * elementBytes;
  Schedule schedule{{{"strip", strip},
                     {"strip_loop", stripLoop},
                     {"unroll", unroll()},
                     {"box_run", boxRun},
                     {"box_gap", boxGap},
                     {"lds_bytes", ldsBytes}},
                    threads,
                    blocksOf(tile)};
  for (auto [name, extent] : llvm::zip(kTileParameters, llvm::reverse(tile)))
    schedule.parameters.push_back({name, extent});
  schedule.walks = {
      {.span = tile[0] * countOf(ArrayRef(loops).drop_front()), .onlyShortens = true}};

  // The taps of a strip overlap, and the cache serves most of a halo.
  int64_t steps = divideCeilSigned(countOf(tile) / strip, threads), held = size / threads;
  Shape along(loops.size(), 1);
  along[stripLoop] = strip;
  int64_t reads = std::min(strip * stencil.taps, sizeOfBox(along));
  double halo =
      static_cast<double>(sizeOfBox(tile) * blocksOf(tile)) / static_cast<double>(sizeOfBox(loops));
  Stream stream{.visits = steps * reads,
                .inFlight = reads * unroll(),
                .registers = reads,
                .waste = wasteOfRuns(tile[innermost] * elementBytes) * (0.85 + 0.15 * halo)};
  if (hasBox) {
    // A read of LDS is a fraction of a visit to memory.
    stream.visits = stream.inFlight = held / 2 + stream.visits / 4 + 1;
    stream.barriers = 1;
    stream.registers = std::max(held, 2 * strip);
    stream.ldsBytes = ldsBytes;
  } else if (transposes) {
    stream.waste = wasteOfRuns(4 * elementBytes);
  }
  return withModel(std::move(schedule), kernel, target, stream);
}

} // namespace

std::optional<Schedule> scheduleTiles(KernelOp kernel, const Target &target, const Stencil &stencil,
                                      bool hasBox, Choices &choices) {
  Tiler tiler(stencil, target, hasBox);
  tiler.pickLimits(choices);
  return tiler.findTile() ? std::optional(tiler.schedule(kernel)) : std::nullopt;
}

std::optional<bool> preferredBox(const Target &target, const Stencil &stencil, int64_t flatWidth) {
  // A flat map shares its loads as well, where rows are whole vectors.
  bool isAligned = flatWidth > 1 && stencil.loops.back() % flatWidth == 0 &&
                   shapeOf(ViewOp(stencil.view).getSource()).back() % flatWidth == 0;
  for (bool hasBox : {true, false})
    if (Tiler tiler(stencil, target, hasBox);
        (hasBox || !isAligned) && tiler.findTile() && tiler.pays())
      return hasBox;
  return std::nullopt;
}

} // namespace rx

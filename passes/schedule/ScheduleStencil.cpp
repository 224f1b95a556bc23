#include "Schedule.h"
#include "rx/Analysis/Stencil.h"

namespace rx {
namespace {

using llvm::divideCeilSigned;

/// A box passes through registers on its way to LDS, and several must fit a processor.
const int64_t kMaxBoxBytes = 24 << 10, kResidents = 4;
/// These bound the text of a strip.
const int64_t kMaxStrip = 8, kMaxStripTaps = 256;

/// The least multiple of `unit` that covers `extent` in no more steps than `step` does.
int64_t balanced(int64_t extent, int64_t step, int64_t unit) {
  return divideCeilSigned(extent, divideCeilSigned(extent, step) * unit) * unit;
}

class Tiler {
public:
  Tiler(const Stencil &stencil, const Target &target)
      : stencil(stencil), target(target), tile(loops.size(), 1) {}

  std::optional<Schedule> run();

private:
  int64_t bytesOfBox(ArrayRef<int64_t> extents) const {
    return countOf(stencil.boxOf(extents).extents) * elementBytes;
  }
  bool fits(ArrayRef<int64_t> extents) const {
    return bytesOfBox(extents) <= std::min(kMaxBoxBytes, target.ldsBytes / kResidents) *
                                      std::min<int64_t>(elementBytes, 4) / 4;
  }
  int64_t blocksOf(ArrayRef<int64_t> extents) const {
    int64_t blocks = 1;
    for (auto [loop, extent] : llvm::zip(loops, extents))
      blocks *= divideCeilSigned(loop, extent);
    return blocks;
  }
  void chooseStrip();
  bool grow();
  int64_t chooseBoxRun() const;

  const Stencil &stencil;
  const Target &target;
  ArrayRef<int64_t> loops = stencil.loops;
  int64_t elementBytes = bytesOf(elementOf(ViewOp(stencil.view)));
  size_t innermost = loops.size() - 1, stripLoop = 0;
  int64_t strip = 1;
  Shape tile;
};

/// Lanes lie along the innermost loop, so a strip takes the next one that slides.
void Tiler::chooseStrip() {
  int64_t toFill = countOf(loops) / (target.processors * kThreads * 2);
  int64_t most = std::max<int64_t>(std::min({kMaxStrip, kMaxStripTaps / stencil.taps, toFill}), 1);
  for (size_t loop : llvm::seq(innermost))
    if (stencil.slidesAlong(loop)) {
      stripLoop = loop;
      strip = balanced(loops[loop], most, 1);
    }
  tile[stripLoop] = strip;
}

/// Doubles the tile where that shrinks the halo most, or else where memory is most contiguous.
bool Tiler::grow() {
  std::optional<std::tuple<double, int64_t, Shape>> best;
  for (size_t loop : llvm::seq(loops.size())) {
    Shape larger = tile;
    larger[loop] =
        std::min(2 * tile[loop], balanced(loops[loop], loops[loop], loop == stripLoop ? strip : 1));
    bool starves = countOf(tile) >= kThreads * std::max(strip, 8 / stencil.taps) &&
                   blocksOf(larger) < 4 * target.processors;
    if (tile[loop] >= loops[loop] || starves || !fits(larger))
      continue;
    std::tuple candidate(static_cast<double>(bytesOfBox(larger)) /
                             static_cast<double>(countOf(larger)),
                         stencil.strideOf(loop), larger);
    best = std::min(best.value_or(candidate), candidate);
  }
  if (best)
    tile = std::get<Shape>(*best);
  return best.has_value();
}

/// Lanes that read down a column of the box need an odd distance between them.
int64_t Tiler::chooseBoxRun() const {
  Shape extents = stencil.boxOf(tile).extents;
  int64_t run = 0;
  for (auto [position, axis] : llvm::enumerate(ArrayRef(stencil.axes).drop_back()))
    if (axis.factors[innermost] != 0)
      run = countOf(ArrayRef(extents).drop_front(position + 1));
  return run % 2 == 0 ? run : 0;
}

std::optional<Schedule> Tiler::run() {
  chooseStrip();
  // A transpose leaves room for as long a run along the source's rows.
  int64_t run = stencil.axes.back().factors[innermost] == 0 ? 64 : 512;
  do
    tile[innermost] = std::min(loops[innermost], run);
  while (!fits(tile) && (run /= 2) >= 16);
  if (!fits(tile))
    return std::nullopt;
  while (grow())
    ;
  for (auto [loop, extent] : llvm::enumerate(tile))
    if (extent < loops[loop])
      extent = balanced(
          loops[loop], extent,
          loop == stripLoop && strip > 1 ? strip : std::gcd<int64_t>(extent, extent > 64 ? 32 : 4));

  int64_t boxRun = chooseBoxRun(), bytes = bytesOfBox(tile);
  Schedule schedule{{{"strip", strip},
                     {"strip_loop", stripLoop},
                     {"unroll", strip * stencil.taps <= 8 ? 4 : 1},
                     {"box_run", boxRun},
                     {"lds_bytes", (bytes + (boxRun > 0 ? bytes / boxRun : 0))}},
                    kThreads,
                    blocksOf(tile)};
  for (auto [name, extent] : llvm::zip(kTileParameters, llvm::reverse(tile)))
    schedule.parameters.push_back({name, extent});
  return schedule;
}

} // namespace

std::optional<Schedule> scheduleStencil(KernelOp kernel, const Target &target) {
  std::optional<Stencil> stencil = Stencil::of(kernel);
  return stencil ? Tiler(*stencil, target).run() : std::nullopt;
}

} // namespace rx

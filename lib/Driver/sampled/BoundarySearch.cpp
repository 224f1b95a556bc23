#include "BoundarySearch.h"

#include <map>

namespace rx {
namespace {

class Search {
public:
  Search(BlockRunner &runner, int64_t blocks) : runner(runner), blocks(blocks) {}

  /// A bisection that decides one bit of the block's number at a time.
  Result<> approach(size_t buffer, size_t boundary) {
    Footprint best = RX_TRY(footprintOf(0, buffer));
    Footprint last = RX_TRY(footprintOf(blocks - 1, buffer));
    // Such as the operands of a repair, which no probe needs.
    if (runner.buffers[buffer].contents && std::min(best.lowest, last.lowest) == Footprint::kNever)
      return {};
    bool startsAbove = best.gaps[boundary][Footprint::kBelow] == Footprint::kNever &&
                       best.lowest != Footprint::kNever;
    Footprint::Side side = startsAbove ? Footprint::kAbove : Footprint::kBelow;
    int64_t block = 0;
    for (int64_t bit : RX_TRY(bitsByReach(buffer))) {
      if ((block | bit) >= blocks)
        continue;
      Footprint tried = RX_TRY(footprintOf(block | bit, buffer));
      if (tried.gaps[boundary][side] < best.gaps[boundary][side]) {
        best = tried;
        block |= bit;
      }
    }
    return {};
  }

  /// Among all blocks seen. A bisection has seen both neighbours of the point where it ends.
  BoundaryBlock nearest(size_t buffer, size_t boundary, Footprint::Side side) const {
    BoundaryBlock best{buffer, boundary, side, 0, Footprint::kNever};
    for (const auto &[block, footprints] : seen)
      best.consider(block, footprints[buffer]);
    return best;
  }

private:
  Result<Footprint> footprintOf(int64_t block, size_t buffer) {
    if (!seen.contains(block)) {
      RX_TRY(runner.probe(block));
      for (const BlockRunner::Buffer &touched : runner.buffers)
        seen[block].push_back(touched.footprint);
    }
    return seen[block][buffer];
  }

  /// The bits of a block's number, those that move its accesses furthest first. Skeletons reorder
  /// blocks for the caches' sake, so a low bit can move them by half a buffer.
  Result<std::vector<int64_t>> bitsByReach(size_t buffer) {
    int64_t origin = RX_TRY(footprintOf(0, buffer)).lowest;
    std::vector<std::pair<int64_t, int64_t>> reaches;
    for (int64_t bit = 1; bit < blocks; bit *= 2)
      reaches.emplace_back(std::abs(RX_TRY(footprintOf(bit, buffer)).lowest - origin), bit);
    llvm::sort(reaches, std::greater());
    auto bits = llvm::make_second_range(reaches);
    return std::vector<int64_t>(bits.begin(), bits.end());
  }

  BlockRunner &runner;
  int64_t blocks;
  std::map<int64_t, std::vector<Footprint>> seen;
};

} // namespace

Result<std::vector<BoundaryBlock>> findBoundaryBlocks(BlockRunner &runner, int64_t blocks) {
  Search search(runner, blocks);
  std::vector<BoundaryBlock> found;
  for (size_t buffer = 0; buffer < runner.buffers.size(); ++buffer)
    for (auto [index, boundary] : llvm::enumerate(kBoundaries))
      if (boundary < runner.buffers[buffer].bytes) {
        RX_TRY(search.approach(buffer, index));
        for (Footprint::Side side : {Footprint::kBelow, Footprint::kAbove})
          found.push_back(search.nearest(buffer, index, side));
      }
  return found;
}

} // namespace rx

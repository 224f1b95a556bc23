#include "ThinTiles.h"

#include "../contract/Tiles.h"

#include <map>

namespace rx {
namespace {

using llvm::divideCeilSigned;

/// A thread has about this many elements of a key, and of a value.
constexpr int64_t kElementsPerLane = 8, kMostElementsPerLane = 16, kMostLanes = 32;
constexpr int64_t kMostRows = 8, kMostSplits = 32, kMostKeys = 1 << 29, kMostBlocksPerProcessor = 8;
constexpr int64_t kMostRegisters = 168, kWorkingRegisters = 40, kMostLdsBytes = 32 << 10;
/// What a block waits for: a round of loads, its own merge, posting its part, and adding one.
constexpr double kLoadSeconds = 0.7e-6, kMergeSeconds = 0.8e-6, kPostSeconds = 0.6e-6,
                 kPartSeconds = 0.04e-6;

int64_t elementsPerLane(int64_t extent, int64_t width, int64_t lanes) {
  return divideCeilSigned(extent, width * lanes) * width;
}

int64_t elementsPerLane(const AttentionShape &shape, const ThinTiles &tiles) {
  return elementsPerLane(shape.depth, tiles.depthWidth, tiles.lanes) +
         elementsPerLane(shape.columns, tiles.valueWidth, tiles.lanes);
}

int64_t registersOf(const AttentionShape &shape, const ThinTiles &tiles) {
  return (tiles.rows + tiles.unroll) * (elementsPerLane(shape, tiles) + 2) + kWorkingRegisters +
         shape.spareRegisters;
}

int64_t tileKeysOf(const ThinTiles &tiles) { return tiles.threads / tiles.lanes * tiles.unroll; }

} // namespace

int64_t ThinTiles::groups(const AttentionShape &shape) const {
  return shape.batch * divideCeilSigned(shape.queries, rows);
}

int64_t ThinTiles::ldsBytes(const AttentionShape &shape, const Target &target) const {
  return 8 + 4 * (threads / target.waveSize + splits) * partWords(shape);
}

double modelSeconds(const Target &target, const AttentionShape &shape, const ThinTiles &tiles) {
  auto real = [](int64_t count) { return static_cast<double>(count); };
  int64_t keys = std::min(shape.keys, shape.band.upper - shape.band.lower + tiles.rows);
  int64_t steps = divideCeilSigned(keys, tileKeysOf(tiles) * tiles.splits);
  int64_t perProcessor = divideCeilSigned(tiles.groups(shape) * tiles.splits, target.processors);
  int64_t residents = std::clamp<int64_t>(
      target.registersPerProcessor / (registersOf(shape, tiles) * tiles.threads), 1, perProcessor);
  int64_t keyBytes = (shape.depth + shape.columns) * shape.elementBytes;
  double memory = real(shape.batch * keys * keyBytes) / target.bytesPerSecond;
  // One processor can read the cache at about twice its share of memory's rate.
  double loading =
      real(steps * tileKeysOf(tiles) * keyBytes * target.processors) / (2 * target.bytesPerSecond);
  int64_t elements = elementsPerLane(shape, tiles);
  int64_t perRow = steps * (tiles.unroll * (elements + 24) + elements) + 4 * elements + 40;
  double computing =
      real(perRow * tiles.rows * tiles.threads * target.processors) * 1.5 / target.fp32PerSecond;
  double busy = std::max(memory, real(perProcessor) * (loading + computing));
  double waiting = real(steps) * kLoadSeconds + kMergeSeconds;
  if (tiles.splits > 1) {
    // The last block polls 8 words a thread at once, and then adds up the parts one by one.
    int64_t polls = divideCeilSigned(tiles.splits * tiles.partWords(shape), 8 * tiles.threads);
    waiting += kPostSeconds + real(polls) * kLoadSeconds + real(tiles.splits) * kPartSeconds;
  }
  // After the first round, blocks that share a processor hide each other's waiting.
  int64_t rounds = divideCeilSigned(perProcessor, residents);
  return kLaunchSeconds + busy + waiting * (1 + real(rounds - 1) / real(residents));
}

std::vector<ThinTiles> listThinTiles(const Target &target, const AttentionShape &shape) {
  int64_t width = 16 / shape.elementBytes, longest = std::max(shape.depth, shape.columns);
  auto lanes =
      static_cast<int64_t>(llvm::PowerOf2Ceil(divideCeilSigned(longest, kElementsPerLane)));
  if (longest > kMostLanes * kMostElementsPerLane || shape.queries + shape.keys > kMostKeys)
    return {};
  llvm::SmallSetVector<int64_t, 4> heights;
  for (int64_t most = kMostRows; most > 0; most /= 2)
    heights.insert(divideCeilSigned(shape.queries, divideCeilSigned(shape.queries, most)));

  std::multimap<double, ThinTiles> all;
  for (int64_t rows : heights)
    for (int64_t threads : {256, 512, 128, 64})
      for (int64_t unroll : {4, 2, 1})
        for (int64_t splits = 1; splits <= kMostSplits; splits *= 2) {
          ThinTiles tiles{threads,
                          rows,
                          std::min(lanes, kMostLanes),
                          unroll,
                          splits,
                          std::gcd(shape.depth, width),
                          std::gcd(shape.columns, width)};
          bool isLeast = rows == 1 && unroll == 1 && threads <= 256;
          bool fits = registersOf(shape, tiles) <=
                      std::min(kMostRegisters, target.registersPerProcessor / threads);
          // Splits take memory for their exchange, and are of no use once the GPU is full.
          bool isSpread =
              splits / 2 * tiles.groups(shape) > kMostBlocksPerProcessor * target.processors;
          if ((fits || isLeast) && !isSpread && tiles.ldsBytes(shape, target) <= kMostLdsBytes &&
              splits / 2 * tileKeysOf(tiles) < shape.keys)
            all.emplace(modelSeconds(target, shape, tiles), tiles);
        }
  auto ranked = llvm::make_second_range(all);
  return {ranked.begin(), ranked.end()};
}

} // namespace rx

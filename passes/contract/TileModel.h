#pragma once

#include "Tiles.h"

// What the cost models of the main loops share.
namespace rx {

/// L2 serves about this many times the memory's bandwidth.
inline constexpr double kCacheSpeedup = 2.3;
/// From issuing a load to using it.
inline constexpr double kLoadSeconds = 0.6e-6;

/// The least LDS through which the sums of `tiles` can pass to the epilogue.
int leastStagingBytes(const MatmulShape &shape, const Tiles &tiles);
/// Stages as many rows as each resident's share of LDS holds, beside a loop that takes `loopBytes`.
void fitStaging(const Target &target, Tiles &tiles, int loopBytes);

/// What one block's epilogue takes of a processor.
double epilogueSeconds(const Target &target, const MatmulShape &shape, const Tiles &tiles);
/// The whole launch, if a block keeps a processor `busy` and would take `alone` by itself.
double launchSeconds(const Target &target, const MatmulShape &shape, const Tiles &tiles,
                     double busy, double alone);

/// Every way to run a product with a fresh operand that fits the target, with its modelled time.
SmallVector<Tiles> patchTiles(const Target &target, const MatmulShape &shape);

} // namespace rx

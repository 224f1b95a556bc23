#pragma once

#include "rx/IR/Ops.h"
#include "rx/Support/Target.h"

namespace rx {

/// The most rows, or columns, of a matmul's result that a reduction in its epilogue can span.
inline constexpr int64_t kMaxCellSide = 128;

/// The most elements of a row that one block keeps in registers between sweeps.
inline constexpr int64_t kLongestBlockRow = 32768;

/// A longer row is kept by a team of blocks, which wait for each other. So all of them must fit
/// the target's `teamProcessors` at once.
inline constexpr int64_t kLargestTeam = 128, kLongestTeamShare = 16384;
inline constexpr int64_t kLongestTeamRow = kLargestTeam * kLongestTeamShare;

/// Whether this many blocks are enough, so that rows need not be spread over more.
constexpr bool fillsGpu(int64_t blocks, const Target &target) {
  return blocks * 4 >= int64_t{target.processors} * 3;
}

/// Whether `op`, a reduce or a scan, multiplies floats. A part of its result may then be out of
/// their range, so kernels keep its exponent apart, and it is never stored.
template <class Op>
bool multipliesFloats(Op op) {
  return op.getKind() == Combiner::Mul && isa<FloatType>(elementOf(op));
}

} // namespace rx

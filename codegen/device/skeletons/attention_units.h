// Matrix units as attention uses them. Both of its products take one operand from registers and one
// from LDS, and the first one's sums already lie where the second wants its register operand.
#pragma once

#include "skeletons/split.h"

namespace rx {

/// A lane's share of its wave's rows, as [run][row][element]. `kSharers` lanes, `kSharerStride`
/// apart, share each row and take runs of `kRun` columns in turn.
template <class Unit, int Columns>
using Strip =
    Vec<Vec<Vec<float, Unit::kRun>, Unit::kLaneRows>, Columns / (Unit::kSharers * Unit::kRun)>;

/// The first column of one of this lane's runs.
template <class Unit>
RX_DEVICE int columnOfRun(int run) {
  return (run * Unit::kSharers + int(arch::thread() / Unit::kSharerStride % Unit::kSharers)) *
         Unit::kRun;
}

/// Combines the lanes that share a row.
template <class Unit, class T, class Combine>
RX_DEVICE T combineSharers(T value, Combine combine) {
  return combineLanes<Unit::kSharerStride, Unit::kSharerStride * Unit::kSharers>(value, combine);
}

/// Calls `visit(element, row)` on each element of a strip.
template <int Runs, int Rows, int Run, class Visit>
RX_DEVICE void forEachIn(Vec<Vec<Vec<float, Run>, Rows>, Runs> &strip, Visit visit) {
#pragma unroll
  for (int run = 0; run < Runs; ++run)
#pragma unroll
    for (int row = 0; row < Rows; ++row)
      RX_EACH(Run) visit(strip[run][row][e], row);
}

/// What most units have in common: products need no waiting for, and a tile in LDS is in order.
struct PlainUnit {
  static constexpr bool kInFlight = false, kInterleaves = false;
  template <class Sums>
  RX_DEVICE static void settle(Sums & /*sums*/) {}
  RX_DEVICE static void publish() {}

  /// Which column a tile has in this slot, and where that chunk of the slot lies.
  RX_DEVICE static int columnAt(int slot) { return slot; }
  RX_DEVICE static int swizzle(int slot, int /*chunk*/) { return slot; }
};

/// MFMA and WMMA give a lane one column of their sums, so they compute the transpose: the tile in
/// LDS is their left operand. A wave has `Fragments` times 16 rows.
template <class Matrix, int Planes, int Fragments>
struct TransposedUnit : PlainUnit {
  static constexpr int kPlanes = Planes, kChunkDepth = 8, kStepDepth = 8 * Matrix::kChunks;
  static constexpr int kLaneRows = Fragments, kWaveRows = 16 * Fragments;
  static constexpr int kSharers = arch::kWaveSize / 16, kSharerStride = 16, kRun = 16 / kSharers;
  /// One instruction scales and rounds.
  static constexpr bool kScalesFreely = true;
  template <int Depth>
  using Operand = Vec<Vec<Vec<typename Matrix::Operand, Planes>, Fragments>, Depth / kStepDepth>;

  RX_DEVICE static int rowOf(int lane, int row) { return row * 16 + lane % 16; }
  /// Which k element `e` of a chunk holds: a chunk is what one lane has of a step.
  RX_DEVICE static int depthOf(int chunk, int e) {
    return chunk / kSharers * kStepDepth + e / kRun * 16 + chunk % kSharers * kRun + e % kRun;
  }
  /// Some units' lanes take turns down the sums. A tile whose columns take turns too undoes that.
  RX_DEVICE static int columnAt(int slot) {
    return Matrix::kRunDown < kRun ? (slot & ~15) + (slot & 1) * 8 + (slot >> 1 & 7) : slot;
  }
  /// MFMA's reads allow no padding. This spreads neighbouring chunks over the banks instead.
  RX_DEVICE static int swizzle(int slot, int chunk) {
    return kSharers == 4 ? slot ^ (chunk & 3) * 2 : slot;
  }

  template <int Depth>
  RX_DEVICE static Operand<Depth> toOperand(const Strip<TransposedUnit, Depth> &strip,
                                            Vec<float, kLaneRows> factors) {
    Operand<Depth> operand;
#pragma unroll
    for (int step = 0; step < Depth / kStepDepth; ++step)
#pragma unroll
      for (int row = 0; row < Fragments; ++row) {
        Eight values;
        RX_EACH(8) values[e] = strip[(step * 8 + e) / kRun][row][e % kRun];
        auto planes = split<Planes>(values, factors[row]);
        RX_EACH(Planes) operand[step][row][e] = complete(planes[e]);
      }
    return operand;
  }

  /// The tile in LDS has `Stride` columns in all.
  template <int Columns, int Depth, bool Adds, int Stride = Columns>
  RX_DEVICE static void multiply(Strip<TransposedUnit, Columns> &sums,
                                 const Operand<Depth> &operand, const Chunk *tile) {
    int lane = int(arch::thread() % arch::kWaveSize);
    lane = swizzle(lane, lane / 16);
    if constexpr (!Adds)
      sums = {};
    // Reads run a few fragments ahead.
    constexpr int kRuns = Columns / 16, kCount = Depth / kStepDepth * kRuns;
    constexpr int kAhead = arch::kPaces ? 2 : 0;
    Vec<typename Matrix::Operand, Planes> read[kCount];
#pragma unroll
    for (int i = -kAhead; i < kCount; ++i) {
      if (int next = i + kAhead; next < kCount) {
        const Chunk *from = tile + next / kRuns * Matrix::kChunks * Stride + next % kRuns * 16;
        RX_EACH(Planes)
        read[next][e] = Matrix::loadLhs(from + e * Depth / 8 * Stride, Stride, lane);
      }
      if constexpr (arch::kPaces)
        arch::pinSchedule();
      if (i < 0)
        continue;
      auto add = [&](int tilePlane, int ownPlane) RX_LAMBDA {
        auto &own = sums[i % kRuns];
        RX_EACH(Fragments)
        own[e] = Matrix::multiplyAdd(read[i][tilePlane], operand[i / kRuns][e][ownPlane], own[e]);
      };
      if constexpr (Planes == 2) {
        add(0, 1);
        add(1, 0);
      }
      add(0, 0);
    }
  }

private:
  /// Where a unit repeats its operands, a lane holds its neighbour's k as well.
  RX_DEVICE static typename Matrix::Operand complete(const Chunk &own) {
    if constexpr (sizeof(typename Matrix::Operand) > sizeof(Chunk)) {
      U32 lane = arch::thread() % arch::kWaveSize;
      Chunk other =
          moveWords(own, [](U32 word) RX_LAMBDA { return arch::exchange<16, false>(word); });
      typename Matrix::Operand both;
      RX_EACH(4) {
        both[0][e] = lane < 16 ? own[e] : other[e];
        both[1][e] = lane < 16 ? other[e] : own[e];
      }
      return both;
    } else {
      return own;
    }
  }
};

/// An instruction of four waves, whose left operand is in registers. Sums are in flight until they
/// are settled.
template <template <int> class Matrix, int Planes>
struct GroupUnit : PlainUnit {
  static constexpr int kPlanes = Planes, kChunkDepth = 8, kStepDepth = 16;
  static constexpr int kLaneRows = 2, kWaveRows = 16, kSharers = 4, kSharerStride = 1, kRun = 4;
  static constexpr bool kInFlight = true, kInterleaves = true, kScalesFreely = false;
  template <int Depth>
  using Operand = Vec<Vec<Chunk, Planes>, Depth / kStepDepth>;

  RX_DEVICE static int rowOf(int lane, int row) { return Any::rowOf(lane, row * 2); }
  /// A lane has two pairs of every 16 columns, and likewise of k. Tiles interleave those, so that
  /// the pairs are neighbours in memory.
  RX_DEVICE static int columnAt(int slot) {
    return (slot & ~14) + (slot & 6) * 2 + (slot >> 2 & 2);
  }
  RX_DEVICE static int depthOf(int chunk, int e) {
    return (chunk >> 1) * 16 + (chunk & 1) * 2 + columnAt(e);
  }

  template <int Depth>
  RX_DEVICE static Operand<Depth> toOperand(Strip<GroupUnit, Depth> strip,
                                            Vec<float, kLaneRows> factors) {
    forEachIn(strip, [&](float &x, int row) RX_LAMBDA { x *= factors[row]; });
    Operand<Depth> operand;
#pragma unroll
    for (int step = 0; step < Depth / kStepDepth; ++step) {
      Eight values;
      RX_EACH(8) values[e] = sumIn(strip, step * 8 + e);
      operand[step] = split<Planes>(values, 1.0f);
    }
    return operand;
  }

  /// The small products come first, so that few roundings are of a large sum.
  template <int Columns, int Depth, bool Adds, int Stride = Columns>
  RX_DEVICE static void multiply(Strip<GroupUnit, Columns> &strip, const Operand<Depth> &operand,
                                 const Chunk *tile) {
    typename Matrix<Columns>::Sums sums;
    // A description's low bits count chunks.
    U64 first = Any::loadRhs(tile, Stride, 0);
    auto add = [&](int ownPlane, int tilePlane, bool isFirst) RX_LAMBDA {
      RX_EACH(Depth / kStepDepth) {
        U64 rhs = first + (tilePlane * Depth / 8 + e * 2) * Stride;
        sums = isFirst && e == 0 ? Matrix<Columns>::multiply(operand[e][ownPlane], rhs)
                                 : Matrix<Columns>::multiplyAdd(operand[e][ownPlane], rhs, sums);
      }
    };
    if constexpr (Adds) {
      pin(strip);
      RX_EACH(Columns / 2) sums[e] = sumIn(strip, e);
    }
    Any::begin();
    if constexpr (Planes == 2) {
      add(1, 0, !Adds);
      add(0, 1, false);
    }
    add(0, 0, !Adds && Planes == 1);
    Any::commit();
    RX_EACH(Columns / 2) sumIn(strip, e) = sums[e];
  }

  template <class Sums>
  RX_DEVICE static void settle(Sums &sums) {
    Any::template await<0>();
    pin(sums);
  }
  RX_DEVICE static void publish() { Any::publish(); }

private:
  using Any = Matrix<16>;

  /// In the instruction's order.
  template <class Sums>
  RX_DEVICE static float &sumIn(Sums &strip, int index) {
    return strip[index / 8][index / 2 % 2][index / 4 % 2 * 2 + index % 2];
  }

  template <class Sums>
  RX_DEVICE static void pin(Sums &sums) {
    forEachIn(sums, [](float &sum, int /*row*/) RX_LAMBDA { Any::pin(sum); });
  }
};

/// FMAs on fp32. A lane has a row to itself, and the whole wave reads one chunk of the tile.
struct LaneUnit : PlainUnit {
  static constexpr int kPlanes = 1, kChunkDepth = 4, kStepDepth = 4;
  static constexpr int kLaneRows = 1, kWaveRows = arch::kWaveSize;
  static constexpr int kSharers = 1, kSharerStride = 1, kRun = 4;
  static constexpr bool kScalesFreely = false;
  template <int Depth>
  using Operand = Vec<Vec<Vec<float, kRun>, 1>, Depth / kRun>;

  RX_DEVICE static int rowOf(int lane, int /*row*/) { return lane; }
  RX_DEVICE static int depthOf(int chunk, int e) { return chunk * kChunkDepth + e; }

  template <int Depth>
  RX_DEVICE static Operand<Depth> toOperand(const Operand<Depth> &strip,
                                            Vec<float, 1> /*factors*/) {
    return strip;
  }

  template <int Columns, int Depth, bool Adds, int Stride = Columns>
  RX_DEVICE static void multiply(Operand<Columns> &sums, const Operand<Depth> &operand,
                                 const Chunk *tile) {
    if constexpr (!Adds)
      sums = {};
#pragma unroll
    for (int step = 0; step < Depth / kStepDepth; ++step)
#pragma unroll
      for (int run = 0; run < Columns / kRun; ++run) {
        auto &own = sums[run][0];
        auto factors =
            bitCast<Vec<Vec<float, 4>, kRun>>(load<kRun>(tile + step * Stride + run * kRun));
#pragma unroll
        for (int k = 0; k < kChunkDepth; ++k)
          RX_EACH(kRun) own[e] = fma(operand[step][0][k], factors[e][k], own[e]);
        // Loads that ran far ahead of their FMAs would take every register.
        RX_EACH(kRun) consume(bitCast<U32>(own[e]));
        if (run % 2 == 1 || run + 1 == Columns / kRun)
          arch::pinSchedule();
      }
  }
};

} // namespace rx

// One wave's share of a tile of sums, on the target's matrix instruction.
#pragma once

#include "scalar.h"

namespace rx {

/// Split products are summed in equal runs of about `Config::kRunChunks`. In longer ones, the
/// matrix unit's rounding would show in fp32. This is the length of a run, in steps of `chunks`
/// each.
template <class Config, class Index>
RX_DEVICE constexpr int stepsPerRun(Index steps, int chunks) {
  constexpr int kRunChunks = Config::kRunChunks;
  return int(ceilDiv(steps, greater<Index>((steps * chunks + kRunChunks / 2) / kRunChunks, 1)));
}

/// Several instructions' depth of operands: `lhs[depth]`, and the tiles in LDS from `rhs` on.
template <class Lhs>
struct Batch {
  const Lhs &lhs;
  int depths;
  const Chunk *rhs;
  int planeSize;
};

/// A grid of the instruction's fragments, in a tile of `Rows` by `Columns`. Waves take turns down
/// the rows. `Config` gives `Matrix`, `kPlanes`, `kWavesDown` and `kWavesAcross`.
template <class Config, int Rows, int Columns>
class WaveSums {
  using Matrix = typename Config::Matrix;
  using Sums = typename Matrix::Sums;
  static constexpr int kPlanes = Config::kPlanes, kSums = sizeof(Sums) / sizeof(float);
  static constexpr int kWaveColumns = Columns / Config::kWavesAcross;
  static constexpr U32 kHighHalf = 0xffff0000;

public:
  static constexpr int kRowStep = Config::kWavesDown * Matrix::kRows, kDown = Rows / kRowStep;
  static constexpr int kAcross = kWaveColumns / Matrix::kColumns;
  static constexpr int kRegisters = kDown * kAcross * kSums;
  /// Where it costs no waiting, a unit that truncates starts each depth from zero, and needs no
  /// carry.
  static constexpr bool kAddsEachDepth = kPlanes == 2 && arch::kTruncatesSums && !Matrix::kInFlight;
  static constexpr bool kMayCarry = kPlanes == 2 && !kAddsEachDepth;

  /// Adds one instruction's depth of products. `lhs[plane][i]` is the operand of fragment row `i`,
  /// and `rhs` a tile in LDS whose planes are `planeSize` apart.
  template <class Lhs>
  RX_DEVICE void add(const Lhs &lhs, const Chunk *rhs, int planeSize) {
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
      const Chunk *from = rhs + column + j * Matrix::kColumns;
      Vec<decltype(Matrix::loadRhs(from, Columns, lane)), kPlanes> planes;
      RX_EACH(kPlanes) planes[e] = Matrix::loadRhs(from + e * planeSize, Columns, lane);
      addFragments<kDown>(0, j, lhs, planes);
    }
  }

  /// The same for `Count` fragments of column `j`, from row `i` on.
  template <int Count, class Lhs, class Rhs>
  RX_DEVICE void addFragments(int i, int j, const Lhs &lhs, const Rhs &rhs) {
    Vec<Sums, Count> own;
    RX_EACH(Count) own[e] = kAddsEachDepth ? Sums{} : sums[i + e][j];
    if constexpr (kPlanes == 2) {
      RX_EACH(Count) own[e] = Matrix::multiplyAdd(lhs[1][i + e], rhs[0], own[e]);
      RX_EACH(Count) own[e] = Matrix::multiplyAdd(lhs[0][i + e], rhs[1], own[e]);
    }
    RX_EACH(Count) own[e] = Matrix::multiplyAdd(lhs[0][i + e], rhs[0], own[e]);
    RX_EACH(Count * kSums) {
      float &sum = sums[i + e / kSums][j][e % kSums];
      sum = kAddsEachDepth ? sum + own[e / kSums][e % kSums] : own[e / kSums][e % kSums];
    }
  }

  /// Sets a batch in flight, and carries if that `endsRun`. Every instruction rounds the sum toward
  /// zero, however little it adds. So the small products go where the sum is smallest: first, or
  /// else after the carry. As two `Groups` to await it stalls less, but takes more registers if its
  /// operands are in them.
  template <int Groups, class Lhs>
  RX_DEVICE void start(Batch<Lhs> batch, bool endsRun) {
    Matrix::begin();
    if constexpr (kPlanes == 2) {
      addPlanes(sums, batch, 0, endsRun ? 0 : 1);
      if (Groups == 2 || endsRun) {
        Matrix::commit();
        if (endsRun) {
          settle();
          carry();
        }
        Matrix::begin();
      }
      addPlanes(sums, batch, 1, 0);
    }
    addPlanes(sums, batch, 0, endsRun ? 1 : 0);
    Matrix::commit();
  }

  /// In place of `start` and of carries, where registers allow: each of a stage's batches starts
  /// from zero, and joins the sums while the next is in flight.
  template <class Lhs>
  RX_DEVICE void startApart(Batch<Lhs> batch, int number, bool isLast) {
    Grid &own = apart[number % 2];
    Matrix::begin();
    addPlanes<true>(own, batch, 0, 1);
    addPlanes(own, batch, 1, 0);
    addPlanes(own, batch, 0, 0);
    Matrix::commit();
    if (number > 0) {
      Matrix::template await<1>();
      join(apart[1 - number % 2]);
    }
    if (isLast) {
      Matrix::template await<0>();
      join(own);
    }
  }

  /// Waits for products in flight.
  RX_DEVICE void settle() {
    if constexpr (Matrix::kInFlight) {
      Matrix::template await<0>();
      pin();
    } else if constexpr (arch::kHasScalarUnit && !arch::kPaces) {
      // AMD's compiler would move the products past the next branch, with all their operands.
      RX_EACH(kDown * kAcross) consume(bitCast<U32>(sums[e / kAcross][e % kAcross][0]));
    }
  }

  /// Matrix units round their running sum downward or toward zero, by an amount that grows with
  /// it. This moves its leading 8 bits aside, rounding once as fp32 does, and leaves it the rest.
  /// That takes half the registers of a second set of sums.
  RX_DEVICE void carry() {
    gather();
    forEachPair([](float &a, float &b, U32 &pair) RX_LAMBDA {
      U32 highA = bitCast<U32>(a) & kHighHalf, highB = bitCast<U32>(b) & kHighHalf;
      a -= bitCast<float>(highA);
      b -= bitCast<float>(highB);
      pair = highA >> 16 | highB;
    });
    pin();
  }

  /// Takes back what was carried.
  RX_DEVICE void gather() {
    forEachPair([](float &a, float &b, U32 &pair) RX_LAMBDA {
      a += bitCast<float>(pair << 16);
      b += bitCast<float>(pair & kHighHalf);
      pair = 0;
    });
  }

  /// Multiplies the sums, of which none may be carried or in flight.
  RX_DEVICE void scale(float factor) {
    forEachPair([&](float &a, float &b, U32 /*pair*/) RX_LAMBDA {
      a *= factor;
      b *= factor;
    });
    pin();
  }

  template <class Visit>
  RX_DEVICE void forEachSum(Visit visit) const {
    RX_EACH(kRegisters)
    visit(sums[e / (kAcross * kSums)][e / kSums % kAcross][e % kSums]);
  }

  /// Writes the sums of rows [first, first + Band) to `staged`.
  template <int Band, int Stride>
  RX_DEVICE void stage(int first, float *staged) const {
    constexpr int kRun = Matrix::kRun;
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
      int top = row + i * kRowStep - first;
      if (Band < Rows && (top < 0 || top >= Band))
        continue;
      float *to =
          staged + (top + Matrix::rowOf(lane, 0)) * Stride + column + Matrix::columnOf(lane, 0);
#pragma unroll
      for (int j = 0; j < kAcross; ++j)
#pragma unroll
        for (int sum = 0; sum < kSums; sum += kRun)
          store(to + (Matrix::rowOf(0, sum) * Stride + j * Matrix::kColumns +
                      Matrix::columnOf(0, sum)),
                run<kRun>(i, j, sum));
    }
  }

  /// Writes the sums of columns [first, first + Band) to `staged`, as its rows.
  template <int Band, int Stride>
  RX_DEVICE void stageTransposed(int first, float *staged) const {
    constexpr int kRun = Matrix::kRunDown, kGroup = lesser(Matrix::kColumns, 16);
    constexpr int kGroupSums = kSums * kGroup / Matrix::kColumns;
    float *to = staged + (column + Matrix::columnOf(lane, 0) - first) * Stride + row +
                Matrix::rowOf(lane, 0);
#pragma unroll
    for (int left = 0; left < kWaveColumns; left += kGroup) {
      if (Band < Columns && U32(column + left - first) >= Band)
        continue;
      int j = left / Matrix::kColumns;
#pragma unroll
      for (int i = 0; i < kDown; ++i)
        RX_EACH(kGroupSums / kRun) {
          int sum = left % Matrix::kColumns / kGroup * kGroupSums + e * kRun;
          store(to + ((j * Matrix::kColumns + Matrix::columnOf(0, sum)) * Stride + i * kRowStep +
                      Matrix::rowOf(0, sum)),
                run<kRun>(i, j, sum));
        }
    }
  }

  int wave = int(arch::thread() / arch::kWaveSize), lane = int(arch::thread() % arch::kWaveSize);
  /// Where this wave's first fragment starts.
  int row = wave % Config::kWavesDown * Matrix::kRows;
  int column = Config::kWavesAcross == 1 ? 0 : wave / Config::kWavesDown * kWaveColumns;

private:
  using Grid = Sums[kDown][kAcross];

  template <bool Overwrites = false, class Lhs>
  RX_DEVICE void addPlanes(Grid &to, Batch<Lhs> batch, int lhsPlane, int rhsPlane) const {
    RX_EACH(batch.depths * kAcross * kDown) {
      int depth = e / (kAcross * kDown), j = e / kDown % kAcross, i = e % kDown;
      const Chunk *from =
          batch.rhs + rhsPlane * batch.planeSize + depth * Matrix::kChunks * Columns;
      auto lhs = batch.lhs[depth][lhsPlane][i];
      auto rhs = Matrix::loadRhs(from + column + j * Matrix::kColumns, Columns, lane);
      if constexpr (Overwrites)
        to[i][j] =
            depth == 0 ? Matrix::multiply(lhs, rhs) : Matrix::multiplyAdd(lhs, rhs, to[i][j]);
      else
        to[i][j] = Matrix::multiplyAdd(lhs, rhs, to[i][j]);
    }
  }

  RX_DEVICE void join(Grid &own) {
    RX_EACH(kRegisters) {
      int i = e / (kAcross * kSums), j = e / kSums % kAcross;
      Matrix::pin(own[i][j][e % kSums]);
      sums[i][j][e % kSums] += own[i][j][e % kSums];
    }
    pin();
  }

  template <int Length>
  RX_DEVICE Vec<float, Length> run(int i, int j, int first) const {
    Vec<float, Length> values;
    RX_EACH(Length) values[e] = sums[i][j][first + e];
    return values;
  }

  RX_DEVICE void pin() {
    if constexpr (Matrix::kInFlight)
      forEachPair([](float &a, float &b, U32 /*pair*/) RX_LAMBDA {
        Matrix::pin(a);
        Matrix::pin(b);
      });
  }

  template <class Visit>
  RX_DEVICE void forEachPair(Visit visit) {
#pragma unroll
    for (int i = 0; i < kDown; ++i)
#pragma unroll
      for (int j = 0; j < kAcross; ++j)
        RX_EACH(kSums / 2) visit(sums[i][j][2 * e], sums[i][j][2 * e + 1], carried[i][j][e]);
  }

  Grid sums = {}, apart[2] = {};
  U32 carried[kDown][kAcross][ceilDiv(kSums, 2)] = {};
};

} // namespace rx

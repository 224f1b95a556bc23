// Brings one operand's tile into LDS, as [plane][chunk of k][row]. Every matrix instruction reads
// that layout without bank conflicts, so it needs no swizzle.
#pragma once

#include "scalar.h"

namespace rx {

struct TilePlace {
  int row, chunk;
};

/// What a thread loads on its `visit`. `Run` neighbouring threads load neighbouring rows; the next
/// `Run` load the next chunk.
template <int Threads, int Run, int Chunks>
RX_DEVICE TilePlace placeInTile(int visit) {
  U32 i = arch::thread() % Threads + visit * Threads;
  return {int(i % Run + i / (Run * Chunks) * Run), int(i / Run % Chunks)};
}

/// Returns once every thread's tiles have arrived, but for its last `Pending` groups of copies.
template <class Config, int Pending>
RX_DEVICE void awaitTiles() {
  if constexpr (Config::kAsync != 0)
    arch::awaitCopies<Pending>();
  if constexpr (Config::Matrix::kInFlight)
    Config::Matrix::publish();
  arch::barrier();
}

/// An operand is `Reused` if its windows overlap.
template <class Config, int TileRows, int Run, bool Reused>
class TileLoader {
  using Index = typename Config::Index;
  static constexpr int kPlanes = Config::kPlanes, kChunks = Config::kTileChunks;
  static constexpr int kPlaneSize = TileRows * kChunks;
  static constexpr int kVisits = ceilDiv(kPlaneSize, Config::kThreads);

  static constexpr U32 kWaves = Config::kThreads / arch::kWaveSize;
  /// Where each wave keeps to one chunk, what depends on k alone is work for the scalar unit.
  static constexpr bool kIsScalar = arch::kHasScalarUnit && Run % arch::kWaveSize == 0;
  static constexpr int kRun = kIsScalar ? arch::kWaveSize : Run;

  /// Chunks on their way through registers.
  struct Waiting {
    Vec<Chunk, kPlanes> planes;
    bool valid;
  };

public:
  static constexpr int kSize = kPlanes * kPlaneSize;
  /// The chunks that a thread moves in a step.
  static constexpr int kMoves = kPlanes * kVisits;

  /// Where a generated operand functor delivers one chunk of each plane.
  struct Sink {
    /// 16 bytes of `buffer`, or zeros unless `valid`.
    template <class T, class Offset>
    RX_DEVICE void copy(int plane, const T *buffer, Offset offset, bool valid) {
      valid = valid && inDepth;
      const T *from = buffer + asUnsigned(valid ? offset : 0);
      if constexpr (Config::kAsync) {
        arch::copyAsync<Reused>(to + plane * kPlaneSize, from, valid);
      } else if constexpr (sizeof(T) <= 2 && sizeof(Offset) == 4) {
        waiting.planes[plane] = arch::loadOrZero(buffer, U32(offset) * U32(sizeof(T)), valid);
        waiting.valid = true;
      } else {
        waiting.planes[plane] = loadOne(reinterpret_cast<const Chunk *>(from));
        waiting.valid = valid;
      }
    }

    /// Computed values.
    template <class Values>
    RX_DEVICE void put(int plane, const Values &values) {
      if constexpr (Config::kAsync) {
        storeOne(to + plane * kPlaneSize, inDepth ? bitCast<Chunk>(values) : Chunk{});
      } else {
        waiting.planes[plane] = bitCast<Chunk>(values);
        waiting.valid = inDepth;
      }
    }

    Chunk *to;
    Waiting &waiting;
    bool inDepth;
  };

  /// Rows past `rows` repeat others: their products are never stored.
  RX_DEVICE TileLoader(Index batch, Index firstRow, Index rows, bool isRagged)
      : batch(batch), firstRow(firstRow), lastRow(rows - 1), isRagged(isRagged) {}

  /// Starts loading the tile of k step `step`, which will go to `stage`.
  template <class Operand>
  RX_DEVICE void fetch(Operand operand, Index step, Chunk *stage) {
    constexpr Index kDepthChunks = Config::kDepthChunks;
    // Under a branch, AMD's compiler takes a buffer's descriptor to differ between lanes.
    forEachChunk<arch::kHasScalarUnit>([&](int visit, int row, int chunk) RX_LAMBDA {
      Index k = step * kChunks + chunk;
      bool inDepth = kDepthChunks % kChunks == 0 || k < kDepthChunks;
      Sink sink{stage + chunk * TileRows + row, waiting[visit], inDepth};
      operand(batch, isRagged ? existing(firstRow + row) : firstRow + row, inDepth ? k : 0, sink);
    });
  }

  /// Finishes what `fetch` started, short of waiting for asynchronous copies.
  RX_DEVICE void commit(Chunk *stage) {
    if constexpr (!Config::kAsync)
      forEachChunk<false>([&](int visit, int row, int chunk) RX_LAMBDA {
#pragma unroll
        for (int plane = 0; plane < kPlanes; ++plane) {
          Chunk bits = waiting[visit].planes[plane];
          RX_EACH(4) bits[e] = waiting[visit].valid ? bits[e] : 0;
          storeOne(stage + plane * kPlaneSize + chunk * TileRows + row, bits);
        }
      });
  }

private:
  /// Asynchronous copies of one address take turns, so those start again from the first row.
  RX_DEVICE Index existing(Index row) const {
    return lesser(Config::kAsync && row > lastRow ? row - lastRow - 1 : row, lastRow);
  }

  /// If it `Repeats`, a thread with nothing left visits the last row again.
  template <bool Repeats, class Visit>
  RX_DEVICE void forEachChunk(Visit visit) const {
    RX_EACH(kVisits) {
      TilePlace place = placeInTile<Config::kThreads, kRun, kChunks>(e);
      if constexpr (kIsScalar)
        place.chunk = int((wave + e * kWaves) % kChunks);
      bool isWhole = (e + 1) * Config::kThreads <= kPlaneSize;
      if (Repeats && !isWhole)
        visit(e, lesser(place.row, TileRows - 1), place.chunk);
      else if (isWhole || place.row < TileRows)
        visit(e, place.row, place.chunk);
    }
  }

  Index batch, firstRow, lastRow;
  bool isRagged;
  U32 wave = kIsScalar ? arch::wave() % kWaves : 0;
  Vec<Waiting, kVisits> waiting{};
};

} // namespace rx

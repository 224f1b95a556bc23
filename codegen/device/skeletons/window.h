// Convolutions with few channels or few filters, where a tile of windows would be written to LDS
// only to be read once. The filters stay in LDS, and each thread slides over its own pixels: the
// halo that neighbours share is in the L1 cache.
#pragma once

#include "skeletons/tile_loader.h"

namespace rx {

/// In `TileProduct`'s place, for fp32. A thread holds every row of a few columns.
template <class Config>
class WindowProduct {
  using Index = typename Config::Index;
  using Filters = TileLoader<Config, Config::kTileRows, 8, false>;
  using Unit = arch::OuterProduct;
  using Four = Vec<float, 4>;
  static constexpr int kRows = Config::kTileRows, kChunks = Config::kTileChunks;
  static constexpr int kColumns = Config::kTileColumns / Config::kThreads;
  static_assert(kChunks == Config::kDepthChunks);
  static_assert(Filters::kSize * sizeof(Chunk) <= Config::kLdsBytes);

  /// Takes an operand functor's chunk into registers.
  struct Sink {
    template <class Offset>
    RX_DEVICE void copy(int /*plane*/, const float *buffer, Offset offset, bool valid) {
      values = load<4>(buffer + (valid ? offset : 0));
      RX_EACH(4) values[e] = valid ? values[e] : 0;
    }
    RX_DEVICE void put(int /*plane*/, const Four &computed) { values = computed; }
    Four values;
  };

public:
  static constexpr int kRun = 1;
  static constexpr bool kScales = false;

  template <class Tile, class Lhs, class Rhs>
  RX_DEVICE void multiply(const Tile &tile, Lhs lhs, Rhs rhs) {
    auto *filters = reinterpret_cast<Chunk *>(tile.shared);
    Filters loader(tile.batch, tile.firstRow, tile.rows, Tile::kRaggedRows);
    loader.fetch(lhs, 0, filters);
    loader.commit(filters);

    Vec<Sink, kColumns> next;
    auto fetch = [&](int chunk) RX_LAMBDA {
      RX_EACH(kColumns) {
        Index column = tile.firstColumn + e * Config::kThreads + Index(arch::thread());
        rhs(tile.batch, lesser(column, tile.columns - 1), chunk, next[e]);
      }
    };
    fetch(0);
    arch::barrier();
    constexpr int kUnroll = Config::kUnrolled != 0 ? kChunks : 1;
#pragma unroll kUnroll
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      Vec<Sink, kColumns> pixels = next;
      fetch(lesser(chunk + 1, kChunks - 1));
      arch::pinSchedule();
#pragma unroll
      for (int row = 0; row < kRows; row += Unit::kRows) {
        auto weights =
            bitCast<Four>(loadOne(filters + chunk * kRows + row + arch::thread() % Unit::kRows));
        auto &own = sums[row / Unit::kRows];
#pragma unroll
        for (int k = 0; k < 4; ++k)
          RX_EACH(kColumns) own[e] = Unit::multiplyAdd(weights[k], pixels[e].values[k], own[e]);
      }
      arch::pinSchedule();
    }
  }

  template <class Visit>
  RX_DEVICE void forEachSum(Visit visit) const {
    RX_EACH(kRows * kColumns) visit(sums[e % kRows / Unit::kRows][e / kRows][e % Unit::kRows]);
  }

  /// Writes the sums of rows [first, first + Rows) of the tile to `staged`.
  template <int Rows, int Stride>
  RX_DEVICE void stage(int first, float *staged) const {
#pragma unroll
    for (int row = 0; row < kRows; ++row)
      if (row - row % Rows == first) {
        float *to = staged + row % Rows * Stride + arch::thread();
        RX_EACH(kColumns)
        storeOne(to + e * Config::kThreads, sums[row / Unit::kRows][e][row % Unit::kRows]);
      }
  }

private:
  Unit::Sums sums[kRows / Unit::kRows][kColumns] = {};
};

} // namespace rx

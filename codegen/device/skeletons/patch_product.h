// A block's tile of products, where one operand is fresh: fp32 as an earlier kernel left it. The
// block loads a patch of it, scales and splits that into LDS, and multiplies it by every tap of the
// packed operand. So a convolution reads its input once, with a halo, and needs no pass to pack it.
#pragma once

#include "skeletons/paced_sums.h"
#include "skeletons/split.h"
#include "skeletons/tile_loader.h"

namespace rx {

/// Elements `Stride` apart, from `first` on if that is `valid`, of a buffer of `Count`. A scalar
/// unit adds the strides, so that all eight loads share one register for their address.
template <I64 Stride, I64 Count, class Float, class Offset>
RX_DEVICE Eight loadEvery(const Float *buffer, Offset first, bool valid) {
  first = valid ? first : 0;
  Eight values;
  if constexpr (arch::kHasScalarUnit && Count <= 1 << 29)
    RX_EACH(8) values[e] = arch::loadShifted(buffer, U32(first) * 4, U32(e * Stride * 4));
  else
    RX_EACH(8) values[e] = loadOne(buffer + asUnsigned(first) + e * Stride);
  return values;
}

/// `fetch(batch, position, chunk)` starts a chunk's loads, and `finish(batch, position, chunk,
/// fetched)` gives its values. `window(index, tap)` is the position that an index of the tile
/// reads.
template <class Fetch, class Finish, class Window>
struct Fresh {
  Fetch fetch;
  Finish finish;
  Window window;
};

template <class Fetch, class Finish, class Window>
RX_DEVICE Fresh<Fetch, Finish, Window> makeFresh(Fetch fetch, Finish finish, Window window) {
  return {fetch, finish, window};
}

/// In `TileProduct`'s place. The fresh operand is always the instruction's left one, whose rows may
/// lie anywhere in LDS.
template <class Config>
class PatchProduct {
  using Index = typename Config::Index;
  using Matrix = typename Config::Matrix;
  static constexpr bool kTransposed = Config::kFreshIsRhs;
  static constexpr int kFreshTile = kTransposed ? Config::kTileColumns : Config::kTileRows;
  static constexpr int kPackedTile = kTransposed ? Config::kTileRows : Config::kTileColumns;
  using Sums = PacedSums<Config, kFreshTile, kPackedTile>;

  static constexpr int kThreads = Config::kThreads, kWaves = kThreads / arch::kWaveSize;
  static constexpr int kPlanes = Config::kPlanes, kChunks = Config::kTileChunks;
  /// A step takes `kChunks` of each position. A turn takes a stage of that step's taps.
  static constexpr int kStageTaps = Config::kStageTaps, kStepTurns = Config::kTaps / kStageTaps;
  static constexpr Index kSteps = ceilDiv<Index>(Config::kDepthChunks, kChunks);
  static constexpr Index kTurns = kSteps * kStepTurns;
  static constexpr int kStageDepths = kStageTaps * kChunks / Matrix::kChunks;
  static constexpr int kStages = Config::kStages, kAhead = greater(kStages - 1, 1);
  static constexpr int kRunTurns = stepsPerRun<Config>(kTurns, kStageTaps *kChunks);
  /// A deep stage holds several runs.
  static constexpr int kRunDepths =
      kPlanes == 2 ? stepsPerRun<Config>(kStageDepths, Matrix::kChunks) : kStageDepths;

  struct Stage : Config {
    static constexpr int kTileChunks = kStageTaps * kChunks;
    static constexpr Index kDepthChunks = kTurns * kTileChunks;
  };
  using Loader =
      TileLoader<Stage, kPackedTile, kTransposed ? Config::kLhsRun : Config::kRhsRun, kTurns == 1>;

  /// The patch is [plane][chunk][slot]. A strided window's phases lie apart, so that its lanes read
  /// neighbouring slots.
  static constexpr int kPhases = Config::kPhases, kSlots = Config::kSlots;
  static constexpr int kLoadedChunks = int(lesser<Index>(kChunks, Config::kDepthChunks));
  static constexpr int kVisits = ceilDiv(kLoadedChunks * kSlots, kThreads);
  static constexpr int kLoadRun = kTransposed ? Config::kRhsRun : Config::kLhsRun;
  /// Where neighbouring lanes load along k, padding keeps their writes in different banks.
  static constexpr int kPitch = kSlots + kLoadRun % 8, kPlaneSize = kChunks * kPitch;
  static constexpr int kPatchSize = kPlanes * kPlaneSize;

  /// A batch that is summed apart needs one or two more sets of sums. This is the most depths, up
  /// to `most`, that such batches have room for; 1 if there is no use in them.
  RX_DEVICE static constexpr int apartBatch(int most) {
    int batches = ceilDiv(kStageDepths, most), depths = ceilDiv(kStageDepths, batches);
    int registers = Sums::kRegisters +
                    lesser(batches, 2) * (Sums::kRegisters + depths * Sums::kDown * 8) +
                    (kSteps > 1 ? 10 * kVisits : 0) + Loader::kMoves + 32;
    if (depths == 1 || (kTurns == 1 && batches == 1))
      return 1;
    bool fits = registers <= lesser(65536 / (kThreads * Config::kResidents), 255);
    return fits ? depths : apartBatch(depths - 1);
  }
  static constexpr int kApartBatch = apartBatch(lesser(Config::kOperandBatch, 4));
  static constexpr bool kAddsBatches = kPlanes == 2 && Matrix::kInFlight && kApartBatch > 1;
  static constexpr bool kCarries =
      Sums::kMayCarry && !kAddsBatches && (kRunTurns < kTurns || kRunDepths < kStageDepths);
  static_assert(kChunks % Matrix::kChunks == 0 && kSlots % kLoadRun == 0);
  static_assert((kPatchSize + kStages * Loader::kSize) * sizeof(Chunk) + 2 * kWaves * sizeof(U32) <=
                Config::kLdsBytes);

public:
  static constexpr int kRun = kTransposed ? 1 : Matrix::kRun;
  static constexpr bool kScales = Config::kScales;

  template <class Tile, class FreshOperand, class Packed>
  RX_DEVICE void multiply(const Tile &tile, FreshOperand fresh, Packed packed) {
    patch = reinterpret_cast<Chunk *>(tile.shared);
    Index first = kTransposed ? tile.firstColumn : tile.firstRow;
    Index origin = fresh.window(first, 0) - Config::kLead;
    Index positions = Config::kHasWindow ? Config::kPositions
                      : kTransposed      ? tile.columns
                                         : tile.rows;
    Vec<int, Sums::kDown> slots;
    RX_EACH(Sums::kDown) {
      int row = sums.lane % Matrix::kRows, inTile = sums.row + e * Sums::kRowStep + row;
      Index index = kTransposed
                        ? tile.template pieceAt<1>(inTile).index
                        : lesser<Index>(first + lesser(inTile, Tile::kUsedRows - 1), tile.rows - 1);
      slots[e] =
          int(rowOf(U32(fresh.window(index, 0) - origin - Config::kFirstTap)) / kPhases) - row;
    }

    Loader loader(tile.batch, kTransposed ? tile.firstRow : tile.firstColumn,
                  kTransposed ? tile.rows : tile.columns,
                  kTransposed ? Tile::kRaggedRows : Tile::kRaggedColumns);
    auto fetchStage = [&](Index turn) RX_LAMBDA {
      auto operand = [&](Index batch, Index row, Index k, auto &sink) RX_LAMBDA {
        U32 inStage = U32(k - turn * Stage::kTileChunks);
        Index tap = U32(turn) % kStepTurns * kStageTaps + inStage / kChunks;
        Index chunk = turn / kStepTurns * kChunks + inStage % kChunks;
        sink.inDepth = exists(chunk);
        packed(batch, row, tap * Config::kDepthChunks + (sink.inDepth ? chunk : 0), sink);
      };
      // A branch would part a paced refill from its products. Past the end, a stage is repeated.
      if constexpr (arch::kPaces)
        turn = lesser(turn, kTurns - 1);
      if (turn < kTurns)
        loader.fetch(operand, turn, stageOf(turn));
    };
    auto commitStage = [&](Index turn) RX_LAMBDA {
      if (turn < kTurns || (arch::kPaces && kTurns > 1))
        loader.commit(stageOf(turn));
      if constexpr (Config::kAsync != 0)
        arch::commitCopies();
    };

    Vec<Eight, kVisits> values;
    auto fetchPatch = [&](Index step) RX_LAMBDA {
      forEachChunk(origin, positions, step, [&](int visit, Index position, Index chunk) RX_LAMBDA {
        values[visit] = fresh.fetch(tile.batch, position, isLoaded(chunk) ? chunk : 0);
      });
    };
    // Whichever load the thread must wait for comes last.
    if constexpr (Config::kAsync == 0)
      fetchPatch(0);
    RX_EACH(kAhead) {
      fetchStage(e);
      commitStage(e);
      if (Config::kAsync != 0 && e == 0)
        fetchPatch(0);
    }
    if constexpr (arch::kPaces)
      fetchStage(1);

    // Chunks that the depth lacks meet zeros, which must not make NaN of them.
    constexpr int kUnloaded = (kChunks - kLoadedChunks) * kPitch;
    RX_EACH(kPlanes * ceilDiv(kUnloaded, kThreads)) {
      int slot = e / kPlanes * kThreads + int(arch::thread());
      if (slot < kUnloaded)
        storeOne(patch + e % kPlanes * kPlaneSize + kLoadedChunks * kPitch + slot, Chunk{});
    }

    Index turn = 0, nextCarry = kRunTurns;
#pragma unroll 1
    for (Index step = 0; step < kSteps; ++step) {
      forEachChunk(origin, positions, step, [&](int visit, Index position, Index chunk) RX_LAMBDA {
        Eight own = fresh.finish(tile.batch, position, isLoaded(chunk) ? chunk : 0, values[visit]);
        RX_EACH(8) values[visit][e] = isLoaded(chunk) ? own[e] : 0;
      });
      storePatch(values, step == 0);

      // Across a branch, the compiler waits for every load in flight.
      constexpr int kUnroll = arch::kPaces && kStepTurns <= 3 ? kStepTurns : 1;
#pragma unroll kUnroll
      for (int tap = 0; tap < Config::kTaps; tap += kStageTaps, ++turn) {
        awaitTiles<Config, kAhead - 1>();
        auto patchOf = [&](int inStage) RX_LAMBDA {
          return patch + slotOf(rowOf(U32(fresh.window(0, tap + inStage) - fresh.window(0, 0) +
                                          Config::kFirstTap)));
        };
        auto refill = [&]() RX_LAMBDA {
          if constexpr (kStages == 1 && kTurns > 1)
            arch::barrier();
          commitStage(turn + kAhead);
        };
        bool endsRun = kCarries && turn + 1 == nextCarry && nextCarry < kTurns;
        if constexpr (arch::kPaces) {
          // Loads finish in order, so a refill waits for those of the patch that came before it.
          if constexpr (kStepTurns == 1 && kSteps > 1)
            fetchPatch(lesser(step + 1, kSteps - 1));
          pace(patchOf, slots, stageOf(turn), [&]() RX_LAMBDA {
            refill();
            fetchStage(turn + 2);
          });
          if (kStepTurns > 1 && tap == 0 && kSteps > 1 && (kUnroll > 1 || step + 1 < kSteps))
            fetchPatch(lesser(step + 1, kSteps - 1));
        } else {
          fetchStage(turn + kAhead);
          if (tap + kStageTaps == Config::kTaps && step + 1 < kSteps)
            fetchPatch(step + 1);
          arch::pinSchedule();
          accumulate(patchOf, slots, stageOf(turn), endsRun);
          sums.settle();
          refill();
        }
        if (endsRun) {
          if constexpr (arch::kPaces)
            sums.carry();
          nextCarry += kRunTurns;
        }
      }
    }
    sums.flush();
    if constexpr (kCarries)
      sums.gather();
    if constexpr (kScales) {
      int count = combineBlock(lossy, lossy != 0, 1, [](int a, int b) RX_LAMBDA { return a + b; });
      constexpr int kTerms =
          int(lesser<I64>(I64(Config::kDepthChunks) * 8 * Config::kTaps, 1 << 30));
      doubtBelow = float(lesser(count, kTerms)) * Scale<kPlanes>::kDoubtPerLoss;
      unscale = Scale<kPlanes>(largest).inverse();
    }
  }

  template <class Visit>
  RX_DEVICE void forEachSum(Visit visit) const {
    sums.forEachSum(visit);
  }

  template <int Rows, int Stride>
  RX_DEVICE void stage(int first, float *staged) const {
    if constexpr (kTransposed)
      sums.template stageTransposed<Rows, Stride>(first, staged);
    else
      sums.template stage<Rows, Stride>(first, staged);
  }

  /// Staged sums are still scaled. One of less magnitude than `doubtBelow` may be wrong.
  float unscale = 1, doubtBelow = 0;

private:
  RX_DEVICE static bool exists(Index chunk) {
    return Config::kDepthChunks % kChunks == 0 || chunk < Config::kDepthChunks;
  }
  RX_DEVICE static bool isLoaded(Index chunk) { return kSteps == 1 || exists(chunk); }
  /// The patch's row for a position at `offset` from its first. Lines may leave out positions.
  RX_DEVICE static U32 rowOf(U32 offset) {
    if constexpr (Config::kLinePitch != 0)
      offset -= offset / Config::kLinePitch * U32(Config::kLinePitch - Config::kLineLength);
    return offset;
  }
  RX_DEVICE static Index offsetOf(U32 row) {
    if constexpr (Config::kLinePitch != 0)
      return Index(row) +
             Index(row / Config::kLineLength) * (Config::kLinePitch - Config::kLineLength);
    else
      return Index(row);
  }
  RX_DEVICE static U32 slotOf(U32 row) {
    return row / kPhases + row % kPhases * (kSlots / kPhases);
  }
  RX_DEVICE Chunk *stageOf(Index turn) const {
    return patch + kPatchSize + U32(turn) % kStages * Loader::kSize;
  }

  /// A thread with nothing left to load repeats another's chunk, so that loads never branch.
  template <class Visit>
  RX_DEVICE static void forEachChunk(Index origin, Index positions, Index step, Visit visit) {
    RX_EACH(kVisits) {
      TilePlace place = placeInTile<kThreads, kLoadRun, kLoadedChunks>(e);
      Index position = origin + offsetOf(lesser(place.row, Config::kPatchRows - 1));
      position = lesser(Config::kLead > 0 ? greater<Index>(position, 0) : position, positions - 1);
      visit(e, position, step * kChunks + place.chunk);
    }
  }

  /// A wave in which no value `matters` gives its first. Passes a barrier; two calls with no other
  /// barrier between them need different `area`s.
  template <class T, class Combine>
  RX_DEVICE T combineBlock(T value, bool matters, int area, Combine combine) const {
    T *shared = reinterpret_cast<T *>(patch + kPatchSize + kStages * Loader::kSize) + area * kWaves;
    if (RX_RARELY(arch::ballot(matters) != 0))
      value = combineLanes<1, arch::kWaveSize>(value, combine);
    if (sums.lane == 0)
      storeOne(shared + sums.wave, value);
    arch::barrier();
    auto all = load<kWaves>(shared);
    value = all[0];
    RX_EACH(kWaves - 1) value = combine(value, all[e + 1]);
    return value;
  }

  /// The scale suits the largest value so far. When that grows, the sums follow.
  RX_DEVICE void storePatch(const Vec<Eight, kVisits> &values, bool isFirst) {
    float factor = 1;
    if constexpr (kScales) {
      Magnitudes mine;
      RX_EACH(kVisits) mine.include(values[e]);
      U32 earlier = largest;
      largest = combineBlock(greater(mine.largest, earlier), mine.largest >> 24 > earlier >> 24, 0,
                             [](U32 a, U32 b) RX_LAMBDA { return greater(a, b); });
      Scale<kPlanes> scale(largest), old(earlier);
      if (RX_RARELY(kSteps > 1 && !isFirst && scale.differsFrom(old))) {
        sums.flush();
        if constexpr (kCarries)
          sums.gather();
        sums.scale(old.inverse() * scale.factor());
        lossy += scale.loses(earlier - 1) ? 1 : 0;
      }
      if (RX_RARELY(scale.loses(mine.belowSmallest)))
        RX_EACH(kVisits) lossy += scale.countLossy(values[e]);
      factor = scale.factor();
    } else if (!isFirst) {
      arch::barrier();
    }
    RX_EACH(kVisits) {
      TilePlace place = placeInTile<kThreads, kLoadRun, kLoadedChunks>(e);
      if ((e + 1) * kThreads > kLoadedChunks * kSlots && place.row >= kSlots)
        continue;
      auto planes = split<kPlanes>(values[e], factor);
#pragma unroll
      for (int plane = 0; plane < kPlanes; ++plane)
        storeOne(patch + plane * kPlaneSize + place.chunk * kPitch + slotOf(place.row),
                 planes[plane]);
    }
  }

  /// Where the left operand of a stage's instruction number `depth` starts.
  template <class PatchOf>
  RX_DEVICE static const Chunk *lhsOf(PatchOf patchOf, int depth, int plane) {
    constexpr int kTapDepths = kChunks / Matrix::kChunks;
    return patchOf(depth / kTapDepths) + plane * kPlaneSize +
           depth % kTapDepths * Matrix::kChunks * kPitch;
  }

  /// Adds a stage's products. A read of LDS queues behind those of the products in flight, so
  /// several instructions' operands are read together.
  template <class PatchOf>
  RX_DEVICE void accumulate(PatchOf patchOf, const Vec<int, Sums::kDown> &slots, const Chunk *stage,
                            bool endsRun) {
    constexpr int kBatch = kAddsBatches ? kApartBatch : Config::kOperandBatch;
#pragma unroll
    for (int first = 0; first < kStageDepths; first += kBatch) {
      typename Matrix::Operand lhs[kBatch][kPlanes][Sums::kDown];
      RX_EACH(lesser(kBatch, kStageDepths - first) * kPlanes * Sums::kDown) {
        int depth = e / (kPlanes * Sums::kDown), plane = e / Sums::kDown % kPlanes,
            i = e % Sums::kDown;
        lhs[depth][plane][i] =
            Matrix::loadLhs(lhsOf(patchOf, first + depth, plane) + slots[i], kPitch, sums.lane);
      }
      Batch<decltype(lhs)> batch{lhs, lesser(kBatch, kStageDepths - first),
                                 stage + first * Matrix::kChunks * kPackedTile,
                                 Loader::kSize / kPlanes};
      bool isLast = first + kBatch >= kStageDepths;
      if constexpr (kAddsBatches) {
        sums.startApart(batch, first / kBatch, isLast);
      } else if constexpr (Matrix::kInFlight) {
        // A batch belongs to the run that its middle is in.
        auto runOf = [](int first) RX_LAMBDA {
          return lesser(first + kBatch / 2, kStageDepths - 1) / kRunDepths;
        };
        sums.template start<1>(batch, isLast ? endsRun : runOf(first + kBatch) != runOf(first));
        Matrix::template await<1>();
      } else {
        static_assert(kBatch == 1 && !kCarries);
        sums.add(lhs[0], batch.rhs, batch.planeSize);
      }
      arch::pinSchedule();
    }
  }

  /// The same, with a `refill` of LDS among the last products.
  template <class PatchOf, class Refill>
  RX_DEVICE void pace(PatchOf patchOf, const Vec<int, Sums::kDown> &slots, const Chunk *stage,
                      Refill refill) {
    sums.template addStage<kStageDepths, kPitch, Loader::kMoves>(
        [&](int depth, int plane, int i)
            RX_LAMBDA { return lhsOf(patchOf, depth, plane) + slots[i]; },
        [&](int depth, int plane) RX_LAMBDA {
          return stage + plane * (Loader::kSize / kPlanes) + depth * Matrix::kChunks * kPackedTile;
        },
        refill);
  }

  Sums sums;
  Chunk *patch = nullptr;
  U32 largest = 0;
  int lossy = 0;
};

} // namespace rx

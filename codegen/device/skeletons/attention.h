// Attention in one pass over the keys: a block keeps its queries and its sums in registers, and
// scores never leave them. A row that fp16's range may have spoilt is repaired. docs/numerics.md
// derives the bounds.
#pragma once

#include "skeletons/attention_repair.h"
#include "skeletons/attention_span.h"

namespace rx {

/// The generated functors, for one block's batch and columns.
template <class Config, class Query, class Key, class Value, class Score, class Epilogue>
struct AttentionHead {
  using Index = typename Config::Index;
  static constexpr bool kRagged = Config::kColumns % Config::kTileColumns != 0;

  RX_DEVICE static float widen(float value) { return value; }
  RX_DEVICE static float widen(F16 value) { return toF32(value); }

  RX_DEVICE auto query(Index row, int vector) const { return queries(batch, row, vector); }
  RX_DEVICE auto key(Index row, int vector) const {
    auto stored = storedKey(row, vector);
    Vec<float, Config::kDepthWidth> wide;
    RX_EACH(Config::kDepthWidth) wide[e] = widen(stored[e]);
    return wide;
  }
  RX_DEVICE float value(Index row, int column) const { return widen(storedValue(row, column)); }
  RX_DEVICE auto storedKey(Index row, int vector) const { return keys(batch, row, vector); }
  RX_DEVICE auto storedValue(Index row, int column) const {
    Index at = firstColumn + column;
    return values(batch, row, kRagged ? lesser<Index>(at, Config::kColumns - 1) : at)[0];
  }
  RX_DEVICE void score(Index row, Index vector, Vec<float, Config::kScoreWidth> &dots) const {
    scores(batch, row, vector, dots);
  }
  RX_DEVICE void store(Index row, int column, const Vec<float, Config::kWidth> &sums) const {
    if (!kRagged || firstColumn + column < Config::kColumns)
      epilogue(batch, row, (firstColumn + column) / Config::kWidth, sums);
  }

  Query queries;
  Key keys;
  Value values;
  Score scores;
  Epilogue epilogue;
  AttentionSpan<Config> span;
  Index batch, firstColumn;
};

/// One block's rows. `Weights` is a `RunningSoftmax` or a `RunningScale`.
template <class Config, class Weights, class Head>
class AttentionBlock {
  using Index = typename Config::Index;
  using Unit = typename Config::Unit;
  using Scores = Strip<Unit, Config::kTileKeys>;
  using Sums = Strip<Unit, Config::kTileColumns>;
  template <class T>
  using PerRow = Vec<T, Unit::kLaneRows>;

  static constexpr int kTileKeys = Config::kTileKeys, kDepth = Config::kTileDepth;
  static constexpr int kColumns = Config::kTileColumns, kLaneRows = Unit::kLaneRows;
  static constexpr int kWaves = Config::kThreads / arch::kWaveSize, kRun = Unit::kRun;
  static constexpr int kStages = Config::kStages, kKeysSize = KeyTile<Config>::kSize;
  static constexpr int kStageSize = kKeysSize + ValueTile<Config>::kSize;
  /// The rows of the waves that multiply together.
  static constexpr int kGroupRows = Unit::kWaveRows * (Unit::kInFlight ? 4 : 1);
  static constexpr bool kScaled = Config::kHalves != 0 && Config::kExactHalves == 0,
                        kLoneTile = Config::kKeys <= kTileKeys;
  /// Matrix units round toward zero or downward, which would show in fp32 over many keys. So each
  /// tile is summed apart.
  static constexpr bool kAddsTiles = Config::kHalves == 2 && !kLoneTile;
  /// Later tiles are split either beside the weights or beside the first product.
  static constexpr bool kSplitsBesideWeights = Config::kSplitsLate != 0 || kStages == 1;
  /// Whether a row may end before a tile does, and whether the queries may before a block does.
  static constexpr bool kHasBand = Config::kHasBand || Config::kHasKeyCount;
  static constexpr bool kRaggedRows =
      Config::kHasLiveQueries || Config::kQueries % Config::kTileRows != 0;
  static constexpr bool kHidesStart =
      Config::kLower + Config::kQueries > 1 || (!kLoneTile && Config::kKeys % kTileKeys != 0);
  /// A sum at least this, times the other factors of the terms that may have lost bits, is sound.
  static constexpr float kDoubtPerFactor = Scale<Unit::kPlanes>::kDoubtPerLoss * 0x1p-15f;
  static_assert(kStages * kStageSize * sizeof(Chunk) <= Config::kLdsBytes);
  static_assert(6 * Config::kThreads * sizeof(float) <= Config::kLdsBytes);

public:
  RX_DEVICE AttentionBlock(const Head &head, Index firstRow) : head(head), firstRow(firstRow) {
    Index lastRow = lesser<Index>(firstRow + Config::kTileRows, head.span.queries) - 1;
    begin = lesser<Index>(head.span.firstKey(firstRow), Config::kKeys - 1) / kTileKeys * kTileKeys;
    tiles = kLoneTile ? 1 : greater<Index>(head.span.lastKey(lastRow) - begin, 0) / kTileKeys + 1;
    lastOrigin = lesser<Index>(begin + (tiles - 1) * kTileKeys, Config::kKeys - kTileKeys);
  }

  RX_DEVICE void run() {
    fetchKeys(0);
    fetchValues(0);
    loadQueries();
    if constexpr (kScaled) {
      discardPadding(keys, 0);
      discardPadding(values, 0);
      keys.measure();
      values.measure();
      shareMagnitudes();
    }
    bool overflows = false;
#pragma unroll 1
    for (bool isGuess = !kLoneTile;; isGuess = false) {
      keys.renewScales();
      values.renewScales();
      sweep();
      arch::barrier();
      overflows = kScaled && shareMagnitudes();
      if (!overflows || !isGuess)
        break;
      // Otherwise the compiler keeps the first tile in registers all along, to save these loads.
      int first = unknown(0);
      fetchKeys(first);
      fetchValues(first);
    }
    repair(finish(overflows));
  }

private:
  RX_DEVICE Index rowOf(int wave, int lane, int row) const {
    return firstRow + wave * Unit::kWaveRows + Unit::rowOf(lane, row);
  }
  /// Rows past the end repeat the last one.
  RX_DEVICE Index ownRow(int row) const {
    Index at = rowOf(wave, lane, row);
    return kRaggedRows ? lesser<Index>(at, head.span.queries - 1) : at;
  }
  /// The last tile moves back to end with the keys, so that no load needs a bound. Those after
  /// it repeat it.
  RX_DEVICE Index originOf(Index tile) const {
    return kLoneTile ? 0 : lesser<Index>(begin + tile * kTileKeys, lastOrigin);
  }
  RX_DEVICE Chunk *keysOf(Index tile) const {
    return reinterpret_cast<Chunk *>(shared) + U32(tile) % kStages * kStageSize;
  }
  RX_DEVICE Chunk *valuesOf(Index tile) const { return keysOf(tile) + kKeysSize; }
  RX_DEVICE void fetchKeys(Index tile) {
    keys.fetch([&](Index key, int vector) RX_LAMBDA { return head.storedKey(key, vector); },
               originOf(tile));
  }
  RX_DEVICE void fetchValues(Index tile) {
    values.fetch([&](Index key, int column) RX_LAMBDA { return head.storedValue(key, column); },
                 originOf(tile));
  }

  /// What lies past the last key may be anything. Zeros in its place change no scale and no sum.
  template <class Tile>
  RX_DEVICE void discardPadding(Tile &fetched, Index tile) const {
    if constexpr (Config::kHasKeyCount)
      if (Index count = head.span.keys - originOf(tile); RX_RARELY(count < kTileKeys))
        fetched.discardFrom(int(count));
  }
  RX_DEVICE void commitKeys(Index tile) {
    discardPadding(keys, tile);
    keys.commit(keysOf(tile));
  }
  RX_DEVICE void commitValues(Index tile) {
    discardPadding(values, tile);
    values.commit(valuesOf(tile));
  }

  RX_DEVICE void loadQueries() {
    Strip<Unit, kDepth> strip;
#pragma unroll
    for (int run = 0; run < kDepth / (Unit::kSharers * kRun); ++run)
#pragma unroll
      for (int row = 0; row < kLaneRows; ++row)
        strip[run][row] = readRun<kRun, Config::kDepthWidth, Config::kDepth, kDepth>(
            columnOfRun<Unit>(run),
            [&](int vector) RX_LAMBDA { return head.query(ownRow(row), vector); });
    if constexpr (kScaled) {
      forEachIn(strip, [&](float x, int row)
                           RX_LAMBDA { querySize[row] = largerNumber(querySize[row], abs(x)); });
      RX_EACH(kLaneRows) querySize[e] = largestOfRow(querySize[e]);
    }
    PerRow<float> factors;
    RX_EACH(kLaneRows) factors[e] = kScaled ? queryScale(e).factor() : 1.0f;
    queries = Unit::template toOperand<kDepth>(strip, factors);
  }

  RX_DEVICE auto queryScale(int row) const {
    return Scale<Unit::kPlanes>(bitCast<U32>(querySize[row]) << 1);
  }
  RX_DEVICE static float largestOfRow(float size) {
    return combineSharers<Unit>(size,
                                [](float a, float b) RX_LAMBDA { return largerNumber(a, b); });
  }

  /// Tells each thread what all have seen of the keys and of its columns, and whether a half
  /// overflowed. LDS must be free, and is again afterwards.
  RX_DEVICE bool shareMagnitudes() {
    U32 *waves = reinterpret_cast<U32 *>(shared), *columns = waves + 2 * kWaves;
    U32 &largest = keys.guess().largest;
    bool overflows = arch::ballot(keys.overflows() || values.overflows()) != 0;
    largest = combineLanes<1, arch::kWaveSize>(largest, [](U32 a, U32 b)
                                                            RX_LAMBDA { return greater(a, b); });
    if (lane == 0)
      store(waves + 2 * wave, Vec<U32, 2>{{largest, overflows}});
    values.report(columns);
    arch::barrier();
    RX_EACH(kWaves) {
      auto other = load<2>(waves + 2 * e);
      largest = greater(largest, other[0]);
      overflows |= other[1] != 0;
    }
    values.gather(columns);
    arch::barrier();
    return overflows;
  }

  /// The pass over the keys, whose first tile has been fetched.
  RX_DEVICE void sweep() {
    sums = {};
    RX_EACH(kLaneRows) {
      dotScale[e] = kScaled ? queryScale(e).inverse() * keys.guess().scale.inverse() : 1.0f;
      dotScale[e] *= Config::kScale;
      weights[e].start(dotScale[e]);
      leastDot[e] = infinity();
    }
    commitKeys(0);
    if constexpr (kLoneTile)
      commitValues(0);
    Unit::publish();
    fetchKeys(1);
    arch::barrier();
    bool runsAhead = kSplitsBesideWeights && isLate;
    if (runsAhead)
      advance(0);
    // A second path through the loop would take registers that products in flight cannot spare.
    bool endsEarly = Unit::kInFlight && runsAhead && !needs(tiles - 1);
#pragma unroll 1
    for (Index tile = 0; tile < tiles - endsEarly; ++tile)
      if (Unit::kInFlight || needs(tile)) {
        attend(tile);
      } else {
        afterDots(tile, []() RX_LAMBDA {});
        afterWeights();
      }
    if (endsEarly)
      arch::barrier();
    arch::setPriority<0>();
  }

  /// Splits the values of `tile` and the keys of the next, and fetches what follows each. With
  /// products in flight, only branches keep the compiler from moving loads to where they are waited
  /// for. Elsewhere they would cost copies.
  RX_DEVICE void advance(Index tile) {
    if (kLoneTile || (Unit::kInFlight && tile >= tiles))
      return;
    commitValues(tile);
    commitKeys(tile + 1);
    Unit::publish();
    arch::pinSchedule();
    if (!Unit::kInFlight || tile + 1 < tiles) {
      fetchValues(tile + 1);
      fetchKeys(tile + 2);
    }
    arch::pinSchedule();
  }

  /// A step has one barrier, and between two of those all waves read one stage and write the other.
  /// Late waves pass it before they make weights and the others after, so that one half multiplies
  /// while the other does not. With one stage, all pass both.
  template <class Settle>
  RX_DEVICE void afterDots(Index tile, Settle settle) {
    if constexpr (!kSplitsBesideWeights)
      advance(tile);
    settle();
    arch::setPriority<0>();
    if (isLate || (kStages == 1 && !kLoneTile))
      arch::barrier();
    if constexpr (kSplitsBesideWeights)
      advance(tile + isLate);
  }
  RX_DEVICE void afterWeights() const {
    // Vector work waits for the gaps between products, and the late waves for the others.
    if (isLate)
      arch::setPriority<1>();
    else
      arch::setPriority<2>();
    if constexpr (Config::kAlternates != 0 && Unit::kInFlight) {
      // Only a loop keeps the assembler from moving the work on weights past the barrier.
#pragma unroll 1
      for (int left = unknown(!isLate); left > 0; --left)
        arch::barrier();
    } else if (!isLate && !kLoneTile) {
      arch::barrier();
    }
  }

  /// `value`, which the compiler can no longer reason about.
  RX_DEVICE static int unknown(int value) {
    asm volatile("" : "+r"(value));
    return value;
  }

  /// Whether any row of this wave's group sees a key of `tile`.
  RX_DEVICE bool needs(Index tile) const {
    if constexpr (!kHasBand && !Config::kHasLiveQueries &&
                  Config::kTileRows - (Config::kQueries - 1) % Config::kTileRows <= kGroupRows)
      return true;
    Index first = begin + tile * kTileKeys;
    Index top = firstRow + wave * Unit::kWaveRows / kGroupRows * kGroupRows;
    return top < head.span.queries && first <= head.span.lastKey(top + kGroupRows - 1) &&
           first + kTileKeys > head.span.firstKey(top);
  }

  /// Adds one tile's keys to the sums.
  RX_DEVICE void attend(Index tile) {
    Scores scores;
    Unit::template multiply<kTileKeys, kDepth, false, Config::kKeyStride>(scores, queries,
                                                                          keysOf(tile));
    afterDots(tile, [&]() RX_LAMBDA { Unit::settle(scores); });
    if constexpr (Unit::kInFlight && !kLoneTile) {
      // ptxas 13.0 can overwrite a wgmma's operand registers that a loop only reads. This adds 0.
      U32 zero = U32(unknown(int(tile))) >> 30;
#pragma unroll
      for (int step = 0; step < kDepth / Unit::kStepDepth; ++step)
        RX_EACH(4 * Unit::kPlanes) queries[step][e / 4][e % 4] += zero;
    }
    if constexpr (!Weights::kTakesDots)
      score(scores, originOf(tile));
    if constexpr (kHasBand || Config::kKeys % kTileKeys != 0)
      hide(scores, tile);
    PerRow<float> fade = weigh(scores), factors;
    RX_EACH(kLaneRows) factors[e] = weights[e].factor();
    auto operand = Unit::template toOperand<kTileKeys>(scores, factors);
    if constexpr (Config::kAlternates != 0) {
      // The weights are to be ready before the barrier.
      auto words = bitCast<Vec<U32, sizeof(operand) / 4>>(operand);
      RX_EACH(int(sizeof(operand) / 4)) consume(words[e]);
      arch::pinSchedule();
    }
    afterWeights();
    if constexpr (kAddsTiles) {
      // Several passes over the columns take fewer registers.
      constexpr int kPasses = Config::kPasses, kPart = kColumns / kPasses;
      constexpr int kRuns = kPart / (Unit::kSharers * kRun);
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) {
        Strip<Unit, kPart> own;
        Unit::template multiply<kPart, kTileKeys, false, kColumns>(own, operand,
                                                                   valuesOf(tile) + pass * kPart);
        Unit::settle(own);
#pragma unroll
        for (int run = 0; run < kRuns; ++run)
#pragma unroll
          for (int row = 0; row < kLaneRows; ++row) {
            auto &total = sums[pass * kRuns + run][row];
            RX_EACH(kRun) total[e] = fma(total[e], fade[row], own[run][row][e]);
          }
      }
    } else {
      Unit::template multiply<kColumns, kTileKeys, !kLoneTile>(sums, operand, valuesOf(tile));
      Unit::settle(sums);
    }
  }

  /// Dots become scores.
  RX_DEVICE void score(Scores &scores, Index origin) {
    constexpr int kWidth = Config::kScoreWidth;
    forEachVector<kWidth>(scores, [&](Vec<float, kWidth> &dots, int row, int column) RX_LAMBDA {
      RX_EACH(kWidth) {
        leastDot[row] = -largerNumber(-leastDot[row], -abs(dots[e]));
        dots[e] *= dotScale[row];
      }
      head.score(ownRow(row), Index(asUnsigned(keyInTile<Config>(origin, column)) / kWidth), dots);
    });
  }

  /// Hides the keys that are outside a row's band, or that the tile before had.
  RX_DEVICE void hide(Scores &scores, Index tile) const {
    Index first = begin + tile * kTileKeys, origin = originOf(tile), top = rowOf(wave, 0, 0);
    if ((Config::kKeys % kTileKeys == 0 || origin == first) &&
        origin >= head.span.firstKey(top + Unit::kWaveRows - 1) &&
        origin + kTileKeys - 1 <= head.span.lastKey(top))
      return;
    Index own = origin + columnOfRun<Unit>(0);
#pragma unroll
    for (int row = 0; row < kLaneRows; ++row) {
      Index low = greater(first, head.span.firstKey(ownRow(row))) - own;
      Index high = head.span.lastKey(ownRow(row)) - own;
      RX_EACH(kTileKeys / Unit::kSharers) {
        int offset = e / kRun * kRun * Unit::kSharers + e % kRun;
        float &score = scores[e / kRun][row][e % kRun];
        score = (kHidesStart && offset < low) || offset > high ? Weights::hidden() : score;
      }
    }
  }

  /// Scores become weights. Only if one would be too large do the rows take a new largest score.
  /// Then the sums fade: at once, or by the factors returned when the tile's own are added.
  RX_DEVICE PerRow<float> weigh(Scores &scores) {
    PerRow<float> largest, fade, total{};
    RX_EACH(kLaneRows) largest[e] = Weights::hidden();
    forEachIn(scores, [&](float score, int row) RX_LAMBDA {
      largest[row] = largerNumber(largest[row], Weights::sizeOf(score));
    });
    bool outgrows = false;
    RX_EACH(kLaneRows) {
      outgrows |= weights[e].outgrows(largest[e]);
      fade[e] = 1;
    }
    if (kLoneTile || RX_RARELY(arch::ballot(outgrows) != 0)) {
      RX_EACH(kLaneRows) fade[e] = weights[e].raise(largestOfRow(largest[e]));
      if constexpr (!kAddsTiles)
        forEachIn(sums, [&](float &sum, int row) RX_LAMBDA { sum *= fade[row]; });
    }
    forEachIn(scores, [&](float &score, int row) RX_LAMBDA {
      score = weights[row].weigh(score);
      total[row] += score;
    });
    if constexpr (Config::kSoftmax)
      RX_EACH(kLaneRows) weights[e].total += total[e];
    return fade;
  }

  /// Calls `visit(vector, row, column)` on each `Width` neighbours of a strip.
  template <int Width, int Runs, class Visit>
  RX_DEVICE static void forEachVector(Vec<PerRow<Vec<float, kRun>>, Runs> &strip, Visit visit) {
#pragma unroll
    for (int first = 0; first < Runs * kRun; first += Width)
#pragma unroll
      for (int row = 0; row < kLaneRows; ++row) {
        float *elements = &strip[first / kRun][row][first % kRun];
        Vec<float, Width> vector;
        RX_EACH(Width) vector[e] = elements[e];
        visit(vector, row, columnOfRun<Unit>(first / kRun) + first % kRun);
        RX_EACH(Width) elements[e] = vector[e];
      }
  }

  /// Whether the bits that queries and keys lost could show in this row's weights.
  RX_DEVICE bool doubtsScores(int row) {
    float query = querySize[row] * queryScale(row).factor(), key = keys.guess().scaledLargest();
    float sound = querySize[row] == 0 || keys.guess().largest == 0
                      ? 0.0f
                      : Config::kDepth * kDoubtPerFactor * (query + key);
    bool shows = sound * dotScale[row] * Config::kSlope > weights[row].yardstick();
    return !(query <= 65504.0f) || (shows && (Config::kSoftmax || leastDot[row] < sound));
  }

  /// Stores the rows that are sound, and tells with a bit each which are not.
  RX_DEVICE U32 finish(bool overflows) {
    float *unscales = reinterpret_cast<float *>(shared), *thresholds = unscales + kColumns;
    if constexpr (kScaled) {
      values.forEachColumn([&](int column, const auto &guess) RX_LAMBDA {
        // Weights are below 2^15. What one of them loses may take 16 times the usual share.
        float factors = float(guess.losses) * 0x1p15f + guess.scaledLargest() / 16;
        storeOne(unscales + column, guess.scale.inverse());
        storeOne(thresholds + column, factors * kDoubtPerFactor);
      });
      arch::barrier();
    }
    PerRow<float> normalizer;
    U32 doubts = 0, repairs = 0;
    RX_EACH(kLaneRows) {
      if constexpr (Config::kSoftmax)
        weights[e].total = combineSharers<Unit>(weights[e].total,
                                                [](float a, float b) RX_LAMBDA { return a + b; });
      normalizer[e] = weights[e].normalizer();
      doubts |= U32(weights[e].isDoubtful()) << e;
    }
    constexpr int kWidth = Config::kWidth;
    forEachVector<kWidth>(sums, [&](Vec<float, kWidth> &vector, int row, int column) RX_LAMBDA {
      bool doubt = false;
      if constexpr (kScaled) {
        auto threshold = load<kWidth>(thresholds + column),
             unscale = load<kWidth>(unscales + column);
        bool hasWeights = Config::kSoftmax || weights[row].yardstick() > 0;
        RX_EACH(kWidth) {
          doubt |= hasWeights && abs(vector[e]) < threshold[e];
          vector[e] = vector[e] * normalizer[row] * unscale[e];
        }
      } else {
        RX_EACH(kWidth) vector[e] *= normalizer[row];
      }
      RX_EACH(kWidth) {
        doubt |= !(abs(vector[e]) < infinity());
        vector[e] = Config::kZeroesNan && weights[row].isUndefined() ? 0.0f : vector[e];
      }
      doubts |= U32(doubt) << row;
    });
    RX_EACH(kLaneRows) {
      doubts &= ~(U32(weights[e].isUndefined()) << e);
      if constexpr (kScaled)
        doubts |= U32(overflows || doubtsScores(e)) << e;
    }
    doubts = combineSharers<Unit>(doubts, [](U32 a, U32 b) RX_LAMBDA { return a | b; });
#pragma unroll
    for (int own = 0; own < kLaneRows; ++own) {
      if (rowOf(wave, lane, own) >= head.span.queries)
        continue;
      repairs |= doubts & 1U << own;
      if ((doubts >> own & 1) == 0)
        forEachVector<kWidth>(sums, [&](Vec<float, kWidth> &vector, int row, int column) RX_LAMBDA {
          if (row == own)
            head.store(ownRow(row), column, vector);
        });
    }
    return repairs;
  }

  RX_DEVICE void repair(U32 doubts) {
    static_assert(kWaves * kLaneRows <= arch::kWaveSize);
    float *scratch = reinterpret_cast<float *>(shared) + 2 * kColumns;
    U64 *votes = reinterpret_cast<U64 *>(scratch + 3 * Config::kThreads);
    RX_EACH(kLaneRows) {
      U64 vote = arch::ballot((doubts >> e & 1) != 0 && columnOfRun<Unit>(0) == 0);
      if (lane == 0)
        storeOne(votes + wave * kLaneRows + e, vote);
    }
    arch::barrier();
    U64 voters = arch::ballot(lane < kWaves * kLaneRows && loadOne(votes + lane) != 0);
    for (; voters != 0; voters &= voters - 1) {
      int voter = lowestSetBit(voters);
      for (U64 lanes = loadOne(votes + voter); lanes != 0; lanes &= lanes - 1) {
        Index row = rowOf(voter / kLaneRows, lowestSetBit(lanes), voter % kLaneRows);
        RowRepair<Config, Head>(head, row, scratch).run();
      }
    }
  }

  const Head &head;
  Index firstRow, begin, tiles, lastOrigin;
  int wave = int(arch::wave()), lane = int(arch::thread() % arch::kWaveSize);
  bool isLate = Config::kAlternates != 0 && wave / 4 % 2 == 0;
  U8 *shared = lds<Config::kLdsBytes>();
  KeyTile<Config> keys;
  ValueTile<Config> values;
  typename Unit::template Operand<kDepth> queries;
  Sums sums;
  PerRow<Weights> weights;
  /// Per row: the query's largest magnitude, what unscales its dots, and the least of those.
  PerRow<float> querySize{}, dotScale, leastDot;
};

/// `query`, `key` and `value` are `(batch, row, vector)`, and return that vector.
/// `score(batch, row, vector, dots)` works in place, and `epilogue(batch, row, vector, sums)`
/// stores.
template <class Config, class Weights, class... Functors>
RX_DEVICE void attend(const AttentionSpan<Config> &span, Functors... functors) {
  using Index = typename Config::Index;
  using Head = AttentionHead<Config, Functors...>;
  constexpr U32 kAcross = ceilDiv<Index>(Config::kColumns, Config::kTileColumns);
  U32 down = ceilDiv<Index>(span.queries, Config::kTileRows);
  U32 perDomain = span.batches * down * kAcross / arch::kCacheDomains;
  U32 id = arch::block();
  if (id < perDomain * arch::kCacheDomains)
    id = id % arch::kCacheDomains * perDomain + id / arch::kCacheDomains;
  Head head{functors..., span, Index(id / (down * kAcross)),
            Index(id % kAcross * Config::kTileColumns)};
  // Under a causal mask the last rows take longest, so they start first.
  Index firstRow = Index(down - 1 - id / kAcross % down) * Config::kTileRows;
  AttentionBlock<Config, Weights, Head>(head, firstRow).run();
}

} // namespace rx

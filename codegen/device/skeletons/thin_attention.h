// Attention with a few queries, as in decoding. Memory bounds it, so it is in plain fp32.
//
// `kKeyLanes` neighbouring threads take one key at a time, and keep a running softmax of their own.
// A block merges those, and the `kSplits` blocks that share the keys merge theirs in whichever of
// them started last: it alone may wait for the others.
#pragma once

#include "math.h"
#include "skeletons/attention_span.h"
#include "skeletons/team.h"

namespace rx {

/// What some of a row's keys give to one column, with weights relative to their largest score.
struct SoftmaxPart {
  /// Ignores NaN, which still makes a NaN weight.
  RX_DEVICE static float larger(float a, float b) { return RX_BUILTIN(fmaxf)(a, b); }
  RX_DEVICE static float weightOf(float score, float largest) {
    return arch::exp2((score - largest) * math::detail::kLog2E);
  }

  float largest = -math::detail::kLargest, total = 0, sum = 0;
};

template <class Config>
class ThinAttention {
  using Index = typename Config::Index;
  static constexpr int kThreads = Config::kThreads, kWaves = kThreads / arch::kWaveSize;
  static constexpr int kRows = Config::kTileRows, kColumns = Config::kColumns;
  static constexpr int kLanes = Config::kKeyLanes, kTeams = kThreads / kLanes;
  static constexpr int kSplits = Config::kSplits, kTileKeys = kTeams * Config::kUnroll;
  /// In LDS and in the exchange, a row is its sums, its largest score and its total.
  static constexpr int kRowWords = kColumns + 2, kPartWords = kRows * kRowWords;

  /// One thread's elements of a row of `Extent`, in vectors of `Width`.
  template <int Extent, int Width>
  struct Share {
    static constexpr int kVectors = Extent / Width, kOwn = ceilDiv(kVectors, kLanes);
    static constexpr int kCount = kOwn * Width;
    using Elements = Vec<float, kCount>;

    RX_DEVICE static int vectorOf(int own) { return own * kLanes + int(arch::thread() % kLanes); }
    RX_DEVICE static bool exists(int own) {
      return (own + 1) * kLanes <= kVectors || vectorOf(own) < kVectors;
    }
    /// Zeros where the row has ended.
    template <class Functor>
    RX_DEVICE static Elements read(Functor functor, Index batch, Index row) {
      Elements elements;
#pragma unroll
      for (int own = 0; own < kOwn; ++own) {
        Vec<float, Width> vector = functor(batch, row, exists(own) ? vectorOf(own) : 0);
        RX_EACH(Width) elements[own * Width + e] = exists(own) ? vector[e] : 0.0f;
      }
      return elements;
    }
  };
  using Depth = Share<Config::kDepth, Config::kDepthWidth>;
  using Columns = Share<kColumns, Config::kValueWidth>;

public:
  /// `exchange` and `fault` are used only if there are several splits.
  RX_DEVICE ThinAttention(const AttentionSpan<Config> &span, U64 *exchange, int *fault)
      : span(span), fault(fault) {
    U32 group = arch::block() / kSplits, down = ceilDiv<Index>(span.queries, kRows);
    batch = Index(group / down);
    firstRow = Index(group % down) * kRows;
    begin = span.firstKey(firstRow);
    end = span.lastKey(rowOf(kRows - 1)) + 1;
    Index tiles = greater<Index>(end - begin - 1, 0) / kTileKeys + 1;
    // A last key that is given apart takes a round of loads, which a spare block can wait for.
    splits = int(lesser<Index>(tiles + (Config::kHasLast && tiles > 1 ? 1 : 0), kSplits));
    if constexpr (kSplits > 1)
      counter = exchange + Exchange<>::kHeaderSlots + I64(group) * (1 + kSplits * kPartWords);
  }

  /// Whether there are enough keys for this block to have any.
  RX_DEVICE bool isNeeded() const { return split < splits; }

  template <class Query>
  RX_DEVICE void start(Query query) {
    // However many blocks take part, a run adds `kSplits` in all.
    if (isShared() && thread == 0)
      ticket = arch::fetchAdd(counter, ticketStep());
    RX_EACH(kRows) {
      queries[e] = Depth::read(query, batch, rowOf(e));
      largest[e] = SoftmaxPart().largest;
    }
  }

  /// Takes this block's share of the keys, but for the last if that is given apart.
  template <class Key, class Value, class Score>
  RX_DEVICE void sweep(Key key, Value value, Score score) {
    Index stop = Config::kHasLast ? lesser<Index>(end, span.keys - 1) : end;
#pragma unroll 1
    for (Index first = begin + split * kTileKeys; first < stop; first += kSplits * kTileKeys)
      step<Config::kUnroll>(key, value, score, first, stop);
  }

  /// The last key goes to the block with the fewest others.
  template <class Key, class Value, class Score>
  RX_DEVICE void takeLast(Key key, Value value, Score score) {
    if (split + 1 == splits && begin < end && end == span.keys && thread < arch::kWaveSize)
      step<1>(key, value, score, end - 1, end);
  }

  template <class Epilogue>
  RX_DEVICE void finish(Epilogue epilogue) {
    auto store = [&](int row, int column, const SoftmaxPart &all) RX_LAMBDA {
      bool isZero = Config::kZeroesNan && !(all.total > 0);
      if (firstRow + row < span.queries)
        epilogue(batch, firstRow + row, column, {{isZero ? 0.0f : divide(all.sum, all.total)}});
    };
    mergeInWave();
    if (isShared() && thread == 0)
      storeOne(sharedTicket(), ticket);
    arch::barrier();
    if (!isShared())
      return merge(waveParts(), kWaves, store);

    if constexpr (kSplits > 1) {
      U64 taken = loadOne(sharedTicket());
      Exchange<> exchange(counter + 1, fault, U32(taken / kSplits));
      bool isLast = (taken + ticketStep()) % kSplits == 0;
      merge(waveParts(), kWaves, [&](int row, int column, const SoftmaxPart &own) RX_LAMBDA {
        auto put = [&](int word, float x) RX_LAMBDA {
          int at = split * kPartWords + row * kRowWords + word;
          isLast ? storeOne(blockParts() + at, x) : exchange.post(at, x);
        };
        put(column, own.sum);
        if (column == 0) {
          put(kColumns, own.largest);
          put(kColumns + 1, own.total);
        }
      });
      if (!isLast)
        return;
      collect(exchange);
      arch::barrier();
      merge(blockParts(), splits, store);
    }
  }

  Index batch;

private:
  /// Rows past the end repeat the last one.
  RX_DEVICE Index rowOf(int row) const { return lesser<Index>(firstRow + row, span.queries - 1); }
  RX_DEVICE bool isShared() const { return kSplits > 1 && splits > 1; }
  RX_DEVICE U64 ticketStep() const { return split == 0 ? kSplits - splits + 1 : 1; }

  RX_DEVICE U64 *sharedTicket() const { return reinterpret_cast<U64 *>(shared); }
  RX_DEVICE float *waveParts() const { return reinterpret_cast<float *>(sharedTicket() + 1); }
  RX_DEVICE float *blockParts() const { return waveParts() + kWaves * kPartWords; }
  static_assert(8 + 4 * (kWaves + kSplits) * kPartWords <= Config::kLdsBytes);

  /// Each team takes `Count` of the keys from `first` on, and discards those from `stop` on.
  template <int Count, class Key, class Value, class Score>
  RX_DEVICE void step(Key key, Value value, Score score, Index first, Index stop) {
    Vec<typename Depth::Elements, Count> keys;
    Vec<typename Columns::Elements, Count> values;
    auto wanted = [&](int own) RX_LAMBDA { return first + own * kTeams + thread / kLanes; };
    auto loaded = [&](int own) RX_LAMBDA { return lesser<Index>(wanted(own), stop - 1); };
    RX_EACH(Count) keys[e] = Depth::read(key, batch, loaded(e));
    RX_EACH(Count) values[e] = Columns::read(value, batch, loaded(e));
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      auto sees = [&](int own) RX_LAMBDA {
        Index at = wanted(own);
        return at < stop && (!Config::kHasBand ||
                             (at >= span.firstKey(rowOf(row)) && at <= span.lastKey(rowOf(row))));
      };
      Vec<float, Count> scores;
      float old = largest[row];
#pragma unroll
      for (int own = 0; own < Count; ++own) {
        float dot = 0;
        RX_EACH(Depth::kCount) dot = fma(queries[row][e], keys[own][e], dot);
        Vec<float, 1> dots{{combineLanes<1, kLanes>(dot, addFloats()) * Config::kScale}};
        score(batch, rowOf(row), loaded(own), dots);
        scores[own] = sees(own) ? dots[0] : -bitCast<float>(0x7f800000);
        largest[row] = SoftmaxPart::larger(largest[row], scores[own]);
      }
      float fade = SoftmaxPart::weightOf(old, largest[row]);
      total[row] *= fade;
      RX_EACH(Columns::kCount) sums[row][e] *= fade;
#pragma unroll
      for (int own = 0; own < Count; ++own) {
        float weight = SoftmaxPart::weightOf(scores[own], largest[row]);
        total[row] += weight;
        RX_EACH(Columns::kCount)
        sums[row][e] = fma(weight, sees(own) ? values[own][e] : 0.0f, sums[row][e]);
      }
    }
  }

  RX_DEVICE static auto addFloats() {
    return [](float a, float b) RX_LAMBDA { return a + b; };
  }

  /// Leaves each wave's part in LDS.
  RX_DEVICE void mergeInWave() const {
    auto acrossTeams = [](float x, auto combine)
                           RX_LAMBDA { return combineLanes<kLanes, arch::kWaveSize>(x, combine); };
    constexpr int kWidth = Config::kValueWidth;
    int lane = thread % arch::kWaveSize;
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      float *part = waveParts() + thread / arch::kWaveSize * kPartWords + row * kRowWords;
      float top = acrossTeams(largest[row],
                              [](float a, float b) RX_LAMBDA { return SoftmaxPart::larger(a, b); });
      float fade = SoftmaxPart::weightOf(largest[row], top);
      float whole = acrossTeams(total[row] * fade, addFloats());
      typename Columns::Elements merged;
      RX_EACH(Columns::kCount) merged[e] = acrossTeams(sums[row][e] * fade, addFloats());
      RX_EACH(Columns::kCount) {
        if (lane < kLanes && Columns::exists(e / kWidth))
          storeOne(part + Columns::vectorOf(e / kWidth) * kWidth + e % kWidth, merged[e]);
      }
      if (lane == 0) {
        storeOne(part + kColumns, top);
        storeOne(part + kColumns + 1, whole);
      }
    }
  }

  /// Calls `visit(row, column, merged)` in one thread for each element of `count` parts in LDS.
  template <class Visit>
  RX_DEVICE void merge(const float *parts, int count, Visit visit) const {
#pragma unroll 1
    for (int element = thread; element < kRows * kColumns; element += kThreads) {
      int row = element / kColumns, column = element % kColumns;
      auto word = [&](int part, int at) RX_LAMBDA {
        return loadOne(parts + part * kPartWords + row * kRowWords + at);
      };
      SoftmaxPart all;
      for (int part = 0; part < count; ++part)
        all.largest = SoftmaxPart::larger(all.largest, word(part, kColumns));
      for (int part = 0; part < count; ++part) {
        float fade = SoftmaxPart::weightOf(word(part, kColumns), all.largest);
        all.total = fma(word(part, kColumns + 1), fade, all.total);
        all.sum = fma(word(part, column), fade, all.sum);
      }
      visit(row, column, all);
    }
  }

  /// Brings the other blocks' parts into LDS, with several loads in flight.
  RX_DEVICE void collect(Exchange<> &exchange) const {
    constexpr int kAtOnce = lesser(ceilDiv((kSplits - 1) * kPartWords, kThreads), 8);
    int words = (splits - 1) * kPartWords;
#pragma unroll 1
    for (int first = thread; first < words; first += kAtOnce * kThreads) {
      auto slotOf = [&](int own) RX_LAMBDA {
        int word = lesser(first + own * kThreads, words - 1);
        return word < split * kPartWords ? word : word + kPartWords;
      };
      Vec<float, kAtOnce> posted;
      exchange.waitUntil([&]() RX_LAMBDA {
        bool areAllPosted = true;
        RX_EACH(kAtOnce) areAllPosted &= exchange.poll(slotOf(e), posted[e]);
        return areAllPosted;
      });
      RX_EACH(kAtOnce) {
        if (first + e * kThreads < words)
          storeOne(blockParts() + slotOf(e), posted[e]);
      }
    }
  }

  AttentionSpan<Config> span;
  int *fault;
  int thread = int(arch::thread()), split = int(arch::block() % kSplits), splits;
  Index firstRow, begin, end;
  /// Counts the blocks of these rows that have started, over all runs. Their slots follow it.
  U64 *counter = nullptr;
  U64 ticket = 0;
  U8 *shared = lds<Config::kLdsBytes>();
  Vec<typename Depth::Elements, kRows> queries;
  Vec<typename Columns::Elements, kRows> sums{};
  Vec<float, kRows> largest, total{};
};

} // namespace rx

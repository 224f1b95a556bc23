// One row of attention in plain fp32, by a whole block: slow, and right for any values.
#pragma once

#include "skeletons/attention_tiles.h"
#include "skeletons/attention_weights.h"

namespace rx {

/// `Head` is an `AttentionHead`. `scratch` holds 3 floats for each thread.
template <class Config, class Head>
class RowRepair {
  using Index = typename Config::Index;
  static constexpr int kThreads = Config::kThreads, kColumns = Config::kTileColumns;
  /// Each column's keys are dealt out to this many threads.
  static constexpr int kSlices = kThreads / kColumns;

public:
  RX_DEVICE RowRepair(const Head &head, Index row, float *scratch)
      : head(head), row(row), begin(head.span.firstKey(row)), end(head.span.lastKey(row) + 1),
        shared(scratch), partial(scratch + kThreads) {}

  RX_DEVICE void run() const {
    float largest = Config::kSoftmax ? largestScore() : 0, sum = 0, total = 0;
    int slice = thread / kColumns;
#pragma unroll 1
    for (Index first = begin; first < end; first += kThreads) {
      float score = scoreOf(lesser<Index>(first + thread, end - 1));
      exchange(Config::kSoftmax ? math::exp(score - largest) : score);
      int count = slice < kSlices ? int(lesser<Index>(end - first, kThreads)) : 0;
      float runSum = 0, runTotal = 0;
#pragma unroll 8
      for (int i = slice; i < count; i += kSlices) {
        float weight = loadOne(shared + i);
        runSum = fma(weight, head.value(first + i, thread % kColumns), runSum);
        runTotal += weight;
      }
      sum += runSum;
      total += runTotal;
    }
    arch::barrier();
    store(partial + 2 * thread, Vec<float, 2>{{sum, total}});
    arch::barrier();
    if (thread < kColumns / Config::kWidth) {
      Vec<float, Config::kWidth> results;
      RX_EACH(Config::kWidth) results[e] = resultOf(thread * Config::kWidth + e);
      head.store(row, thread * Config::kWidth, results);
    }
  }

private:
  RX_DEVICE float scoreOf(Index key) const {
    constexpr int kDepth = Config::kDepth, kPadded = ceilDiv(kDepth, 4) * 4;
    Vec<float, 4> dots{};
#pragma unroll 4
    for (int first = 0; first < kDepth; first += 4) {
      auto query = readRun<4, Config::kDepthWidth, kDepth, kPadded>(
          first, [&](int vector) RX_LAMBDA { return head.query(row, vector); });
      auto other = readRun<4, Config::kDepthWidth, kDepth, kPadded>(
          first, [&](int vector) RX_LAMBDA { return head.key(key, vector); });
      RX_EACH(4) dots[e] = fma(query[e], other[e], dots[e]);
    }
    Vec<float, Config::kScoreWidth> scores;
    RX_EACH(Config::kScoreWidth)
    scores[e] = (dots[0] + dots[1] + (dots[2] + dots[3])) * Config::kScale;
    head.score(row, key / Config::kScoreWidth, scores);
    float score = 0;
    RX_EACH(Config::kScoreWidth) score = key % Config::kScoreWidth == e ? scores[e] : score;
    return score;
  }

  RX_DEVICE float largestScore() const {
    float largest = -infinity();
#pragma unroll 1
    for (Index key = begin + thread; key < end; key += kThreads)
      largest = largerNumber(largest, scoreOf(key));
    auto larger = [](float a, float b) RX_LAMBDA { return largerNumber(a, b); };
    exchange(combineLanes<1, arch::kWaveSize>(largest, larger));
    RX_EACH(kThreads / arch::kWaveSize)
    largest = larger(largest, loadOne(shared + e * arch::kWaveSize));
    return largest;
  }

  /// Shows every thread's `value` to all.
  RX_DEVICE void exchange(float value) const {
    arch::barrier();
    storeOne(shared + thread, value);
    arch::barrier();
  }

  RX_DEVICE float resultOf(int column) const {
    float sum = 0, total = 0;
    RX_EACH(kSlices) {
      auto part = load<2>(partial + 2 * (e * kColumns + column));
      sum += part[0];
      total += part[1];
    }
    if (!Config::kSoftmax)
      return sum;
    return Config::kZeroesNan && !(total > 0) ? 0.0f : divide(sum, total);
  }

  const Head &head;
  Index row, begin, end;
  float *shared, *partial;
  int thread = int(arch::thread());
};

} // namespace rx

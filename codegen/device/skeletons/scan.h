// Running sums and the like, in one pass. A row's threads take it a stretch at a time, and carry
// the total from each stretch to the next.
#pragma once

#include "skeletons/reduce.h"

namespace rx {

/// One thread's share of one period of one row. `Config` gives what `Row` needs, and `kRows`,
/// `kPeriod` and `kUnroll`.
template <class Config>
class Scan {
  using Index = typename Config::Index;
  using Place = Row<Config>;
  static constexpr int kWidth = Config::kWidth, kUnroll = Config::kUnroll, kStride = Place::kStride;
  /// How many of a row's threads share a wave.
  static constexpr int kNear = Config::kColumnLanes / Place::kWaves;
  static constexpr Index kStretch = Config::kColumnLanes * kUnroll;
  static constexpr Index kPeriod = Config::kPeriod / kWidth, kVectors = Config::kColumns / kWidth;

  Place place = Place::ofGrid(Config::kRows * ceilDiv(kVectors, kPeriod));

public:
  Index row = place.index % Config::kRows;

  /// Calls `finish(vector, results)` with the running combination of what `read(vector)` gives.
  template <class T, class Combine, class Read, class Finish>
  RX_DEVICE void run(T identity, Combine combine, Read read, Finish finish) const {
    Index start = kPeriod < kVectors ? place.index / Config::kRows * kPeriod : 0;
    Index end = lesser(start + kPeriod, kVectors);
    int near = place.lane % kNear, wave = place.lane / kNear;
    T carry = identity;
#pragma unroll 1
    for (Index step = 0; step < ceilDiv(kPeriod, kStretch); ++step) {
      Index first = start + step * kStretch + wave * kNear * kUnroll + near;
      // What lies past the end reaches no result, so any values will do there.
      Vec<Vec<T, kWidth>, kUnroll> values;
      RX_EACH(kUnroll) values[e] = read(lesser(first + e * kNear, end - 1));

      Vec<T, kUnroll> before;
      T total = identity;
#pragma unroll
      for (int slot = 0; slot < kUnroll; ++slot) {
        auto &own = values[slot];
        RX_EACH(kWidth) {
          own[e] = e > 0 ? combine(own[greater(e - 1, 0)], own[e]) : own[e];
          own[e] = e % 4 == 3 || e == kWidth - 1 ? tidy(own[e]) : own[e];
        }
        before[slot] = scanWave(own[kWidth - 1], total, near, combine);
        total = tidy(total);
      }
      T base = scanWaves(total, carry, wave, int(step % 2), combine);
      carry = tidy(carry);
#pragma unroll
      for (int slot = 0; slot < kUnroll; ++slot) {
        T earlier = combine(base, before[slot]);
        RX_EACH(kWidth) values[slot][e] = combine(earlier, values[slot][e]);
        if (place.exists && first + slot * kNear < end)
          finish(first + slot * kNear, values[slot]);
      }
    }
  }

  /// The same for a product of floats, which `Number` holds with its exponent apart.
  template <class Number, class Read, class Finish>
  RX_DEVICE void multiply(Read read, Finish finish) const {
    using Numbers = Vec<Number, kWidth>;
    run(
        Number::of(1), [](Number a, Number b) RX_LAMBDA { return a.times(b); },
        [&](Index vector) RX_LAMBDA {
          auto values = read(vector);
          Numbers numbers;
          RX_EACH(kWidth) numbers[e] = Number::of(values[e]);
          return numbers;
        },
        [&](Index vector, const Numbers &numbers) RX_LAMBDA {
          decltype(read(vector)) values;
          RX_EACH(kWidth) values[e] = numbers[e].value();
          finish(vector, values);
        });
  }

private:
  /// `total` combined with the values of the row's earlier lanes. It then takes in those of all.
  template <class T, class Combine>
  RX_DEVICE static T scanWave(T value, T &total, int near, Combine combine) {
    T before = total;
    if constexpr (kNear > 1) {
      U32 lane = arch::thread() % arch::kWaveSize;
      auto back = [&](int lanes) RX_LAMBDA {
        return shuffle(value, (lane - lanes * kStride) % arch::kWaveSize);
      };
#pragma unroll
      for (int lanes = 1; lanes < kNear; lanes *= 2) {
        T other = back(lanes);
        value = near >= lanes ? combine(other, value) : value;
      }
      T other = back(1);
      before = near > 0 ? combine(total, other) : total;
      value = back(near - (kNear - 1));
    }
    total = combine(total, value);
    return before;
  }

  /// Likewise over the row's waves. Steps take turns at two halves of LDS, which saves a barrier.
  template <class T, class Combine>
  RX_DEVICE T scanWaves(T value, T &total, int wave, int half, Combine combine) const {
    T before = total;
    if constexpr (Place::kWaves > 1) {
      T *shared = reinterpret_cast<T *>(lds<2 * Config::kThreads * sizeof(T)>());
      shared += half * Config::kThreads + int(arch::thread());
      storeOne(shared, value);
      arch::barrier();
      RX_EACH(Place::kWaves) {
        before = e == wave ? total : before;
        total = combine(total, loadOne(shared + (e - wave) * kNear * kStride));
      }
    } else {
      total = combine(total, value);
    }
    return before;
  }
};

} // namespace rx

// Brings tiles of keys and values into LDS as [plane][chunk of k][column], through registers, where
// they are scaled and split. No pass over them comes first: a scale is guessed from the first tile,
// and afterwards it is known whether the guess held. Those that are fp16 already pass as they are.
#pragma once

#include "skeletons/attention_units.h"

namespace rx {

/// `Count` elements of a row from `first` on, and zeros from `Extent` on. `read(vector)` gives
/// `Width` of them. Rows are padded to `Padded` elements.
template <int Count, int Width, int Extent, int Padded, class Read>
RX_DEVICE Vec<float, Count> readRun(int first, Read read) {
  Vec<float, Count> run;
#pragma unroll
  for (int i = 0; i < Count / Width; ++i) {
    int vector = int(U32(first) / Width) + i;
    bool exists = Padded == Extent || vector < Extent / Width;
    Vec<float, Width> values = read(exists ? vector : 0);
    RX_EACH(Width) run[i * Width + e] = exists ? values[e] : 0.0f;
  }
  return run;
}

/// What is known of the elements that share a scale.
template <int Planes>
struct ScaleGuess {
  /// Later tiles may be 16 times as large as `largest` before a half overflows.
  RX_DEVICE void renew() {
    constexpr U32 kHeadroom = 3U << 24;
    scale = Scale<Planes>(lesser(largest, ~kHeadroom) + kHeadroom);
    losses = 0;
  }
  RX_DEVICE float scaledLargest() const { return bitCast<float>(largest >> 1) * scale.factor(); }
  RX_DEVICE bool overflows() const { return !(scaledLargest() <= 65504.0f); }

  Scale<Planes> scale{0};
  /// As `Magnitudes` has it.
  U32 largest = 0;
  /// How many chunks held an element that lost bits.
  U32 losses = 0;
};

/// A thread's chunks of one tile, on their way to LDS. Each has a scale of its own if `OwnScales`.
/// In LDS, one chunk of k is `Stride` after the other.
template <class Config, int Columns, int Stride, int Depth, bool OwnScales>
class StagedTile {
protected:
  using Unit = typename Config::Unit;
  static constexpr int kChunks = Depth / Unit::kChunkDepth, kCount = kChunks * Columns;
  static constexpr int kVisits = ceilDiv(kCount, Config::kThreads);

public:
  static constexpr int kSize = Unit::kPlanes * kChunks * Stride;

  /// Takes the fetched tile's magnitudes into account.
  RX_DEVICE void measure() {
    forEachChunk([&](int visit, U32 /*index*/) RX_LAMBDA { measure(visit); });
  }
  RX_DEVICE void renewScales() { RX_EACH(kGuesses) guesses[e].renew(); }
  RX_DEVICE bool overflows() const {
    bool any = false;
    RX_EACH(kGuesses) any |= guesses[e].overflows();
    return any;
  }

protected:
  static constexpr int kGuesses = OwnScales ? kVisits : 1;

  /// Where chunks run out, the first waves have the values and the last have the keys.
  template <class Visit>
  RX_DEVICE void forEachChunk(Visit visit) const {
    constexpr int kWaveSize = arch::kWaveSize, kThreads = Config::kThreads;
    constexpr int kSpare = kVisits * kThreads - kCount;
    constexpr int kShift = OwnScales ? 0 : kSpare / kWaveSize * kWaveSize;
    RX_EACH(kVisits - 1) visit(e, arch::thread() % kThreads + e * kThreads);
    U32 own = arch::thread() % kThreads - kShift;
    // A branch that a whole wave takes alike is cheaper.
    U32 first = kSpare % kWaveSize == 0 ? wave * kWaveSize - kShift : own;
    if (kSpare == 0 || first < kThreads - kSpare)
      visit(kVisits - 1, own + (kVisits - 1) * kThreads);
  }

  RX_DEVICE void write(int visit, Chunk *tile, int chunk, int slot) {
    Chunk *to = tile + chunk * Stride + Unit::swizzle(slot, chunk);
    if constexpr (Config::kHalves == 0) {
      storeOne(to, bitCast<Chunk>(waiting[visit]));
    } else {
      auto planes = halvesOf(visit);
      RX_EACH(Unit::kPlanes) {
        if constexpr (Unit::kInterleaves && !OwnScales) {
          // Eight neighbours along k are half of each of two chunks.
          U32 *half =
              reinterpret_cast<U32 *>(to + (e * kChunks - (chunk & 1)) * Stride) + (chunk & 1) * 2;
          store(half, Vec<U32, 2>{{planes[e][0], planes[e][2]}});
          store(half + Stride * 4, Vec<U32, 2>{{planes[e][1], planes[e][3]}});
        } else {
          storeOne(to + e * kChunks * Stride, planes[e]);
        }
      }
    }
  }

  /// Exact halves wait as bits, as they were loaded: keys in pairs, and values one by one.
  Vec<float, Unit::kChunkDepth> waiting[kVisits];
  ScaleGuess<Unit::kPlanes> guesses[kGuesses];

private:
  U32 wave = arch::wave();

  RX_DEVICE Vec<Chunk, Unit::kPlanes> halvesOf(int visit) {
    if constexpr (Config::kExactHalves != 0) {
      auto bits = [&](int index) RX_LAMBDA { return bitCast<U32>(waiting[visit][index]); };
      Chunk pairs;
      RX_EACH(4) pairs[e] = OwnScales ? bits(2 * e) | bits(2 * e + 1) << 16 : bits(e);
      return {{pairs}};
    } else {
      measure(visit);
      return split<Unit::kPlanes>(waiting[visit], guesses[visit % kGuesses].scale.factor());
    }
  }

  RX_DEVICE void measure(int visit) {
    auto &guess = guesses[visit % kGuesses];
    Magnitudes seen{guess.largest};
    seen.include(waiting[visit]);
    guess.largest = seen.largest;
    guess.losses += guess.scale.loses(seen.belowSmallest) ? 1 : 0;
    // Done any later, this would keep the chunk's registers from the next one.
    consume(guess.largest);
    if constexpr (OwnScales)
      consume(guess.losses);
  }
};

/// The key at `offset` in the tile that starts at `origin`. Only a lone tile can be ragged.
template <class Config>
RX_DEVICE typename Config::Index keyInTile(typename Config::Index origin, int offset) {
  if constexpr (Config::kKeys < Config::kTileKeys)
    return lesser<typename Config::Index>(offset, Config::kKeys - 1);
  return origin + offset;
}

/// All keys share one scale. `kKeyRun` neighbouring threads take neighbouring chunks of one key, so
/// that they share a cache line.
template <class Config>
class KeyTile
    : public StagedTile<Config, Config::kTileKeys, Config::kKeyStride, Config::kTileDepth, false> {
  using Index = typename Config::Index;
  using Unit = typename Config::Unit;
  static constexpr int kRun = Config::kKeyRun;
  static constexpr int kPerWord = Config::kExactHalves != 0 ? 2 : 1,
                       kWords = Config::kDepthWidth / kPerWord;

  RX_DEVICE static int slotOf(U32 index) { return int(index / kRun % Config::kTileKeys); }
  RX_DEVICE static int chunkOf(U32 index) {
    return int(index % kRun + index / (kRun * Config::kTileKeys) * kRun);
  }

public:
  /// `keys(key, vector)` reads along the depth.
  template <class Keys>
  RX_DEVICE void fetch(Keys keys, Index origin) {
    this->forEachChunk([&](int visit, U32 index) RX_LAMBDA {
      Index key = keyInTile<Config>(origin, Unit::columnAt(slotOf(index)));
#pragma unroll
      for (int first = 0; first < Unit::kChunkDepth; first += 4) {
        int depth =
            Unit::kInterleaves ? chunkOf(index) * 8 + first : Unit::depthOf(chunkOf(index), first);
        auto run =
            readRun<4 / kPerWord, kWords, Config::kDepth / kPerWord, Config::kTileDepth / kPerWord>(
                int(U32(depth) / kPerWord), [&](int vector) RX_LAMBDA {
                  return bitCast<Vec<float, kWords>>(keys(key, vector));
                });
        RX_EACH(4 / kPerWord) this->waiting[visit][first / kPerWord + e] = run[e];
      }
    });
  }

  RX_DEVICE void commit(Chunk *tile) {
    this->forEachChunk([&](int visit, U32 index)
                           RX_LAMBDA { this->write(visit, tile, chunkOf(index), slotOf(index)); });
  }

  /// Zeroes the fetched keys from the tile's `count`th on.
  RX_DEVICE void discardFrom(int count) {
    this->forEachChunk([&](int visit, U32 index) RX_LAMBDA {
      if (Unit::columnAt(slotOf(index)) >= count)
        this->waiting[visit] = {};
    });
  }

  RX_DEVICE auto &guess() { return this->guesses[0]; }
};

/// Each column of the values has a scale. Neighbouring threads take neighbouring columns.
template <class Config>
class ValueTile : public StagedTile<Config, Config::kTileColumns, Config::kTileColumns,
                                    Config::kTileKeys, true> {
  using Index = typename Config::Index;
  using Unit = typename Config::Unit;
  static constexpr int kColumns = Config::kTileColumns;

  RX_DEVICE static float asWord(float value) { return value; }
  RX_DEVICE static float asWord(F16 value) { return bitCast<float>(U32(value)); }

public:
  /// `values(key, column)` reads one element, by its column in the tile.
  template <class Values>
  RX_DEVICE void fetch(Values values, Index origin) {
    this->forEachChunk([&](int visit, U32 index) RX_LAMBDA {
      RX_EACH(Unit::kChunkDepth) {
        Index key = keyInTile<Config>(origin, Unit::depthOf(int(index / kColumns), e));
        this->waiting[visit][e] = asWord(values(key, Unit::columnAt(int(index % kColumns))));
      }
    });
  }

  RX_DEVICE void commit(Chunk *tile) {
    this->forEachChunk([&](int visit, U32 index) RX_LAMBDA {
      this->write(visit, tile, int(index / kColumns), int(index % kColumns));
    });
  }

  /// Zeroes the fetched values from the tile's `count`th key on.
  RX_DEVICE void discardFrom(int count) {
    this->forEachChunk([&](int visit, U32 index) RX_LAMBDA {
      auto &chunk = this->waiting[visit];
      RX_EACH(Unit::kChunkDepth)
      chunk[e] = Unit::depthOf(int(index / kColumns), e) < count ? chunk[e] : 0.0f;
    });
  }

  /// With a barrier between them, these two give each thread what all know of its columns.
  RX_DEVICE void report(U32 *reports) const {
    this->forEachChunk([&](int visit, U32 index) RX_LAMBDA {
      store(reports + 2 * index,
            Vec<U32, 2>{{this->guesses[visit].largest, this->guesses[visit].losses}});
    });
  }
  RX_DEVICE void gather(const U32 *reports) {
    this->forEachChunk([&](int visit, U32 index) RX_LAMBDA {
      auto &guess = this->guesses[visit];
      guess.losses = 0;
      RX_EACH(Config::kTileKeys / Unit::kChunkDepth) {
        auto other = load<2>(reports + 2 * (e * kColumns + index % kColumns));
        guess.largest = greater(guess.largest, other[0]);
        guess.losses += other[1];
      }
    });
  }

  /// Calls `visit(column, guess)` in one thread for each column.
  template <class Visit>
  RX_DEVICE void forEachColumn(Visit visit) const {
    static_assert(kColumns <= Config::kThreads);
    if (arch::thread() < kColumns)
      visit(Unit::columnAt(int(arch::thread())), this->guesses[0]);
  }
};

} // namespace rx

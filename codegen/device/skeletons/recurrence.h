// All steps of a recurrence in one launch.
//
// A team of blocks serves some rows of one layer. Each member owns some units, and keeps their
// weights in registers if they fit. In a step it gathers state 0 from the team, multiplies, runs
// its cells and posts their state. Stacked layers run as a wavefront: while its own team's values
// are on their way, a block multiplies those that the layer below has posted.
#pragma once

#include "skeletons/mailbox.h"
#include "skeletons/team.h"

namespace rx {

/// `Config` gives the op's extents, and this division of the work:
///
/// - A team has `kMembers` blocks and `kTeamRows` rows.
/// - A block makes `kPasses` over `kGroups` groups of `kThreadUnits` units.
/// - A group's threads each take a slice of the depth, in vectors of `kWidth`, for `kThreadRows`
///   rows at a time.
template <class Config>
class Recurrence {
  using Index = typename Config::Index;
  static constexpr int kThreads = Config::kThreads, kWidth = Config::kWidth;
  static constexpr int kGates = Config::kGates, kUnits = Config::kUnits, kLayers = Config::kLayers;
  static constexpr int kThreadUnits = Config::kThreadUnits, kThreadRows = Config::kThreadRows;
  static constexpr int kTeamRows = Config::kTeamRows, kMembers = Config::kMembers;
  static constexpr bool kStacked = Config::kStacked, kHeld = Config::kHeld != 0;
  static constexpr Index kSteps = Config::kSteps;

  static constexpr int kSlices = kThreads / Config::kGroups;
  static constexpr int kDepthVectors = ceilDiv(kUnits / kWidth, kSlices);
  static constexpr int kPitch = kDepthVectors * kSlices * kWidth;
  /// This many neighbouring lanes add up their sums by shuffles, and are left with one cell's each.
  /// What remains of a sum is in `kParts` parts, which meet in LDS.
  static constexpr int kFold = kThreadUnits * kThreadRows, kParts = kSlices / kFold;
  static constexpr int kBatches = kTeamRows / kThreadRows, kBatchCells = Config::kGroups * kFold;
  static constexpr int kCells = Config::kPasses * kBatches * kBatchCells;
  static constexpr bool kHasOneCell = kCells <= kThreads;
  /// The values of state 0 that a team posts in a step, and how many vectors of them a thread
  /// awaits at once.
  static constexpr int kPosts = kTeamRows * kUnits, kVectors = kPosts / kWidth, kAwaited = Config::kAwaited;
  static_assert(!kStacked || (kHeld && kHasOneCell && kAwaited * kThreads >= kVectors));

  static constexpr int kSumWidth = kGates == 3 ? 4 : kGates, kSides = kStacked ? 2 : 1;
  using Sums = Vec<float, kSumWidth>;
  using Weights = Vec<Vec<float, kWidth>, kThreadUnits * kGates>;
  using Held = Vec<Weights, kHeld ? kDepthVectors : 1>;
  using Arrivals = Vec<Vec<U32, kWidth>, kAwaited>;
  /// Side 0 is for the layer's own state, and side 1 for that of the layer below.
  struct Shared {
    alignas(16) float operands[kSides][ceilDiv(kTeamRows * kPitch, 4) * 4];
    Sums parts[kSides][kParts][kCells];
    float states[Config::kStates][kCells];
    U64 ticket;
  };
  static_assert(sizeof(Shared) <= Config::kLdsBytes);

  /// A row of the team and a unit. The cell may lie past the last unit, or the last row.
  struct Place {
    int row, unit;
  };

public:
  RX_DEVICE Recurrence(U64 *exchange, int *fault)
      : shared(*reinterpret_cast<Shared *>(lds<Config::kLdsBytes>())),
        team(exchange, fault, &shared.ticket) {}

  /// `functors` has one for each operand of the op, and `cell` and `write`.
  template <class Functors>
  RX_DEVICE void run(const Functors &f) {
    Held own, fed;
    if constexpr (kHeld)
      RX_EACH(kDepthVectors) own[e] = weightsOf(f.weights, layer, 0, e);
    if constexpr (kStacked)
      RX_EACH(kDepthVectors) fed[e] = weightsOf(f.feed, greater(layer - 1, 0), 0, e);
    begin(f);

    auto given = read(f, 0, thread);
    for (Index step = 0; step < kSteps; ++step) {
      bool isFed = kStacked && layer > 0;
      Arrivals arrivals;
      auto askTeam = [&]() RX_LAMBDA {
        if constexpr (kMembers > 1)
          ask(arrivals, entering(step), 0);
      };
      if (isFed)
        multiply(kSides - 1, [&](int, int e) RX_LAMBDA { return fed[e]; }, Config::kAskAt, askTeam);
      else
        askTeam();
      if constexpr (kMembers > 1)
        receive(0, arrivals, entering(step));
      arch::barrier();

      Index next = lesser<Index>(step + 1, kSteps - 1);
      auto givenNext = read(f, next, thread);
      if (isFed && thread < kCells) {
        Sums sums = total(kSides - 1, thread);
        RX_EACH(kGates) given[e] = sums[e];
      }
      multiply(
          0,
          [&](int pass, int e)
              RX_LAMBDA { return kHeld ? own[e] : weightsOf(f.weights, layer, pass, e); }, 0,
          [&]() RX_LAMBDA {
            if (isFed)
              ask(arrivals, leaving(teamIndex - 1, next), 0);
          });
      if (isFed)
        receive(kSides - 1, arrivals, leaving(teamIndex - 1, next));
      arch::barrier();

      if (thread < kCells)
        advance(f, step, thread, given);
      for (int cell = thread + kThreads; !kHasOneCell && cell < kCells; cell += kThreads)
        advance(f, step, cell, read(f, step, cell));
      given = givenNext;
    }
  }

private:
  RX_DEVICE Place placeOf(int cell) const {
    int batch = cell / kBatchCells, group = batch / kBatches * Config::kGroups;
    group += member * Config::kPasses * Config::kGroups + cell % kBatchCells / kFold;
    return {batch % kBatches * kThreadRows + cell % kFold / kThreadUnits,
            group * kThreadUnits + cell % kThreadUnits};
  }
  RX_DEVICE Index rowAt(Place place) const {
    return lesser<Index>(firstRow + place.row, Config::kRows - 1);
  }
  RX_DEVICE Index timeOf(Index step) const {
    return kLayers - layer <= Config::kReversed ? kSteps - 1 - step : step;
  }

  /// A team has two boxes that its steps use in turn. Stacked layers add one for each step, for the
  /// layer above, which may start late.
  RX_DEVICE Mailbox boxOf(int owner, Index box, U32 use) const {
    constexpr I64 kBoxes = kStacked ? 2 + I64(kSteps) : 2;
    return {reinterpret_cast<U32 *>(team.slots) + (owner * kBoxes + box) * kPosts, use};
  }
  RX_DEVICE Mailbox entering(Index step) const {
    U32 count = team.run * U32(kSteps + 1) + U32(step);
    return boxOf(teamIndex, count % 2, count / 2);
  }
  RX_DEVICE Mailbox leaving(int owner, Index step) const { return boxOf(owner, 2 + step, team.run); }

  /// A thread's unit `i` is its group's `i ^ lane`, and likewise for rows. So in every shuffle, all
  /// lanes keep the lower half of their sums and give away the upper.
  template <class Matrix>
  RX_DEVICE Weights weightsOf(const Matrix &matrix, int layer, int pass, int vector) const {
    int unit = placeOf(pass * kBatches * kBatchCells + thread % kBatchCells).unit;
    int at = vector * kSlices + slice;
    bool isInside = kPitch == kUnits || at < kUnits / kWidth;
    Weights weights;
    RX_EACH(kThreadUnits * kGates) {
      weights[e] =
          matrix(layer, e % kGates, lesser(unit ^ e / kGates, kUnits - 1), isInside ? at : 0);
      weights[e] = isInside ? weights[e] : Vec<float, kWidth>{};
    }
    return weights;
  }

  /// Leaves the products of one side in `parts`. Calls `meanwhile` before batch `pause`.
  template <class WeightsAt, class Meanwhile>
  RX_DEVICE void multiply(int side, WeightsAt weightsAt, int pause, Meanwhile meanwhile) const {
    constexpr int kUnrolledBatches = kHeld ? kBatches : 1;
    constexpr int kUnrolledDepth = kHeld ? kDepthVectors : 2;
#pragma unroll 1
    for (int pass = 0; pass < Config::kPasses; ++pass)
#pragma unroll kUnrolledBatches
      for (int batch = 0; batch < kBatches; ++batch) {
        if (batch == pause)
          meanwhile();
        Vec<Sums, kFold> sums = {};
#pragma unroll kUnrolledDepth
        for (int vector = 0; vector < kDepthVectors; ++vector)
          accumulate(sums, weightsAt(pass, vector),
                     shared.operands[side] + batch * kThreadRows * kPitch +
                         (vector * kSlices + slice) * kWidth);
        fold<kFold / 2>(sums);
        int cell = (pass * kBatches + batch) * kBatchCells + thread % kBatchCells;
        storeOne(&shared.parts[side][thread / kBatchCells][cell], sums[0]);
      }
  }

  RX_DEVICE void accumulate(Vec<Sums, kFold> &sums, const Weights &weights,
                            const float *operands) const {
#pragma unroll
    for (int row = 0; row < kThreadRows; ++row) {
      auto values = load<kWidth>(operands + (row ^ thread % kFold / kThreadUnits) * kPitch);
#pragma unroll
      for (int k = 0; k < kWidth; ++k)
        RX_EACH(kThreadUnits * kGates) {
          float &sum = sums[row * kThreadUnits + e / kGates][e % kGates];
          sum = fma(weights[e][k], values[k], sum);
        }
    }
  }

  template <int Half>
  RX_DEVICE void fold(Vec<Sums, kFold> &sums) const {
    if constexpr (Half > 0) {
      RX_EACH(Half * kGates)
      sums[e / kGates][e % kGates] += bitCast<float>(
          arch::exchange<Half, false>(bitCast<U32>(sums[Half + e / kGates][e % kGates])));
      fold<Half / 2>(sums);
    }
  }

  RX_DEVICE Sums total(int side, int cell) const {
    Sums sums = loadOne(&shared.parts[side][0][cell]);
#pragma unroll
    for (int part = 1; part < kParts; ++part) {
      Sums more = loadOne(&shared.parts[side][part][cell]);
      RX_EACH(kGates) sums[e] += more[e];
    }
    return sums;
  }

  /// A thread past the last vector asks for that one again.
  RX_DEVICE void ask(Arrivals &arrivals, Mailbox box, int first) const {
    RX_EACH(kAwaited) {
      int start = first + e * kThreads;
      int vector = start + kThreads <= kVectors ? thread + start : lesser(thread + start, kVectors - 1);
      if (kVectors >= kThreads || thread < kVectors)
        arrivals[e] = box.peek<kWidth>(vector * kWidth);
    }
  }

  /// Brings a step's posts to LDS. The first `arrivals` have been asked for.
  RX_DEVICE void receive(int side, Arrivals &arrivals, Mailbox box) {
#pragma unroll 1
    for (int first = 0; first < kVectors && thread < kVectors; first += kAwaited * kThreads) {
      bool mustAsk = first > 0;
      team.waitUntil([&]() RX_LAMBDA {
        if (mustAsk)
          ask(arrivals, box, first);
        mustAsk = true;
        return box.areFresh(bitCast<Vec<U32, kAwaited * kWidth>>(arrivals));
      });
      RX_EACH(kAwaited) {
        int post = (first + e * kThreads + thread) * kWidth;
        int at = kPitch == kUnits ? post : post / kUnits * kPitch + post % kUnits;
        if (post < kPosts)
          store(shared.operands[side] + at, Mailbox::valuesOf(arrivals[e]));
      }
    }
  }

  /// Passes on the state that enters `step`.
  RX_DEVICE void share(Place place, Index step, float state) const {
    if constexpr (kMembers > 1)
      entering(step).post(place.row * kUnits + place.unit, state);
    else
      storeOne(shared.operands[0] + place.row * kPitch + place.unit, state);
  }

  template <class Functors>
  RX_DEVICE void begin(const Functors &f) {
    for (int i = thread; kPitch > kUnits && i < kSides * kTeamRows * kPitch; i += kThreads)
      if (i % kPitch >= kUnits)
        storeOne(shared.operands[i / (kTeamRows * kPitch)] + i % (kTeamRows * kPitch), 0.0f);
    for (int cell = thread; cell < kCells; cell += kThreads)
      if (Place place = placeOf(cell); place.unit < kUnits) {
        auto states = f.initial(rowAt(place), layer, place.unit);
        RX_EACH(Config::kStates) storeOne(&shared.states[e][cell], states[e]);
        share(place, 0, states[0]);
      }
    if (kStacked && layer > 0) {
      Arrivals arrivals;
      ask(arrivals, leaving(teamIndex - 1, 0), 0);
      receive(kSides - 1, arrivals, leaving(teamIndex - 1, 0));
      arch::barrier();
    }
  }

  /// A cell's projected values and its inputs.
  template <class Functors>
  RX_DEVICE auto read(const Functors &f, Index step, int cell) const {
    Place place = placeOf(lesser(cell, kCells - 1));
    return f.given(timeOf(step), rowAt(place), layer, lesser(place.unit, kUnits - 1));
  }

  template <class Functors, class Given>
  RX_DEVICE void advance(const Functors &f, Index step, int cell, const Given &given) const {
    Place place = placeOf(cell);
    if (place.unit >= kUnits)
      return;
    Vec<float, Config::kStates> states;
    RX_EACH(Config::kStates) states[e] = loadOne(&shared.states[e][cell]);
    states = f.cell(given, total(0, cell), states);
    share(place, step + 1, states[0]);
    if (kStacked && layer + 1 < kLayers)
      leaving(teamIndex, step).post(place.row * kUnits + place.unit, states[0]);
    RX_EACH(Config::kStates) storeOne(&shared.states[e][cell], states[e]);
    if (firstRow + place.row < Config::kRows)
      RX_EACH(Config::kStates)
    f.write(e, timeOf(step), firstRow + place.row, layer, place.unit, states[e]);
  }

  Shared &shared;
  Team<ceilDiv<Index>(Config::kRows, kTeamRows) * kLayers * kMembers, Config::kSeconds> team;
  /// The bound tells the compiler what it may fold.
  const int thread = int(lesser<U32>(arch::thread(), kThreads - 1));
  const int slice = thread / kBatchCells * kFold + thread % kFold;
  const int member = int(team.block % kMembers), teamIndex = int(team.block / kMembers);
  const int layer = teamIndex % kLayers;
  const Index firstRow = Index(teamIndex / kLayers) * kTeamRows;
};

template <class Weights, class Feed, class Initial, class Given, class Cell, class Write>
struct RecurrenceFunctors {
  Weights weights;
  Feed feed;
  Initial initial;
  Given given;
  Cell cell;
  Write write;
};

template <class Config, class... Functors>
RX_DEVICE void recur(U64 *exchange, int *fault, Functors... functors) {
  Recurrence<Config>(exchange, fault).run(RecurrenceFunctors<Functors...>{functors...});
}

} // namespace rx

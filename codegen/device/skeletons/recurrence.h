// All steps of a recurrence in one launch.
//
// A team of blocks serves some rows of one layer. Each member owns some units, and keeps their
// weights in registers if they fit. Its waves have two roles, and a step has two phases:
//
//      own waves                            feeding waves
//   1  run the last step's cells, post      multiply the state of the layer below, and load
//      their state and gather the team's    the cells' inputs
//   2  multiply that state                  hand the results over, and gather anew
//
// So stacked layers run as a wavefront, and one role's arithmetic hides the other's waiting.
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
/// - Of a role's threads, the first `kServers` tend the cells, and the first `kGatherers` gather
///   `kAwaited` vectors each at once.
template <class Config>
class Recurrence {
  using Index = typename Config::Index;
  static constexpr int kWidth = Config::kWidth;
  static constexpr int kGates = Config::kGates, kUnits = Config::kUnits, kLayers = Config::kLayers;
  static constexpr int kThreadUnits = Config::kThreadUnits, kThreadRows = Config::kThreadRows;
  static constexpr int kTeamRows = Config::kTeamRows, kMembers = Config::kMembers;
  static constexpr bool kStacked = Config::kStacked, kHeld = Config::kHeld != 0;
  static constexpr Index kSteps = Config::kSteps;

  static constexpr int kSlices = Config::kSlices, kOwnThreads = kSlices * Config::kGroups;
  static constexpr int kServers = Config::kServers, kGatherers = Config::kGatherers,
                       kAwaited = Config::kAwaited;
  static constexpr int kDepthVectors = ceilDiv(kUnits / kWidth, kSlices);
  static constexpr int kPitch = kDepthVectors * kSlices * kWidth;
  /// This many neighbouring lanes add up their sums by shuffles, and are left with one cell's each.
  /// What remains of a sum is in `kParts` parts, which meet in LDS.
  static constexpr int kFold = kThreadUnits * kThreadRows, kParts = kSlices / kFold;
  static constexpr int kBatches = kTeamRows / kThreadRows, kBatchCells = Config::kGroups * kFold;
  static constexpr int kCells = Config::kPasses * kBatches * kBatchCells;
  /// The values of state 0 that a team posts in a step.
  static constexpr int kPosts = kTeamRows * kUnits, kVectors = kPosts / kWidth;
  static constexpr int kSumWidth = kGates == 3 ? 4 : kGates, kGiven = kGates + Config::kInputs;
  using Sums = Vec<float, kSumWidth>;
  using Weights = Vec<Vec<float, kWidth>, kThreadUnits * kGates>;
  using Held = Vec<Weights, kHeld ? kDepthVectors : 1>;

  static constexpr int kOwn = 0, kFeeding = kStacked ? 1 : 0;
  struct Shared {
    alignas(16) float operands[kFeeding + 1][ceilDiv(kTeamRows * kPitch, 4) * 4];
    Sums parts[kFeeding + 1][kParts][kCells];
    float given[kGiven][kCells], states[Config::kStates][kCells];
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
    for (int i = int(arch::thread()); kPitch > kUnits && i < kTeamRows * kPitch;
         i += Config::kThreads)
      if (i % kPitch >= kUnits)
        RX_EACH(kFeeding + 1) storeOne(shared.operands[e] + i, 0.0f);
    // The vote shows the compiler that no wave is divided.
    if (arch::ballot(arch::thread() < kOwnThreads) != 0)
      runOwn(f);
    else
      runFeeding(f);
  }

private:
  template <class Functors>
  RX_DEVICE void runOwn(const Functors &f) {
    Held held = hold(f.weights, layer);
    forEachCell([&](int cell, Place place) RX_LAMBDA {
      auto states = f.initial(rowAt(place), layer, place.unit);
      RX_EACH(Config::kStates) storeOne(&shared.states[e][cell], states[e]);
      share(place, 0, states[0]);
    });
    arch::barrier();
    for (Index step = 0; step < kSteps; ++step) {
      if constexpr (kMembers > 1)
        gather(kOwn, entering(step));
      arch::barrier();
      multiply(kOwn, [&](int pass, int vector) RX_LAMBDA {
        return kHeld ? held[vector] : weightsOf(f.weights, layer, pass, vector);
      });
      arch::barrier();
      forEachCell([&](int cell, Place place) RX_LAMBDA { advance(f, step, cell, place); });
      endStep();
    }
  }

  template <class Functors>
  RX_DEVICE void runFeeding(const Functors &f) {
    bool isFed = kStacked && layer > 0;
    Held held;
    if constexpr (kStacked)
      held = hold(f.feed, greater(layer - 1, 0));
    if (isFed)
      gather(kFeeding, leaving(teamIndex - 1, 0));
    arch::barrier();
    for (Index step = 0; step < kSteps; ++step) {
      if (isFed)
        multiply(kFeeding, [&](int, int vector) RX_LAMBDA { return held[vector]; });
      auto read = [&](Place place) RX_LAMBDA {
        // A fed layer has no use for what is projected, and so reads what is in the cache.
        return f.given(isFed ? 0 : timeOf(step), timeOf(step), rowAt(place), layer,
                       lesser(place.unit, kUnits - 1));
      };
      Vec<float, kGiven> first;
      if (thread < kServers)
        first = read(placeOf(lesser(thread, kCells - 1)));
      arch::barrier();
      forEachCell([&](int cell, Place place) RX_LAMBDA {
        Vec<float, kGiven> given = kCells <= kServers || cell == thread ? first : read(place);
        if (isFed) {
          Sums sums = total(kFeeding, cell);
          RX_EACH(kGates) given[e] = sums[e];
        }
        RX_EACH(kGiven) storeOne(&shared.given[e][cell], given[e]);
      });
      if (isFed && step + 1 < kSteps)
        gather(kFeeding, leaving(teamIndex - 1, step + 1));
      arch::barrier();
      endStep();
    }
  }

  /// Keeps waves without cells from polling before the team's posts are due. It is not worth
  /// holding up the products of stacked layers.
  RX_DEVICE static void endStep() {
    if constexpr (!kStacked)
      arch::barrier();
  }

  template <class Visit>
  RX_DEVICE void forEachCell(Visit visit) const {
    if (thread >= kServers)
      return;
#pragma unroll 1
    for (int first = 0; first < kCells; first += kServers)
      if (Place place = placeOf(first + thread); first + thread < kCells && place.unit < kUnits)
        visit(first + thread, place);
  }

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
  RX_DEVICE Mailbox leaving(int owner, Index step) const {
    return boxOf(owner, 2 + step, team.run);
  }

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

  template <class Matrix>
  RX_DEVICE Held hold(const Matrix &matrix, int layer) const {
    Held held;
#pragma unroll
    for (int vector = 0; kHeld && vector < kDepthVectors; ++vector) {
      Weights loaded = weightsOf(matrix, layer, 0, vector);
      // Or else a weight that is regrouped for packed arithmetic would be kept twice.
      RX_EACH(kThreadUnits * kGates * kWidth)
      held[vector][e / kWidth][e % kWidth] = arch::opaque(loaded[e / kWidth][e % kWidth]);
      arch::pinSchedule();
    }
    return held;
  }

  /// Leaves a role's products in `parts`.
  template <class WeightsAt>
  RX_DEVICE void multiply(int role, WeightsAt weightsAt) const {
    constexpr int kUnrolledDepth = kHeld ? kDepthVectors : 2;
#pragma unroll 1
    for (int pass = 0; pass < Config::kPasses; ++pass)
#pragma unroll 1
      for (int batch = 0; batch < kBatches; ++batch) {
        Vec<Sums, kFold> sums = {};
#pragma unroll kUnrolledDepth
        for (int vector = 0; vector < kDepthVectors; ++vector)
          accumulate(sums, weightsAt(pass, vector),
                     shared.operands[role] + batch * kThreadRows * kPitch +
                         (vector * kSlices + slice) * kWidth);
        fold<kFold / 2>(sums);
        int cell = (pass * kBatches + batch) * kBatchCells + thread % kBatchCells;
        storeOne(&shared.parts[role][thread / kBatchCells][cell], sums[0]);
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

  RX_DEVICE Sums total(int role, int cell) const {
    Sums sums = loadOne(&shared.parts[role][0][cell]);
#pragma unroll
    for (int part = 1; part < kParts; ++part) {
      Sums more = loadOne(&shared.parts[role][part][cell]);
      RX_EACH(kGates) sums[e] += more[e];
    }
    return sums;
  }

  /// Brings a step's posts to LDS.
  RX_DEVICE void gather(int role, Mailbox box) {
    if (thread >= kGatherers)
      return;
#pragma unroll 1
    for (int first = 0; first < kVectors; first += kAwaited * kGatherers) {
      Vec<Vec<U32, kWidth>, kAwaited> arrivals;
      team.waitUntil([&]() RX_LAMBDA {
        // A thread past the last vector asks for that one again.
        RX_EACH(kAwaited)
        arrivals[e] =
            box.peek<kWidth>(lesser(first + e * kGatherers + thread, kVectors - 1) * kWidth);
        return box.areFresh(bitCast<Vec<U32, kAwaited * kWidth>>(arrivals));
      });
      RX_EACH(kAwaited) {
        int post = (first + e * kGatherers + thread) * kWidth;
        int at = kPitch == kUnits ? post : post / kUnits * kPitch + post % kUnits;
        if (post < kPosts)
          store(shared.operands[role] + at, Mailbox::valuesOf(arrivals[e]));
      }
    }
  }

  /// Passes on the state that enters `step`.
  RX_DEVICE void share(Place place, Index step, float state) const {
    if constexpr (kMembers > 1)
      entering(step).post(place.row * kUnits + place.unit, state);
    else
      storeOne(shared.operands[kOwn] + place.row * kPitch + place.unit, state);
  }

  template <class Functors>
  RX_DEVICE void advance(const Functors &f, Index step, int cell, Place place) const {
    Vec<float, kGiven> given;
    Vec<float, Config::kStates> states;
    RX_EACH(kGiven) given[e] = loadOne(&shared.given[e][cell]);
    RX_EACH(Config::kStates) states[e] = loadOne(&shared.states[e][cell]);
    states = f.cell(given, total(kOwn, cell), states);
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
  /// Within its role.
  const int thread = int(arch::thread() % kOwnThreads);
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

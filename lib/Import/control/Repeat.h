#pragma once

#include "sizes/TrueSizes.h"

namespace rx::import {

/// A loop that runs at run time, on tensors of fixed shapes.
struct Repetition {
  /// More than any run will make.
  static constexpr int64_t kEndless = int64_t{1} << 62;

  /// What a run that passes `most` is told.
  StringRef name;
  /// An i64 scalar: it stops after so many trips.
  Value limit;
  /// A run that would make more trips than this fails.
  int64_t most = kEndless;
  /// A bool scalar: whether it makes a first trip. Null if it does.
  Value starts;
  /// Trip `t` gets element `t` of each, along the first axis.
  SmallVector<Value> scanned;
  SmallVector<Value> initial;
};

struct Trip {
  /// An i64 scalar.
  Value index;
  SmallVector<Value> rows, states;
};

struct TripResults {
  /// A bool scalar: whether another trip may follow. Null if one always may.
  Value proceeds;
  SmallVector<Value> states, rows;
};

struct Repeated {
  SmallVector<Value> states;
  /// All trips' rows along a first axis, at the bound of `trips`. The padding is zeros.
  SmallVector<Value> stacks;
  Size trips;
};

/// Calls `body` once, to build one trip.
Repeated repeat(Node &n, const Repetition &loop, function_ref<TripResults(const Trip &)> body);

/// A new block to build in. It lives on as dead code unless its region's body is taken, because
/// the importer remembers the values that it has seen.
Block *newScratchBlock(Node &n);

} // namespace rx::import

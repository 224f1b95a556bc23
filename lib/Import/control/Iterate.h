#pragma once

#include "Node.h"

namespace rx::import {

/// What a body gives back.
struct BodyResults {
  /// A bool scalar, or null for true.
  Value proceeds;
  TypedValues states, rows;
};

/// A Loop or a Scan.
struct Iteration {
  /// An i64 scalar.
  Value limit;
  /// A bool scalar, or null for true.
  Value starts;
  /// Each has `limit` rows along its first axis.
  TypedValues scanned;
  TypedValues initial;
  /// How many rows each trip gives.
  size_t stacks = 0;
  function_ref<BodyResults(Value index, const TypedValues &states, const TypedValues &rows)> body;
};

/// The final states, and then the stacked rows. It unrolls a loop that is short and known, and one
/// whose trips differ in more than their values.
TypedValues iterate(Node &n, const Iteration &loop);

/// Element `index` of `x` along its first axis.
Value rowOf(Node &n, Value x, int64_t index);

/// What `atRunTime` gives. If that is refused, what `atCompileTime` gives, provided that the
/// `deciders` are known.
TypedValues decide(Node &n, ArrayRef<Value> deciders, function_ref<TypedValues()> atRunTime,
                   function_ref<TypedValues()> atCompileTime);

} // namespace rx::import

// What the attention operators share. Tensors are [batch, head, position, channel].
#pragma once

#include "sizes/CarrySizes.h"

namespace rx::import {

/// `x` is [batch, position, heads * channels].
Value splitHeads(Node &n, Value x, int64_t heads);
Value mergeHeads(Node &n, Value x);

/// `past` followed by `x`, along their positions.
Value afterPast(Node &n, Value past, Value x);
/// The same with input `past`, if there is one.
Value afterPast(Node &n, size_t past, Value x);

/// The node's `scale`, or the usual one if that is zero.
double scaleFor(Node &n, Value queries);

/// Scores over [batch, head, query, key], in the form that becomes one kernel.
class Scores {
public:
  /// A head of `keys` and `values` may serve several neighbouring heads of `queries`.
  Scores(Node &n, Value queries, Value keys, Value values, double scale);

  Value get() const { return scores; }
  ArrayRef<int64_t> shape() const { return shapeOf(scores); }
  Size queryCount() const { return sizesOf(n, scores)[2]; }
  Size keyCount() const { return sizesOf(n, scores)[3]; }
  /// Each key's index.
  Value keyIndices() const;
  /// Each key's index less each query's, over [query, key].
  Value leads() const;
  /// A vector with one element for each batch, as i64 that broadcasts to the scores.
  Value perBatch(Value vector, StringRef name) const;

  /// Squashes the scores to within the node's `softcap`, if it has one.
  void cap();
  void add(Value bias);
  /// Gives no weight where `isVisible` is false.
  void keep(Value isVisible);

  /// Each head's element of `sinks`, if there are any, is one more score, whose value is zero.
  Value weights(Value sinks = {}) const;
  Value attend(Value weights) const;

private:
  Node &n;
  Value scores, values;
};

} // namespace rx::import

#pragma once

#include "../algebra/Read.h"

#include "llvm/ADT/SetVector.h"

namespace rx::attention {

using algebra::Domain;
using algebra::Read;

/// Elementwise work on the dots, whose operands are earlier steps or terms.
struct ScoreFunction {
  struct Step {
    /// Null for the dots and for a term.
    Operation *op = nullptr;
    SmallVector<int, 3> operands;
    /// What a term reads.
    Read term;
    bool isTerm() const { return static_cast<bool>(term.source); }
  };

  static constexpr int kDots = 0;
  /// Steps that `result` does not need may remain.
  SmallVector<Step> steps = {Step()};
  int result = kDots;

  /// Whether `result` needs each step.
  SmallVector<bool> findLive() const;
  /// Makes every user of step `old` use the earlier step `replacement`.
  void replace(int old, int replacement);
};

/// contract -> score function -> softmax or nothing -> contract, over the labels of both contracts.
struct Pattern {
  ContractOp root;
  Domain domain;
  Shape batch, depth;
  int64_t row, key, column;
  Read queries, keys, values;
  ScoreFunction score;
  bool hasSoftmax = false, zeroesNan = false;
  /// If it has a source: the rows whose weights are replaced by zeros.
  Read dropped;
  /// If not null: the key from which a softmax's weights are replaced by zeros.
  Value weightCount;
  /// Each label, up to the row's, at an element of `root`.
  Indices place;
  /// The ops from the first contract up to `root` that are no longer needed once it is fused.
  SetVector<Operation *> covered;
};

/// The attention that ends in `root`, if there is one.
std::optional<Pattern> matchAttention(ContractOp root);

/// The same elements, beneath every view that has no guard.
Read beneathViews(const Domain &domain, Read read);

} // namespace rx::attention

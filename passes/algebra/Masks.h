#pragma once

#include "Graph.h"

#include "llvm/ADT/BitVector.h"

namespace rx::algebra {

/// The indices `begin <= i < end`.
struct Run {
  int64_t begin = 0, end = 0;

  bool empty() const { return begin >= end; }
  Run join(Run other) const {
    if (empty() || other.empty())
      return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
};

/// The terms of a contraction that can matter: where label `row` is `i`, those whose label `column`
/// is in `runs[i]`. `row` is the lower label. Terms inside a run may be masked too.
struct Mask {
  int64_t row, column;
  std::vector<Run> runs;
};

/// The elements of a constant that is cheap to compute and that a law may use; otherwise none.
std::vector<double> knownElementsOf(Value value);

/// Finds the masks around contractions. Each `domain` is that of one contraction's labels.
class Masks {
public:
  explicit Masks(Graph &graph) : graph(graph) {}

  /// Outside it, no user can tell `result` from zero.
  std::optional<Mask> onResult(const Domain &domain, Value result);
  /// Outside it, zero was selected for `operand`.
  std::optional<Mask> onOperand(const Domain &domain, Read operand);

private:
  /// `isZero` says whether a zero in the contraction's result is still a zero in `value`.
  std::optional<Mask> ofUses(const Domain &domain, const Read &value, bool isZero);
  std::optional<Mask> ofUse(const Domain &domain, OpOperand &use, const Indices &indices,
                            bool isZero);
  /// Keeps the terms at which the flag of a constant equals `kept`.
  std::optional<Mask> ofConstant(const Domain &domain, Read constant, bool kept);
  /// Which elements are true or -inf. Empty if that is not known.
  const llvm::BitVector &flagsOf(Value constant);

  Graph &graph;
  DenseMap<Value, llvm::BitVector> flags;
  int64_t stepsLeft = 0;
};

} // namespace rx::algebra

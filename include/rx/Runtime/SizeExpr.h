#pragma once

#include "rx/Support/Result.h"

#include <optional>
#include <span>
#include <vector>

namespace rx {

/// A named size and the inclusive range of its values.
struct Dimension {
  std::string name;
  int64_t min = 0, max = 0;

  /// Fails if `value` is outside the range.
  Result<> admit(int64_t value) const;
};

/// An integer expression over dimensions. It is stored in postfix order, so nothing that reads
/// one recurses.
struct SizeExpr {
  enum class Op : uint8_t { Constant, Dimension, Add, Mul, FloorDiv, CeilDiv, Mod, Min, Max };
  struct Term {
    Op op = Op::Constant;
    /// The constant, or the dimension's index.
    int64_t value = 0;

    bool operator==(const Term &) const = default;
  };
  struct Range {
    int64_t min = 0, max = 0;

    bool operator==(const Range &) const = default;
  };
  /// The most operands that may wait for their operator.
  static constexpr size_t kMostPending = 32;

  std::vector<Term> terms;

  SizeExpr(int64_t constant = 0) : terms{{Op::Constant, constant}} {}
  static SizeExpr dimension(int64_t index);
  static SizeExpr binary(Op op, SizeExpr lhs, const SizeExpr &rhs);
  bool operator==(const SizeExpr &) const = default;

  /// The dimension's index, if the expression is nothing more than that.
  std::optional<int64_t> asDimension() const;

  bool uses(int64_t dimension) const;
  bool usesOnly(std::span<const int64_t> dimensions) const;

  /// Bounds that hold for all values of `dimensions`. Fails if the expression is malformed, or
  /// might overflow or divide by less than 1.
  Result<Range> rangeOver(std::span<const Dimension> dimensions) const;

  /// Requires that `rangeOver` succeeds, and that `values` lie in the dimensions' ranges.
  int64_t evaluate(std::span<const int64_t> values) const;
};

} // namespace rx

#include "rx/Runtime/SizeExpr.h"

#include <algorithm>
#include <array>
#include <utility>

namespace rx {
using Op = SizeExpr::Op;

template <class Integer>
static Integer apply(Op op, Integer lhs, Integer rhs) {
  switch (op) {
  case Op::Add:
    return lhs + rhs;
  case Op::Mul:
    return lhs * rhs;
  case Op::FloorDiv:
    return lhs / rhs - (lhs % rhs < 0 ? 1 : 0);
  case Op::CeilDiv:
    return lhs / rhs + (lhs % rhs > 0 ? 1 : 0);
  case Op::Mod:
    return lhs % rhs + (lhs % rhs < 0 ? rhs : 0);
  case Op::Min:
    return std::min(lhs, rhs);
  default:
    return std::max(lhs, rhs);
  }
}

static Result<SizeExpr::Range> applyToRanges(Op op, SizeExpr::Range lhs, SizeExpr::Range rhs) {
  if ((op == Op::FloorDiv || op == Op::CeilDiv || op == Op::Mod) && rhs.min < 1)
    return fail("a size may divide by ", rhs.min);
  if (op == Op::Mod)
    return SizeExpr::Range{0, rhs.max - 1};
  // The other operations are monotone in each operand, so their extremes are at the corners.
  auto [min, max] =
      std::minmax({apply<__int128>(op, lhs.min, rhs.min), apply<__int128>(op, lhs.min, rhs.max),
                   apply<__int128>(op, lhs.max, rhs.min), apply<__int128>(op, lhs.max, rhs.max)});
  if (min < INT64_MIN || max > INT64_MAX)
    return fail("a size may overflow");
  return SizeExpr::Range{static_cast<int64_t>(min), static_cast<int64_t>(max)};
}

Result<> Dimension::admit(int64_t value) const {
  if (value < min || value > max)
    return fail("dimension '", name, "' is ", value, ", but the package allows ", min, " to ", max,
                "; compile the model for a range that includes it");
  return {};
}

SizeExpr SizeExpr::dimension(int64_t index) {
  SizeExpr expr;
  expr.terms = {{Op::Dimension, index}};
  return expr;
}

SizeExpr SizeExpr::binary(Op op, SizeExpr lhs, const SizeExpr &rhs) {
  lhs.terms.insert(lhs.terms.end(), rhs.terms.begin(), rhs.terms.end());
  lhs.terms.push_back({op});
  return lhs;
}

std::optional<int64_t> SizeExpr::asDimension() const {
  if (terms.size() == 1 && terms[0].op == Op::Dimension)
    return terms[0].value;
  return std::nullopt;
}

bool SizeExpr::uses(int64_t dimension) const {
  return std::ranges::count(terms, Term{Op::Dimension, dimension}) > 0;
}

bool SizeExpr::usesOnly(std::span<const int64_t> dimensions) const {
  return std::ranges::all_of(terms, [&](const Term &term) {
    return term.op != Op::Dimension || std::ranges::count(dimensions, term.value) > 0;
  });
}

Result<SizeExpr::Range> SizeExpr::rangeOver(std::span<const Dimension> dimensions) const {
  std::vector<Range> pending;
  for (auto [op, value] : terms) {
    if (op == Op::Constant) {
      pending.push_back({value, value});
    } else if (op == Op::Dimension) {
      if (value < 0 || std::cmp_greater_equal(value, dimensions.size()))
        return fail("a size uses dimension ", value, ", which does not exist");
      pending.push_back({dimensions[value].min, dimensions[value].max});
    } else {
      if (op > Op::Max || pending.size() < 2)
        return fail("a size is malformed");
      Range rhs = pending.back();
      pending.pop_back();
      pending.back() = RX_TRY(applyToRanges(op, pending.back(), rhs));
    }
    if (pending.size() > kMostPending)
      return fail("a size is nested more than ", kMostPending, " deep");
  }
  if (pending.size() != 1)
    return fail("a size is malformed");
  return pending.front();
}

int64_t SizeExpr::evaluate(std::span<const int64_t> values) const {
  std::array<int64_t, kMostPending> pending{};
  size_t count = 0;
  for (auto [op, value] : terms) {
    if (op == Op::Constant || op == Op::Dimension) {
      pending[count++] = op == Op::Constant ? value : values[value];
    } else {
      --count;
      pending[count - 1] = apply(op, pending[count - 1], pending[count]);
    }
  }
  return pending[0];
}

} // namespace rx

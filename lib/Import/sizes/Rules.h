#pragma once

#include "Arrange.h"
#include "CarrySizes.h"

namespace rx::import {

/// What an input must depend on for a rule to apply, although no input is bounded.
enum class Trigger : uint8_t { Anything, Ranges };

/// A builder that stands in for an operator's own, which needs `fixed` sizes.
struct Rule {
  StringLiteral name;
  Results (*build)(const Operator &fixed, Node &);
  /// The inputs from `first` up to `end` decide the result's shape.
  size_t first = 0, end = 0;
  Trigger trigger = Trigger::Anything;
};

/// For operators that make a shape or change one.
ArrayRef<Rule> shapeRules();
/// For operators that cut an axis or pad it.
ArrayRef<Rule> sliceRules();
Results resizeRule(const Operator &fixed, Node &n);
/// For gathers and scatters, whose indices count in true sizes.
ArrayRef<Rule> indexRules();
/// For other operators that read across a true size, and need more than its padding masked.
ArrayRef<Rule> valueRules();

/// Whether an input that decides the result's shape stays unknown until run time. A sample for it
/// is not used if `--bound` caps that shape.
bool isComputed(Node &n, size_t input);
/// Whether that input is a list that the host can tell, but that is not known now.
bool followsRanges(Node &n, size_t input);
/// The number that `scalar` is certain to be, or else the scalar itself.
Value settled(Node &n, Value scalar);
/// The elements of a list of sizes or positions, as i64 scalars.
SmallVector<Value> scalarsOf(Node &n, size_t input);
/// For a list that was attribute `name` before it became an input, and may be absent.
SmallVector<Value> scalarsOf(Node &n, StringRef name, size_t input);
Sizes sizesIn(Node &n, size_t input);

inline Value vectorOf(Node &n, ArrayRef<int64_t> numbers) {
  return n.constant(std::ssize(numbers), numbers);
}

} // namespace rx::import

#pragma once

#include "Arrange.h"
#include "CarrySizes.h"

namespace rx::import {

/// A builder that stands in for an operator's own, which needs `fixed` sizes.
struct Rule {
  StringLiteral name;
  Results (*build)(const Operator &fixed, Node &);
  /// The inputs from `first` up to `end` decide the result's shape.
  size_t first = 0, end = 0;
};

/// For operators that make a shape or change one.
ArrayRef<Rule> shapeRules();
/// For operators that read across a true size, and need more than its padding masked.
ArrayRef<Rule> valueRules();

/// Whether an input that decides the result's shape stays unknown until run time. A sample for it
/// is not used if `--bound` caps that shape.
bool isComputed(Node &n, size_t input);
/// The elements of a list of sizes or positions, as i64 scalars.
SmallVector<Value> scalarsOf(Node &n, size_t input);
Sizes sizesIn(Node &n, size_t input);

inline Value vectorOf(Node &n, ArrayRef<int64_t> numbers) {
  return n.constant(std::ssize(numbers), numbers);
}

} // namespace rx::import

// A tensor whose shape depends on data, or on dimensions that range, is *bounded*: the IR holds it
// at the largest shape that it can have, and each true size is a scalar beside it. The elements
// past a true size are padding, which may hold anything.
#pragma once

#include "IntegerFacts.h"
#include "Node.h"
#include "rx/IR/Control.h"

#include <set>

namespace rx::import {
class Carrier;

/// The size of one axis.
struct Size {
  Size(int64_t bound = 0, Value value = {}) : bound(bound), value(value) {}

  int64_t bound;
  /// An i64 scalar from 0 to `bound`. Null if the size is fixed, at `bound`.
  Value value;
  /// Empty if all padding comes last; see Digits.h. Only code that asks for these is given any.
  std::vector<Size> digits;

  bool operator==(const Size &) const = default;
  /// The axis's extent in the IR. One of 1 would be taken for a broadcast.
  int64_t extent() const;
  ArrayRef<Size> allDigits() const { return digits.empty() ? ArrayRef(*this) : ArrayRef(digits); }
  Size compacted() const { return {bound, value}; }
  /// A number if the size is fixed.
  Operand operand() const { return value ? Operand(value) : static_cast<double>(bound); }
  Value scalar(Arithmetic &b) const {
    return value ? value : b.splat({}, b.getI64IntegerAttr(bound));
  }
};

using Sizes = SmallVector<Size, 6>;

Shape extentsOf(ArrayRef<Size> sizes);

/// `x` at `shape`: each axis is cut short, or padded with zeros.
Value cropOrPad(Arithmetic &b, Value x, ArrayRef<int64_t> shape);
/// `x` with `fill` from `size` on, along `axis`.
Value maskFrom(Arithmetic &b, Value x, int64_t axis, Value size, TypedAttr fill);
Value maskPadding(Arithmetic &b, Value x, int64_t axis, const Size &size, TypedAttr fill);
/// The scalar `value`. Whatever uses it fails the run unless `holds`; `meaning` says why.
Value checked(Arithmetic &b, Value value, Value holds, const Twine &meaning);

/// Knows the true sizes of all bounded tensors.
class TrueSizes {
public:
  /// A size that the runtime compares with its bound, to say by how much it was passed.
  struct Report {
    DimensionAttr dimension;
    Value size;
  };

  TrueSizes(func::FuncOp main, Constants &constants, const ImportOptions &options)
      : host(main, constants), facts(constants, host), constants(constants), options(options) {}

  bool isBounded(Value x) const { return sizes.contains(x); }
  Sizes of(Value x) const;
  bool hasDigits(Value x) const;
  /// Declares the sizes of `x`, which has their extents and was just made.
  Value own(Value x, ArrayRef<Size> own);
  /// A tensor of these sizes: `x`, cropped or padded to their extents.
  Value give(Arithmetic &b, Value x, ArrayRef<Size> wanted);
  /// An input, whose extents are the largest that `wanted` can be.
  Value giveRanged(Arithmetic &b, Value x, ArrayRef<Formula> wanted);
  /// Changes one axis.
  Value give(Arithmetic &b, Value x, int64_t axis, const Size &size);
  /// `x` with `fill` in the padding of every axis.
  Value mask(Arithmetic &b, Value x, TypedAttr fill) const;

  /// The size that `scalar` is, if it is certain to lie from 0 to `bound`.
  Size within(Value scalar, int64_t bound);
  /// The size that `scalar` is, in the output of `n`. It fails the run if it is negative or past
  /// `--bound`, and is refused if nothing bounds it.
  Size computed(Node &n, Value scalar);
  /// What `size` is, if the host can tell.
  std::optional<Formula> formulaOf(const Size &size);
  /// Has the host fail any run in which the scalar `holds` does not. False if it cannot tell.
  bool expectOnHost(Arithmetic &b, Value holds, const Twine &meaning);
  /// The scalar `value`, with `holds` checked by the host or else by whatever uses the result.
  Value expect(Arithmetic &b, Value value, Value holds, const Twine &meaning) {
    return expectOnHost(b, holds, meaning) ? value : checked(b, value, holds, meaning);
  }
  /// The same for two sizes that must be equal, whatever their digits.
  bool agreeOnHost(Arithmetic &b, const Size &first, const Size &second);
  /// Whether the two are certain to be equal, and have their padding in the same places.
  bool same(const Size &a, const Size &b);
  /// The size that both are. It fails the run if they differ.
  Size agree(Arithmetic &b, const Size &first, const Size &second);

  /// What `--bound` gives for the tensor `name`.
  std::optional<int64_t> boundOf(StringRef name);
  [[noreturn]] static void refuseUnbounded(StringRef name);
  /// Refuses a `--bound` that names nothing.
  void requireBoundsUsed() const;
  /// A dimension that no other shares, named after `name`.
  DimensionAttr newDimension(MLIRContext *context, const Twine &name, int64_t most);
  ArrayRef<Report> reports() const { return reported; }

  /// Past this, a range says only that a size is an integer.
  static constexpr int64_t kMostNaturalBound = int64_t{1} << 30;

  HostSizes host;
  IntegerFacts facts;
  /// The inputs that may grow in place.
  llvm::StringSet<> cacheNames;
  /// What follows sizes through the node that is being built, if anything does.
  Carrier *carrier = nullptr;

private:
  Constants &constants;
  const ImportOptions &options;
  DenseMap<Value, Sizes> sizes;
  SmallVector<Report> reported;
  std::set<std::string> boundable;
  llvm::StringSet<> dimensionNames;
};

} // namespace rx::import

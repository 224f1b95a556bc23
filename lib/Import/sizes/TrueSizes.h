// A tensor whose shape depends on data is *bounded*: the IR holds it at the largest shape that it
// can have, and each true size is a scalar beside it. The elements past a true size are padding.
// They may hold anything, but the same on every run.
#pragma once

#include "IntegerFacts.h"
#include "Node.h"
#include "rx/IR/Control.h"

#include <set>

namespace rx::import {

/// The size of one axis.
struct Size {
  Size(int64_t bound = 0, Value value = {}) : bound(bound), value(value) {}

  int64_t bound;
  /// An i64 scalar from 0 to `bound`. Null if the size is fixed, at `bound`.
  Value value;

  /// The axis's extent in the IR. One of 1 would be taken for a broadcast.
  int64_t extent() const { return value ? std::max<int64_t>(bound, 2) : bound; }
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

  TrueSizes(Constants &constants, const ImportOptions &options)
      : facts(constants), constants(constants), options(options) {}

  bool isBounded(Value x) const { return sizes.contains(x); }
  Sizes of(Value x) const;
  /// A new tensor of these sizes: `x`, cropped or padded to their extents.
  Value give(Arithmetic &b, Value x, ArrayRef<Size> wanted);
  /// Changes one axis.
  Value give(Arithmetic &b, Value x, int64_t axis, Size size);
  /// `x` with `fill` in the padding of every axis.
  Value mask(Arithmetic &b, Value x, TypedAttr fill) const;

  /// The size that `scalar` is, if it is certain to lie from 0 to `bound`.
  Size within(Value scalar, int64_t bound);
  /// The size that `scalar` is, in the output of `n`. It fails the run if it is negative or past
  /// `--bound`, and is refused if nothing bounds it.
  Size computed(Node &n, Value scalar);
  /// Whether the two are certain to be equal.
  bool same(Size a, Size b);
  /// The size that both are. It fails the run if they differ.
  Size agree(Arithmetic &b, Size first, Size second);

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

  IntegerFacts facts;

private:
  Constants &constants;
  const ImportOptions &options;
  DenseMap<Value, Sizes> sizes;
  SmallVector<Report> reported;
  std::set<std::string> boundable;
  llvm::StringSet<> dimensionNames;
};

} // namespace rx::import

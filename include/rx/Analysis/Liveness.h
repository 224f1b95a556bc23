// Where sizes range, tensors are laid out at their largest. An element is *live* if a run may need
// it. Kernels skip the others, and read them as zeros.
#pragma once

#include "rx/Analysis/IndexSimplifier.h"
#include "rx/IR/Ranged.h"

namespace rx {

/// The `kHostSizeAttr` of `scalar`, if that is such an argument, or a kernel's input that is one.
ExtentsAttr hostSizeAttrOf(Value scalar);

/// Holds where `index[axis] / stride % extent` is below `size`, whose symbols are named dimensions.
struct LiveDigit {
  int64_t axis = 0, stride = 1, extent = 1;
  AffineExpr size;

  AffineExpr at(ArrayRef<AffineExpr> indices, ArrayRef<int64_t> shape) const;
  bool leads(ArrayRef<int64_t> shape) const { return stride * extent >= shape[axis]; }
};

/// An element is live only where all of them hold.
using LiveDigits = SmallVector<LiveDigit, 2>;

/// The digit of `indices` in `shape` that equals `expr` wherever all of `guard` is at least 0, held
/// below `size`. The other expressions are over dimensions of these `extents`.
std::optional<LiveDigit> findDigit(AffineExpr expr, AffineExpr size, ArrayRef<AffineExpr> indices,
                                   ArrayRef<int64_t> shape, ArrayRef<int64_t> extents,
                                   ArrayRef<AffineExpr> guard = {});

/// The named dimensions that sizes are expressions of.
class RangedSizes {
public:
  explicit RangedSizes(MLIRContext *context) : context(context) {}

  /// The results of `extents`, over the symbols of this table.
  Indices add(ExtentsAttr extents);
  /// The size that `scalar` holds, if it is a host size.
  AffineExpr heldBy(Value scalar);
  ExtentsAttr attributeOf(ArrayRef<AffineExpr> sizes) const;
  Interval rangeOf(AffineExpr size) const;
  /// Whether `size` changes as a cache of the module around `op` grows.
  bool grows(AffineExpr size, Operation *op) const;

  /// For each of `axes`, the least share of its indices at which `digits` hold.
  SmallVector<double> leastShares(const LiveDigits &digits, int64_t axes) const;

  /// Digits that hold wherever those of `a` or those of `b` do.
  LiveDigits either(const LiveDigits &a, const LiveDigits &b) const;
  /// Whether `wide` is certain to hold wherever `narrow` does.
  bool covers(const LiveDigits &wide, const LiveDigits &narrow) const;

private:
  bool covers(const LiveDigit &wide, const LiveDigit &narrow) const;

  MLIRContext *context;
  SmallVector<DimensionAttr> dimensions;
};

/// What a kernel's attributes say of it.
struct Liveness {
  struct Buffer {
    LiveDigits digits;
    /// Whether only its live elements are in memory. Each digit is then a whole axis.
    bool isDense = false;
    /// For the rows of an `rx.append`: where they start along its axis, and the cache's extent.
    AffineExpr start;
    int64_t axis = 0, capacity = 0;
  };

  explicit Liveness(RangedSizes table) : table(std::move(table)) {}
  /// Nothing if the kernel has no `kLiveAttr`, or a malformed one.
  static std::optional<Liveness> of(KernelOp kernel);
  void attachTo(KernelOp kernel) const;
  /// The input of `kernel` that holds `size`, if that grows. The kernel then reads it from there,
  /// and takes no argument for it.
  BlockArgument inputHolding(KernelOp kernel, AffineExpr size);

  RangedSizes table;
  /// The kernel's inputs, then its results.
  SmallVector<Buffer> buffers;
  /// The skeleton counts through just the points of its domain where these hold. Those of an axis
  /// ascend in stride.
  LiveDigits domain;
  /// What the kernel takes as arguments.
  Indices sizes;
};

} // namespace rx

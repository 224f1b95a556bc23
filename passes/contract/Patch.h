#pragma once

#include "Product.h"

namespace rx {

/// One way to read an operand fresh, as [batch, position, depth]. Taps along its innermost sliding
/// axes share positions; its other summed labels are the depth.
class Patch {
public:
  /// From sharing no axis to sharing all that can be.
  static SmallVector<Patch, 4> choices(const Product &product, int side);

  /// Adds what is particular to this patch to `shape`, which has one of `slices` of the depth.
  void describe(MatmulShape &shape, int64_t slices) const;

  Value freshOperand(TensorBuilder &builder) const;
  /// The other operand as [batch, free, taps * depth].
  Value otherOperand(TensorBuilder &builder) const;
  /// Null if no axis is shared.
  AffineMapAttr window(TensorBuilder &builder) const;

  int side;

private:
  /// A source axis, read at `first + pitch * u` where `u` is a sum over labels. It holds values
  /// for `u` within `valid`, and padding for the rest of 0 to `last`.
  struct Slide {
    size_t axis;
    LinearForm u;
    int64_t first, pitch, last;
    Interval valid;
  };
  /// A digit of the position: a shared axis, or else a free label.
  struct Digit {
    int64_t extent, label;
    std::optional<Slide> slide;
  };

  Patch(const Product &product, int side, ProductSide read, ArrayRef<Slide> shared);
  static std::optional<Slide> matchSlide(const Product &product, const ProductSide &read,
                                         size_t axis);
  Staircase staircaseOf(ArrayRef<int64_t> labels) const;
  void spreadOverBanks();
  /// Sets the labels of the batch and the depth, and returns the conditions of their existing.
  Indices locate(Indices &labels, AffineExpr batch, AffineExpr depth) const;
  int64_t paddedDepth() const;

  const Product *product;
  ProductSide read;
  SmallVector<Digit> digits;
  Shape tapLabels, depthLabels, depthExtents;
};

} // namespace rx

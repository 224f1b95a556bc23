#pragma once

#include "Product.h"

namespace rx {

/// One way to read an operand fresh, as [batch, position, depth]. Taps along its innermost sliding
/// axes share positions; its other summed labels are the depth.
class Patch {
public:
  /// From sharing no axis to sharing all that can be. Taps padded with zeros would spread an
  /// infinity to outputs that do not read it, unless those are repaired.
  static SmallVector<Patch, 0> choices(const Product &product, int side, bool mayPadTaps);

  /// Adds what is particular to this patch to `shape`, which has one of `slices` of the depth.
  void describe(MatmulShape &shape, int64_t slices) const;

  Value freshOperand(TensorBuilder &builder) const;
  /// The other operand as [batch, free, taps * depth].
  Value otherOperand(TensorBuilder &builder) const;
  /// Null if no axis is shared.
  AffineMapAttr window(TensorBuilder &builder) const;

  int64_t sharedAxes() const {
    return llvm::count_if(digits, [](const Digit &digit) { return digit.slide; });
  }
  bool foldsStride() const {
    return llvm::any_of(digits,
                        [](const Digit &digit) { return digit.slide && digit.slide->phase; });
  }

  int side;

private:
  /// A source axis, read at `first + pitch * u` where `u` is a sum over labels. It holds values
  /// for `u` within `valid`, and padding for the rest of 0 to `last`. Once a `stride` is folded,
  /// `u * stride + phase` stands in the place of `u`, but for `last`.
  struct Slide {
    size_t axis;
    LinearForm u;
    int64_t first, pitch, last;
    Interval valid;
    AffineExpr phase;
    int64_t stride = 1;

    /// One row's padding on the right is the next one's on the left.
    int64_t sharedPadding() const {
      return std::min(valid.min / stride, last - valid.max / stride);
    }
  };
  /// A digit of the position: a shared axis, or else a free label.
  struct Digit {
    int64_t extent, label;
    std::optional<Slide> slide;
  };

  Patch(Product product, int side, ArrayRef<Slide> shared);
  static std::optional<Slide> matchSlide(const Product &product, size_t axis);
  static void foldStride(Product &product, Slide &slide);
  Staircase staircaseOf(ArrayRef<int64_t> labels) const;
  void spreadOverBanks();
  /// Sets the labels of the batch and the depth, and returns the conditions of their existing.
  Indices locate(Indices &labels, AffineExpr batch, AffineExpr depth) const;
  int64_t paddedDepth() const;

  const ProductSide &read() const { return product.sides[side]; }

  Product product;
  SmallVector<Digit> digits;
  Shape tapLabels, depthLabels, depthExtents;
};

} // namespace rx

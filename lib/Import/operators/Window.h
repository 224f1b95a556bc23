#pragma once

#include "Operators.h"

#include <numeric>

namespace rx::import {

/// How a window slides along one spatial axis.
struct Slide {
  int64_t input, kernel, stride, dilation, padBefore, padAfter;
  int64_t output = 0;
  /// Each is null unless it varies. Then the number above is its extent.
  Value trueInput, trueOutput, truePadBefore;
  /// Whether a window may reach past `trueInput`.
  bool overruns = false;

  /// How far one window reaches.
  int64_t span() const { return (kernel - 1) * dilation + 1; }
  /// Windows and taps meet only at padded positions that are multiples of this.
  int64_t pitch() const { return std::gcd(stride, dilation); }
  /// How far apart the taps are that meet at one position.
  int64_t period() const { return stride / pitch(); }
  /// The lowest tap that could meet a window at padded `position`.
  AffineExpr firstTapAt(AffineExpr position) const;
};

/// Refuses all but `count` sizes of at least `least` that are small enough to multiply.
void requireSizes(ArrayRef<int64_t> sizes, StringRef name, size_t count, int64_t least);
/// Attribute `name` as `count` sizes of at least `least`, which is also their default.
Shape readSizes(Node &n, StringRef name, size_t count, int64_t least);

/// What the node's attributes say of each axis of `input`; `auto_pad` is not yet applied.
SmallVector<Slide> readSlides(Node &n, ArrayRef<int64_t> input, ArrayRef<int64_t> kernel);
StringRef readAutoPad(Node &n);
/// Shares `total` between both ends. The odd element goes last if `upper`.
void splitPadding(Slide &slide, int64_t total, bool upper);

/// The slides of a convolution or a pool, with their padding and output sizes.
SmallVector<Slide> planSlides(Node &n, ArrayRef<int64_t> input, ArrayRef<int64_t> kernel);
/// The same along the spatial axes of `x`, whose sizes may vary.
SmallVector<Slide> planSlides(Node &n, Value x, ArrayRef<int64_t> kernel);

/// Adds to `guard` what keeps `index`, which runs from `least` to `most`, below `extent`.
void guardRange(Indices &guard, AffineExpr index, int64_t least, int64_t most, int64_t extent);

/// All windows of `x`, shaped [leading..., outputs..., kernels...]. `at` indexes the axes of `x`
/// that come before the spatial ones.
Value viewWindows(Node &n, Value x, const Shape &leading, const Indices &at, ArrayRef<Slide> slides,
                  TypedAttr fill = {});

} // namespace rx::import

// conv(x, w)[f, n * i + p] => conv(x, w shifted by p taps)[f, p, i], with a stride of n
//
// A convolution with few filters spends its time on loading windows. Stacked, n neighbouring
// results share one window that is only n - 1 taps longer. A mask names the real taps, because a
// padded zero times inf would be NaN. The innermost axis stays as it is, so that stores stay long.
#pragma once

#include "Product.h"

namespace rx {

/// How many results are stacked along the last sliding axis but one, and along the one before it.
struct Stacking {
  int64_t rows = 1, planes = 1;

  int64_t count() const { return rows * planes; }
  bool operator==(const Stacking &) const = default;
};

/// Stacks a product whose rows are weights. `next` is the reduction that follows it, or null.
class Stacker {
public:
  Stacker(const Product &product, ReduceOp next);

  /// All but that of a single result.
  SmallVector<Stacking> choices() const;
  /// Whether what `next` combines stays together in a tile, where it can run in the epilogue.
  bool keepsCells(Stacking stacking) const;
  /// The product's result, as a view of the stacked contraction.
  ViewOp build(TensorBuilder &builder, Stacking stacking) const;

private:
  /// One result further along `label` reads what `step` further along `tap` would.
  struct Axis {
    size_t ofSource;
    int64_t label, tap, step;
    int64_t count = 1;

    /// How many taps the stacked window has before those of its first result.
    int64_t lead() const { return std::max<int64_t>(-step * (count - 1), 0); }
    int64_t addedTaps() const { return std::abs(step) * (count - 1); }
  };

  std::optional<Axis> matchAxis(size_t ofSource) const;
  /// Outermost first, and only those with several results.
  SmallVector<Axis, 2> axesOf(Stacking stacking) const;
  int64_t strideOf(int64_t label) const;
  bool reducesFilters() const;
  Value buildWindow(TensorBuilder &builder, ArrayRef<Axis> axes, ArrayRef<int64_t> extents) const;
  Value buildWeights(TensorBuilder &builder, ArrayRef<Axis> axes, ArrayRef<int64_t> extents,
                     const Shape &places = {}) const;

  const Product &product;
  const ProductSide &filters, &window;
  mutable ReduceOp next;
  std::optional<Axis> rowAxis, planeAxis;
};

} // namespace rx

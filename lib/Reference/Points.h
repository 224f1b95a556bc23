#pragma once

#include "rx/IR/Ops.h"

#include <vector>

namespace rx::reference {

/// Row-major offsets, or the values of an index expression, for a batch of elements.
using Column = std::vector<int64_t>;

/// Index expressions at many points, one column a coordinate.
class Points {
public:
  /// A negative offset counts as 0.
  Points(ArrayRef<int64_t> offsets, ArrayRef<int64_t> shape);

  Column valuesOf(AffineExpr expr) const;
  /// Negative where some result of `guard`, which may be null, is.
  Column signsOf(AffineMap guard) const;

private:
  size_t count;
  SmallVector<Column> coordinates;
};

} // namespace rx::reference

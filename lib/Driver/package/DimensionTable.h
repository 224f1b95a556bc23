#pragma once

#include "rx/IR/Ops.h"
#include "rx/Runtime/SizeExpr.h"

#include <map>

namespace rx {

/// Numbers the dimensions of one module as its package does, by name.
class DimensionTable {
public:
  /// Adds to `all`, and widens the ranges there to hold this module's.
  explicit DimensionTable(std::vector<Dimension> &all) : all(all) {}

  int64_t numberOf(const Dimension &dimension);
  int64_t numberOf(DimensionAttr dimension);

  std::vector<SizeExpr> convert(ExtentsAttr extents);
  /// Of a row-major tensor of that shape.
  SizeExpr bytesOf(ExtentsAttr shape, Type element);

  /// This module's, by number.
  std::map<int64_t, SizeExpr::Range> ranges;

private:
  SizeExpr convert(AffineExpr expr, ArrayRef<DimensionAttr> dimensions);

  std::vector<Dimension> &all;
};

} // namespace rx

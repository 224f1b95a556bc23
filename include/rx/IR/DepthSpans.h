#pragma once

#include "rx/IR/Ops.h"

namespace rx {

/// On a matmul of packed halves: its rows form equal groups, and the left operand of each is zero
/// outside one span of k. This has the first k and the end of each span.
inline constexpr StringLiteral kSpansAttr = "rx.spans";

/// Empty if it has none.
inline ArrayRef<int64_t> spansOf(MatmulOp op) {
  auto spans = op->getAttrOfType<DenseI64ArrayAttr>(kSpansAttr);
  return spans ? spans.asArrayRef() : ArrayRef<int64_t>();
}

} // namespace rx

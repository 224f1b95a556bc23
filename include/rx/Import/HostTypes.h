#pragma once

#include "rx/IR/Ops.h"
#include "rx/Support/HostTensor.h"

// The IR's integers have no sign, and it has no narrow formats: those are bytes, and a tensor of
// fewer than 8 bits an element is one row of packed bytes. Attributes on the arguments and results
// of `@main`, and on weights, say the rest.

namespace rx {

/// The name of a `NarrowFormat`.
inline constexpr StringLiteral kFormatAttr = "rx.format";
/// The shape of the elements in a row of packed bytes.
inline constexpr StringLiteral kShapeAttr = "rx.shape";

RankedTensorType irTypeOf(MLIRContext *context, const HostType &type);
NamedAttrList irAttributesOf(MLIRContext *context, const HostType &type);
/// The inverse of both.
HostType hostTypeOf(RankedTensorType type, DictionaryAttr attributes);

inline ArrayRef<char> bytesIn(const HostTensor &tensor) {
  return {tensor.data.view.data(), tensor.data.view.size()};
}

} // namespace rx

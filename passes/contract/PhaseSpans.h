// The merged phases of a transposed convolution pad their shorter filters with zeros. If rows go
// phase by phase and the depth tap by tap, a tile can skip most of those.
#pragma once

#include "Product.h"

namespace rx {

/// `product` in that order and with its `spans`, or as it is if little would be skipped. Its rows
/// change places only if its phases `mayPart`.
Product withPhaseSpans(Product product, bool mayPart);

/// Whether the phases of `op` may be in different tiles, given the reduction that is `next`, or
/// null. Otherwise a tile pools them, or completes the cache lines of rows that are cropped.
bool phasesMayPart(ContractOp op, ReduceOp next);

} // namespace rx

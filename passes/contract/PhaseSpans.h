// The merged phases of a transposed convolution pad their shorter filters with zeros. If rows go
// phase by phase and the depth tap by tap, a tile can skip most of those.
#pragma once

#include "Product.h"

namespace rx {

/// `product` in that order and with its `spans`, or as it is if little would be skipped. `next` is
/// the reduction that follows it, or null.
Product withPhaseSpans(Product product, ReduceOp next);

} // namespace rx

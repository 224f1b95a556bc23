#pragma once

#include "Product.h"

namespace rx {

/// `product` as a reduction of products. `isWeight` tells which sides depend on weights alone.
Value multiplyAndReduce(TensorBuilder &builder, const Product &product,
                        std::array<bool, 2> isWeight);

} // namespace rx

#pragma once

#include "Product.h"
#include "rx/Passes/Pipeline.h"

namespace rx {

/// `product` as a [batch, rows, columns] matmul on fp16 operands that are packed beforehand, as
/// accurate as `precision` asks. docs/numerics.md derives the constants.
Value multiplyInHalves(TensorBuilder &builder, const Product &product, Precision precision);

} // namespace rx

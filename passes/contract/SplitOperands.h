#pragma once

#include "Patch.h"
#include "rx/IR/Attention.h"
#include "rx/Passes/Pipeline.h"

namespace rx {

/// The matmul of two operands' planes. If they were scaled, or `product` has a mask, the outputs
/// that are not finite or are below `threshold` are recomputed from the fp32 originals.
Value multiplyAndRepair(TensorBuilder &builder, const Product &product, ValueRange lhs,
                        ValueRange rhs, Value unscale, Value threshold, AffineMapAttr window = {});

/// `product` as a [batch, rows, columns] matmul on fp16 operands that are packed beforehand, as
/// accurate as `precision` asks. docs/numerics.md derives the constants.
Value multiplyInHalves(TensorBuilder &builder, const Product &product, Precision precision,
                       std::array<bool, 2> isWeight);

/// Likewise, but the kernel itself splits the operand that `patch` reads.
Value multiplyFresh(TensorBuilder &builder, const Product &product, const Patch &patch,
                    Precision precision);

/// A unit that truncates errs alike on rows that are alike. An attention without a softmax adds up
/// all rows of its values, and those errors with them. So the matmuls behind them get short runs.
void shortenRunsBehind(AttentionOp op);

} // namespace rx

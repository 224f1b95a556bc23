#pragma once

#include "rx/IR/Builder.h"

namespace rx {

/// On the extension of a product's operand: the model multiplies in the narrow type, so a matrix
/// unit may, if the other operand agrees.
inline constexpr StringLiteral kFactorAttr = "rx.factor";

/// `narrow` as f32 or i32, marked as a factor.
Value widenFactor(TensorBuilder &builder, Value narrow);
/// The narrow type, if `operand` is such a factor or a view of one that pads with zeros; else null.
Type factorTypeOf(Value operand);
/// That `operand` in its narrow type.
Value narrowFactor(TensorBuilder &builder, Value operand);

/// Tells which values are large weights of fewer than 32 bits, in a form that takes more room. They
/// are never kept: whatever reads one decodes it.
class WidenedWeights {
public:
  /// Asking in program order keeps the recursion shallow.
  bool contains(Value value) { return footprintOf(value).isWidened; }

private:
  /// Of the largest stored tensor that a value is computed from.
  struct Footprint {
    int64_t bytes = 0;
    bool isNarrow = false, isWidened = false, dependsOnInputs = false;
  };

  Footprint footprintOf(Value value);
  Footprint derive(Value value);

  DenseMap<Value, Footprint> known;
};

} // namespace rx

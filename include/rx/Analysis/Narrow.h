#pragma once

#include "rx/IR/Builder.h"

namespace rx {

/// On the extension of a product's operand: the model multiplies in the narrow type, so a matrix
/// unit may, if the other operand agrees.
inline constexpr StringLiteral kFactorAttr = "rx.factor";

/// On the last step of decoding an 8-bit float: its format's name. The last operand of each step
/// that is no constant leads back to the codes.
inline constexpr StringLiteral kDecodesAttr = "rx.decodes";

/// `narrow` as f32 or i32, marked as a factor.
inline Value widenFactor(TensorBuilder &builder, Value narrow) {
  Value wide =
      isa<FloatType>(elementOf(narrow))
          ? builder.convertFloat(narrow, builder.getF32Type())
          : builder.make<arith::ExtSIOp>(typeOf(narrow).clone(builder.getI32Type()), narrow);
  wide.getDefiningOp()->setAttr(kFactorAttr, builder.getUnitAttr());
  return wide;
}

/// The narrow type, if `operand` is such a factor or a view of one that pads with zeros; else null.
Type factorTypeOf(Value operand);
/// The narrow tensor that such an `operand` reads.
Value factorBeneath(Value operand);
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

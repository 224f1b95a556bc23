#pragma once

#include "Node.h"

namespace rx::import {

/// One value per output of a node; null for one that it does not want.
struct Results : SmallVector<Value, 2> {
  using SmallVector::SmallVector;
  Results(Value only) : SmallVector{only} {}
};

/// The definition of an operator that libonnx lacks. Each part is a list of words.
///
/// An input or an output is `NAME:TYPE`, and ends in `?` if it is optional or in `*` if it is a
/// list of any types. Those of one TYPE have one element type: a float if TYPE starts with F, int32
/// or int64 with I, and any with T.
///
/// An attribute is `NAME:KIND`, where KIND is int, float, string, ints or floats. It ends in `!` if
/// it is required, or in `=NUMBER` if it has a default other than zero.
struct Signature {
  StringRef inputs, outputs, attributes;
};

struct Operator {
  /// Outside the default domain, `DOMAIN.TYPE`.
  StringLiteral name;
  int firstOpset;
  /// Null for an operator that libonnx defines as a function.
  Results (*build)(Node &);
  Signature signature;
};

/// The newest entry for `name` that `opset` allows, or null.
const Operator *findOperator(StringRef name, int64_t opset);
/// Why a whole kind of operator is left out, if `name` is of one; else empty.
StringRef exclusionOf(StringRef name);

ArrayRef<Operator> activationOperators();
ArrayRef<Operator> attentionOperators();
ArrayRef<Operator> castOperators();
ArrayRef<Operator> contractionOperators();
ArrayRef<Operator> controlOperators();
ArrayRef<Operator> convolutionOperators();
ArrayRef<Operator> determinantOperators();
ArrayRef<Operator> elementwiseOperators();
ArrayRef<Operator> fusedAttentionOperators();
ArrayRef<Operator> generatorOperators();
ArrayRef<Operator> indexingOperators();
ArrayRef<Operator> layoutOperators();
ArrayRef<Operator> linearAttentionOperators();
ArrayRef<Operator> normalizationOperators();
ArrayRef<Operator> poolOperators();
ArrayRef<Operator> quantizedLayerOperators();
ArrayRef<Operator> quantizationOperators();
ArrayRef<Operator> quantizedProductOperators();
ArrayRef<Operator> randomOperators();
ArrayRef<Operator> recurrentOperators();
ArrayRef<Operator> reductionOperators();
ArrayRef<Operator> regionOperators();
ArrayRef<Operator> resizeOperators();
ArrayRef<Operator> rotaryOperators();
ArrayRef<Operator> samplingOperators();
ArrayRef<Operator> selectionOperators();
ArrayRef<Operator> sequenceOperators();
ArrayRef<Operator> signalOperators();
ArrayRef<Operator> suppressionOperators();

} // namespace rx::import

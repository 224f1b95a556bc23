#pragma once

#include "Node.h"

namespace rx::import {

/// One value per output of a node; null for one that it does not want.
struct Results : SmallVector<Value, 2> {
  using SmallVector::SmallVector;
  Results(Value only) : SmallVector{only} {}
};

struct Operator {
  StringLiteral name;
  int firstOpset;
  /// Null for an operator that is a graph: `If`, and those that libonnx defines as functions.
  Results (*build)(Node &);
};

/// The newest entry for `name` that `opset` allows, or null.
const Operator *findOperator(StringRef name, int64_t opset);

ArrayRef<Operator> activationOperators();
ArrayRef<Operator> contractionOperators();
ArrayRef<Operator> convolutionOperators();
ArrayRef<Operator> elementwiseOperators();
ArrayRef<Operator> generatorOperators();
ArrayRef<Operator> indexingOperators();
ArrayRef<Operator> layoutOperators();
ArrayRef<Operator> normalizationOperators();
ArrayRef<Operator> poolOperators();
ArrayRef<Operator> recurrentOperators();
ArrayRef<Operator> reductionOperators();
ArrayRef<Operator> resizeOperators();

} // namespace rx::import

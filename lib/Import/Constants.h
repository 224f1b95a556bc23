#pragma once

#include "Arithmetic.h"
#include "Protos.h"
#include "rx/Import/ImportOnnx.h"
#include "rx/Reference/Reference.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"

namespace rx::import {

/// The elements of an input or a weight, which may be packed in `stored`.
Value elementsIn(Arithmetic &b, Value stored, const HostType &type);

/// Puts constants into the IR, and computes values that depend on constants alone.
class Constants {
public:
  explicit Constants(const ImportOptions &options) : options(options) {}

  /// Keeps `key` for the replaceable weight of that name.
  void reserve(StringRef key) { keys.insert(key); }
  /// The elements of `tensor`: a splat if all are equal, and otherwise from a weight named after
  /// `name`.
  Value make(Arithmetic &b, const StoredTensor &tensor, StringRef name);
  Value make(Arithmetic &b, const reference::Tensor &tensor, StringRef name,
             bool isUnsigned = false);
  Value makeReplaceable(Arithmetic &b, const StoredTensor &tensor, StringRef name);

  /// Whether `value` is a constant short enough for shape arithmetic.
  static bool isShortLiteral(Value value);
  /// A constant in place of `value`, a result on short literals, if that is a scalar or looks like
  /// a shape. Other work on weights stays in the IR, where it is done in float64.
  Value settle(Arithmetic &b, Value value, StringRef name, bool isUnsigned);

  /// Whether `value` is cheap to compute and needs no further input to be fixed.
  bool isKnown(Value value);
  /// Whether it needs only replaceable weights, and samples that look like shapes or scalars.
  bool isFixable(Value value);
  /// Declares that `value` is known only at run time, whatever the samples say.
  void seal(Value value) { sealed.insert(value); }
  /// Roughly how many elements `op` touches.
  static double workOf(Operation *op);

  /// Computes `value`, and fixes the inputs that it depends on. Refuses if one has no known value.
  reference::Tensor demand(Value value);
  /// Replaces the inputs that `demand` fixed by their values.
  void fixDemandedInputs(func::FuncOp main);

private:
  /// `tensor` as buffers hold it.
  Value makeStored(Arithmetic &b, const StoredTensor &tensor, StringRef name);
  bool isSealed(Value value) const;
  /// The work of computing `value`. Infinite unless `accept` takes each input and each sealed value
  /// that it depends on.
  double workToCompute(Value value, function_ref<bool(Value)> accept);
  bool canAfford(double work) const { return work <= kFewFoldedElements || work <= workLeft; }
  void fix(Value input);
  reference::Tensor evaluate(Value value);

  const ImportOptions &options;
  llvm::StringSet<> keys;
  DenseMap<Value, reference::Tensor> known;
  DenseSet<Value> sealed;
  double workLeft = kMaxFoldedElements;
  llvm::MapVector<Value, std::pair<StringRef, bool>> fixedInputs;
};

} // namespace rx::import

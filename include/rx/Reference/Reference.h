#pragma once

#include "rx/IR/Ops.h"

#include <vector>

namespace rx::reference {

/// Row-major elements, widened. `floats` or `ints` holds them, according to the element type.
/// Integers are sign-extended whether or not the model calls them unsigned; a bool is 0 or 1.
struct Tensor {
  RankedTensorType type;
  std::vector<double> floats;
  std::vector<int64_t> ints;

  /// `bytes` are laid out as in `WeightTable`, and hold exactly the elements of `type`.
  static Tensor fromBytes(RankedTensorType type, ArrayRef<char> bytes);
  /// Rounds floats to the element type.
  std::vector<char> toBytes() const;

  bool isFloat() const { return isa<FloatType>(type.getElementType()); }
};

struct Options {
  /// Values for replaceable weights, by key.
  llvm::StringMap<Tensor> overrides;
  /// Rounds every step to its element type and sums in order, as a plain fp32 program does. The
  /// distance from the float64 answer is what fp32 itself loses.
  bool plainFloat32 = false;
};

/// Runs unscheduled IR, with floats in float64; only `arith.truncf` and conversions from integers
/// round. It shares no passes, folders or kernels with the compiler. Emits one diagnostic on
/// failure, such as an index out of range. Integer division by zero gives 0.
FailureOr<std::vector<Tensor>> evaluate(func::FuncOp function, ArrayRef<Tensor> inputs,
                                        const Options &options = {});

/// Computes `value` alone, from the ops that it depends on. `known` gives the block arguments among
/// those, and any other value that need not be computed again.
FailureOr<Tensor> evaluate(Value value, const DenseMap<Value, Tensor> &known,
                           const Options &options = {});

} // namespace rx::reference

#pragma once

#include "rx/Analysis/Liveness.h"
#include "rx/IR/Append.h"
#include "rx/IR/Attention.h"

namespace rx {

/// Whether any size of `function` ranges.
bool hasRanges(func::FuncOp function);

/// Which elements of each value in a function a run may need. It starts from the true shapes
/// of the results and from masks, and works back. What it cannot follow is needed whole.
class Demand {
public:
  Demand(func::FuncOp function, RangedSizes &sizes);

  LiveDigits of(Value value) const { return demanded.lookup(value); }
  /// The axes of a port with these attributes that may be shorter than in `shape`.
  LiveDigits ofPort(DictionaryAttr attributes, ArrayRef<int64_t> shape);
  /// The digits of the rows that go to a cache with these.
  LiveDigits ofRows(AppendOp append, const LiveDigits &ofCache);

private:
  void need(Value value, const LiveDigits &digits);
  void needOperands(Operation *op, const LiveDigits &digits);
  void needThroughView(ViewOp view, const LiveDigits &digits);
  void needForAttention(AttentionOp op, const LiveDigits &digits);
  void needFactors(ValueRange planes, int64_t side, const LiveDigits &digits);
  LiveDigits throughWindow(MatmulOp matmul, const LiveDigits &digits) const;
  void addTruths(Value condition, const Indices &indices, ArrayRef<int64_t> shape,
                 LiveDigits &digits, int depth = 0);
  AffineExpr hostSizeOf(Value value);

  func::FuncOp function;
  RangedSizes &sizes;
  DenseMap<Value, LiveDigits> demanded;
};

} // namespace rx

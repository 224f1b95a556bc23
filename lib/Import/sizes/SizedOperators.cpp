#include "SizedOperators.h"

#include "Rules.h"

namespace rx::import {
namespace {

Results elementwise(const Operator &fixed, Node &n) {
  SmallVector<Value> values;
  for (const TypedValue &operand : n.operands)
    values.push_back(operand.value ? operand.value : Size().scalar(n));
  broadcastTogether(n, values);
  for (auto [operand, value] : llvm::zip_equal(n.operands, values))
    if (operand.value)
      operand.value = value;
  return buildAndCarrySizes(fixed, n);
}

/// These use no extent but to index with it, so they may read across a true size.
constexpr StringLiteral kMasking[] = {
    "ArgMax",         "ArgMin",       "CumProd",         "CumSum",    "Einsum",
    "GatherElements", "Gemm",         "LogSoftmax",      "MatMul",    "ReduceL1",
    "ReduceL2",       "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMin",
    "ReduceProd",     "ReduceSum",    "ReduceSumSquare", "Scatter",   "ScatterElements",
    "Softmax"};

/// These are right wherever a true size only passes through them.
constexpr StringLiteral kCarrying[] = {"AveragePool",
                                       "BatchNormalization",
                                       "DequantizeLinear",
                                       "GlobalAveragePool",
                                       "GlobalMaxPool",
                                       "InstanceNormalization",
                                       "LayerNormalization",
                                       "LpNormalization",
                                       "MaxPool",
                                       "OneHot",
                                       "QuantizeLinear",
                                       "RMSNormalization",
                                       "RoiAlign",
                                       "Split",
                                       "Transpose",
                                       "Trilu",
                                       "Unsqueeze"};

bool isIn(ArrayRef<Operator> family, const Operator &entry) {
  return llvm::any_of(family, [&](const Operator &member) { return &member == &entry; });
}

} // namespace

Results buildWithSizes(const Operator &entry, Node &n) {
  bool isBounded = n.hasBoundedInput();
  for (const Rule &rule : llvm::concat<const Rule>(shapeRules(), valueRules()))
    if (rule.name == entry.name &&
        (isBounded || llvm::any_of(llvm::seq(rule.first, rule.end),
                                   [&](size_t input) { return isComputed(n, input); })))
      return rule.build(entry, n);
  if (!isBounded || isIn(controlOperators(), entry) || isIn(selectionOperators(), entry) ||
      isIn(sequenceOperators(), entry) || isIn(suppressionOperators(), entry))
    return entry.build(n);
  if (isIn(elementwiseOperators(), entry))
    return elementwise(entry, n);
  if (llvm::is_contained(kMasking, entry.name))
    return buildAndCarrySizes(entry, n, Across::Mask);
  // A pool's indices count the elements of other channels.
  require((isIn(activationOperators(), entry) || isIn(castOperators(), entry) ||
           llvm::is_contained(kCarrying, entry.name)) &&
              !(entry.name == "MaxPool" && n.wants(1)),
          "{0}", kBoundedInputRefusal);
  return buildAndCarrySizes(entry, n);
}

} // namespace rx::import

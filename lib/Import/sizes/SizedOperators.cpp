#include "SizedOperators.h"

#include "Digits.h"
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

using Family = ArrayRef<Operator> (*)();

bool isIn(ArrayRef<Family> families, const Operator &entry) {
  return llvm::any_of(families, [&](Family family) {
    return llvm::any_of(family(), [&](const Operator &member) { return &member == &entry; });
  });
}

/// These know of bounded tensors.
constexpr Family kAware[] = {controlOperators, randomOperators, selectionOperators,
                             sequenceOperators, suppressionOperators};

/// These ask for any size that they use as a number, so they may read across it.
constexpr Family kMasking[] = {attentionOperators,      contractionOperators,
                               convolutionOperators,    fusedAttentionOperators,
                               normalizationOperators,  quantizationOperators,
                               quantizedLayerOperators, quantizedProductOperators,
                               reductionOperators,      rotaryOperators};
constexpr StringLiteral kMaskingPools[] = {"AveragePool", "GlobalAveragePool", "GlobalLpPool",
                                           "GlobalMaxPool", "LpPool"};

/// These are right wherever a true size only passes through them.
constexpr StringLiteral kCarrying[] = {
    "Col2Im",   "DeformConv",      "DepthToSpace", "GridSample", "OneHot",   "ReverseSequence",
    "RoiAlign", "SplitToSequence", "Transpose",    "Trilu",      "Unsqueeze"};

/// Whether `entry` is right on axes with digits, or else refuses them. It is not if it uses an
/// element's position along such an axis.
bool takesDigits(const Operator &entry) {
  constexpr StringLiteral kLayouts[] = {"Concat",  "Expand",  "Flatten",   "Gather",
                                        "Reshape", "Shape",   "Size",      "Slice",
                                        "Split",   "Squeeze", "Transpose", "Unsqueeze"};
  constexpr StringLiteral kPositional[] = {"ArgMax",
                                           "ArgMin",
                                           "ConvTranspose",
                                           "CumProd",
                                           "CumSum",
                                           "Hardmax",
                                           "com.microsoft.EmbedLayerNormalization"};
  return llvm::is_contained(kLayouts, entry.name) ||
         (isIn({activationOperators, castOperators, contractionOperators, convolutionOperators,
                elementwiseOperators, normalizationOperators, quantizationOperators,
                quantizedProductOperators, reductionOperators},
               entry) &&
          !llvm::is_contained(kPositional, entry.name));
}

Results dispatch(const Operator &entry, Node &n) {
  bool isBounded = n.hasBoundedInput();
  for (const Rule &rule :
       llvm::concat<const Rule>(shapeRules(), sliceRules(), indexRules(), valueRules()))
    if (rule.name == entry.name &&
        (isBounded || llvm::any_of(llvm::seq(rule.first, rule.end), [&](size_t input) {
           return rule.trigger == Trigger::Ranges ? followsRanges(n, input) : isComputed(n, input);
         })))
      return rule.build(entry, n);
  if (!isBounded || isIn(kAware, entry))
    return entry.build(n);
  if (isIn(elementwiseOperators, entry))
    return elementwise(entry, n);
  if (isIn(kMasking, entry) || llvm::is_contained(kMaskingPools, entry.name))
    return buildAndCarrySizes(entry, n, Across::Mask);
  requireSupport(n, isIn({activationOperators, castOperators}, entry) ||
                        llvm::is_contained(kCarrying, entry.name));
  return buildAndCarrySizes(entry, n);
}

} // namespace

Results buildWithSizes(const Operator &entry, Node &n) {
  if (llvm::none_of(n.operands, [&](const TypedValue &x) { return n.sizes.hasDigits(x.value); }))
    return dispatch(entry, n);
  if (takesDigits(entry)) {
    TypedValues operands = n.operands;
    try {
      return dispatch(entry, n);
    } catch (const Refusal &) {
      n.operands = operands;
    }
  }
  for (TypedValue &operand : n.operands)
    operand.value = compact(n, operand.value);
  return dispatch(entry, n);
}

} // namespace rx::import

#include "Operators.h"

namespace rx::import {

constexpr Operator kGraphOperators[] = {
    {"AffineGrid", 20},
    {"Attention", 23},
    {"BlackmanWindow", 17},
    {"CausalConvWithState", 27},
    {"CenterCropPad", 18},
    {"HammingWindow", 17},
    {"HannWindow", 17},
    {"If", 1},
    {"NegativeLogLikelihoodLoss", 12},
    {"RotaryEmbedding", 23},
    {"Shrink", 9},
    {"SoftmaxCrossEntropyLoss", 12},
    {"SwiGLU", 28},
    {"Swish", 24},
    {"ThresholdedRelu", 10},
};

const Operator *findOperator(StringRef name, int64_t opset) {
  const Operator *newest = nullptr;
  for (ArrayRef<Operator> family :
       {activationOperators(), contractionOperators(), convolutionOperators(),
        elementwiseOperators(), generatorOperators(), indexingOperators(), layoutOperators(),
        normalizationOperators(), poolOperators(), recurrentOperators(), reductionOperators(),
        resizeOperators(), ArrayRef(kGraphOperators)})
    for (const Operator &entry : family)
      if (entry.name == name && entry.firstOpset <= opset &&
          (!newest || entry.firstOpset > newest->firstOpset))
        newest = &entry;
  return newest;
}

} // namespace rx::import

#include "Operators.h"

#include "rx/Import/SupportedOperators.h"

namespace rx::import {

constexpr Operator kGraphOperators[] = {
    {"AffineGrid", 20},
    {"BlackmanWindow", 17},
    {"CausalConvWithState", 27},
    {"CenterCropPad", 18},
    {"HammingWindow", 17},
    {"HannWindow", 17},
    {"NegativeLogLikelihoodLoss", 12},
    {"Shrink", 9},
    {"SoftmaxCrossEntropyLoss", 12},
    {"SwiGLU", 28},
    {"Swish", 24},
    {"ThresholdedRelu", 10},
    {"ai.onnx.preview.FlexAttention", 1},
};

static ArrayRef<Operator> graphOperators() { return kGraphOperators; }

constexpr ArrayRef<Operator> (*kFamilies[])() = {
    activationOperators,
    attentionOperators,
    castOperators,
    contractionOperators,
    controlOperators,
    convolutionOperators,
    determinantOperators,
    elementwiseOperators,
    fusedAttentionOperators,
    generatorOperators,
    graphOperators,
    indexingOperators,
    layoutOperators,
    linearAttentionOperators,
    normalizationOperators,
    poolOperators,
    quantizationOperators,
    quantizedLayerOperators,
    quantizedProductOperators,
    randomOperators,
    recurrentOperators,
    reductionOperators,
    regionOperators,
    resizeOperators,
    rotaryOperators,
    samplingOperators,
    selectionOperators,
    sequenceOperators,
    signalOperators,
    suppressionOperators,
};

const Operator *findOperator(StringRef name, int64_t opset) {
  const Operator *newest = nullptr;
  for (auto family : kFamilies)
    for (const Operator &entry : family())
      if (entry.name == name && entry.firstOpset <= opset &&
          (!newest || entry.firstOpset > newest->firstOpset))
        newest = &entry;
  return newest;
}

StringRef exclusionOf(StringRef name) {
  if (name.starts_with("ai.onnx.ml."))
    return "is classical machine learning, not tensor arithmetic";
  if (name.starts_with("ai.onnx.preview.training."))
    return "is for training";
  if (name.starts_with("String") || name == "RegexFullMatch" || name == "TfIdfVectorizer")
    return "processes text";
  return name == "ImageDecoder" ? "decodes image files" : "";
}

} // namespace rx::import

std::map<std::string, int> rx::supportedOperators() {
  std::map<std::string, int> opsets;
  for (auto family : import::kFamilies)
    for (const import::Operator &entry : family()) {
      int &first = opsets.try_emplace(entry.name.str(), entry.firstOpset).first->second;
      first = std::min(first, entry.firstOpset);
    }
  return opsets;
}

#include "Grouping.h"

#include "Subgraph.h"
#include "rx/Support/Process.h"

#include <algorithm>
#include <map>
#include <set>

namespace rx::ort {

/// The first opset of each operator that the compiler imports.
static const std::map<std::string, int64_t> &knownOperators() {
  static const auto known = [] {
    std::istringstream lines(valueOf(outputOf({compilerPath(), "operators"})));
    std::map<std::string, int64_t> opsets;
    for (std::string name; lines >> name;)
      lines >> opsets[name];
    return opsets;
  }();
  return known;
}

static bool isNumericTensor(Ort::ConstValueInfo value) try {
  Ort::ConstTypeInfo type = value.TypeInfo();
  if (!type || type.GetONNXType() != ONNX_TYPE_TENSOR)
    return false;
  ONNXTensorElementDataType element = type.GetTensorTypeAndShapeInfo().GetElementType();
  return element != ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED &&
         element != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING;
} catch (const Ort::Exception &) {
  // It has no type.
  return false;
}

static std::string qualifiedTypeOf(Ort::ConstNode node) {
  std::string domain = node.GetDomain();
  return (domain.empty() ? "" : domain + ".") + node.GetOperatorType();
}

/// Each package would start the same sequence again.
static bool isRandom(std::string_view type) {
  return type.starts_with("Random") || type == "Bernoulli" || type == "Multinomial";
}

/// ONNX Runtime keeps branches and loops, and offers us their bodies.
static bool isKnown(Ort::ConstNode node, int64_t opset) {
  auto known = knownOperators().find(qualifiedTypeOf(node));
  auto suits = [](Ort::ConstValueInfo value) { return !value || isNumericTensor(value); };
  return known != knownOperators().end() && known->second <= opset && node.GetSubgraphs().empty() &&
         !isRandom(known->first) && std::ranges::all_of(node.GetInputs(), suits) &&
         std::ranges::all_of(node.GetOutputs(), suits);
}

/// Whether it is the body of an operator that ONNX Runtime may expand, which fails on a fused node.
/// The API shows only the nearest parent.
static bool isInFunction(Ort::ConstGraph graph) {
  Ort::ConstNode parent = graph.GetParentNode();
  if (!parent)
    return false;
  std::string type = qualifiedTypeOf(parent);
  return type != "If" && type != "Loop" && type != "Scan";
}

std::vector<std::vector<const OrtNode *>> groupNodes(Ort::ConstGraph graph,
                                                     const Ort::Logger &logger) {
  if (isInFunction(graph))
    return {};
  int64_t opset = 1;
  for (const Ort::OperatorSet &set : graph.GetOperatorSets())
    if (set.domain.empty())
      opset = set.version;

  // A stage counts how often a path can leave our nodes before it reaches a value. No path leaves
  // one stage's nodes and returns to them.
  struct Source {
    size_t stage;
    bool isOurs;
  };
  std::map<std::string, Source> sources;
  std::map<size_t, std::vector<const OrtNode *>> stages;
  std::set<std::string> unknown;
  for (Ort::ConstNode node : graph.GetNodes()) {
    bool isFree = node.GetEpName().empty() && !node.GetName().starts_with(Subgraph::kRefusedMark);
    Source self{0, isFree && isKnown(node, opset)};
    for (const auto &inputs : {node.GetInputs(), node.GetImplicitInputs()})
      for (Ort::ConstValueInfo input : inputs)
        if (auto found = input ? sources.find(input.GetName()) : sources.end();
            found != sources.end())
          self.stage =
              std::max(self.stage, found->second.stage + (found->second.isOurs && !self.isOurs));
    for (Ort::ConstValueInfo output : node.GetOutputs())
      if (output)
        sources[output.GetName()] = self;
    if (self.isOurs)
      stages[self.stage].push_back(node);
    else if (isFree)
      unknown.insert(qualifiedTypeOf(node));
  }
  if (!unknown.empty())
    say(logger, ORT_LOGGING_LEVEL_WARNING,
        "leaves these to ONNX Runtime: " + listOf(unknown, std::identity()));

  std::vector<std::vector<const OrtNode *>> groups;
  for (auto &[stage, nodes] : stages)
    groups.push_back(std::move(nodes));
  return groups;
}

} // namespace rx::ort

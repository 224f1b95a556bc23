#include "NodeCount.h"

#include <protozero/pbf_reader.hpp>

#include <map>

namespace rx::import {
namespace {

void requireCount(int64_t count) {
  require(count <= kMaxNodes, "the model is past the limit of {0} nodes", kMaxNodes);
}

void forEachMessage(protozero::pbf_reader parent, int field,
                    function_ref<void(protozero::pbf_reader)> visit) {
  while (parent.next(field, protozero::pbf_wire_type::length_delimited))
    visit(parent.get_message());
}

void scanNodes(protozero::pbf_reader parent, int field, int64_t depth, int64_t &count) {
  requireNesting(depth);
  forEachMessage(parent, field, [&](protozero::pbf_reader node) {
    requireCount(++count);
    forEachMessage(node, onnx::NodeProto::kAttributeFieldNumber, [&](protozero::pbf_reader value) {
      forEachMessage(value, onnx::AttributeProto::kGFieldNumber, [&](protozero::pbf_reader graph) {
        scanNodes(graph, onnx::GraphProto::kNodeFieldNumber, depth + 1, count);
      });
    });
  });
}

struct Counter {
  int64_t count(const google::protobuf::RepeatedPtrField<onnx::NodeProto> &nodes, int64_t depth) {
    requireNesting(depth);
    int64_t total = nodes.size();
    for (const onnx::NodeProto &node : nodes) {
      for (const onnx::AttributeProto &attribute : node.attribute())
        total += attribute.has_g() ? count(attribute.g().node(), depth + 1) : 0;
      if (const onnx::FunctionProto *function = functionOf(node)) {
        if (!counted.contains(function))
          counted.try_emplace(function, count(function->node(), depth + 1));
        total += counted.at(function);
      }
      requireCount(total);
    }
    return total;
  }

  FunctionOf functionOf;
  std::map<const onnx::FunctionProto *, int64_t> counted;
};

} // namespace

void requireNesting(int64_t depth) {
  require(depth <= kMaxGraphNesting, "functions and branches nest past the limit of {0}",
          kMaxGraphNesting);
}

void requireFewNodes(std::string_view file) try {
  protozero::pbf_reader model(file.data(), file.size());
  int64_t count = 0;
  forEachMessage(model, onnx::ModelProto::kGraphFieldNumber, [&](protozero::pbf_reader graph) {
    scanNodes(graph, onnx::GraphProto::kNodeFieldNumber, 0, count);
  });
  forEachMessage(model, onnx::ModelProto::kFunctionsFieldNumber, [&](protozero::pbf_reader body) {
    scanNodes(body, onnx::FunctionProto::kNodeFieldNumber, 1, count);
  });
} catch (const protozero::exception &) {
  // Parsing says what is wrong.
}

int64_t countNodes(const onnx::GraphProto &graph, FunctionOf functionOf) {
  return Counter{functionOf}.count(graph.node(), 0);
}

} // namespace rx::import

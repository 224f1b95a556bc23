// Debian's libprotobuf.a cannot go in a shared library, and its .so could clash with the host
// program's. So messages are written field by field, by the numbers in onnx.proto.

#include "Subgraph.h"

#include <protozero/pbf_writer.hpp>

#include <cstdlib>
#include <cstring>
#include <set>

namespace rx::ort {
namespace {
using Writer = protozero::pbf_writer;

namespace model {
enum : uint8_t { kIrVersion = 1, kGraph = 7, kOpset = 8 };
}
namespace opset {
enum : uint8_t { kDomain = 1, kVersion = 2 };
}
namespace graph {
enum : uint8_t { kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12 };
}
namespace node {
enum : uint8_t { kInput = 1, kOutput = 2, kName = 3, kType = 4, kAttribute = 5, kDomain = 7 };
}
namespace attribute {
enum : uint8_t { kName = 1, kF = 2, kI, kS, kT, kFloats = 7, kInts, kStrings, kType = 20 };
/// AttributeType numbers each kind as its field, less this.
constexpr int kTypeOffset = 1;
} // namespace attribute
namespace tensor {
enum : uint8_t { kDims = 1, kType = 2, kName = 8, kRaw = 9, kExternalData = 13, kLocation = 14 };
constexpr int kExternal = 1;
} // namespace tensor
namespace entry {
enum : uint8_t { kKey = 1, kValue = 2 };
}
/// ValueInfoProto, and the messages within it.
namespace value {
enum : uint8_t { kName = 1, kType = 2, kTensorType = 1, kElement = 1, kShape = 2, kDimension = 1 };
enum : uint8_t { kSize = 1, kSizeName = 2 };
} // namespace value

constexpr const char *kWeightsFile = "weights.bin";
/// ONNX Runtime infers shapes only from tensors that are in the model itself.
constexpr size_t kMostInlineBytes = 1024;
constexpr size_t kWeightAlignment = 64;
/// Before this, every initializer had to be an input too.
constexpr int64_t kOldestIrVersion = 4;

template <class Fill>
std::string messageOf(Fill fill) {
  std::string message;
  Writer writer(message);
  fill(writer);
  return message;
}

std::string_view bytesOf(Ort::ConstValue tensor) {
  return {static_cast<const char *>(tensor.GetTensorRawData()), tensor.GetTensorSizeInBytes()};
}

/// With an `offset`, its elements lie there in the file of weights.
std::string tensorProtoOf(Ort::ConstValue tensor, const std::string &name,
                          std::optional<size_t> offset = {}) {
  return messageOf([&](Writer &out) {
    Ort::TensorTypeAndShapeInfo info = tensor.GetTensorTypeAndShapeInfo();
    for (int64_t size : info.GetShape())
      out.add_int64(tensor::kDims, size);
    out.add_int32(tensor::kType, info.GetElementType());
    out.add_string(tensor::kName, name);
    std::string_view bytes = bytesOf(tensor);
    if (!offset)
      return out.add_bytes(tensor::kRaw, bytes.data(), bytes.size());
    out.add_enum(tensor::kLocation, tensor::kExternal);
    for (const auto &[key, text] :
         {std::pair{"location", toText(kWeightsFile)}, std::pair{"offset", std::to_string(*offset)},
          std::pair{"length", std::to_string(bytes.size())}}) {
      Writer pair(out, tensor::kExternalData);
      pair.add_string(entry::kKey, key);
      pair.add_string(entry::kValue, text);
    }
  });
}

template <class T>
std::vector<T> valuesOf(Ort::ConstOpAttr attribute, bool isList) {
  std::vector<T> values(!isList);
  Ort::ThrowOnError(isList ? attribute.GetValueArray(values) : attribute.GetValue(values[0]));
  return values;
}

void writeAttribute(Writer out, Ort::ConstOpAttr given) {
  using namespace attribute;
  OrtOpAttrType type = given.GetType();
  int field = kT;
  if (type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_INTS) {
    field = type == ORT_OP_ATTR_INT ? kI : kInts;
    for (int64_t number : valuesOf<int64_t>(given, field == kInts))
      out.add_int64(field, number);
  } else if (type == ORT_OP_ATTR_FLOAT || type == ORT_OP_ATTR_FLOATS) {
    field = type == ORT_OP_ATTR_FLOAT ? kF : kFloats;
    for (float number : valuesOf<float>(given, field == kFloats))
      out.add_float(field, number);
  } else if (type == ORT_OP_ATTR_STRING || type == ORT_OP_ATTR_STRINGS) {
    field = type == ORT_OP_ATTR_STRING ? kS : kStrings;
    for (const std::string &text : valuesOf<std::string>(given, field == kStrings))
      out.add_bytes(field, text);
  } else {
    Ort::Value tensor;
    Ort::ThrowOnError(given.GetTensorAttributeAsOrtValue(tensor));
    out.add_message(field, tensorProtoOf(tensor.GetConst(), ""));
  }
  out.add_string(kName, given.GetName());
  out.add_enum(kType, field - kTypeOffset);
}

std::string nodeProtoOf(Ort::ConstNode given) {
  return messageOf([&](Writer &out) {
    for (Ort::ConstValueInfo input : given.GetInputs())
      out.add_string(node::kInput, input ? input.GetName() : "");
    for (Ort::ConstValueInfo output : given.GetOutputs())
      out.add_string(node::kOutput, output ? output.GetName() : "");
    out.add_string(node::kType, given.GetOperatorType());
    out.add_string(node::kDomain, given.GetDomain());
    for (Ort::ConstOpAttr attribute : given.GetAttributes())
      writeAttribute(Writer(out, node::kAttribute), attribute);
  });
}

void writePort(Writer out, const Subgraph::Port &port, const std::vector<Subgraph::Extent> *shape) {
  out.add_string(value::kName, port.name);
  Writer type(out, value::kType);
  Writer tensor(type, value::kTensorType);
  tensor.add_int32(value::kElement, port.type);
  if (!shape)
    return;
  // A nested writer would leave out a scalar's shape, which is empty.
  tensor.add_message(value::kShape, messageOf([&](Writer &extents) {
                       for (const Subgraph::Extent &extent : *shape) {
                         Writer dimension(extents, value::kDimension);
                         if (const auto *size = std::get_if<int64_t>(&extent))
                           dimension.add_int64(value::kSize, *size);
                         else
                           dimension.add_string(value::kSizeName, std::get<std::string>(extent));
                       }
                     }));
}

std::vector<Subgraph::Port> portsOf(const std::vector<Ort::ConstValueInfo> &values) {
  std::vector<Subgraph::Port> ports;
  for (Ort::ConstValueInfo value : values)
    ports.push_back(
        {value.GetName(), value.TypeInfo().GetTensorTypeAndShapeInfo().GetElementType()});
  return ports;
}

std::shared_ptr<const Path> createTemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "rocm-graph-XXXXXX";
  if (!mkdtemp(name.data()))
    throw std::runtime_error(toText("cannot create ", name, ": ", std::strerror(errno)));
  return {new Path(name), [](const Path *path) {
            std::error_code ignored;
            std::filesystem::remove_all(*path, ignored);
            delete path;
          }};
}

void writeFile(const Path &path, std::span<const std::string_view> pieces) {
  StagedFiles files;
  valueOf(files.add(path, pieces));
  valueOf(files.commit());
}

} // namespace

Subgraph::Subgraph(Ort::ConstGraph graph, Ort::ConstNode fused)
    : inputs(portsOf(fused.GetInputs())), outputs(portsOf(fused.GetOutputs())),
      ownedFolder(createTemporaryFolder()) {
  header = messageOf([&](Writer &out) {
    out.add_int64(model::kIrVersion, std::max(graph.GetOnnxIRVersion(), kOldestIrVersion));
    for (const Ort::OperatorSet &set : graph.GetOperatorSets()) {
      Writer opset(out, model::kOpset);
      opset.add_string(opset::kDomain, set.domain);
      opset.add_int64(opset::kVersion, set.version);
    }
  });

  std::set<std::string> defined;
  for (const Port &input : inputs)
    defined.insert(input.name);
  static constexpr char kPadding[kWeightAlignment] = {};
  std::vector<std::string_view> weights;
  size_t offset = 0;
  Writer out(initializers);
  for (Ort::ConstNode node : graph.GetNodes()) {
    nodes.push_back(
        {toText(node.GetName(), '#', nodes.size()), node.GetOperatorType(), nodeProtoOf(node)});
    for (Ort::ConstValueInfo input : node.GetInputs()) {
      if (!input || !input.IsConstantInitializer() || !defined.insert(input.GetName()).second)
        continue;
      Ort::ConstValue tensor(nullptr);
      Ort::ThrowOnError(input.GetInitializer(tensor));
      std::string_view bytes = bytesOf(tensor);
      if (bytes.size() <= kMostInlineBytes) {
        out.add_message(graph::kInitializer, tensorProtoOf(tensor, input.GetName()));
        continue;
      }
      out.add_message(graph::kInitializer, tensorProtoOf(tensor, input.GetName(), offset));
      weights.insert(weights.end(), {bytes, {kPadding, -bytes.size() % kWeightAlignment}});
      offset += bytes.size() + weights.back().size();
    }
  }
  writeFile(folder() / kWeightsFile, weights);
}

Path Subgraph::write(const Extents &shapes, const std::vector<bool> &marked) const {
  std::string contents = initializers, whole = header;
  Writer out(contents);
  out.add_string(graph::kName, "partition");
  for (size_t i = 0; i < nodes.size(); ++i) {
    std::string message = nodes[i].message;
    std::string_view mark = !marked.empty() && marked[i] ? kRefusedMark : "";
    Writer(message).add_string(node::kName, toText(mark, nodes[i].name));
    out.add_message(graph::kNode, message);
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    writePort(Writer(out, graph::kInput), inputs[i], &shapes[i]);
  for (const Port &output : outputs)
    writePort(Writer(out, graph::kOutput), output, nullptr);
  Writer(whole).add_message(model::kGraph, contents);

  Path path = folder() / "model.onnx";
  writeFile(path, std::array<std::string_view, 1>{whole});
  return path;
}

} // namespace rx::ort

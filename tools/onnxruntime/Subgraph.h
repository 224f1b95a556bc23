#pragma once

#include "Ort.h"

#include <variant>

namespace rx::ort {

/// The nodes that ONNX Runtime gave us, as ONNX files in a temporary folder. Its own description of
/// them lasts only while a session is being created.
class Subgraph {
public:
  /// A size, or the name of a dimension.
  using Extent = std::variant<int64_t, std::string>;
  using Extents = std::vector<std::vector<Extent>>;

  struct Port {
    std::string name;
    ONNXTensorElementDataType type;
  };

  struct Node {
    /// No other node has it.
    std::string name;
    std::string type;
    /// A NodeProto with no name.
    std::string message;
  };

  /// The ports are those of `fused`, in its order.
  Subgraph(Ort::ConstGraph graph, Ort::ConstNode fused);

  /// Writes a model whose inputs have `shapes`. The names of the nodes that are `marked` (if that
  /// is not empty) start with `kRefusedMark`.
  Path write(const Extents &shapes, const std::vector<bool> &marked = {}) const;
  const Path &folder() const { return *ownedFolder; }

  static constexpr std::string_view kRefusedMark = "refused by rocm-graph: ";
  std::vector<Port> inputs, outputs;
  std::vector<Node> nodes;

private:
  std::shared_ptr<const Path> ownedFolder;
  /// A ModelProto with no graph, and a GraphProto with only initializers.
  std::string header, initializers;
};

} // namespace rx::ort

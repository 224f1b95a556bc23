#include "rx/Import/ExternalFiles.h"

#include "onnx/onnx_pb.h"

#include <protozero/pbf_reader.hpp>

#include <set>

namespace rx {

/// Protobuf's parser, which would copy the weights, stops at this depth too.
constexpr int kMostDepth = 100;

static void collectLocations(protozero::pbf_reader message,
                             const google::protobuf::Descriptor &type, int depth,
                             std::set<std::string> &locations) {
  while (message.next()) {
    const auto *field = type.FindFieldByNumber(static_cast<int>(message.tag()));
    if (!field || !field->message_type() || depth == kMostDepth ||
        message.wire_type() != protozero::pbf_wire_type::length_delimited) {
      message.skip();
    } else if (field->name() != "external_data") {
      collectLocations(message.get_message(), *field->message_type(), depth + 1, locations);
    } else if (onnx::StringStringEntryProto entry;
               entry.ParseFromString(message.get_string()) && entry.key() == "location") {
      locations.insert(entry.value());
    }
  }
}

std::vector<Path> externalFilesOf(const Path &model) try {
  Bytes file = mapFile(model).value_or(Bytes());
  std::set<std::string> locations;
  collectLocations({file.view.data(), file.view.size()}, *onnx::ModelProto::descriptor(), 0,
                   locations);
  std::vector<Path> paths;
  for (const std::string &location : locations)
    paths.push_back(model.parent_path() / location);
  return paths;
} catch (const protozero::exception &) {
  return {};
}

} // namespace rx

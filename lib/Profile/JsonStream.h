#pragma once

#include "InputFile.h"
#include "JsonValue.h"

namespace rx::profile {

/// What to do with the objects at one path, such as ".runs[].events[]".
struct JsonRoute {
  std::string_view path;
  /// Gets each of them whole.
  std::function<Result<>(JsonValue)> read;
  /// Without `read`: called after each has passed.
  std::function<Result<>()> leave;
};

/// Parses a file of any size, and holds one routed object at a time.
Result<> streamJson(InputFile &file, std::span<const JsonRoute> routes);

} // namespace rx::profile

#pragma once

#include "Recipes.h"
#include "rx/Support/Files.h"

namespace rx {

struct PluginKernel {
  Recipe recipe;
  /// Inclusive.
  int64_t leastRows, mostRows;
  Path package;
};

/// Writes a Python project that holds the kernels, in place of any that it held. Of several that
/// fit a call, it uses the first.
Result<> writePlugin(const Path &folder, const std::string &target,
                     std::span<const PluginKernel> kernels);

} // namespace rx

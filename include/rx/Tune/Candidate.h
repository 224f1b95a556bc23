#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace rx {

/// A value for each choice that a schedule or a lowering leaves open.
using Config = std::map<std::string, int64_t>;

struct Candidate {
  Config config;
  /// What the cost model expects. Only ratios within one space mean anything.
  double modelledSeconds = 0;
};

} // namespace rx

#pragma once

#include "Ort.h"

namespace rx::ort {

/// The nodes of `graph` whose operators the compiler knows, in groups that can each run as one
/// node. Logs those that it leaves.
std::vector<std::vector<const OrtNode *>> groupNodes(Ort::ConstGraph graph,
                                                     const Ort::Logger &logger);

} // namespace rx::ort

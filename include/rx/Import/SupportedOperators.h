#pragma once

#include <map>
#include <string>

namespace rx {

/// The first opset at which each operator is imported. Outside the default domain, its name is
/// `DOMAIN.TYPE`.
std::map<std::string, int> supportedOperators();

} // namespace rx

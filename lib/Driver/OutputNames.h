#pragma once

#include <string>
#include <vector>

namespace rx {

/// A .npy file name for each tensor name. They hold only letters, digits and "_.-", start with no
/// dot or dash, and differ even where case is ignored. A name that is like that already is kept.
std::vector<std::string> fileNamesFor(const std::vector<std::string> &tensorNames);

} // namespace rx

#pragma once

#include <string_view>

namespace rx {

/// Opens a device's message when it has no memory left. The tuner blames no kernel for that.
inline constexpr std::string_view kCannotAllocate = "cannot allocate ";

} // namespace rx

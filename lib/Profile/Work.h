#pragma once

#include "rx/Profile/Profile.h"

namespace rx::profile {

/// A guess from the name alone.
Category categoryOfKernel(std::string_view name);

/// Sets an operator's category and, if the operator and its arguments are known, its work.
void countWork(Site &site);

/// The operator's name without "aten::".
std::string_view shortNameOf(const Site &site);

double countOf(std::span<const int64_t> shape);

} // namespace rx::profile

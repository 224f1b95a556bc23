#pragma once

#include "Formulas.h"

namespace rx::import {

/// Reads a size such as `past + 1` or `2 * (height // 8)`. Nothing if `text` is not one, or has a
/// name that `lookup` does not know.
std::optional<Formula> parseFormula(StringRef text, Formulas &formulas,
                                    function_ref<std::optional<Formula>(StringRef)> lookup);

} // namespace rx::import

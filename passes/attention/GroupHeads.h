#pragma once

#include "Pattern.h"

namespace rx::attention {

/// In a pattern of one row, makes rows of the neighbouring heads that share keys and values, which
/// are then read once.
void groupHeads(Pattern &pattern);

} // namespace rx::attention

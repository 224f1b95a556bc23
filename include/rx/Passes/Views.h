#pragma once

#include "rx/IR/Ops.h"

#include "mlir/IR/PatternMatch.h"

namespace rx {

/// The patterns of `--rx-compose-views`.
void populateViewPatterns(RewritePatternSet &patterns);

/// Applies them to everything under `root`.
void composeViews(Operation *root);

/// Whether `value` is known to be the same all along `axis`.
bool repeatsAlong(Value value, unsigned axis);

} // namespace rx

#pragma once

#include "rx/IR/Ops.h"

#include "mlir/Pass/Pass.h"

namespace rx {

/// On the module: one dictionary for each rewrite and each near miss. `law`, `node` and `detail`
/// are strings; `flops_before`, `flops_after`, `bytes_before` and `bytes_after` are the modelled
/// cost of one call (0 where a side condition failed); `fired` is a bool.
inline constexpr StringLiteral kRewritesAttr = "rx.rewrites";

#define GEN_PASS_DECL
#include "rx/Passes/Algebra.h.inc"

/// Registers each law, and `--rx-algebra` for all of them.
void registerAlgebraPasses();

} // namespace rx

#pragma once

#include "Skeletons.h"
#include "rx/Analysis/Stencil.h"

namespace rx {

/// A map that is scheduled in tiles.
KernelText emitStencil(KernelOp kernel, const Stencil &stencil);

} // namespace rx

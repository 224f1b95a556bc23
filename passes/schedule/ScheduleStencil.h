#pragma once

#include "Space.h"
#include "rx/Analysis/Stencil.h"

namespace rx {

/// Tiles for a map that slides a window or transposes. Without a box, threads read their taps
/// straight from memory. Gives nothing if no tile fits.
std::optional<Schedule> scheduleTiles(KernelOp kernel, const Target &target, const Stencil &stencil,
                                      bool hasBox, Choices &choices);

/// Whether tiles should have a box, or nothing if vectors of `flatWidth` beat them.
std::optional<bool> preferredBox(const Target &target, const Stencil &stencil, int64_t flatWidth);

} // namespace rx

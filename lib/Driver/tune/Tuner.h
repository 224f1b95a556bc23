#pragma once

#include "rx/Driver/Commands.h"
#include "rx/Tune/Search.h"

namespace rx {

Result<> checkOptions(const TuneCommand &command);

/// For all GPUs together.
Budget budgetOf(const TuneCommand &command);

enum class TuneUpTo : uint8_t { Lowerings, Kernels };

/// The work of one process: the sites of the command's shard that fall to its GPU number `index`.
/// Lowerings are tuned first, and then the kernels that the winners give.
Result<> tuneShare(const TuneCommand &command, int index, TuneUpTo last, Watch &watch,
                   const std::optional<Trial> &casualty, std::ostream &out);

} // namespace rx

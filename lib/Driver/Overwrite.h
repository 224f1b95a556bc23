#pragma once

#include "rx/Driver/Commands.h"

namespace rx {

/// Fails if `output` is one of the files that a command reads.
Result<> refuseToOverwrite(const Path &output, const Path &model, const ModelOptions &options,
                           const NamedFiles &inputs = {});

} // namespace rx

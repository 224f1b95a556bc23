#pragma once

#include "rx/Driver/ProfileCommands.h"
#include "rx/Profile/Profile.h"
#include "rx/Support/Gpus.h"

namespace rx {

bool looksLikeModel(const Path &path, const Bytes &file);

/// The kernels of one call of a model or a package: timed if the GPU present is the one meant, and
/// otherwise from the cost model. `gpu` is the one asked for, if any, and becomes the one modelled.
Result<profile::Profile> profilePackage(const AnalyzeCommand &command, const Gpu *&gpu);

} // namespace rx

#pragma once

#include "Sites.h"
#include "rx/Runtime/Package.h"
#include "rx/Tune/Search.h"

namespace rx {

/// How many blocks of `kernel` fit a processor.
int64_t residentsOf(const KernelInfo &kernel, const Target &target);

/// A kernel that no GPU runs. Its time is the cost model's, at the occupancy that its code allows,
/// and it is checked by sampled blocks on the emulator. Any thread may call this.
Result<std::shared_ptr<Contender>> buildStatically(const Site &site, const Config &config,
                                                   uint64_t seed);

} // namespace rx

#pragma once

#include "TrialSizes.h"
#include "rx/Runtime/Session.h"

#include <random>

namespace rx {

/// `count` elements for `port`: standard normal floats, or integers from its sample range.
Bytes randomElements(const Port &port, int64_t count, std::mt19937_64 &generator);

/// The same for a tensor too large to draw whole: `write` gets one tile again and again, each time
/// with its byte offset.
Result<> fillRandomly(const Port &port, int64_t count, std::mt19937_64 &generator,
                      const std::function<Result<>(int64_t, std::string_view)> &write);

/// Likewise, with the tile that `tileOf` makes of a number of elements.
Result<> fillWithTiles(const Port &port, int64_t count, const std::function<Bytes(int64_t)> &tileOf,
                       const std::function<Result<>(int64_t, std::string_view)> &write);

/// `given`, and the package's other inputs, with no data. Dimensions are at their largest, unless
/// `sizes` has them.
NamedTensors withAllInputs(const Package &package, NamedTensors given, const Sizes &sizes = {});

/// Puts the given inputs on the device, and random values in the others.
Result<DeviceTensors> stageRandomInputs(Session &session, const NamedTensors &given, uint64_t seed,
                                        const Sizes &sizes = {});

} // namespace rx

// For targets that have no matrix instruction for fp32.
#pragma once

#include "base.h"

namespace rx::arch {

/// Multiplies a weight for each of `kRows` rows by each lane's own value.
struct OuterProduct {
  static constexpr int kRows = 1;
  using Sums = Vec<float, kRows>;

  RX_DEVICE static Sums multiplyAdd(float weight, float value, Sums sums) {
    return {{fma(weight, value, sums[0])}};
  }
};

} // namespace rx::arch

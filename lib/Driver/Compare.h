#pragma once

#include "rx/Support/HostTensor.h"
#include "rx/Support/Result.h"

namespace rx {

/// A float element may be off by `absolute + relative * |expected| + ofRms * rms(expected)`, and
/// the error's norm may be `ofNorm` times the expected norm.
struct Tolerance {
  double absolute = 0, relative = 0, ofRms = 0;
  std::optional<double> ofNorm;

  /// `bound` on the norm, and ten times that on each element.
  static Tolerance scaled(double bound) { return {0, 10 * bound, 10 * bound, bound}; }
};

/// The bound on the relative error of an output of this type, at this precision.
double defaultBound(ElementType element, std::string_view precision);

/// The norm of the error over that of `expected`, where both are finite. Their types are equal.
double relativeError(const HostTensor &actual, const HostTensor &expected);

/// Fails, saying where, unless the tensors agree. Types, integers, NaNs and infinities must match
/// exactly.
Result<> compare(const HostTensor &actual, const HostTensor &expected, const Tolerance &tolerance);

} // namespace rx

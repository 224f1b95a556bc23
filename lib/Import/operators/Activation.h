// The activations that other operators apply too.
#pragma once

#include "Node.h"

namespace rx::import {

Value sigmoid(Arithmetic &b, Value x);
/// x * sigmoid(alpha * x)
Value swish(Arithmetic &b, Value x, double alpha = 1);
/// `isApproximate` uses tanh in place of erf.
Value gelu(Arithmetic &b, Value x, bool isApproximate);

/// One that an attribute can name.
struct Activation {
  StringLiteral name;
  /// The defaults of the parameters that it takes.
  std::optional<double> alpha, beta;
  Value (*apply)(Arithmetic &, Value x, double alpha, double beta);
};

const Activation &findActivation(StringRef name);

/// Applies the node's `activation`, if it has one. Defaults stand in for missing `parameters`.
Value fusedActivation(Node &n, Value x, ArrayRef<double> parameters);

/// Adds that input, if there is one, to each row of `x`.
Value addRowBias(Node &n, Value x, size_t input);

} // namespace rx::import

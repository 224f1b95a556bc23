// The activations that recurrent operators can name too.
#pragma once

#include "Arithmetic.h"

namespace rx::import {

Value relu(Arithmetic &b, Value x);
Value sigmoid(Arithmetic &b, Value x);
Value softplus(Arithmetic &b, Value x);
Value softsign(Arithmetic &b, Value x);
Value leakyRelu(Arithmetic &b, Value x, double alpha);
Value elu(Arithmetic &b, Value x, double alpha);
/// `slope * x + offset`, kept from 0 to 1.
Value ramp(Arithmetic &b, Value x, double slope, double offset);

} // namespace rx::import

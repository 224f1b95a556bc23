#include "Operators.h"

namespace rx::import {
namespace {

template <Value (*function)(Node &, Value)>
Results activation(Node &n) {
  return function(n, n.input(0));
}

Value relu(Node &n, Value x) { return n.max(x, 0); }

Value sigmoid(Node &n, Value x) { return n.div(1, n.add(n.exp(n.neg(x)), 1)); }

/// log(1 + exp(x)), in a form that cannot overflow.
Value softplus(Node &n, Value x) {
  Value excess = n.make<math::Log1pOp>(n.exp(n.neg(n.abs(x))));
  return n.add(relu(n, x), excess);
}

/// tanh(log(1 + e)) is g / (g + 2), where g = e (e + 2). Past 20 that is 1, even in float64.
Value mish(Node &n, Value x) {
  Value e = n.exp(n.min(x, 20)), g = n.mul(e, n.add(e, 2));
  return n.mul(x, n.div(g, n.add(g, 2)));
}

Value softsign(Node &n, Value x) { return n.div(x, n.add(n.abs(x), 1)); }

Value whereNegative(Node &n, Value x, Value replacement) {
  return n.select(n.less(x, 0), replacement, x);
}

Value leakyRelu(Node &n, Value x) { return whereNegative(n, x, n.mul(x, n.getFloat("alpha"))); }

Value prelu(Node &n, Value x) {
  Value slope = n.stretch(n.input(1), shapeOf(x));
  return n.isUnsigned() ? x : whereNegative(n, x, n.mul(x, slope));
}

Value elu(Node &n, Value x) {
  return whereNegative(n, x, n.mul(n.make<math::ExpM1Op>(x), n.getFloat("alpha")));
}

Value selu(Node &n, Value x) { return n.mul(elu(n, x), n.getFloat("gamma")); }

Value celu(Node &n, Value x) {
  double alpha = n.getFloat("alpha");
  return whereNegative(n, x, n.mul(n.make<math::ExpM1Op>(n.div(x, alpha)), alpha));
}

Value ramp(Node &n, Value x, double slope, double offset) {
  return n.min(n.max(n.add(n.mul(x, slope), offset), 0), 1);
}

Value hardSigmoid(Node &n, Value x) { return ramp(n, x, n.getFloat("alpha"), n.getFloat("beta")); }

Value hardSwish(Node &n, Value x) { return n.mul(x, ramp(n, x, 1.0 / 6, 0.5)); }

Value gelu(Node &n, Value x) {
  Value step;
  if (n.getChoice("approximate", {"none", "tanh"}) == "none") {
    step = n.make<math::ErfOp>(n.mul(x, llvm::numbers::inv_sqrt2));
  } else {
    Value cubic = n.add(x, n.mul(n.mul(n.mul(x, x), x), 0.044715));
    step = n.make<math::TanhOp>(n.mul(cubic, std::sqrt(2 / llvm::numbers::pi)));
  }
  Value twice = n.add(step, 1);
  return n.mul(n.mul(x, 0.5), twice);
}

constexpr Operator kOperators[] = {
    {"Celu", 12, activation<celu>},
    {"Elu", 6, activation<elu>},
    {"Gelu", 20, activation<gelu>},
    {"HardSigmoid", 6, activation<hardSigmoid>},
    {"HardSwish", 14, activation<hardSwish>},
    {"LeakyRelu", 6, activation<leakyRelu>},
    {"Mish", 18, activation<mish>},
    {"PRelu", 7, activation<prelu>},
    {"Relu", 6, activation<relu>},
    {"Selu", 6, activation<selu>},
    {"Sigmoid", 6, activation<sigmoid>},
    {"Softplus", 1, activation<softplus>},
    {"Softsign", 1, activation<softsign>},
};

} // namespace

ArrayRef<Operator> activationOperators() { return kOperators; }

} // namespace rx::import

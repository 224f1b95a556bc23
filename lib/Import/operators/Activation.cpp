#include "Activation.h"

#include "Operators.h"

namespace rx::import {

static Value whereNegative(Arithmetic &b, Value x, Value replacement) {
  return b.select(b.less(x, 0), replacement, x);
}

Value relu(Arithmetic &b, Value x) { return b.max(x, 0); }

Value sigmoid(Arithmetic &b, Value x) { return b.div(1, b.add(b.exp(b.neg(x)), 1)); }

/// log(1 + exp(x)), in a form that cannot overflow.
Value softplus(Arithmetic &b, Value x) {
  Value excess = b.make<math::Log1pOp>(b.exp(b.neg(b.abs(x))));
  return b.add(relu(b, x), excess);
}

Value softsign(Arithmetic &b, Value x) { return b.div(x, b.add(b.abs(x), 1)); }

Value leakyRelu(Arithmetic &b, Value x, double alpha) {
  return whereNegative(b, x, b.mul(x, alpha));
}

Value elu(Arithmetic &b, Value x, double alpha) {
  return whereNegative(b, x, b.mul(b.make<math::ExpM1Op>(x), alpha));
}

Value ramp(Arithmetic &b, Value x, double slope, double offset) {
  return b.min(b.max(b.add(b.mul(x, slope), offset), 0), 1);
}

namespace {

template <auto function>
Results activation(Node &n) {
  return function(n, n.input(0));
}

template <auto function>
Results withAlpha(Node &n) {
  return function(n, n.input(0), n.getFloat("alpha"));
}

/// tanh(log(1 + e)) is g / (g + 2), where g = e (e + 2). Past 20 that is 1, even in float64.
Value mish(Node &n, Value x) {
  Value e = n.exp(n.min(x, 20)), g = n.mul(e, n.add(e, 2));
  return n.mul(x, n.div(g, n.add(g, 2)));
}

Value prelu(Node &n, Value x) {
  Value slope = n.stretch(n.input(1), shapeOf(x));
  return n.isUnsigned() ? x : whereNegative(n, x, n.mul(x, slope));
}

Value selu(Node &n, Value x) { return n.mul(elu(n, x, n.getFloat("alpha")), n.getFloat("gamma")); }

Value celu(Node &n, Value x) {
  double alpha = n.getFloat("alpha");
  return whereNegative(n, x, n.mul(n.make<math::ExpM1Op>(n.div(x, alpha)), alpha));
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
    {"Elu", 6, withAlpha<elu>},
    {"Gelu", 20, activation<gelu>},
    {"HardSigmoid", 6, activation<hardSigmoid>},
    {"HardSwish", 14, activation<hardSwish>},
    {"LeakyRelu", 6, withAlpha<leakyRelu>},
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

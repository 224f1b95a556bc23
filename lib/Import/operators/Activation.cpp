#include "Activation.h"

#include "Operators.h"

namespace rx::import {

Value sigmoid(Arithmetic &b, Value x) { return b.div(1, b.add(b.exp(b.neg(x)), 1)); }

Value swish(Arithmetic &b, Value x, double alpha) {
  return b.mul(x, sigmoid(b, alpha == 1 ? x : b.mul(x, alpha)));
}

Value gelu(Arithmetic &b, Value x, bool isApproximate) {
  Value step;
  if (isApproximate) {
    Value cubic = b.add(x, b.mul(b.mul(b.mul(x, x), x), 0.044715));
    step = b.make<math::TanhOp>(b.mul(cubic, std::sqrt(2 / llvm::numbers::pi)));
  } else {
    step = b.make<math::ErfOp>(b.mul(x, llvm::numbers::inv_sqrt2));
  }
  Value twice = b.add(step, 1);
  return b.mul(b.mul(x, 0.5), twice);
}

namespace {

Value whereNegative(Arithmetic &b, Value x, Value replacement) {
  return b.select(b.less(x, 0), replacement, x);
}

Value relu(Arithmetic &b, Value x) { return b.max(x, 0); }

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

/// `slope * x + offset`, kept from 0 to 1.
Value ramp(Arithmetic &b, Value x, double slope, double offset) {
  return b.min(b.max(b.add(b.mul(x, slope), offset), 0), 1);
}

Value hardSwish(Arithmetic &b, Value x) { return b.mul(x, ramp(b, x, 1.0 / 6, 0.5)); }

Value selu(Arithmetic &b, Value x, double alpha, double gamma) {
  return b.mul(elu(b, x, alpha), gamma);
}

template <Value (*function)(Arithmetic &, Value)>
Value plain(Arithmetic &b, Value x, double, double) {
  return function(b, x);
}
template <Value (*function)(Arithmetic &, Value, double)>
Value ofAlpha(Arithmetic &b, Value x, double alpha, double) {
  return function(b, x, alpha);
}

Value tanh(Arithmetic &b, Value x) { return b.make<math::TanhOp>(x); }
Value affine(Arithmetic &b, Value x, double alpha, double beta) {
  return b.add(b.mul(x, alpha), beta);
}
Value scaledTanh(Arithmetic &b, Value x, double alpha, double beta) {
  return b.mul(tanh(b, b.mul(x, beta)), alpha);
}
Value thresholdedRelu(Arithmetic &b, Value x, double alpha) {
  return b.select(b.less(x, alpha), 0, x);
}
Value clip(Arithmetic &b, Value x, double least, double most) {
  return b.min(b.max(x, least), most);
}
Value scaledSoftplus(Arithmetic &b, Value x, double alpha, double beta) {
  return b.mul(softplus(b, b.mul(x, beta)), alpha);
}

constexpr Activation kActivations[] = {
    {"Affine", 1.0, 0.0, affine},
    {"Clip", -INFINITY, INFINITY, clip},
    {"Elu", 1.0, {}, ofAlpha<elu>},
    {"HardSigmoid", 0.2F, 0.5, ramp},
    {"HardSwish", {}, {}, plain<hardSwish>},
    {"LeakyRelu", 0.01F, {}, ofAlpha<leakyRelu>},
    {"ParametricSoftplus", 1.0, 1.0, scaledSoftplus},
    {"Relu", {}, {}, plain<relu>},
    {"ScaledTanh", 1.0, 1.0, scaledTanh},
    {"Selu", 1.67326319F, 1.05070102F, selu},
    {"Sigmoid", {}, {}, plain<sigmoid>},
    {"Softplus", {}, {}, plain<softplus>},
    {"Softsign", {}, {}, plain<softsign>},
    {"Tanh", {}, {}, plain<tanh>},
    {"ThresholdedRelu", 1.0, {}, ofAlpha<thresholdedRelu>},
};

template <auto function>
Results activation(Node &n) {
  return function(n, n.input(0));
}

template <auto function>
Results withAlpha(Node &n) {
  return function(n, n.input(0), n.getFloat("alpha"));
}

Value mish(Node &n, Value x) { return n.mul(x, tanh(n, softplus(n, x))); }

Value prelu(Node &n, Value x) {
  Value slope = n.stretch(n.input(1), shapeOf(x));
  return n.isUnsigned() ? x : whereNegative(n, x, n.mul(x, slope));
}

Value celu(Node &n, Value x) {
  double alpha = n.getFloat("alpha");
  return whereNegative(n, x, n.mul(n.make<math::ExpM1Op>(n.div(x, alpha)), alpha));
}

Value hardSigmoid(Node &n, Value x) { return ramp(n, x, n.getFloat("alpha"), n.getFloat("beta")); }

Results standardGelu(Node &n) {
  return gelu(n, n.input(0), n.getChoice("approximate", {"none", "tanh"}) == "tanh");
}

template <bool isApproximate>
Results biasedGelu(Node &n) {
  return gelu(n, addRowBias(n, n.input(0), 1), isApproximate);
}

Results biasAdd(Node &n) {
  Value x = addRowBias(n, n.input(0), 1);
  return n.add(x, n.stretch(n.input(2), shapeOf(x)));
}

constexpr Operator kOperators[] = {
    {"Celu", 12, activation<celu>},
    {"Elu", 6, withAlpha<elu>},
    {"Gelu", 20, standardGelu},
    {"HardSigmoid", 6, activation<hardSigmoid>},
    {"HardSwish", 14, activation<hardSwish>},
    {"LeakyRelu", 6, withAlpha<leakyRelu>},
    {"Mish", 18, activation<mish>},
    {"PRelu", 7, activation<prelu>},
    {"Relu", 6, activation<relu>},
    {"Selu", 6,
     [](Node &n) -> Results {
       return selu(n, n.input(0), n.getFloat("alpha"), n.getFloat("gamma"));
     }},
    {"Sigmoid", 6, activation<sigmoid>},
    {"Softplus", 1, activation<softplus>},
    {"Softsign", 1, activation<softsign>},
    {"com.microsoft.BiasAdd", 1, biasAdd, {"X:F bias:F skip:F", "Y:F"}},
    {"com.microsoft.BiasGelu", 1, biasedGelu<false>, {"A:F B:F", "C:F"}},
    {"com.microsoft.FastGelu", 1, biasedGelu<true>, {"X:F bias:F?", "Y:F"}},
    {"com.microsoft.Gelu", 1, biasedGelu<false>, {"X:F", "Y:F"}},
    {"com.microsoft.QuickGelu", 1, withAlpha<swish>, {"X:F", "Y:F", "alpha:float=1.702"}},
};

} // namespace

const Activation &findActivation(StringRef name) {
  const Activation *found = llvm::find_if(
      kActivations, [&](const Activation &known) { return name.equals_insensitive(known.name); });
  require(found != std::end(kActivations), "activation '{0}' is not one that ONNX defines", name);
  return *found;
}

Value fusedActivation(Node &n, Value x, ArrayRef<double> parameters) {
  const onnx::AttributeProto *name = n.find("activation");
  if (!name || name->s().empty())
    return x;
  const Activation &activation = findActivation(name->s());
  return activation.apply(n, x, parameters.empty() ? activation.alpha.value_or(0) : parameters[0],
                          parameters.size() < 2 ? activation.beta.value_or(0) : parameters[1]);
}

Value addRowBias(Node &n, Value x, size_t input) {
  if (!n.has(input))
    return x;
  requireShapeOf(n.input(input), shapeOf(x).take_back(), "bias");
  return n.add(x, n.input(input));
}

ArrayRef<Operator> activationOperators() { return kOperators; }

} // namespace rx::import

#include "Draws.h"
#include "Operators.h"
#include "sizes/TrueSizes.h"

#include <numbers>

namespace rx::import {
namespace {

/// The leading `count` of each element's random bits, as a fraction. Each `draw` gives other bits.
Value fraction(Node &n, ArrayRef<int64_t> shape, Type element, int count, int draw = 0) {
  auto place = n.draws.within(draw);
  uint64_t seed = n.find("seed") ? std::bit_cast<uint64_t>(n.getFloat("seed")) : 0;
  Value kept = n.binary<arith::ShRUIOp>(n.draws.bits(n, shape, seed), 64 - count);
  return n.mul(n.convert(kept, element), std::ldexp(1, -count));
}

int precisionOf(Type element) {
  return static_cast<int>(cast<FloatType>(element).getFPMantissaWidth());
}

/// Evenly spaced from 0 up to 1, which it never is.
Value evenFraction(Node &n, ArrayRef<int64_t> shape, Type element, int draw = 0) {
  return fraction(n, shape, element, precisionOf(element), draw);
}

/// Strictly between 0 and 1, and finer near 0, so that rare events keep their rates.
Value fineFraction(Node &n, ArrayRef<int64_t> shape, Type element) {
  return n.min(n.max(fraction(n, shape, element, 63), 0x1p-64),
               1 - std::ldexp(1, -precisionOf(element)));
}

/// By Box and Muller's transform.
Value normal(Node &n, ArrayRef<int64_t> shape, FloatType, Type computed) {
  Value radius = n.sqrt(n.mul(n.log(fineFraction(n, shape, computed)), -2));
  Value angle = n.mul(evenFraction(n, shape, computed, /*draw=*/1), 2 * std::numbers::pi);
  return n.add(n.mul(n.mul(radius, n.make<math::CosOp>(angle)), n.getFloat("scale")),
               n.getFloat("mean"));
}

Value uniform(Node &n, ArrayRef<int64_t> shape, FloatType stored, Type computed) {
  double low = n.getFloat("low"), high = n.getFloat("high");
  require(low <= high && high - low <= std::numeric_limits<float>::max(),
          "low {0} and high {1} must be in order, and a finite distance apart", low, high);
  auto roundUp = [&](double bound) {
    APFloat rounded(bound);
    bool isInexact = false;
    rounded.convert(stored.getFloatSemantics(), APFloat::rmTowardPositive, &isInexact);
    return rounded;
  };
  // Rounding must not reach `high`, or pass `low`.
  APFloat greatest = roundUp(high);
  greatest.next(/*nextDown=*/true);
  Value x = n.add(n.mul(evenFraction(n, shape, computed), high - low), low);
  return n.max(n.min(x, greatest.convertToDouble()), roundUp(low).convertToDouble());
}

DataType resultTypeOf(Node &n) { return n.find("dtype") ? n.getType("dtype") : n.typeOfInput(0); }

template <auto kDistribution>
Results floats(Node &n) {
  Sizes sizes = n.has(0) ? n.sizes.of(n.input(0)) : llvm::to_vector_of<Size, 6>(n.getInts("shape"));
  Shape shape = extentsOf(sizes);
  requireShape(shape);
  DataType type = resultTypeOf(n);
  auto stored = dyn_cast<FloatType>(storedTypeOf(n.getContext(), type));
  require(bool(stored), "its result must be a float of 16 bits or more, not {0}; set dtype",
          nameOf(type));
  Type computed = stored.isF64() ? stored : n.getF32Type();
  Value x = kDistribution(n, shape, stored, computed);
  return n.sizes.give(n, n.castTo({x, dataTypeOf(computed, /*isUnsigned=*/false)}, type), sizes);
}

Results bernoulli(Node &n) {
  Value chance = n.input(0);
  Value happens = n.less(fineFraction(n, shapeOf(chance), elementOf(chance)), chance);
  return n.sizes.give(n, n.castTo({happens, onnx::TensorProto::BOOL}, resultTypeOf(n)),
                      n.sizes.of(chance));
}

/// Each class waits for an exponential time, at a rate of exp(logit), and the first one wins.
Results multinomial(Node &n) {
  Value logits = n.input(0);
  require(rankOf(logits) == 2 && shapeOf(logits)[1] > 0,
          "shape {0} must be a matrix with at least one class", describe(shapeOf(logits)));
  DataType type = resultTypeOf(n);
  require(type == onnx::TensorProto::INT32 || type == onnx::TensorProto::INT64,
          "dtype must be int32 or int64, not {0}", nameOf(type));
  Shape shape{shapeOf(logits)[0], n.getInt("sample_size"), shapeOf(logits)[1]};
  requireShape(shape);
  Sizes sizes{n.sizes.of(logits)[0], shape[1]};
  logits = n.sizes.mask(n, logits, identityOf(Combiner::Max, elementOf(logits)));
  // Beside a large logit, the noise would round away.
  logits = n.sub(logits, n.unreduce(n.reduce(Combiner::Max, logits, 1), shapeOf(logits), 1));
  Value wait = n.neg(n.make<math::Log1pOp>(n.neg(fineFraction(n, shape, elementOf(logits)))));
  Value score = n.sub(n.broadcast(logits, shape, {0, 2}), n.log(wait));
  Value winner = n.locate(score, n.reduce(Combiner::Max, score, 2), n.positions(shape, 2), 2);
  return n.sizes.give(n, n.castTo({winner, onnx::TensorProto::INT64}, type), sizes);
}

constexpr Operator kOperators[] = {
    {"Bernoulli", 15, bernoulli},          {"Multinomial", 7, multinomial},
    {"RandomNormal", 1, floats<normal>},   {"RandomNormalLike", 1, floats<normal>},
    {"RandomUniform", 1, floats<uniform>}, {"RandomUniformLike", 1, floats<uniform>},
};

} // namespace

ArrayRef<Operator> randomOperators() { return kOperators; }

} // namespace rx::import

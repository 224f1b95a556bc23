#include "Interpolation.h"

namespace rx::import {

/// Keys' cubic convolution kernel, with a = -0.75, at distances up to 2.
static Value cubicWeights(Arithmetic &b, Value distance) {
  Value square = b.mul(distance, distance), beyond = b.sub(2, distance);
  Value near = b.add(b.mul(b.sub(b.mul(distance, 1.25), 2.25), square), 1);
  Value far = b.mul(b.mul(b.sub(1, distance), 0.75), b.mul(beyond, beyond));
  return b.select(b.less(distance, 1), near, far);
}

Taps tapsAround(Arithmetic &b, Value at, int64_t extent, Filter filter, Border border) {
  int64_t mostExact = elementOf(at).isF32() ? 1 << 22 : kMaxElements;
  require(extent > 0 && extent <= mostExact,
          "an axis to sample must have 1 to {0} elements, not {1}", mostExact, extent);
  int64_t count = filter == Filter::Nearest ? 1 : filter == Filter::Linear ? 2 : 4;
  Shape shape{shapeOf(at)[0], count, shapeOf(at)[1]};
  auto last = static_cast<double>(extent - 1);
  // No tap is inside from further away, and an infinity would make the weights NaN.
  at = b.broadcast(b.min(b.max(at, -4), last + 4), shape, {0, 2});
  Value whole, weights;
  if (filter == Filter::Nearest) {
    whole = b.make<math::RoundEvenOp>(at);
  } else {
    Value steps = b.sub(b.convert(b.positions(shape, 1), elementOf(at)), count == 4);
    whole = b.add(b.make<math::FloorOp>(at), steps);
    Value distance = b.abs(b.sub(at, whole));
    weights = filter == Filter::Linear ? b.sub(1, distance) : cubicWeights(b, distance);
  }
  if (border)
    whole = border(whole);
  Value isInside = b.both(b.less(-1, whole), b.less(whole, last + 1));
  return {b.convert(b.select(isInside, whole, -1), b.getI32Type()), weights, extent};
}

Taps combine(Arithmetic &b, const Taps &outer, const Taps &inner) {
  Shape shape(shapeOf(outer.indices));
  int64_t count = shapeOf(inner.indices)[1];
  shape[1] *= count;
  requireSize(shape);
  requireSize({outer.extent, inner.extent});
  int64_t extent = outer.extent * inner.extent;
  auto ofOuter = [&](Value x) { return b.viewAxis(x, 1, shape[1], b.dim(1).floorDiv(count)); };
  auto ofInner = [&](Value x) { return b.viewAxis(x, 1, shape[1], b.dim(1) % count); };
  Type index = b.getIntegerType(llvm::isInt<32>(extent) ? 32 : 64);
  Value major = ofOuter(b.convert(outer.indices, index));
  Value minor = ofInner(b.convert(inner.indices, index));
  Value flat = b.add(b.mul(major, static_cast<double>(inner.extent)), minor);
  Value weights = inner.weights ? ofInner(inner.weights) : Value();
  if (outer.weights)
    weights = weights ? b.mul(ofOuter(outer.weights), weights) : ofOuter(outer.weights);
  return {b.select(b.less(b.min(major, minor), 0), -1, flat), weights, extent};
}

Value weighTaps(Arithmetic &b, Value x, const Taps &taps) {
  Shape shape(shapeOf(taps.indices));
  shape.insert(shape.begin() + 1, shapeOf(x)[1]);
  requireSize(shape);
  Value indices = b.unreduce(taps.indices, shape, 1);
  Value picked = b.gather(x, {b.dim(0), b.dim(1), b.dim(4)}, taps.extent, indices);
  picked = b.select(b.less(indices, 0), 0, picked);
  if (!taps.weights)
    return picked;
  return b.mul(picked, b.unreduce(b.convert(taps.weights, elementOf(x)), shape, 1));
}

Type blendedTypeOf(Value x) {
  Builder b(x.getContext());
  if (isFloat(x))
    return elementOf(x);
  return bytesOf(elementOf(x)) <= 2 ? b.getF32Type() : b.getF64Type();
}

} // namespace rx::import

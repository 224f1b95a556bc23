#include "Interpolation.h"

namespace rx::import {

Value cubicWeights(Arithmetic &b, Value distance, double a) {
  Value square = b.mul(distance, distance), beyond = b.sub(2, distance);
  Value near = b.add(b.mul(b.sub(b.mul(distance, a + 2), a + 3), square), 1);
  Value far = b.mul(b.mul(b.sub(1, distance), -a), b.mul(beyond, beyond));
  return b.select(b.less(distance, 1), near, far);
}

Taps tapsAround(Arithmetic &b, ArrayRef<SampledAxis> axes, Filter filter) {
  constexpr size_t kMaxAxes = 6;
  require(axes.size() <= kMaxAxes, "at most {0} spatial axes are supported", kMaxAxes);
  int64_t width = filter == Filter::Nearest ? 1 : filter == Filter::Linear ? 2 : 4;
  Shape widths(axes.size(), width);
  Shape shape{shapeOf(axes[0].at)[0], countOf(widths), shapeOf(axes[0].at)[1]};
  Shape extents = llvm::map_to_vector<6>(axes, std::mem_fn(&SampledAxis::extent));
  requireSize(shape);
  requireSize(extents);
  Type index = b.getIntegerType(llvm::isInt<32>(countOf(extents)) ? 32 : 64);
  Value offsets = b.splat(shape, b.getZeroAttr(index)), weights;
  for (auto [axis, tap] : llvm::zip_equal(axes, delinearize(b.dim(1), widths))) {
    Type element = elementOf(axis.at);
    int64_t mostExact = element.isF32() ? 1 << 23 : kMaxElements;
    require(axis.extent > 0 && axis.extent <= mostExact,
            "an axis to sample must have 1 to {0} elements, not {1}", mostExact, axis.extent);
    auto extent = static_cast<double>(axis.extent);
    // No tap is inside from further away, and an infinity would make the weights NaN.
    Value at = b.min(b.max(b.broadcast(axis.at, shape, {0, 2}), -4), extent + 3), whole;
    if (filter == Filter::Nearest) {
      whole = b.make<math::RoundEvenOp>(at);
    } else {
      Value steps = b.convert(b.view(b.positions(width, 0), shape, tap), element);
      whole = b.add(b.make<math::FloorOp>(at), filter == Filter::Cubic ? b.sub(steps, 1) : steps);
      Value distance = b.abs(b.sub(at, whole));
      Value weight =
          filter == Filter::Cubic ? cubicWeights(b, distance, -0.75) : b.sub(1, distance);
      weights = weights ? b.mul(weights, weight) : weight;
    }
    if (axis.border)
      whole = axis.border(whole);
    Value isInside = b.both(b.less(-1, whole), b.less(whole, extent));
    Value inner = b.convert(b.select(isInside, whole, 0), index);
    offsets =
        b.select(b.both(isInside, b.less(-1, offsets)), b.add(b.mul(offsets, extent), inner), -1);
  }
  return {offsets, weights, countOf(extents)};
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

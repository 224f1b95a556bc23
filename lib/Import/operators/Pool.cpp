#include "Window.h"

namespace rx::import {
namespace {

/// The windows of a pool, whose axes follow all those of its result.
struct Pool {
  explicit Pool(Node &n) : n(n), x(n.inputOfRank(0, 3)) {
    slides = planSlides(n, readSizes(n, "kernel_shape", rankOf(x) - 2, 1));
    axes = axisRange(rankOf(x), rankOf(x) + std::ssize(slides));
  }

  Value windows(Value source, TypedAttr fill = {}) const {
    return viewWindows(n, source, Shape(shapeOf(x).take_front(2)), n.dims(2), slides, fill);
  }

  Node &n;
  Value x;
  SmallVector<Slide> slides;
  Shape axes;
};

/// Each element's offset in `x`. The spatial axes are column-major if `storage_order` says so.
Value storageOffsets(Node &n, Value x) {
  Shape shape(shapeOf(x));
  Indices at = n.dims(rankOf(x));
  if (n.getInt("storage_order")) {
    std::reverse(shape.begin() + 2, shape.end());
    std::reverse(at.begin() + 2, at.end());
  }
  return n.view(n.positions(countOf(x), 0), shapeOf(x), linearize(n.getContext(), at, shape));
}

Results maxPool(Node &n) {
  Pool pool(n);
  Type element = elementOf(pool.x);
  Value windows = pool.windows(pool.x, n.isUnsigned() ? n.getZeroAttr(element)
                                                      : identityOf(Combiner::Max, element));
  Value best = n.extreme(Combiner::Max, windows, pool.axes, n.isUnsigned());
  if (!n.wants(1))
    return best;
  Value offsets =
      pool.windows(storageOffsets(n, pool.x), identityOf(Combiner::Min, n.getI64Type()));
  return {best, n.locate(windows, best, offsets, pool.axes)};
}

/// How many elements of each window count toward its average.
Operand windowSizes(Node &n, SmallVector<Slide> slides, Type element) {
  Shape counted;
  double whole = 1;
  bool overhangs = false;
  for (Slide &s : slides) {
    if (n.getInt("count_include_pad"))
      s.input += std::exchange(s.padBefore, 0) + s.padAfter;
    counted.push_back(s.input);
    whole *= static_cast<double>(s.kernel);
    overhangs |= s.padBefore > 0 || (s.output - 1) * s.stride + s.span() > s.input;
  }
  if (!overhangs)
    return whole;
  Value ones = n.splat(counted, n.scalar(element, 1));
  return n.sum(viewWindows(n, ones, {}, {}, slides),
               axisRange(std::ssize(slides), 2 * std::ssize(slides)));
}

Results averagePool(Node &n) {
  Pool pool(n);
  Value total = n.sum(pool.windows(pool.x), pool.axes);
  return n.div(total, windowSizes(n, pool.slides, elementOf(total)));
}

Value lpNorm(Node &n, Value x, function_ref<Value(Value)> sum) {
  auto p = static_cast<double>(n.getInt("p"));
  require(p > 0, "p must be positive");
  if (p == 2)
    return n.sqrt(sum(n.mul(x, x)));
  return n.binary<math::PowFOp>(sum(n.binary<math::PowFOp>(n.abs(x), p)), 1 / p);
}

Results lpPool(Node &n) {
  Pool pool(n);
  return lpNorm(n, pool.x, [&](Value powers) { return n.sum(pool.windows(powers), pool.axes); });
}

Value globalPool(Node &n, function_ref<Value(Value, ArrayRef<int64_t>)> reduce) {
  Value x = n.inputOfRank(0, 2);
  Shape axes = axisRange(2, rankOf(x)), shape(shapeOf(x).take_front(2));
  shape.resize(rankOf(x), 1);
  return n.unreduce(reduce(x, axes), shape, axes);
}

Results globalAveragePool(Node &n) {
  return globalPool(n, [&](Value x, ArrayRef<int64_t> axes) { return n.mean(x, axes); });
}

Results globalMaxPool(Node &n) {
  return globalPool(
      n, [&](Value x, ArrayRef<int64_t> axes) { return n.reduce(Combiner::Max, x, axes); });
}

Results globalLpPool(Node &n) {
  return globalPool(n, [&](Value x, ArrayRef<int64_t> axes) {
    return lpNorm(n, x, [&](Value powers) { return n.sum(powers, axes); });
  });
}

constexpr Operator kOperators[] = {
    {"AveragePool", 1, averagePool},
    {"GlobalAveragePool", 1, globalAveragePool},
    {"GlobalLpPool", 2, globalLpPool},
    {"GlobalMaxPool", 1, globalMaxPool},
    {"LpPool", 2, lpPool},
    {"MaxPool", 1, maxPool},
};

} // namespace

ArrayRef<Operator> poolOperators() { return kOperators; }

} // namespace rx::import

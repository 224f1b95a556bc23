#include "Indexing.h"
#include "Window.h"
#include "sizes/CarrySizes.h"

namespace rx::import {
namespace {

/// The windows of a pool, whose axes follow all those of its result.
struct Pool {
  explicit Pool(Node &n) : n(n), x(n.inputOfRank(0, 3)) {
    slides = planSlides(n, x, readSizes(n, "kernel_shape", rankOf(x) - 2, 1));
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
    if (n.getInt("count_include_pad") && s.trueInput && readAutoPad(n).starts_with("SAME")) {
      s.input = (s.output - 1) * s.stride + s.span();
      s.padBefore = 0;
      s.truePadBefore = Value();
      s.overruns = false;
    } else if (n.getInt("count_include_pad")) {
      int64_t pads = std::exchange(s.padBefore, 0) + s.padAfter;
      s.input += pads;
      if (s.trueInput)
        s.trueInput = n.add(s.trueInput, static_cast<double>(pads));
      s.overruns &= n.getInt("ceil_mode") != 0;
    }
    counted.push_back(s.input);
    whole *= static_cast<double>(s.kernel);
    overhangs |= s.overruns || s.padBefore > 0 || (s.output - 1) * s.stride + s.span() > s.input;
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

Results maxUnpool(Node &n) {
  Value x = n.inputOfRank(0, 3);
  requireShapeOf(n.input(1), shapeOf(x), "indices");
  Shape shape(shapeOf(x).take_front(2)), kernel = readSizes(n, "kernel_shape", rankOf(x) - 2, 1);
  for (const Slide &s : readSlides(n, shapeOf(x).drop_front(2), kernel))
    shape.push_back((s.input - 1) * s.stride + s.kernel - s.padBefore - s.padAfter);
  requireShape(shape);
  require(!n.has(2) || n.knownInts(2) == shape,
          "output_shape must be {0}: for any other, ONNX and ONNX Runtime read the indices "
          "differently; use ScatterElements on the flattened tensor",
          describe(shape));
  Value y = n.splat({countOf(shape), 1}, n.getZeroAttr(elementOf(x)));
  if (countOf(x) > 0)
    y = scatterRows(n, y, n.reshape(n.input(1), countOf(x)), n.reshape(x, {countOf(x), 1}));
  return n.reshape(y, shape);
}

/// Each pixel sums the taps that lie on it, so nothing is scattered.
Results columnsToImage(Node &n) {
  Value x = n.inputOfRank(0, 3);
  Shape image = n.knownInts(1), block = n.knownInts(2);
  requireShape(image);
  requireSizes(block, "block_shape", image.size(), 1);
  requireShape(block);
  SmallVector<Slide> slides = planSlides(n, image, block);
  Shape windows = llvm::map_to_vector<6>(slides, std::mem_fn(&Slide::output));
  requireSize(windows);
  Shape shape{shapeOf(x)[0], shapeOf(x)[1] / countOf(block)};
  requireShapeOf(x, {shape[0], shape[1] * countOf(block), countOf(windows)}, "the input");
  shape.append(image);
  int64_t rank = std::ssize(shape);
  Indices taps, starts, guard;
  for (auto [axis, s] : llvm::zip(llvm::seq<int64_t>(2, rank), slides)) {
    AffineExpr position = n.dim(axis) + s.padBefore;
    taps.push_back(s.firstTapAt(position) + n.dim(std::ssize(shape)) * s.period());
    starts.push_back((position - taps.back() * s.dilation).floorDiv(s.stride));
    shape.push_back(llvm::divideCeilSigned(s.kernel, s.period()));
    guard.append({-(position % s.pitch()), s.kernel - 1 - taps.back(), starts.back(),
                  s.output - 1 - starts.back()});
  }
  AffineExpr row = n.dim(1) * countOf(block) + linearize(n.getContext(), taps, block);
  Value terms =
      n.view(x, shape, {n.dim(0), row, linearize(n.getContext(), starts, windows)}, guard);
  Shape axes = axisRange(rank, std::ssize(shape));
  return elementOf(x).isInteger(1) ? n.extreme(Combiner::Max, terms, axes) : n.sum(terms, axes);
}

Value globalPool(Node &n, function_ref<Value(Value, ArrayRef<int64_t>)> reduce) {
  Value x = n.inputOfRank(0, 2);
  Shape axes = axisRange(2, rankOf(x)), shape(shapeOf(x).take_front(2));
  shape.resize(rankOf(x), 1);
  return n.unreduce(reduce(x, axes), shape, axes);
}

Results globalAveragePool(Node &n) {
  return globalPool(n, [&](Value x, ArrayRef<int64_t> axes) { return meanOf(n, x, axes); });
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
    {"Col2Im", 18, columnsToImage},
    {"GlobalAveragePool", 1, globalAveragePool},
    {"GlobalLpPool", 2, globalLpPool},
    {"GlobalMaxPool", 1, globalMaxPool},
    {"LpPool", 2, lpPool},
    {"MaxPool", 1, maxPool},
    {"MaxUnpool", 9, maxUnpool},
};

} // namespace

ArrayRef<Operator> poolOperators() { return kOperators; }

} // namespace rx::import

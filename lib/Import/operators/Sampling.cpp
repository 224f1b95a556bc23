#include "Convolution.h"
#include "Interpolation.h"

namespace rx::import {
namespace {

/// Mirrors `x` at `low` and `high` until it lies between them.
Value reflect(Node &n, Value x, double low, double high) {
  if (low == high)
    return n.splatLike(x, low);
  double period = 2 * (high - low);
  Value distance = n.abs(n.sub(x, low));
  Value rest = n.binary<arith::RemFOp>(distance, period);
  return n.add(n.min(rest, n.sub(period, rest)), low);
}

Filter readFilter(Node &n) {
  StringRef mode = n.getChoice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  if (mode == "nearest")
    return Filter::Nearest;
  return mode.ends_with("linear") ? Filter::Linear : Filter::Cubic;
}

/// `at` runs from -1 to 1 across the axis.
SampledAxis gridAxis(Node &n, Value at, int64_t extent) {
  auto last = static_cast<double>(extent - 1);
  double margin = n.getInt("align_corners") ? 0 : 0.5;
  at = n.sub(n.mul(n.add(at, 1), last / 2 + margin), margin);
  StringRef padding = n.getChoice("padding_mode", {"zeros", "border", "reflection"});
  if (padding == "zeros")
    return {at, extent};
  auto clamp = [&n, last](Value x) { return n.min(n.max(x, 0), last); };
  auto mirror = [&n, last, margin](Value x) { return reflect(n, x, -margin, last + margin); };
  if (padding == "border")
    return {at, extent, clamp};
  // Only a cubic filter reaches far enough past the edge for a mirror to differ from a clamp.
  if (readFilter(n) == Filter::Cubic)
    return {mirror(at), extent, mirror};
  return {mirror(at), extent, clamp};
}

Results gridSample(Node &n) {
  Value x = n.inputOfRank(0, 3), grid = n.input(1);
  ArrayRef<int64_t> image = shapeOf(x).drop_front(2);
  int64_t batch = shapeOf(x)[0], channels = shapeOf(x)[1], count = std::ssize(image);
  require(rankOf(grid) == rankOf(x) && shapeOf(grid)[0] == batch && shapeOf(grid).back() == count,
          "grid {0} does not fit input {1}", describe(shapeOf(grid)), describe(shapeOf(x)));
  ArrayRef<int64_t> sampled = shapeOf(grid).slice(1, count);
  int64_t points = countOf(sampled);
  grid = n.reshape(grid, {batch, points, count});
  SmallVector<SampledAxis> axes;
  for (int64_t axis : llvm::seq(count)) {
    // A point of the grid lists its innermost axis first.
    AffineExpr part = n.getAffineConstantExpr(count - 1 - axis);
    axes.push_back(
        gridAxis(n, n.view(grid, {batch, points}, {n.dim(0), n.dim(1), part}), image[axis]));
  }
  Taps taps = tapsAround(n, axes, readFilter(n));

  Shape shape{batch, channels};
  llvm::append_range(shape, sampled);
  x = n.reshape(x, {batch, channels, taps.extent});
  if (!taps.weights)
    return n.reshape(weighTaps(n, x, taps), shape);
  Value y = n.sum(weighTaps(n, n.convert(x, blendedTypeOf(x), n.isUnsigned()), taps), 2);
  return n.reshape(n.convert(y, elementOf(x), false, n.isUnsigned()), shape);
}

/// The windows of a deformable convolution, as [batch, channel, kernel element, output position].
Value deformedWindows(Node &n, ArrayRef<Slide> slides, ArrayRef<int64_t> kernel,
                      ArrayRef<int64_t> outputs) {
  Value x = n.input(0);
  int64_t batch = shapeOf(x)[0], channels = shapeOf(x)[1], groups = n.getInt("offset_group");
  require(groups > 0 && groups <= channels && channels % groups == 0,
          "{0} channels do not make {1} offset groups", channels, groups);
  Shape all{batch, groups, countOf(kernel), std::ssize(slides)};
  llvm::append_range(all, outputs);
  requireSize(all);
  int64_t rows = batch * groups, area = countOf(outputs), points = countOf(kernel) * area;
  auto perElement = [&](size_t input, StringRef name, int64_t parts) {
    Shape shape{batch, groups * countOf(kernel) * parts};
    llvm::append_range(shape, outputs);
    requireShapeOf(n.input(input), shape, name);
    return n.reshape(n.input(input), {rows, countOf(kernel), parts, area});
  };
  AffineExpr element = n.dim(1).floorDiv(area), output = n.dim(1) % area;
  Value offsets = perElement(2, "offset", std::ssize(slides));
  SmallVector<SampledAxis> axes;
  for (int64_t axis : llvm::seq(std::ssize(slides))) {
    const Slide &s = slides[axis];
    AffineExpr padded = delinearize(output, outputs)[axis] * s.stride +
                        delinearize(element, kernel)[axis] * s.dilation;
    Value regular =
        n.view(n.positions((s.output - 1) * s.stride + s.span(), 0), {rows, points}, padded);
    regular = n.convert(n.sub(regular, static_cast<double>(s.padBefore)), elementOf(x));
    Value offset =
        n.view(offsets, {rows, points}, {n.dim(0), element, n.getAffineConstantExpr(axis), output});
    axes.push_back({n.add(regular, offset), s.input});
  }
  Taps taps = tapsAround(n, axes, Filter::Linear);
  if (n.has(4))
    taps.weights = n.mul(taps.weights, n.reshape(perElement(4, "mask", 1), {rows, 1, points}));
  Value windows =
      n.sum(weighTaps(n, n.reshape(x, {rows, channels / groups, taps.extent}), taps), 2);
  return n.reshape(windows, {batch, channels, countOf(kernel), area});
}

Results deformConv(Node &n) {
  Convolution conv(n, n.input(0), n.input(1), /*isTransposed=*/false);
  SmallVector<Slide> slides = planSlides(n, conv.image, conv.kernel);
  Shape outputs = llvm::map_to_vector<6>(slides, std::mem_fn(&Slide::output));
  Value windows = deformedWindows(n, slides, conv.kernel, outputs);
  int64_t depth = conv.channels * countOf(conv.kernel);
  windows = n.reshape(windows, {conv.batch, conv.groups, depth, countOf(outputs)});
  Value weights = n.reshape(conv.w, {conv.groups, conv.filters, depth});
  Value y = n.contract(windows, {0, 1, 4, 3}, weights, {1, 2, 4}, 4);
  Indices at = n.dims(rankOf(conv.x));
  y = conv.ungroup(n, y, slides, linearize(n.getContext(), ArrayRef(at).drop_front(2), outputs));
  return addChannelBias(n, y, 3);
}

constexpr Operator kOperators[] = {
    {"DeformConv", 19, deformConv},
    {"GridSample", 16, gridSample},
};

} // namespace

ArrayRef<Operator> samplingOperators() { return kOperators; }

} // namespace rx::import

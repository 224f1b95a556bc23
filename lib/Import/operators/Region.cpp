// Pools over regions of interest, whose corners are known only at run time.
#include "Indexing.h"
#include "Interpolation.h"
#include "Window.h"

namespace rx::import {
namespace {

/// Column `index` of the regions.
Value column(Node &n, int64_t index) {
  return n.take(n.input(1), 1, n.splat({}, n.getI64IntegerAttr(index)));
}

int64_t countRegions(Node &n, int64_t columns) {
  Value x = n.input(0), regions = n.input(1);
  require(rankOf(x) == 4 && countOf(shapeOf(x).drop_front(2)) > 0,
          "shape {0} must have rank 4, and at least one pixel", describe(shapeOf(x)));
  require(rankOf(regions) == 2 && shapeOf(regions)[1] == columns,
          "rois have shape {0}, but must be rows of {1}", describe(shapeOf(regions)), columns);
  return shapeOf(regions)[0];
}

/// Reduces the last axis of a tensor that is [region, channel, other, bin, pixel].
using PoolAxis = function_ref<Value(Value, int64_t axis)>;

/// Pools the whole image of each region along its width and then its height, as a bin may span any
/// part of it.
Value poolWholeImages(Node &n, Value images, ArrayRef<int64_t> bins, PoolAxis pool) {
  Value x = n.input(0);
  ArrayRef<int64_t> in = shapeOf(x);
  Shape shape{countOf(images), in[1], in[2], bins[1], in[3]};
  requireSize(shape);
  Value rows = n.gather(x, {n.dim(5), n.dim(1), n.dim(2), n.dim(4)}, in[0],
                        n.broadcast(checkedIndices(n, images, in[0]), shape, 0));
  shape = {shape[0], in[1], bins[1], bins[0], in[2]};
  requireSize(shape);
  Value columns = n.broadcast(pool(rows, 1), shape, {0, 1, 4, 2});
  return n.transpose(pool(columns, 0), {0, 1, 3, 2});
}

/// Repeats a table over [region, bin, pixel] to the shape of what a `PoolAxis` reduces.
Value spread(Node &n, Value table, Value like) {
  return n.broadcast(table, shapeOf(like), {0, 3, 4});
}

/// The maximum of the `terms` that are `inside`, and of 0 in the bins that have one.
Value maxInside(Node &n, Value terms, Value inside, Value hasZero) {
  Value best = n.reduce(Combiner::Max, n.select(spread(n, inside, terms), terms, -INFINITY), 4);
  return n.select(n.broadcast(hasZero, shapeOf(best), {0, 3}), n.max(best, 0), best);
}

/// Halves round away from zero.
Value roundAway(Node &n, Value x) {
  Value whole = n.make<math::TruncOp>(x);
  return n.add(whole, n.make<math::TruncOp>(n.mul(n.sub(x, whole), 2)));
}

Results maxRoiPool(Node &n) {
  int64_t regions = countRegions(n, 5);
  Shape bins = readSizes(n, "pooled_shape", 2, 1);
  Value images = n.convert(column(n, 0), n.getI64Type());
  return poolWholeImages(n, images, bins, [&](Value pixels, int64_t axis) {
    Shape shape{regions, bins[axis], shapeOf(pixels).back()};
    auto corner = [&](int64_t index) {
      Value scaled = n.mul(column(n, index - axis), n.getFloat("spatial_scale"));
      return n.broadcast(n.convert(roundAway(n, scaled), n.getF64Type()), shape, 0);
    };
    auto along = [&](int64_t at) { return n.convert(n.positions(shape, at), n.getF64Type()); };
    // Which pixels a bin has depends on these roundings, which every implementation makes.
    auto rounded = [&](Value x) { return n.convert(n.convert(x, n.getF32Type()), n.getF64Type()); };
    Value start = corner(2), length = n.max(n.add(n.sub(corner(4), start), 1), 1);
    Value size = rounded(n.div(length, static_cast<double>(bins[axis])));
    Value pixel = n.sub(along(2), start), from = rounded(n.mul(along(1), size));
    Value to = rounded(n.mul(n.add(along(1), 1), size));
    Value inside = n.less(from, n.add(pixel, 1));
    inside = n.both(inside, n.less(pixel, to));
    Value isEmpty = n.equal(n.extreme(Combiner::Max, inside, 2), 0);
    return maxInside(n, pixels, inside, isEmpty);
  });
}

/// Where RoiAlign samples the bins along one axis. Its values are [region, 1].
struct AlignedAxis {
  AlignedAxis(Node &n, int64_t axis, int64_t bins)
      : n(n), extent(shapeOf(n.input(0))[2 + axis]), bins(bins) {
    bool isHalfPixel = n.getChoice("coordinate_transformation_mode",
                                   {"output_half_pixel", "half_pixel"}) == "half_pixel";
    auto corner = [&](int64_t index) {
      Value scaled = n.mul(column(n, index - axis), n.getFloat("spatial_scale"));
      return n.reshape(isHalfPixel ? n.sub(scaled, 0.5) : scaled, {countOf(scaled), 1});
    };
    start = corner(1);
    Value length = n.sub(corner(3), start);
    binSize = n.div(isHalfPixel ? length : n.max(length, 1), static_cast<double>(bins));
    auto fixed = static_cast<double>(n.getInt("sampling_ratio"));
    count = fixed > 0 ? n.splatLike(start, fixed) : n.make<math::CeilOp>(binSize);
  }

  Value binStart(Value bin) const { return n.add(start, n.mul(bin, binSize)); }
  Value position(Value bin, Value sample) const {
    return n.add(binStart(bin), n.div(n.mul(n.add(sample, 0.5), binSize), count));
  }
  Value isOutside(Value at) const {
    return n.any(n.less(at, -1), n.less(static_cast<double>(extent), at));
  }
  /// The taps of a sample that `isSkipped` read zeros.
  SampledAxis sampled(Value at, Value isSkipped) const {
    auto limit = [&n = n, last = static_cast<double>(extent - 1)](Value x) {
      return n.min(x, last);
    };
    return {n.select(isSkipped, -INFINITY, limit(n.max(at, 0))), extent, limit};
  }
  /// The index along `axis` of each element of `shape`, flattened into a row of floats.
  Value counter(ArrayRef<int64_t> shape, int64_t axis) const {
    requireSize(shape);
    return n.reshape(n.convert(n.positions(shape, axis), elementOf(start)), {1, countOf(shape)});
  }

  Node &n;
  int64_t extent, bins;
  Value start, binSize, count;
};

/// With a `sampling_ratio`, each bin has a fixed number of taps.
Value alignWithFixedSamples(Node &n, ArrayRef<int64_t> bins, bool isMax) {
  ArrayRef<int64_t> in = shapeOf(n.input(0));
  int64_t regions = shapeOf(n.input(1))[0], ratio = n.getInt("sampling_ratio");
  Shape points{ratio, ratio, bins[0], bins[1]};
  requireSize({regions, ratio, ratio, bins[0], bins[1]});
  SmallVector<SampledAxis> axes;
  for (int64_t axis : {0, 1}) {
    AlignedAxis along(n, axis, bins[axis]);
    Value at = along.position(along.counter(points, 2 + axis), along.counter(points, axis));
    axes.push_back(along.sampled(at, along.isOutside(at)));
  }
  Taps taps = tapsAround(n, axes, Filter::Linear);
  Value images = n.reshape(checkedIndices(n, n.input(2), in[0]), {regions, 1, 1});
  Value offsets = n.convert(taps.indices, n.getI64Type());
  taps.indices = n.select(n.less(offsets, 0), -1,
                          n.add(offsets, n.mul(images, static_cast<double>(taps.extent))));
  taps.extent *= in[0];
  Indices pixel = delinearize(n.dim(2), {in[0], in[2], in[3]});
  Value source =
      n.view(n.input(0), {regions, in[1], taps.extent}, {pixel[0], n.dim(1), pixel[1], pixel[2]});
  Value terms =
      n.reshape(weighTaps(n, source, taps), {regions, in[1], 4 * ratio * ratio, bins[0], bins[1]});
  return isMax ? n.reduce(Combiner::Max, terms, 2)
               : n.div(n.sum(terms, 2), static_cast<double>(ratio * ratio));
}

/// Without one, the number of samples depends on the region. But they are more than half a pixel
/// apart, so only a few of them touch any one pixel.
Value alignAlongAxis(Node &n, Value pixels, const AlignedAxis &along, bool isMax) {
  constexpr int64_t kNearby = 8;
  Shape points{kNearby, along.bins, along.extent};
  Value bin = along.counter(points, 1), pixel = along.counter(points, 2);
  // Samples from -1 to 0 touch the second pixel too, with a weight of zero.
  Value from = n.select(n.equal(pixel, 1), -1, n.sub(pixel, 1));
  Value skipped = n.div(n.mul(n.sub(from, along.binStart(bin)), along.count), along.binSize);
  Value first = n.max(n.make<math::FloorOp>(n.sub(skipped, 0.5)), 0);
  Value sample = n.add(first, along.counter(points, 0)), at = along.position(bin, sample);
  Value isSkipped = n.any(along.isOutside(at), n.equal(n.less(sample, along.count), 0));
  Taps taps = tapsAround(n, along.sampled(at, isSkipped), Filter::Linear);

  Shape shape{shapeOf(pixels)[0], 2 * kNearby, along.bins, along.extent};
  Value hits =
      n.equal(n.convert(n.reshape(taps.indices, shape), n.getI64Type()), n.positions(shape, 3));
  auto weight = [&](Combiner kind, double missed) {
    return n.reduce(kind, n.select(hits, n.reshape(taps.weights, shape), missed), 1);
  };
  auto times = [&](Value table) { return n.mul(pixels, spread(n, table, pixels)); };
  Value greatest = weight(Combiner::Max, -1), inside = n.less(-1, greatest);
  if (!isMax) {
    Value total = n.sum(n.select(spread(n, inside, pixels), times(weight(Combiner::Add, 0)), 0), 4);
    return n.div(total, n.broadcast(n.max(along.count, 1), shapeOf(total), {0, 1}));
  }
  // A sample outside the image counts as zero, and so does a bin with no samples.
  bin = along.counter(along.bins, 0);
  Value hasZero = n.less(along.count, 1);
  for (Value end : {n.splatLike(along.count, 0), n.sub(along.count, 1)})
    hasZero = n.any(hasZero, along.isOutside(along.position(bin, end)));
  Value high = times(greatest);
  return maxInside(n, n.max(high, times(weight(Combiner::Min, 1))), inside, hasZero);
}

Results roiAlign(Node &n) {
  requireShapeOf(n.input(2), countRegions(n, 4), "batch_indices");
  Shape bins{n.getInt("output_height"), n.getInt("output_width")};
  require(bins[0] > 0 && bins[1] > 0, "output size {0} must be positive", describe(bins));
  bool isMax = n.getChoice("mode", {"avg", "max"}) == "max";
  if (n.getInt("sampling_ratio") > 0)
    return alignWithFixedSamples(n, bins, isMax);
  return poolWholeImages(n, n.input(2), bins, [&](Value pixels, int64_t axis) {
    return alignAlongAxis(n, pixels, AlignedAxis(n, axis, bins[axis]), isMax);
  });
}

constexpr Operator kOperators[] = {
    {"MaxRoiPool", 1, maxRoiPool},
    {"RoiAlign", 10, roiAlign},
};

} // namespace

ArrayRef<Operator> regionOperators() { return kOperators; }

} // namespace rx::import

#include "Operators.h"
#include "Selection.h"
#include "control/Repeat.h"

namespace rx::import {
namespace {

/// The extents of boxes along their two axes.
struct Boxes {
  std::array<Value, 2> low, high;

  /// `numbers` has the four of each box along its last axis.
  Boxes(Node &n, Value numbers) {
    auto number = [&](int64_t index) {
      return n.take(numbers, rankOf(numbers) - 1, Size(index).scalar(n));
    };
    for (int axis : {0, 1}) {
      Value a = number(axis), b = number(axis + 2);
      bool isCentred = n.getInt("center_point_box") != 0;
      low[axis] = isCentred ? n.sub(a, n.mul(b, 0.5)) : n.min(a, b);
      high[axis] = isCentred ? n.add(a, n.mul(b, 0.5)) : n.max(a, b);
    }
  }

  Value area(Node &n) const { return n.mul(n.sub(high[0], low[0]), n.sub(high[1], low[1])); }
};

/// Whether the intersection over the union is above `threshold`.
Value overlap(Node &n, const Boxes &a, const Boxes &b, Value threshold) {
  auto side = [&](int axis) {
    return n.max(n.sub(n.min(a.high[axis], b.high[axis]), n.max(a.low[axis], b.low[axis])), 0);
  };
  Value common = n.mul(side(0), side(1));
  Value ratio = n.div(common, n.sub(n.add(a.area(n), b.area(n)), common));
  return n.both(n.less(0, common), n.less(threshold, ratio));
}

/// Each trip takes the best box that is left, in all classes of all images at once.
Results nonMaxSuppression(Node &n) {
  // Up to here, making every trip costs less than waiting after each to see whether to stop.
  constexpr int64_t kMostBlindTrips = 128;
  Value boxes = n.input(0), scores = n.input(1);
  require(rankOf(boxes) == 3 && rankOf(scores) == 3 && shapeOf(boxes)[2] == 4,
          "boxes {0} and scores {1} must be [batch, count, 4] and [batch, classes, count]",
          describe(shapeOf(boxes)), describe(shapeOf(scores)));
  Sizes sizes = n.sizes.of(scores);
  sizes[0] = n.sizes.agree(n, sizes[0], n.sizes.of(boxes)[0]);
  sizes[2] = n.sizes.agree(n, sizes[2], n.sizes.of(boxes)[1]);
  Shape shape = extentsOf(sizes);
  if (countOf(shape) == 0 || !n.has(2))
    return n.splat({0, 3}, n.getI64IntegerAttr(0));
  scores = cropOrPad(n, scores, shape);
  boxes = n.unreduce(cropOrPad(n, boxes, {shape[0], shape[2], 4}), {shape[0], 1, shape[2], 4}, 1);
  Value threshold = n.has(3) ? n.scalarInput(3) : n.splat({}, n.getF32FloatAttr(0));
  Value eligible = n.has(4) ? n.less(n.scalarInput(4), scores) : n.equal(scores, scores);
  auto none = static_cast<double>(shape[2]);

  Repetition picks{
      .name = n.outputName(),
      .limit = n.min(n.scalarInput(2), static_cast<double>(sizes[2].bound)),
      .initial = {n.sizes.mask(n, n.sizes.give(n, eligible, sizes), n.getBoolAttr(false))}};
  bool stopsEarly = n.sizes.facts.of(picks.limit).max() > kMostBlindTrips;
  Repeated picked = repeat(n, picks, [&](const Trip &trip) {
    Value left = trip.states.front(), positions = n.positions(shape, 2);
    Value best = n.reduce(Combiner::Max, n.select(left, scores, -INFINITY), 2);
    Value isBest = n.both(left, n.equal(scores, n.unreduce(best, shape, 2)));
    Value pick = n.reduce(Combiner::Min, n.select(isBest, positions, none), 2);
    Value index = n.broadcast(n.min(pick, none - 1), {shape[0], shape[1], 1, 4}, {0, 1});
    Value box = n.gather(boxes, {n.dim(0), n.getAffineConstantExpr(0), n.dim(4), n.dim(3)},
                         shape[2], index);
    box = n.make<MaterializeOp>(box);
    Value goes = n.any(n.equal(positions, n.unreduce(pick, shape, 2)),
                       overlap(n, Boxes(n, box), Boxes(n, boxes), threshold));
    left = n.select(goes, 0, left);
    return TripResults{
        stopsEarly ? n.extreme(Combiner::Max, left, {0, 1, 2}) : Value(), {left}, {pick}};
  });

  Value all = n.transpose(picked.stacks.front(), {1, 2, 0});
  Value found = maskFrom(n, n.less(all, none), 2, picked.trips.scalar(n), n.getBoolAttr(false));
  Value offsets = offsetsOf(n, found), places = coordinatesOf(n, offsets, shapeOf(all));
  if (countOf(offsets) == 0)
    return places;
  Value box = n.broadcast(n.take(n.reshape(all, countOf(all)), 0, offsets), shapeOf(places), 0);
  Value isBox = n.equal(n.positions(shapeOf(places), 1), 2);
  return n.sizes.give(n, n.select(isBox, box, places), n.sizes.of(places));
}

constexpr Operator kOperators[] = {
    {"NonMaxSuppression", 10, nonMaxSuppression},
};

} // namespace

ArrayRef<Operator> suppressionOperators() { return kOperators; }

} // namespace rx::import

#include "Window.h"

namespace rx::import {
namespace {

Results reshape(Node &n) {
  Value x = n.input(0);
  Shape wanted = n.knownInts(1), shape = wanted;
  auto requireFit = [&](bool fits) {
    require(fits, "cannot reshape {0} to {1}", describe(shapeOf(x)), describe(wanted));
  };
  requireRank(std::ssize(shape));
  int64_t *inferred = nullptr;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (extent == 0 && !n.getInt("allowzero")) {
      requireFit(axis < shapeOf(x).size());
      extent = shapeOf(x)[axis];
    } else if (extent == -1) {
      requireFit(!inferred);
      *(inferred = &extent) = 1;
    }
  }
  requireShape(shape);
  if (inferred) {
    requireFit(countOf(shape) > 0);
    *inferred = countOf(x) / countOf(shape);
  }
  requireFit(countOf(shape) == countOf(x));
  return n.reshape(x, shape);
}

Results flatten(Node &n) {
  Value x = n.input(0);
  int64_t axis =
      n.getInt("axis") == rankOf(x) ? rankOf(x) : resolveAxis(n.getInt("axis"), rankOf(x));
  return n.reshape(x, {countOf(shapeOf(x).take_front(axis)), countOf(shapeOf(x).drop_front(axis))});
}

Results squeeze(Node &n) {
  Value x = n.input(0);
  Shape axes = resolveAxes(n.knownInts("axes", 1), rankOf(x)), shape;
  Indices at;
  for (int64_t axis : llvm::seq(rankOf(x))) {
    int64_t extent = shapeOf(x)[axis];
    bool isDropped = axes.empty() ? extent == 1 : llvm::is_contained(axes, axis);
    require(!isDropped || extent == 1, "axis {0} has size {1}, not 1", axis, extent);
    at.push_back(isDropped ? n.getAffineConstantExpr(0) : n.dim(std::ssize(shape)));
    if (!isDropped)
      shape.push_back(extent);
  }
  return n.view(x, shape, at);
}

Results unsqueeze(Node &n) {
  Value x = n.input(0);
  Shape axes = n.knownInts("axes", 1), shape(shapeOf(x));
  requireRank(rankOf(x) + std::ssize(axes));
  axes = resolveAxes(axes, rankOf(x) + std::ssize(axes));
  llvm::sort(axes);
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return n.unreduce(x, shape, axes);
}

Results transpose(Node &n) {
  Value x = n.input(0);
  Shape order = n.getInts("perm");
  if (order.empty())
    llvm::append_range(order, llvm::reverse(axisRange(0, rankOf(x))));
  require(std::ssize(order) == rankOf(x), "perm {0} does not fit shape {1}", describe(order),
          describe(shapeOf(x)));
  return n.transpose(x, resolveAxes(order, rankOf(x)));
}

Results expand(Node &n) {
  Shape shape = n.knownInts(1);
  requireShape(shape);
  Value x = n.input(0);
  shape = broadcastShapes(shapeOf(x), shape);
  requireShape(shape);
  TypedAttr uniform = splatOf(x);
  return uniform ? n.splat(shape, uniform) : n.broadcast(x, shape);
}

Results tile(Node &n) {
  Value x = n.input(0);
  Shape shape = n.knownInts(1);
  requireShape(shape);
  require(std::ssize(shape) == rankOf(x), "repeats {0} do not fit shape {1}", describe(shape),
          describe(shapeOf(x)));
  Indices at = n.dims(rankOf(x));
  for (auto [size, index, extent] : llvm::zip_equal(shape, at, shapeOf(x))) {
    requireSize({size, extent});
    if (size > 1 && extent > 0)
      index = index % extent;
    size *= extent;
  }
  return n.view(x, shape, at);
}

Results slice(Node &n) {
  Value x = n.input(0);
  Shape starts = n.knownInts("starts", 1), ends = n.knownInts("ends", 2);
  Shape axes = n.knownInts("axes", 3), steps = n.knownInts(4), shape(shapeOf(x));
  axes = resolveAxes(axes.empty() ? axisRange(0, std::ssize(starts)) : axes, rankOf(x));
  if (steps.empty())
    steps.assign(starts.size(), 1);
  require(llvm::all_equal({starts.size(), ends.size(), axes.size(), steps.size()}),
          "starts, ends, axes and steps must be equally long");
  Indices at = n.dims(rankOf(x));
  for (auto [start, end, axis, step] : llvm::zip_equal(starts, ends, axes, steps)) {
    require(step != 0, "a step is 0");
    int64_t extent = shape[axis], last = step > 0 ? extent : extent - 1;
    if (extent == 0)
      continue;
    step = std::clamp(step, -extent, extent);
    start = std::clamp<int64_t>(start < 0 ? start + extent : start, 0, last);
    end = std::clamp<int64_t>(end < 0 ? end + extent : end, step > 0 ? 0 : -1, last);
    shape[axis] = std::max<int64_t>(llvm::divideCeilSigned(end - start, step), 0);
    at[axis] = at[axis] * step + start;
  }
  return n.view(x, shape, at);
}

/// The first input cut along its axis into `count` parts.
Results cutInto(Node &n, int64_t count, ArrayRef<int64_t> sizes) {
  Value x = n.input(0);
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(x)), extent = shapeOf(x)[axis], start = 0;
  auto requireFit = [&](bool fits) {
    if (!fits)
      refuse("sizes {0} do not split an axis of {1} into {2} outputs", describe(sizes), extent,
             count);
  };
  Results parts;
  for (int64_t size : sizes) {
    requireFit(size >= 0 && size <= extent - start && std::ssize(sizes) == count);
    parts.push_back(n.viewAxis(x, axis, size, n.dim(axis) + start));
    start += size;
  }
  requireFit(start == extent);
  return parts;
}

/// `count` sizes of `each`, cut short where `extent` ends.
Shape equalSizes(int64_t extent, int64_t count, int64_t each) {
  return llvm::map_to_vector<6>(llvm::seq(count), [&](int64_t part) {
    return std::clamp<int64_t>(extent - part * each, 0, each);
  });
}

Results split(Node &n) {
  int64_t extent = shapeOf(n.input(0))[resolveAxis(n.getInt("axis"), rankOf(n.input(0)))];
  int64_t count = n.outputCount();
  Shape sizes = n.knownInts("split", 1);
  if (sizes.empty())
    sizes = equalSizes(extent, count, llvm::divideCeilSigned(extent, count));
  return cutInto(n, count, sizes);
}

Results splitToSequence(Node &n) {
  Shape shape(shapeOf(n.input(0))), sizes = n.knownInts(1);
  int64_t axis = resolveAxis(n.getInt("axis"), std::ssize(shape));
  if (!n.has(1) || rankOf(n.input(1)) == 0) {
    int64_t each = n.has(1) ? sizes.front() : 1;
    require(each > 0, "parts cannot have a size of {0}", each);
    int64_t count = llvm::divideCeilSigned(shape[axis], each);
    requireListLength(count);
    sizes = equalSizes(shape[axis], count, each);
  }
  Results parts = cutInto(n, std::ssize(sizes), sizes);
  shape.erase(shape.begin() + axis);
  if (!n.has(1) && !n.getInt("keepdims"))
    for (Value &part : parts)
      part = n.reshape(part, shape);
  n.typedResults = {TypedValue::sequenceOf(parts, n.typeOfInput(0))};
  return {};
}

Results concat(Node &n) {
  return n.concat(n.inputs(), resolveAxis(n.getInt("axis"), rankOf(n.input(0))));
}

/// Pads one axis with elements of `x` itself. Negative amounts crop first.
Value padFromInside(Node &n, Value x, StringRef mode, int64_t axis, int64_t before, int64_t after) {
  int64_t size = shapeOf(x)[axis] + before + after;
  int64_t extent = shapeOf(x)[axis] + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
  require(extent > 0, "axis {0} has no elements to pad with", axis);
  AffineExpr index = n.dim(axis);
  if (extent < shapeOf(x)[axis])
    x = n.viewAxis(x, axis, extent, index - std::min<int64_t>(before, 0));
  before = std::max<int64_t>(before, 0);
  after = std::max<int64_t>(after, 0);
  if (mode == "wrap")
    return n.viewAxis(x, axis, size, (index - before) % extent);
  int64_t slope = mode == "reflect" && extent > 1;
  if (slope && std::max(before, after) >= extent) {
    Value cycle = n.concat({x, n.viewAxis(x, axis, extent - 2, extent - 2 - index)}, axis);
    return padFromInside(n, cycle, "wrap", axis, before, after - (extent - 2));
  }
  return n.concat({n.viewAxis(x, axis, before, (before - index) * slope), x,
                   n.viewAxis(x, axis, after, extent - 1 - (index + 1) * slope)},
                  axis);
}

/// A guarded view whose fill, a scalar, may be known only at run time.
Value viewOrFill(Node &n, Value x, ArrayRef<int64_t> shape, const Indices &at, const Indices &guard,
                 Value fill) {
  if (TypedAttr known = splatOf(fill))
    return n.view(x, shape, at, guard, known);
  Value inside = n.view(n.splat({}, n.getBoolAttr(true)), shape, {}, guard);
  return n.select(inside, n.view(x, shape, at, guard), fill);
}

Results pad(Node &n) {
  Value x = n.input(0);
  Shape pads = n.knownInts("pads", 1), shape(shapeOf(x));
  Shape axes = n.has(3) ? resolveAxes(n.knownInts(3), rankOf(x)) : axisRange(0, rankOf(x));
  require(pads.size() == 2 * axes.size(), "pads must have {0} numbers, not {1}", 2 * axes.size(),
          pads.size());
  StringRef mode = n.getChoice("mode", {"constant", "edge", "reflect", "wrap"});
  Indices at = n.dims(rankOf(x)), guard;
  for (auto [axis, before, after] : llvm::zip(axes, pads, llvm::drop_begin(pads, axes.size()))) {
    int64_t extent = shape[axis];
    require(std::min(before, after) >= -extent && std::max(before, after) <= kMaxElements &&
                extent + before + after >= 0,
            "pads {0} do not fit shape {1}", describe(pads), describe(shapeOf(n.input(0))));
    shape[axis] += before + after;
    if (mode != "constant" && (before > 0 || after > 0)) {
      x = padFromInside(n, x, mode, axis, before, after);
      continue;
    }
    at[axis] = at[axis] - before;
    guardRange(guard, at[axis], -before, extent - 1 + after, extent);
  }
  Value fill = n.has(2) && mode == "constant"
                   ? n.scalarInput(2)
                   : n.splat({}, n.scalar(elementOf(x), n.getFloat("value")));
  return viewOrFill(n, x, shape, at, guard, fill);
}

Results trilu(Node &n) {
  Value x = n.inputOfRank(0, 2);
  ArrayRef<int64_t> shape = shapeOf(x);
  int64_t row = rankOf(x) - 2, column = row + 1;
  bool isUpper = n.getInt("upper");
  Value diagonal = n.has(1) ? n.scalarInput(1) : n.splat({}, n.getI64IntegerAttr(0));
  if (TypedAttr known = splatOf(diagonal)) {
    AffineExpr above = n.dim(column) - n.dim(row) -
                       std::clamp(cast<IntegerAttr>(known).getInt(), -shape[row], shape[column]);
    return n.view(x, shape, n.dims(rankOf(x)), isUpper ? above : -above);
  }
  Value columns = n.positions(shape, column), offsets = n.sub(columns, n.positions(shape, row));
  return n.select(
      n.compare(isUpper ? Relation::GreaterOrEqual : Relation::LessOrEqual, offsets, diagonal), x,
      0);
}

int64_t readBlockSize(Node &n) {
  int64_t size = n.getInt("blocksize");
  require(rankOf(n.input(0)) == 4, "shape {0} must have rank 4", describe(shapeOf(n.input(0))));
  require(size > 0 && size <= 1 << 20, "blocksize {0} is out of range", size);
  return size;
}

bool isBlockMajor(Node &n) { return n.getChoice("mode", {"DCR", "CRD"}) == "DCR"; }

Results depthToSpace(Node &n) {
  int64_t block = readBlockSize(n), area = block * block;
  ArrayRef<int64_t> in = shapeOf(n.input(0));
  require(in[1] % area == 0, "{0} channels do not fill blocks of {1}", in[1], area);
  int64_t channels = in[1] / area;
  AffineExpr cell = n.dim(2) % block * block + n.dim(3) % block;
  AffineExpr channel = isBlockMajor(n) ? cell * channels + n.dim(1) : n.dim(1) * area + cell;
  return n.view(n.input(0), {in[0], channels, in[2] * block, in[3] * block},
                {n.dim(0), channel, n.dim(2).floorDiv(block), n.dim(3).floorDiv(block)});
}

Results spaceToDepth(Node &n) {
  int64_t block = readBlockSize(n);
  ArrayRef<int64_t> in = shapeOf(n.input(0));
  require(in[2] % block == 0 && in[3] % block == 0, "shape {0} does not split into blocks of {1}",
          describe(in), block);
  requireSize({in[1], block, block});
  Indices parts = delinearize(n.dim(1), isBlockMajor(n) ? Shape{block, block, in[1]}
                                                        : Shape{in[1], block, block});
  if (isBlockMajor(n))
    std::rotate(parts.begin(), parts.begin() + 2, parts.end());
  return n.view(n.input(0), {in[0], in[1] * block * block, in[2] / block, in[3] / block},
                {n.dim(0), parts[0], n.dim(2) * block + parts[1], n.dim(3) * block + parts[2]});
}

constexpr Operator kOperators[] = {
    {"Concat", 4, concat},
    {"DepthToSpace", 1, depthToSpace},
    {"Expand", 8, expand},
    {"Flatten", 1, flatten},
    {"Pad", 2, pad},
    {"Reshape", 5, reshape},
    {"Slice", 1, slice},
    {"SpaceToDepth", 1, spaceToDepth},
    {"Split", 2, split},
    {"SplitToSequence", 11, splitToSequence},
    {"Squeeze", 1, squeeze},
    {"Tile", 6, tile},
    {"Transpose", 1, transpose},
    {"Trilu", 14, trilu},
    {"Unsqueeze", 1, unsqueeze},
};

} // namespace

ArrayRef<Operator> layoutOperators() { return kOperators; }

} // namespace rx::import

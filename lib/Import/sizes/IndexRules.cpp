#include "Digits.h"
#include "Rules.h"

namespace rx::import {
namespace {

Results gather(const Operator &fixed, Node &n) {
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(n.input(0)));
  Value indices = n.input(1);
  Size size = n.sizes.of(n.input(0))[axis];
  auto uniform = dyn_cast_or_null<IntegerAttr>(splatOf(indices));
  if (!uniform || uniform.getInt() < 0)
    n.operands[0].value = hidePadding(n, n.input(0), axis);
  if (!size.value || !uniform || countOf(indices) == 0)
    return buildAndCarrySizes(fixed, n, Across::Mask);
  int64_t index = std::clamp(uniform.getInt(), -kMaxElements, kMaxElements);
  Value holds = n.less(static_cast<double>(index < 0 ? -index - 1 : index), size.value);
  if (n.sizes.expectOnHost(n, holds, "index " + Twine(index) + " is out of range")) {
    Value x = compact(n, n.input(0), axis);
    n.operands[0].value = n.sizes.give(n, x, axis, shapeOf(x)[axis]);
    if (index < 0)
      n.operands[1].value =
          n.broadcast(n.add(size.value, static_cast<double>(index)), shapeOf(indices));
  } else {
    // A constant index would be counted from the end of the extent.
    n.operands[1].value = cropOrPad(n, indices, shapeOf(indices));
  }
  return buildAndCarrySizes(fixed, n, Across::Mask);
}

/// The sizes of the data that the indices cover. Along the other axes, that may be only a part.
Sizes coveredSizes(Node &n, int64_t along) {
  Sizes data = n.sizes.of(n.input(0)), indices = n.sizes.of(n.input(1));
  for (auto [axis, size, part] : llvm::zip(axisRange(0, std::ssize(data)), data, indices))
    if (axis != along && (size.value || part.value) &&
        n.sizes.expectOnHost(n, n.compare(Relation::LessOrEqual, part.scalar(n), size.scalar(n)),
                             "the indices are larger than the data"))
      size = part;
  return data;
}

Results gatherElements(const Operator &fixed, Node &n) {
  int64_t along = resolveAxis(n.getInt("axis"), rankOf(n.input(0)));
  n.operands[0].value = hidePadding(n, n.sizes.give(n, n.input(0), coveredSizes(n, along)), along);
  return buildAndCarrySizes(fixed, n, Across::Mask);
}

/// A scatter works on whole extents.
void hideAllPadding(Node &n) {
  for (TypedValue &operand : n.operands)
    operand.value = hidePadding(n, operand.value);
}

Results scatterElements(const Operator &fixed, Node &n) {
  hideAllPadding(n);
  Value data = n.input(0), indices = n.input(1);
  int64_t axis = resolveAxis(n.getInt("axis"), rankOf(data));
  Sizes whole = n.sizes.of(data), covered = coveredSizes(n, axis);
  Value x = n.operands[0].value = n.sizes.give(n, data, covered);
  const Size &size = whole[axis];
  if (size.value) {
    Value within = indexWithin(n, n.convert(indices, n.getI64Type()), size.value,
                               static_cast<double>(size.extent()));
    n.operands[0].value = n.sizes.give(n, x, axis, size.extent());
    n.operands[1].value = n.sizes.own(within, n.sizes.of(indices));
  }
  Value y = n.sizes.give(n, buildAndCarrySizes(fixed, n, Across::Mask).front(), axis, size);
  if (covered == whole)
    return y;
  y = cropOrPad(n, y, shapeOf(data));
  for (int64_t other : llvm::seq(rankOf(data)))
    if (!n.sizes.same(covered[other], whole[other]))
      y = n.select(n.less(n.positions(shapeOf(data), other), covered[other].operand()), y, data);
  return n.sizes.own(y, whole);
}

/// Makes the tuples in input 1 index the extents of input 0 from axis `first` on as they did its
/// true sizes, and then takes those axes as fixed.
void indexExtents(Node &n, int64_t first) {
  Value x = n.input(0), tuples = n.inputOfRank(1, 1);
  int64_t length = shapeOf(tuples).back();
  require(!n.sizes.of(tuples).back().value && first >= 0 && length > 0 &&
              first <= rankOf(x) - length,
          "indices {0} do not fit data {1}", describe(shapeOf(tuples)), describe(shapeOf(x)));
  if (!n.sizes.isBounded(x))
    return;
  Sizes sizes = n.sizes.of(x);
  SmallVector<Value> parts;
  for (int64_t axis : llvm::seq(first, first + length))
    x = hidePadding(n, x, axis);
  for (Size &size : MutableArrayRef(sizes).slice(first, length))
    parts.push_back(n.reshape(std::exchange(size, size.extent()).scalar(n), 1));
  Value index =
      indexWithin(n, tuples, n.concat(parts, 0), vectorOf(n, shapeOf(x).slice(first, length)));
  n.operands[0].value = n.sizes.give(n, x, sizes);
  n.operands[1].value = n.sizes.give(n, index, n.sizes.of(tuples));
}

Results gatherND(const Operator &fixed, Node &n) {
  indexExtents(n, n.getInt("batch_dims"));
  return buildAndCarrySizes(fixed, n, Across::Mask);
}

/// The updates become one list. What they write into the padding of the data does not matter.
Results scatterND(const Operator &fixed, Node &n) {
  hideAllPadding(n);
  Sizes result = n.sizes.of(n.input(0)), updates = n.sizes.of(n.input(2));
  indexExtents(n, 0);
  Sizes tuples = n.sizes.of(n.input(1));
  int64_t length = tuples.pop_back_val().bound;
  ArrayRef<Size> row = ArrayRef(result).drop_front(length);
  require(updates.size() == tuples.size() + row.size(), "updates {0} do not fit the indices",
          describe(shapeOf(n.input(2))));
  for (auto [size, own] : llvm::zip_first(tuples, updates))
    own = size = n.sizes.agree(n, size, own);
  Sizes list{productOf(n, tuples)};
  for (auto [size, own] : llvm::zip_equal(row, llvm::drop_begin(updates, tuples.size()))) {
    n.sizes.agree(n, size, own);
    own = list.emplace_back(size.extent());
  }
  tuples.push_back(length);
  n.operands[0].value = cropOrPad(n, n.input(0), shapeOf(n.input(0)));
  n.operands[1].value = reshapeTo(n, n.sizes.give(n, n.input(1), tuples), {list.front(), length});
  n.operands[2].value = reshapeTo(n, n.sizes.give(n, n.input(2), updates), list);
  return n.sizes.give(n, buildAndCarrySizes(fixed, n, Across::Mask).front(), result);
}

/// It checks and wraps its indices by the extent of the cache.
Results tensorScatter(const Operator &fixed, Node &n) {
  requireSupport(n,
                 !n.sizes.of(n.input(0))[resolveAxis(n.getInt("axis"), rankOf(n.input(0)))].value);
  return buildAndCarrySizes(fixed, n);
}

constexpr Rule kRules[] = {
    {"Gather", gather},
    {"GatherElements", gatherElements},
    {"GatherND", gatherND},
    {"Scatter", scatterElements},
    {"ScatterElements", scatterElements},
    {"ScatterND", scatterND},
    {"TensorScatter", tensorScatter},
};

} // namespace

ArrayRef<Rule> indexRules() { return kRules; }

} // namespace rx::import

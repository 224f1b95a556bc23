#include "Bounds.h"
#include "Source.h"
#include "rx/IR/Attention.h"
#include "rx/IR/Indexed.h"
#include "rx/IR/Recurrence.h"

#include <numeric>

namespace rx::reference {
namespace {

Column consecutive(int64_t first, int64_t count) {
  Column offsets(count);
  std::iota(offsets.begin(), offsets.end(), first);
  return offsets;
}

} // namespace

struct PointwiseEvaluator::Request {
  ArrayRef<int64_t> offsets;
  DenseMap<Value, std::unique_ptr<Bounds>> known{};
};

FailureOr<Bounds> PointwiseEvaluator::evaluate(Value value, ArrayRef<int64_t> offsets) {
  Bounds bounds = at(value, offsets);
  if (hasFailed)
    return failure();
  return bounds;
}

void PointwiseEvaluator::refuse(Operation *op, const Twine &cause) {
  if (!std::exchange(hasFailed, true))
    emitError(op->getLoc(), cause);
}

const Bounds &PointwiseEvaluator::at(Value value, Request &request) {
  if (!request.known.contains(value)) {
    auto bounds = std::make_unique<Bounds>(compute(value, request));
    request.known[value] = std::move(bounds);
    elementsComputed += std::ssize(request.offsets);
  }
  return *request.known.at(value);
}

Bounds PointwiseEvaluator::at(Value value, ArrayRef<int64_t> offsets) {
  Request request{offsets};
  at(value, request);
  return std::move(*request.known[value]);
}

Bounds PointwiseEvaluator::inRegion(Value value, ArrayRef<Bounds> arguments) {
  Column offsets(arguments.front().low.floats.size());
  Request request{offsets};
  for (auto [argument, bounds] : llvm::zip_equal(value.getParentBlock()->getArguments(), arguments))
    request.known[argument] = std::make_unique<Bounds>(bounds);
  return at(value, request);
}

void PointwiseEvaluator::readInto(Bounds &result, Value value, ArrayRef<int64_t> offsets) {
  // A broadcast repeats an offset, which is then computed once.
  Column wanted(offsets.size()), picks(offsets.size());
  const int64_t *offset = offsets.data();
  int64_t *distinct = wanted.data(), *pick = picks.data(), count = 0, size = std::ssize(offsets);
  for (int64_t i = 0; i < size; ++i) {
    if (offset[i] >= 0 && (count == 0 || distinct[count - 1] != offset[i]))
      distinct[count++] = offset[i];
    pick[i] = count - 1;
  }
  if (count == 0)
    return;
  Bounds found = at(value, ArrayRef(distinct, count));
  if (count == size) {
    result = std::move(found);
    return;
  }
  for (int64_t i = 0; i < size; ++i)
    if (offset[i] >= 0)
      copyElement(result, i, found, pick[i]);
}

Bounds PointwiseEvaluator::compute(Value value, Request &request) {
  ArrayRef<int64_t> offsets = request.offsets;
  if (auto input = dyn_cast<BlockArgument>(value)) {
    Tensor elements = readBuffer(input, offsets);
    return {elements, elements};
  }
  if (TypedAttr splat = splatOf(value))
    return splatBounds(splat, offsets.size());
  Operation *op = value.getDefiningOp();
  if (auto viewOp = dyn_cast<ViewOp>(op))
    return view(viewOp, offsets);
  if (auto concatOp = dyn_cast<ConcatOp>(op))
    return concat(concatOp, offsets);
  if (auto gatherOp = dyn_cast<GatherOp>(op))
    return gather(gatherOp, request);
  if (isa<SortOp>(op))
    return sort(op, offsets);
  if (auto repairOp = dyn_cast<RepairOp>(op))
    return repair(repairOp, request);
  if (isElementwise(op) && !hasFailed) {
    SmallVector<const Bounds *, 3> operands;
    for (Value operand : op->getOperands())
      operands.push_back(&at(operand, request));
    std::optional<Bounds> term;
    for (int side : {0, 1})
      if (isa<arith::AddFOp>(op) && !term &&
          (term = repairedTerm(op->getOperand(side), *operands[1 - side], request)))
        operands[side] = &*term;
    FailureOr<Bounds> bounds = boundElementwise(op, operands);
    if (succeeded(bounds))
      return std::move(*bounds);
    hasFailed = true;
  }

  Bounds result = zeroBounds(elementOf(value), offsets.size());
  if (isa<IotaOp>(op))
    result.low.ints = result.high.ints = offsets;
  else if (isa<ReduceOp, MatmulOp, AttentionOp, ScanOp, RecurrenceOp, ScatterOp>(op))
    for (auto [index, offset] : llvm::enumerate(offsets))
      copyElement(result, index, combined(op, offset), 0);
  else
    refuse(op, "the reference cannot evaluate " + op->getName().getStringRef());
  return result;
}

Column PointwiseEvaluator::sourceOffsets(ViewOp op, ArrayRef<int64_t> offsets) {
  Points points(offsets, op.getType().getShape());
  Column signs = points.signsOf(op.getGuard().value_or(AffineMap())), inner(offsets.size());
  const int64_t *sign = signs.data();
  int64_t *offset = inner.data();
  for (auto [expr, extent] : llvm::zip(op.getMap().getResults(), shapeOf(op.getSource()))) {
    Column indices = points.valuesOf(expr);
    const int64_t *index = indices.data();
    for (size_t i = 0, count = offsets.size(); i < count; ++i) {
      bool isInside = index[i] >= 0 && index[i] < extent;
      if (sign[i] >= 0 && !isInside)
        refuse(op, "a view reads outside its source");
      offset[i] = isInside && offset[i] >= 0 ? offset[i] * extent + index[i] : -1;
    }
  }
  for (size_t i = 0, count = offsets.size(); i < count; ++i)
    offset[i] = sign[i] < 0 ? -1 : offset[i];
  return inner;
}

Bounds PointwiseEvaluator::view(ViewOp op, ArrayRef<int64_t> offsets) {
  Bounds result = op.getFill() ? splatBounds(*op.getFill(), offsets.size())
                               : zeroBounds(elementOf(op), offsets.size());
  readInto(result, op.getSource(), sourceOffsets(op, offsets));
  return result;
}

Bounds PointwiseEvaluator::concat(ConcatOp op, ArrayRef<int64_t> offsets) {
  Bounds result = zeroBounds(elementOf(op), offsets.size());
  int64_t left = 0, pitch = countOf(op.getType().getShape().drop_front(op.getAxis()));
  for (Value source : op.getSources()) {
    int64_t width = countOf(shapeOf(source).drop_front(op.getAxis()));
    Column inner;
    for (int64_t offset : offsets) {
      int64_t column = offset % pitch - left;
      inner.push_back(column >= 0 && column < width ? offset / pitch * width + column : -1);
    }
    readInto(result, source, inner);
    left += width;
  }
  return result;
}

Bounds PointwiseEvaluator::gather(GatherOp op, Request &request) {
  const Bounds &indices = at(op.getIndices(), request);
  Bounds result = zeroBounds(elementOf(op), request.offsets.size());
  int64_t extent = shapeOf(op.getSource()).back();
  Column inner(request.offsets.size(), -1);
  for (auto [i, offset, index, highest] :
       llvm::enumerate(request.offsets, indices.low.ints, indices.high.ints)) {
    if (index == highest && index >= -extent && index < extent)
      inner[i] = offset * extent + (index < 0 ? index + extent : index);
    else
      makeUnknown(result, i);
  }
  readInto(result, op.getSource(), inner);
  return result;
}

Bounds PointwiseEvaluator::repair(RepairOp op, Request &request) {
  const Bounds &doubtful = at(op.getDoubtful(), request);
  // These differ where the kernel's rounding decides whether it doubts.
  Bounds surely = at(op.getEstimate(), request), perhaps = surely;
  for (auto [index, offset] : llvm::enumerate(request.offsets)) {
    if (doubtful.low.ints[index])
      copyElement(surely, index, combined(op, offset), 0);
    if (doubtful.high.ints[index])
      copyElement(perhaps, index, combined(op, offset), 0);
  }
  include(surely, perhaps.low);
  include(surely, perhaps.high);
  return surely;
}

/// A kernel may skip a repair whose doubt, and so its estimate too, is outweighed by the addend.
std::optional<Bounds> PointwiseEvaluator::repairedTerm(Value term, const Bounds &addend,
                                                       Request &request) {
  SmallVector<ViewOp> views;
  Value source = term;
  while (source.hasOneUse() && source.getDefiningOp<ViewOp>())
    source = views.emplace_back(source.getDefiningOp<ViewOp>()).getSource();
  auto op = source.getDefiningOp<RepairOp>();
  if (!op || !source.hasOneUse() ||
      llvm::any_of(views, [](ViewOp view) { return view.getGuard().has_value(); }))
    return std::nullopt;
  Column offsets(request.offsets.begin(), request.offsets.end());
  for (ViewOp view : views)
    offsets = sourceOffsets(view, offsets);
  Bounds bounds = at(term, request), perhaps = bounds, estimate = at(op.getEstimate(), offsets);
  for (size_t i = 0; i < offsets.size(); ++i) {
    double size = std::max(-addend.low.floats[i], addend.high.floats[i]);
    if (estimate.low.floats[i] < size && estimate.high.floats[i] > -size)
      copyElement(perhaps, i, estimate, i);
  }
  include(bounds, perhaps.low);
  include(bounds, perhaps.high);
  return bounds;
}

const Bounds &PointwiseEvaluator::combined(Operation *op, int64_t offset) {
  auto calculate = [&] {
    if (auto matmul = dyn_cast<MatmulOp>(op))
      return product(matmul, matmul.getLhs(), matmul.getRhs(), {}, offset);
    if (auto repair = dyn_cast<RepairOp>(op))
      return product(repair, repair.getLhs(), repair.getRhs(),
                     repair.getMask().value_or(AffineMap()), offset);
    if (isa<AttentionOp>(op))
      return attention(op, offset);
    if (isa<RecurrenceOp>(op))
      return recurrence(op, offset);
    if (isa<ScatterOp>(op))
      return scatter(op, offset);
    if (isa<ScanOp>(op))
      return scan(op, offset);
    return reduce(cast<ReduceOp>(op), offset);
  };
  if (!combinedElements.contains({op, offset})) {
    auto bounds = std::make_unique<Bounds>(calculate());
    combinedElements[{op, offset}] = std::move(bounds);
  }
  return *combinedElements.at({op, offset});
}

Bounds PointwiseEvaluator::reduce(ReduceOp op, int64_t offset) {
  ArrayRef<int64_t> shape = shapeOf(op.getSource());
  int64_t start = 0, count = op.getReducedCount();
  SmallVector<std::pair<int64_t, int64_t>> reduced;
  for (int64_t axis = std::ssize(shape), stride = 1; axis-- > 0; stride *= shape[axis]) {
    if (llvm::is_contained(op.getAxes(), axis)) {
      reduced.emplace_back(shape[axis], stride);
    } else {
      start += offset % shape[axis] * stride;
      offset /= shape[axis];
    }
  }
  Accumulator accumulator(op.getKind(), elementOf(op));
  for (int64_t first = 0; first < count; first += kBatch) {
    Column terms = consecutive(first, std::min(kBatch, count - first));
    Column offsets(terms.size(), start);
    int64_t *term = terms.data(), *inner = offsets.data();
    for (auto [extent, stride] : reduced)
      for (size_t i = 0, size = terms.size(); i < size; ++i) {
        inner[i] += term[i] % extent * stride;
        term[i] /= extent;
      }
    accumulator.add(at(op.getSource(), offsets));
  }
  return accumulator.finish();
}

Bounds PointwiseEvaluator::scan(Operation *op, int64_t offset) {
  auto running = cast<ScanOp>(op);
  int64_t stride = countOf(shapeOf(running).drop_front(running.getAxis() + 1));
  int64_t count = offset / stride % running.getExtent() % running.getLength() + 1;
  Accumulator accumulator(running.getKind(), elementOf(running));
  for (int64_t first = 0; first < count; first += kBatch) {
    Column offsets = consecutive(first, std::min(kBatch, count - first));
    for (int64_t &back : offsets)
      back = offset - back * stride;
    accumulator.add(at(running.getSource(), offsets));
  }
  return accumulator.finish();
}

/// Rounds to 11 bits, as a half does once it has been scaled into range.
static Bounds highHalves(Bounds bounds) {
  for (double &bound : llvm::concat<double>(bounds.low.floats, bounds.high.floats)) {
    int exponent = 0;
    double fraction = std::frexp(bound, &exponent);
    bound = std::ldexp(std::nearbyint(std::ldexp(fraction, 11)), exponent - 11);
  }
  return bounds;
}

Bounds PointwiseEvaluator::product(Value result, ValueRange lhs, ValueRange rhs, AffineMap mask,
                                   int64_t offset) {
  int64_t rows = shapeOf(result)[1], columns = shapeOf(result)[2], depth = shapeOf(lhs[0])[2];
  int64_t lhsStart = offset / columns * depth;
  int64_t batch = offset / columns / rows, column = offset % columns, tapDepth = shapeOf(rhs[0])[2];
  Column rowOfTap = {column};
  auto matmul = result.getDefiningOp<MatmulOp>();
  Value fresh = matmul ? matmul.getFresh() : Value();
  if (matmul && matmul.getWindow()) {
    int64_t taps = matmul.getTaps();
    rowOfTap = Points(consecutive(column * taps, taps), {columns, taps})
                   .valuesOf(matmul.getWindow()->getResult(0));
  }
  Accumulator accumulator(Combiner::Add, elementOf(result));
  for (int64_t first = 0; first < depth; first += kBatch) {
    Column lhsOffsets = consecutive(lhsStart + first, std::min(kBatch, depth - first));
    if (mask) {
      Column signs = Points(lhsOffsets, shapeOf(lhs[0])).signsOf(mask);
      llvm::erase_if(lhsOffsets, [&](int64_t term) { return signs[term - lhsStart - first] < 0; });
    }
    Column rhsOffsets = lhsOffsets;
    for (int64_t &term : rhsOffsets) {
      int64_t k = term - lhsStart;
      term = (batch * shapeOf(rhs[0])[1] + rowOfTap[k / tapDepth]) * tapDepth + k % tapDepth;
    }
    Request left{lhsOffsets}, right{rhsOffsets};
    // A fresh operand meets the last plane with its high half alone.
    auto factor = [&](Value plane, Request &request, bool meetsLast) {
      Bounds bounds = at(plane, request);
      return plane == fresh && meetsLast ? highHalves(std::move(bounds)) : bounds;
    };
    for (auto [i, lhsPlane] : llvm::enumerate(lhs))
      for (auto [j, rhsPlane] : llvm::enumerate(rhs))
        if (i == 0 || j == 0)
          accumulator.addProducts(factor(lhsPlane, left, j + 1 == rhs.size()),
                                  factor(rhsPlane, right, i + 1 == lhs.size()));
  }
  return accumulator.finish();
}

} // namespace rx::reference

#include "CarrySizes.h"

#include "Arrange.h"
#include "Digits.h"
#include "rx/Analysis/IndexSimplifier.h"
#include "rx/IR/Indexed.h"
#include "rx/IR/Scan.h"

#include "mlir/IR/Verifier.h"

namespace rx::import {
namespace {

/// Empty where a value only repeats or counts along an axis, and so suits any size.
using Axis = std::optional<Size>;
using Axes = SmallVector<Axis, 6>;

bool varies(const Axis &axis) { return axis && axis->value; }

/// A digit of an axis, and the distance between its elements.
struct Digit {
  int64_t stride;
  Size size;
};

} // namespace

class Carrier {
public:
  Carrier(Node &n, Across across)
      : n(n), across(across), block(*n.getInsertionBlock()),
        outer(std::exchange(n.sizes.carrier, this)) {
    skip();
    for (const TypedValue &input : n.operands)
      if (input.value)
        learn(input.value);
  }
  Carrier(const Carrier &) = delete;
  Carrier &operator=(const Carrier &) = delete;
  ~Carrier() { n.sizes.carrier = outer; }

  /// Follows the ops that were made since the last call.
  void catchUp() {
    OpBuilder::InsertionGuard guard(n);
    for (Operation &op : opsAfter(block, last))
      visit(&op);
    skip();
  }
  void skip() { last = block.empty() ? nullptr : &block.back(); }

  /// Takes the sizes of `x` from `n.sizes`.
  void learn(Value x) {
    llvm::append_range(axes[x] = {}, n.sizes.of(x));
    if (n.sizes.isBounded(x))
      reached.insert(x);
  }

  /// The same for `x`, which was made from `inputs` by ops that are not followed.
  void adopt(Value x, ArrayRef<Value> inputs) {
    learn(x);
    if (llvm::any_of(inputs, [&](Value input) { return reached.contains(input); }))
      reached.insert(x);
  }

  Sizes sizesOf(Value x) const {
    Sizes sizes;
    for (auto [axis, extent] : llvm::zip_equal(axesOf(x), shapeOf(x)))
      sizes.push_back(varies(axis) ? *axis : extent);
    return sizes;
  }

  /// Tells `n.sizes` the sizes of `x`.
  Value publish(Value x) { return n.sizes.own(x, sizesOf(x)); }

  Value finish(Value result) {
    // Otherwise it was made from an extent.
    requireSupport(reached.contains(result) || !n.hasBoundedInput());
    // One that only repeats along an axis that was read across may have lost that size.
    for (auto [axis, extent] : llvm::zip_equal(axesOf(result), shapeOf(result)))
      requireSupport(axis || !crossed.contains(extent));
    return publish(result);
  }

private:
  void requireSupport(bool isSupported) const { import::requireSupport(n, isSupported); }

  void visit(Operation *op) {
    requireSuccess(n.getContext(), [&] { return verify(op); });
    n.setInsertionPoint(op);
    if (llvm::any_of(op->getOperands(), [&](Value operand) { return reached.contains(operand); }))
      reached.insert(op->getResult(0));
    Axes result = follow(op);
    axes[op->getResult(0)] = result;
  }

  Axes axesOf(Value value) const {
    auto found = axes.find(value);
    return found == axes.end() ? Axes(shapeOf(value).begin(), shapeOf(value).end()) : found->second;
  }

  void merge(Axis &into, const Axis &other) {
    if (other)
      into = into && (varies(into) || varies(other)) ? n.sizes.agree(n, *into, *other) : other;
  }

  /// The axes that all operands share. `apart` is left empty.
  Axes mergeOperands(Operation *op, std::optional<size_t> apart = {}) {
    Axes result(rankOf(op->getResult(0)));
    for (Value operand : op->getOperands())
      for (auto [position, into, axis] : llvm::enumerate(result, axesOf(operand)))
        if (position != apart)
          merge(into, axis);
    return result;
  }

  void mask(OpOperand &operand, size_t axis, const Axis &size, TypedAttr fill) {
    if (varies(size))
      operand.set(maskPadding(n, operand.get(), static_cast<int64_t>(axis), *size, fill));
  }

  void readAcross(const Axis &axis) {
    if (varies(axis))
      crossed.insert(axis->extent());
    requireSupport(!varies(axis) || across == Across::Mask);
  }

  /// For an op that also relies on the padding coming last.
  void readInOrder(const Axis &axis) {
    readAcross(axis);
    requireSupport(!axis || axis->digits.empty());
  }

  Axes follow(Operation *op) {
    Value result = op->getResult(0);
    if (isa<IotaOp>(op) || splatOf(result))
      return Axes(rankOf(result));
    if (isElementwise(op) || isa<MaterializeOp>(op))
      return mergeOperands(op);
    if (auto view = dyn_cast<ViewOp>(op))
      return follow(view);
    if (auto reduce = dyn_cast<ReduceOp>(op))
      return follow(reduce);
    if (auto contract = dyn_cast<ContractOp>(op))
      return follow(contract);
    if (auto gather = dyn_cast<GatherOp>(op))
      return follow(gather);
    if (auto sort = dyn_cast<SortOp>(op))
      return follow(sort);
    if (auto scatter = dyn_cast<ScatterOp>(op))
      return follow(scatter);
    if (auto scan = dyn_cast<ScanOp>(op)) {
      // Padding comes last, so it joins no total.
      readInOrder(axesOf(scan.getSource())[scan.getAxis()]);
      return mergeOperands(op);
    }
    if (auto concat = dyn_cast<ConcatOp>(op)) {
      for (Value source : concat.getSources())
        requireSupport(!varies(axesOf(source)[concat.getAxis()]));
      Axes joined = mergeOperands(op, concat.getAxis());
      joined[concat.getAxis()] = shapeOf(result)[concat.getAxis()];
      return joined;
    }
    for (Value operand : op->getOperands())
      requireSupport(llvm::none_of(axesOf(operand), varies));
    return axesOf(result);
  }

  /// The axis of `shape` that has `index` as a digit of `extent`, and that digit's stride.
  std::pair<unsigned, int64_t> findDigit(AffineExpr index, int64_t extent, ArrayRef<int64_t> shape,
                                         IndexSimplifier &simplifier) const {
    unsigned axis = 0;
    int64_t stride = 1;
    index.walk([&](AffineExpr part) {
      if (auto dim = dyn_cast<AffineDimExpr>(part))
        axis = dim.getPosition();
      else if (part.getKind() == AffineExprKind::FloorDiv)
        stride = cast<AffineConstantExpr>(cast<AffineBinaryOpExpr>(part).getRHS()).getValue();
    });
    requireSupport(!shape.empty() && shape[axis] % stride == 0 &&
                   shape[axis] / stride % extent == 0 &&
                   simplifier.simplify(n.dim(axis).floorDiv(stride) % extent) == index);
    return {axis, stride};
  }

  /// The axis of `extent` that has `digits`, and fixed ones between them.
  Size join(SmallVector<Digit> digits, int64_t extent) {
    std::ranges::sort(digits, std::greater(), [](const Digit &digit) {
      return std::pair(digit.stride, digit.size.extent());
    });
    Sizes all;
    for (const Digit &digit : digits) {
      if (!all.empty() && digit.stride == extent && digit.size.extent() == all.back().extent()) {
        all.back() = n.sizes.agree(n, all.back(), digit.size);
        continue;
      }
      requireSupport(extent % (digit.stride * digit.size.extent()) == 0);
      all.append({extent / digit.stride / digit.size.extent(), digit.size});
      extent = digit.stride;
    }
    all.push_back(extent);
    return joinDigits(n, all);
  }

  /// Whether `index` changes with `digit` of `axis`.
  bool dependsOn(AffineExpr index, unsigned axis, const Digit &digit, ArrayRef<int64_t> shape) {
    int64_t extent = digit.size.extent();
    IndexSimplifier simplifier(n.getContext(), shape);
    AffineExpr high = simplifier.addDimension({0, shape[axis] / digit.stride / extent - 1});
    AffineExpr middle = simplifier.addDimension({0, extent - 1});
    AffineExpr low = simplifier.addDimension({0, digit.stride - 1});
    return simplifier
        .simplify(index.replace(n.dim(axis), (high * extent + middle) * digit.stride + low))
        .isFunctionOfDim(shape.size() + 1);
  }

  Axes follow(ViewOp view) {
    ArrayRef<int64_t> shape = shapeOf(view);
    IndexSimplifier simplifier(n.getContext(), shape);
    SmallVector<SmallVector<Digit>> digits(shape.size());
    // The indices into whatever is fixed.
    Indices fixed;
    for (auto [raw, axis] : llvm::zip_equal(view.getMap().getResults(), axesOf(view.getSource()))) {
      if (!axis)
        continue;
      ArrayRef<Size> own = axis->allDigits();
      Indices parts = own.size() > 1 ? delinearize(raw, extentsOf(own)) : Indices{raw};
      for (auto [size, index] : llvm::zip_equal(own, simplifier.simplify(parts))) {
        if (!size.value) {
          fixed.push_back(index);
          continue;
        }
        auto [position, stride] = findDigit(index, size.extent(), shape, simplifier);
        digits[position].push_back({stride, size});
      }
    }
    Axes result(shape.size());
    for (unsigned axis : llvm::seq(shape.size())) {
      if (!digits[axis].empty())
        result[axis] = join(digits[axis], shape[axis]);
      for (AffineExpr index : fixed)
        if (index.isFunctionOfDim(axis) &&
            (digits[axis].empty() || llvm::any_of(digits[axis], [&](const Digit &digit) {
               return dependsOn(index, axis, digit, shape);
             })))
          merge(result[axis], shape[axis]);
    }
    return result;
  }

  Axes follow(ReduceOp reduce) {
    Axes result;
    for (auto [position, axis] : llvm::enumerate(axesOf(reduce.getSource()))) {
      if (!llvm::is_contained(reduce.getAxes(), position)) {
        result.push_back(axis);
        continue;
      }
      readAcross(axis);
      mask(reduce.getSourceMutable(), position, axis,
           identityOf(reduce.getKind(), elementOf(reduce)));
    }
    return result;
  }

  Axes follow(ContractOp contract) {
    Axes labelled(contract.getLabelExtents().size());
    std::array labels = {contract.getLhsLabels(), contract.getRhsLabels()};
    for (auto [operand, own] : llvm::zip(contract->getOpOperands(), labels))
      for (auto [label, axis] : llvm::zip_equal(own, axesOf(operand.get()))) {
        if (label >= rankOf(contract))
          readAcross(axis);
        merge(labelled[label], axis);
      }
    // Both are masked, as zero times an infinity is not zero.
    for (auto [operand, own] : llvm::zip(contract->getOpOperands(), labels))
      for (auto [position, label] : llvm::enumerate(own))
        if (label >= rankOf(contract))
          mask(operand, position, labelled[label], n.getZeroAttr(elementOf(contract)));
    labelled.resize(rankOf(contract));
    return labelled;
  }

  Axes follow(GatherOp gather) {
    Axes result = axesOf(gather.getIndices()), source = axesOf(gather.getSource());
    Axis row = source.pop_back_val();
    for (auto [into, axis] : llvm::zip_equal(result, source))
      if (varies(axis) || !into)
        merge(into, axis);
    OpOperand &indices = gather.getIndicesMutable();
    if (varies(row)) {
      readInOrder(row);
      indices.set(indexWithin(n, n.convert(indices.get(), n.getI64Type()), row->value,
                              static_cast<double>(shapeOf(gather.getSource()).back())));
    }
    // Without a mask, a gather from weights by weights is still done at load.
    if (llvm::any_of(result, varies) &&
        !alwaysFit(indices.get(), shapeOf(gather.getSource()).back()))
      for (auto [position, axis] : llvm::enumerate(result))
        mask(indices, position, axis, n.getZeroAttr(elementOf(indices.get())));
    return result;
  }

  /// Whether even the padding of `indices` is certain to name one of `extent` elements.
  bool alwaysFit(Value indices, int64_t extent) {
    constexpr int64_t kMostSteps = 16, kMostElements = 1 << 16;
    // These only repeat elements of their sources.
    for (int step = 0; step < kMostSteps; ++step) {
      auto view = indices.getDefiningOp<ViewOp>();
      if ((view && !view.getGuard()) || indices.getDefiningOp<GatherOp>())
        indices = indices.getDefiningOp()->getOperand(0);
    }
    auto fits = [&](int64_t index) { return -extent <= index && index < extent; };
    if (indices.getDefiningOp<IotaOp>())
      return countOf(indices) <= extent;
    if (auto uniform = dyn_cast_or_null<IntegerAttr>(splatOf(indices)))
      return fits(uniform.getInt());
    return indices.getDefiningOp<WeightOp>() && countOf(indices) <= kMostElements &&
           n.constants.isKnown(indices) && llvm::all_of(n.constants.demand(indices).ints, fits);
  }

  /// Only the keys of a scatter are sorted across a true size.
  Axes follow(SortOp sort) {
    Axes result = axesOf(sort.getSource());
    if (!varies(result.back())) {
      result.back() = sort.getKept();
      return result;
    }
    readInOrder(result.back());
    requireSupport(!isFloat(sort.getSource()) && !sort.getDescending() &&
                   sort.getKept() == sort.getLength());
    mask(sort.getSourceMutable(), result.size() - 1, result.back(),
         identityOf(Combiner::Min, elementOf(sort.getSource())));
    return result;
  }

  Axes follow(ScatterOp scatter) {
    size_t along = scatter.getAxis();
    Axes result = mergeOperands(scatter, along);
    result[along] = axesOf(scatter.getSource())[along];
    requireSupport(!varies(result[along]));
    Axis count = axesOf(scatter.getKeys())[along];
    merge(count, axesOf(scatter.getUpdates())[along]);
    readInOrder(count);
    mask(scatter.getKeysMutable(), along, count, n.getI64IntegerAttr(INT64_MAX));
    return result;
  }

  Node &n;
  Across across;
  Block &block;
  Carrier *outer;
  /// The last op that was followed.
  Operation *last = nullptr;
  DenseMap<Value, Axes> axes;
  /// The values that a bounded input flows into.
  DenseSet<Value> reached;
  /// The extents of the axes that vary and were read across.
  DenseSet<int64_t> crossed;
};

Results buildAndCarrySizes(const Operator &entry, Node &n, Across across) {
  Carrier carrier(n, across);
  Results results = entry.build(n);
  carrier.catchUp();
  for (auto [index, result] : llvm::enumerate(results))
    result = result && n.wants(static_cast<int>(index)) ? carrier.finish(result) : Value();
  if (n.typedResults)
    for (Value element : n.typedResults->front().tensors())
      carrier.finish(element);
  return results;
}

void requireSupport(Node &n, bool isSupported) {
  if (isSupported)
    return;
  for (const TypedValue &input : n.operands)
    for (const Size &size : input.value ? n.sizes.of(input.value) : Sizes())
      require(n.sizes.formulaOf(size).has_value(),
              "this is not supported on a size that depends on data; fix the inputs that decide it "
              "with --const NAME=FILE.npy, or end the model before this node");
  refuse("this is not supported on a size that ranges; give --dim one size for it");
}

Sizes sizesOf(Node &n, Value x) {
  Carrier *carrier = n.sizes.carrier;
  if (!carrier)
    return n.sizes.of(x);
  carrier->catchUp();
  return carrier->sizesOf(x);
}

Value bySizes(Node &n, ArrayRef<Value> inputs, function_ref<Value(ArrayRef<Value>)> build) {
  Carrier *carrier = n.sizes.carrier;
  if (!carrier)
    return build(inputs);
  carrier->catchUp();
  for (Value input : inputs)
    carrier->publish(input);
  // `inputs` may refer to a variable that `build` changes.
  SmallVector<Value> given(inputs);
  Value result = build(given);
  carrier->skip();
  carrier->adopt(result, given);
  return result;
}

Value withSizes(Node &n, Value x, ArrayRef<Size> sizes) {
  if (llvm::none_of(sizes, std::mem_fn(&Size::value)))
    return x;
  return bySizes(n, {}, [&](ArrayRef<Value>) { return n.sizes.give(n, x, sizes); });
}

Value withPaddingFilled(Node &n, Value x, ArrayRef<int64_t> axes, TypedAttr fill,
                        function_ref<Value(Value)> build) {
  Sizes sizes = sizesOf(n, x);
  if (llvm::none_of(axes, [&](int64_t axis) { return sizes[axis].value; }))
    return build(x);
  return bySizes(n, x, [&](ArrayRef<Value>) {
    Value filled = x;
    for (int64_t axis : axes)
      filled = maskPadding(n, filled, axis, sizes[axis], fill);
    return n.sizes.own(build(filled), sizes);
  });
}

Value fitAxis(Node &n, Value x, int64_t axis, Value like, int64_t likeAxis) {
  int64_t extent = shapeOf(x)[axis], wanted = shapeOf(like)[likeAxis];
  if (extent == wanted || extent == 1 || wanted == 1)
    return x;
  Size own = sizesOf(n, x)[axis], other = sizesOf(n, like)[likeAxis];
  if ((!own.value && !other.value) || !n.sizes.agreeOnHost(n, own, other))
    return x;
  return bySizes(n, x, [&](ArrayRef<Value>) { return relayout(n, x, axis, other); });
}

Value stretchLike(Node &n, Value x, Value like) {
  int64_t added = rankOf(like) - rankOf(x);
  for (int64_t axis : llvm::seq(added < 0 ? 0 : rankOf(x)))
    x = fitAxis(n, x, axis, like, axis + added);
  return n.stretch(x, shapeOf(like));
}

Value meanOf(Node &n, Value x, ArrayRef<int64_t> axes, bool isUnsigned) {
  Sizes sizes = sizesOf(n, x);
  Size count = productOf(n, llvm::map_to_vector(axes, [&](int64_t axis) { return sizes[axis]; }));
  if (!count.value)
    return n.div(n.sum(x, axes), static_cast<double>(count.bound), isUnsigned);
  Value sum = n.sum(x, axes);
  return n.div(sum, n.convert(count.value, elementOf(x)), isUnsigned);
}

} // namespace rx::import

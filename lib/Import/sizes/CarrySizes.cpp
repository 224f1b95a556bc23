#include "CarrySizes.h"

#include "Arrange.h"
#include "SizedOperators.h"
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

void requireSupport(bool isSupported) { require(isSupported, "{0}", kBoundedInputRefusal); }

class Carrier {
public:
  Carrier(Node &n, Across across) : n(n), across(across) {
    for (const TypedValue &input : n.operands)
      if (input.value) {
        llvm::append_range(axes[input.value] = {}, n.sizes.of(input.value));
        if (n.sizes.isBounded(input.value))
          reached.insert(input.value);
      }
  }

  void visit(Operation *op) {
    requireSuccess(n.getContext(), [&] { return verify(op); });
    n.setInsertionPoint(op);
    if (llvm::any_of(op->getOperands(), [&](Value operand) { return reached.contains(operand); }))
      reached.insert(op->getResult(0));
    Axes result = follow(op);
    axes[op->getResult(0)] = result;
  }

  Value finish(Value result) {
    // Otherwise it was made from an extent.
    requireSupport(reached.contains(result));
    Sizes sizes;
    for (auto [axis, extent] : llvm::zip_equal(axesOf(result), shapeOf(result)))
      sizes.push_back(varies(axis) ? *axis : extent);
    return n.sizes.give(n, result, sizes);
  }

private:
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
      operand.set(maskFrom(n, operand.get(), static_cast<int64_t>(axis), size->value, fill));
  }

  void readAcross(const Axis &axis) const {
    requireSupport(!varies(axis) || across == Across::Mask);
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
      readAcross(axesOf(scan.getSource())[scan.getAxis()]);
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

  Axes follow(ViewOp view) {
    ArrayRef<int64_t> shape = shapeOf(view);
    Axes result(shape.size());
    IndexSimplifier simplifier(n.getContext(), shape);
    for (auto [raw, axis, extent] : llvm::zip_equal(
             view.getMap().getResults(), axesOf(view.getSource()), shapeOf(view.getSource()))) {
      AffineExpr index = countOf(shape) > 0 ? simplifier.simplify(raw) : raw;
      if (varies(axis)) {
        auto dim = dyn_cast<AffineDimExpr>(index);
        requireSupport(dim && shape[dim.getPosition()] == extent);
        merge(result[dim.getPosition()], axis);
      } else if (axis) {
        for (unsigned dim : llvm::seq(shape.size()))
          if (index.isFunctionOfDim(dim))
            merge(result[dim], shape[dim]);
      }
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
      for (auto [label, axis] : llvm::zip_equal(own, axesOf(operand.get())))
        merge(labelled[label], axis);
    // Both are masked, as zero times an infinity is not zero.
    for (auto [operand, own] : llvm::zip(contract->getOpOperands(), labels))
      for (auto [position, label] : llvm::enumerate(own))
        if (label >= rankOf(contract)) {
          readAcross(labelled[label]);
          mask(operand, position, labelled[label], n.getZeroAttr(elementOf(contract)));
        }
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
      readAcross(row);
      indices.set(indexWithin(n, n.convert(indices.get(), n.getI64Type()), row->value,
                              static_cast<double>(shapeOf(gather.getSource()).back())));
    }
    for (auto [position, axis] : llvm::enumerate(result))
      mask(indices, position, axis, n.getZeroAttr(elementOf(indices.get())));
    return result;
  }

  /// Only the keys of a scatter are sorted across a true size.
  Axes follow(SortOp sort) {
    Axes result = axesOf(sort.getSource());
    if (!varies(result.back())) {
      result.back() = sort.getKept();
      return result;
    }
    readAcross(result.back());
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
    readAcross(count);
    mask(scatter.getKeysMutable(), along, count, n.getI64IntegerAttr(INT64_MAX));
    return result;
  }

  Node &n;
  Across across;
  DenseMap<Value, Axes> axes;
  /// The values that a bounded input flows into.
  DenseSet<Value> reached;
};

} // namespace

Results buildAndCarrySizes(const Operator &entry, Node &n, Across across) {
  if (!n.hasBoundedInput())
    return entry.build(n);
  Block &block = *n.getInsertionBlock();
  Operation *last = block.empty() ? nullptr : &block.back();
  Carrier carrier(n, across);
  Results results = entry.build(n);
  for (Operation &op : opsAfter(block, last))
    carrier.visit(&op);
  n.setInsertionPointToEnd(&block);
  for (Value &result : results)
    if (result)
      result = carrier.finish(result);
  return results;
}

} // namespace rx::import

#include "Slots.h"

#include "Grouping.h"
#include "rx/IR/Overlay.h"

namespace rx {
namespace {

/// Stores of fewer neighbouring bytes waste memory bandwidth.
constexpr int64_t kMinRunBytes = 32;
/// A concatenation of a few sources, and smaller than this, is not worth the launch of a copy.
constexpr int64_t kMinBytesForCopy = 1 << 20, kFewSources = 4;

class SlotChooser {
public:
  SlotChooser(func::FuncOp function, function_ref<bool(Value)> isComputedOnce);
  Slots run();

private:
  /// What placing a concatenation would take, with those nested in it.
  struct Demand {
    int64_t sources = 0, copies = 0, copiedElements = 0;
  };

  void measure(ConcatOp op, function_ref<bool(Value)> isComputedOnce);
  bool pays(ConcatOp op) const;
  std::optional<Slot> findSourcesSideBySide(ConcatOp op) const;
  void placeSources(ConcatOp op);
  Value copy(Value source);

  SmallVector<ConcatOp> concats;
  DenseSet<Value> returned;
  /// Only for concatenations whose sources can be stored in long runs.
  DenseMap<Value, Demand> demands;
  DenseMap<Value, Value> copyOf;
  Slots slots;
};

SlotChooser::SlotChooser(func::FuncOp function, function_ref<bool(Value)> isComputedOnce)
    : concats(function.getOps<ConcatOp>()),
      returned(llvm::from_range, function.front().getTerminator()->getOperands()) {
  for (ConcatOp op : concats)
    measure(op, isComputedOnce);
}

void SlotChooser::measure(ConcatOp op, function_ref<bool(Value)> isComputedOnce) {
  Demand total;
  bool isContiguous = countOf(shapeOf(op).take_front(op.getAxis())) == 1;
  for (Value source : op.getSources()) {
    int64_t run = countOf(shapeOf(source).drop_front(op.getAxis())) * bytesOf(elementOf(op));
    if (countOf(source) == 0 || (run < kMinRunBytes && !isContiguous))
      return;
    bool isCopied = !isComputedOnce(source);
    Demand own = demands.lookup_or(source, Demand{1, isCopied, isCopied ? countOf(source) : 0});
    total = {total.sources + own.sources, total.copies + own.copies,
             total.copiedElements + own.copiedElements};
  }
  demands[op] = total;
}

bool SlotChooser::pays(ConcatOp op) const {
  auto [sources, copies, copiedElements] = demands.at(op);
  bool isWorthACopy =
      returned.contains(op) || bytesOf(op) >= kMinBytesForCopy || sources > kFewSources;
  return copies == 0 || (copies == 1 && isWorthACopy && copiedElements * 2 <= countOf(op));
}

/// A later concatenation may have put the same sources in the same order, as in a DenseNet.
std::optional<Slot> SlotChooser::findSourcesSideBySide(ConcatOp op) const {
  auto slotOf = [&](Value source) { return slots.lookup(copyOf.lookup_or(source, source)); };
  Slot first = slotOf(op.getSources().front()), next = first;
  for (Value source : op.getSources()) {
    if (Slot slot = slotOf(source);
        !slot.home || slot.home != next.home || slot.origin != next.origin)
      return std::nullopt;
    next.origin[op.getAxis()] += shapeOf(source)[op.getAxis()];
  }
  return first;
}

Value SlotChooser::copy(Value source) {
  TensorBuilder builder(source.getLoc(), source.getContext());
  builder.setInsertionPointAfterValue(source);
  return copyOf[source] = builder.make<MaterializeOp>(source);
}

void SlotChooser::placeSources(ConcatOp op) {
  Slot next = slots.at(op);
  for (OpOperand &use : op->getOpOperands()) {
    Value source = use.get();
    if (isBuffer(source) || splatOf(source) || returned.contains(source) ||
        slots.contains(source) || (source.getDefiningOp<ConcatOp>() && !demands.contains(source)))
      use.set(copy(source));
    slots[use.get()] = next;
    next.origin[op.getAxis()] += shapeOf(source)[op.getAxis()];
  }
}

Slots SlotChooser::run() {
  for (ConcatOp op : llvm::reverse(concats)) {
    if (!slots.contains(op)) {
      if (std::optional<Slot> shared = findSourcesSideBySide(op);
          shared && !returned.contains(op)) {
        slots[op] = *shared;
        for (OpOperand &use : op->getOpOperands())
          use.set(copyOf.lookup_or(use.get(), use.get()));
        continue;
      }
      if (!demands.contains(op) || !pays(op))
        continue;
      slots[op] = {op, Shape(rankOf(op), 0)};
    }
    placeSources(op);
  }
  return std::move(slots);
}

} // namespace

Value Slot::read(TensorBuilder &builder, Value buffer, ArrayRef<int64_t> shape) const {
  if (shape == shapeOf(home))
    return buffer;
  Indices indices = builder.dims(rankOf(home));
  for (auto [index, start] : llvm::zip_equal(indices, origin))
    index = index + start;
  return builder.view(buffer, shape, indices);
}

Value Slot::write(TensorBuilder &builder, Value value) const {
  Indices indices = builder.dims(rankOf(home)), guard;
  for (auto [index, start, extent, whole] :
       llvm::zip_equal(indices, origin, shapeOf(value), shapeOf(home))) {
    index = index - start;
    if (extent < whole)
      guard.append({index, extent - 1 - index});
  }
  Value part = builder.view(value, shapeOf(home), indices, guard);
  part.getDefiningOp()->setAttr(kPartAttr, builder.getUnitAttr());
  return part;
}

Slots chooseSlots(func::FuncOp function, function_ref<bool(Value)> isComputedOnce) {
  return SlotChooser(function, isComputedOnce).run();
}

} // namespace rx

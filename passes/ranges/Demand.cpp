#include "Demand.h"

#include "rx/Analysis/Relayout.h"
#include "rx/IR/Builder.h"
#include "rx/IR/Overlay.h"
#include "rx/IR/Scan.h"

#include "llvm/ADT/TypeSwitch.h"

namespace rx {

/// Those of `digits` whose axis `move` gives a new place, which is otherwise negative.
static LiveDigits moved(const LiveDigits &digits, function_ref<int64_t(int64_t)> move) {
  LiveDigits kept;
  for (LiveDigit digit : digits) {
    digit.axis = move(digit.axis);
    if (digit.axis >= 0)
      kept.push_back(digit);
  }
  return kept;
}

static LiveDigits without(const LiveDigits &digits, int64_t dropped) {
  return moved(digits, [&](int64_t axis) { return axis == dropped ? -1 : axis; });
}

/// The value that `value[indices]` is a copy of, looking through views and out of kernels.
static Value sourceOf(Value value, Indices &indices) {
  while (true) {
    auto argument = dyn_cast<BlockArgument>(value);
    auto kernel = dyn_cast_or_null<KernelOp>(argument ? argument.getOwner()->getParentOp()
                                                      : value.getDefiningOp());
    if (auto view = value.getDefiningOp<ViewOp>(); view && !view.getGuard()) {
      indices = llvm::map_to_vector<6>(
          view.getMap().getResults(), [&](AffineExpr index) { return index.replaceDims(indices); });
      value = view.getSource();
    } else if (!kernel) {
      return value;
    } else if (argument) {
      value = kernel.getInputs()[argument.getArgNumber()];
    } else {
      value =
          kernel.getBody()->getTerminator()->getOperand(cast<OpResult>(value).getResultNumber());
    }
  }
}

bool hasRanges(func::FuncOp function) {
  auto anyIn = [](ArrayAttr ports) {
    return ports && llvm::any_of(ports.getAsRange<DictionaryAttr>(), [](DictionaryAttr port) {
             return port.contains(kRangedShapeAttr) || port.contains(kHostSizeAttr);
           });
  };
  return anyIn(function.getArgAttrsAttr()) || anyIn(function.getResAttrsAttr());
}

Demand::Demand(func::FuncOp function, RangedSizes &sizes) : function(function), sizes(sizes) {
  for (OpOperand &result : function.front().getTerminator()->getOpOperands())
    need(result.get(),
         ofPort(function.getResultAttrDict(result.getOperandNumber()), shapeOf(result.get())));
  for (Operation &op : llvm::reverse(function.front().without_terminator())) {
    auto kernel = dyn_cast<KernelOp>(op);
    if (!kernel) {
      needOperands(&op, of(op.getResult(0)));
      continue;
    }
    Block *body = kernel.getBody();
    for (auto [stored, result] : llvm::zip(body->getTerminator()->getOperands(), op.getResults()))
      need(stored, of(result));
    for (Operation &inner : llvm::reverse(body->without_terminator()))
      needOperands(&inner, of(inner.getResult(0)));
    for (auto [input, argument] : llvm::zip(kernel.getInputs(), body->getArguments()))
      need(input, of(argument));
  }
}

LiveDigits Demand::ofPort(DictionaryAttr attributes, ArrayRef<int64_t> shape) {
  LiveDigits digits;
  if (auto ranged = shapeInMemory(attributes, shape))
    for (auto [axis, size, extent] : llvm::enumerate(sizes.add(ranged), shape))
      if (sizes.rangeOf(size).min < extent)
        digits.push_back({static_cast<int64_t>(axis), 1, extent, size});
  return digits;
}

LiveDigits Demand::ofRows(AppendOp append, const LiveDigits &ofCache) {
  int64_t axis = append.getAxisAttr().getInt();
  LiveDigits digits = without(ofCache, axis);
  if (append.getCount())
    digits.push_back({axis, 1, shapeOf(append.getRows())[axis], hostSizeOf(append.getCount())});
  return digits;
}

void Demand::need(Value value, const LiveDigits &digits) {
  auto [entry, isNew] = demanded.try_emplace(value, digits);
  if (!isNew)
    entry->second = sizes.either(entry->second, digits);
}

void Demand::needOperands(Operation *op, const LiveDigits &digits) {
  auto needAll = [&](ValueRange operands, const LiveDigits &common) {
    for (Value operand : operands)
      need(operand, common);
  };
  TypeSwitch<Operation *>(op)
      .Case([&](ViewOp view) { needThroughView(view, digits); })
      .Case([&](arith::SelectOp select) {
        LiveDigits chosen = digits;
        addTruths(select.getCondition(), TensorBuilder(op).dims(rankOf(select)), shapeOf(select),
                  chosen);
        need(select.getTrueValue(), chosen);
        needAll({select.getCondition(), select.getFalseValue()}, digits);
      })
      .Case([&](ReduceOp reduce) {
        need(reduce.getSource(), moved(digits, [&](int64_t axis) {
               for (int64_t reduced : reduce.getAxes())
                 axis += reduced <= axis ? 1 : 0;
               return axis;
             }));
      })
      .Case([&](ConcatOp concat) {
        needAll(op->getOperands(), without(digits, concat.getAxisAttr().getInt()));
      })
      .Case([&](AppendOp append) { need(append.getRows(), ofRows(append, digits)); })
      .Case([&](ScanOp scan) {
        // An element depends only on those before it.
        LiveDigits kept = digits;
        llvm::erase_if(kept, [&](const LiveDigit &digit) {
          return digit.axis == scan.getAxisAttr().getInt() && !digit.leads(shapeOf(scan));
        });
        need(scan.getSource(), kept);
      })
      .Case([&](ContractOp contract) {
        for (auto [operand, labels] : {std::pair(contract.getLhs(), contract.getLhsLabels()),
                                       std::pair(contract.getRhs(), contract.getRhsLabels())})
          need(operand, moved(digits, [labels](int64_t label) {
                 return llvm::is_contained(labels, label)
                            ? llvm::find(labels, label) - labels.begin()
                            : -1;
               }));
      })
      .Case([&](MatmulOp matmul) {
        needFactors(matmul.getLhs(), 0, digits);
        needFactors(matmul.getRhs(), 1,
                    matmul.getWindow() ? throughWindow(matmul, digits) : digits);
      })
      .Case([&](RepairOp repair) {
        needAll({repair.getEstimate(), repair.getDoubtful()}, digits);
        needFactors(repair.getLhs(), 0, digits);
        needFactors(repair.getRhs(), 1, digits);
      })
      .Case([&](AttentionOp attention) { needForAttention(attention, digits); })
      .Case([&](GatherOp gather) {
        need(gather.getSource(), digits);
        // An index is checked in the padding too, and one made from skipped elements may not fit.
        need(gather.getIndices(), {});
      })
      .Case<MaterializeOp, OverlayOp>([&](auto) { needAll(op->getOperands(), digits); })
      .Default(
          [&](auto) { needAll(op->getOperands(), isElementwise(op) ? digits : LiveDigits()); });
}

void Demand::needThroughView(ViewOp view, const LiveDigits &digits) {
  Indices point = TensorBuilder(view).dims(rankOf(view));
  LiveDigits found;
  for (const LiveDigit &digit : digits)
    if (std::optional<LiveDigit> same =
            findDigit(digit.at(point, shapeOf(view)), digit.size, view.getMap().getResults(),
                      shapeOf(view.getSource()), shapeOf(view),
                      view.getGuard() ? view.getGuard()->getResults() : ArrayRef<AffineExpr>()))
      found.push_back(*same);
  // A read of just the first token must not make the padding needed.
  IndexSimplifier simplifier(view.getContext(), shapeOf(view));
  for (auto [axis, index, extent] :
       llvm::enumerate(view.getMap().getResults(), shapeOf(view.getSource())))
    if (int64_t end = simplifier.rangeOf(index).max + 1;
        end > 0 && end < extent && !std::ranges::count(found, axis, &LiveDigit::axis))
      found.push_back(
          {static_cast<int64_t>(axis), 1, extent, getAffineConstantExpr(end, view.getContext())});
  need(view.getSource(), found);
}

void Demand::needForAttention(AttentionOp op, const LiveDigits &digits) {
  LiveDigits rows = without(digits, 2), batches = without(rows, 1), keys = batches, scores = rows;
  if (AffineExpr count = op.getKeyCount() ? hostSizeOf(op.getKeyCount()) : nullptr) {
    keys.push_back({1, 1, op.getScoreShape()[2], count});
    scores.push_back({2, 1, op.getScoreShape()[2], count});
  }
  need(op.getQueries(), rows);
  need(op.getKeys(), keys);
  need(op.getValues(), keys);
  for (Value term : op.getTerms())
    need(term, scores);
  for (Value last : op.getLast())
    need(last, batches);
}

void Demand::needFactors(ValueRange planes, int64_t side, const LiveDigits &digits) {
  for (Value plane : planes)
    need(plane, moved(digits, [&](int64_t axis) {
           return axis == 0 ? 0 : axis == 1 + side ? 1 : -1;
         }));
}

/// Turns a leading digit of the columns, such as a convolution's image, into one of the positions.
/// That needs each tap to stay in its image, or to meet only padding in the next.
LiveDigits Demand::throughWindow(MatmulOp matmul, const LiveDigits &digits) const {
  constexpr int64_t kMostSharedPadding = 1 << 14;
  AffineExpr window = matmul.getWindow()->getResult(0);
  auto fresh = matmul.getFresh().getDefiningOp<ViewOp>();
  LiveDigits kept = without(digits, 2);
  for (LiveDigit digit : digits) {
    if (digit.axis != 2 || !digit.leads(shapeOf(matmul)) || !fresh)
      continue;
    ArrayRef<int64_t> shape = shapeOf(fresh);
    IndexSimplifier simplifier(matmul.getContext(),
                               {digit.extent, digit.stride, matmul.getTaps(), shape[0], shape[2]});
    Indices at = TensorBuilder(matmul).dims(5);
    int64_t pitch = evaluateAt(window, {digit.stride, 0}) - evaluateAt(window, {0, 0});
    Interval reach = simplifier.rangeOf(simplifier.simplify(
        window.replaceDims({at[0] * digit.stride + at[1], at[2]}) - at[0] * pitch));
    auto isPadding = [&](int64_t position) {
      Indices guard;
      if (fresh.getGuard())
        guard = simplifier.simplifyGuard(
            simplifier.apply(*fresh.getGuard(), {at[3], at[0] * pitch + position, at[4]}));
      return !guard.empty() && isa<AffineConstantExpr>(guard[0]);
    };
    if (pitch < 1 || pitch > shape[1] || reach.min < 0 || reach.max - pitch > kMostSharedPadding ||
        !llvm::all_of(llvm::seq(pitch, std::max(reach.max + 1, pitch)), isPadding))
      continue;
    // The view's own guard supplies that padding, so its source needs none of the next image.
    kept.push_back({2, pitch, llvm::divideCeilSigned(shape[1], pitch), digit.size});
  }
  return kept;
}

AffineExpr Demand::hostSizeOf(Value value) {
  Indices indices = TensorBuilder(function).dims(rankOf(value));
  return sizes.heldBy(sourceOf(value, indices));
}

/// Adds digits of `shape` that hold wherever `condition[indices]` does.
void Demand::addTruths(Value condition, const Indices &indices, ArrayRef<int64_t> shape,
                       LiveDigits &digits, int depth) {
  constexpr int kDeepest = 6;
  Indices at = indices;
  condition = sourceOf(condition, at);
  if (auto both = condition.getDefiningOp<arith::AndIOp>(); both && depth < kDeepest)
    for (Value operand : both->getOperands())
      addTruths(operand, at, shape, digits, depth + 1);
  auto compare = condition.getDefiningOp<arith::CmpIOp>();
  if (!compare || compare.getPredicate() != arith::CmpIPredicate::slt)
    return;
  AffineExpr size = hostSizeOf(compare.getRhs());
  if (!size || !sourceOf(compare.getLhs(), at).getDefiningOp<IotaOp>())
    return;
  std::optional<LiveDigit> digit =
      findDigit(at[0], size, TensorBuilder(function).dims(std::ssize(shape)), shape, shape);
  if (digit && sizes.rangeOf(size).min < digit->extent && !sizes.covers({*digit}, digits))
    digits.push_back(*digit);
}

} // namespace rx

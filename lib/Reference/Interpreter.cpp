#include "Source.h"
#include "rx/IR/Append.h"
#include "rx/IR/Control.h"
#include "rx/IR/Indexed.h"
#include "rx/IR/Recurrence.h"

#include "mlir/IR/Matchers.h"

#include <numeric>

namespace rx::reference {
namespace {

/// Reading through views recurses, so a longer chain is stored.
constexpr int kMaxViewDepth = 32;

FailureOr<Tensor> evaluateGather(GatherOp op, const Source &source, const Source &indices) {
  Tensor result = zeros(op.getType());
  int64_t extent = source.type.getShape().back(), total = result.type.getNumElements();
  for (int64_t first = 0; first < total; first += kBatch) {
    Column offsets(std::min(kBatch, total - first));
    indices.readRange(first, std::ssize(offsets), offsets.data());
    for (int64_t i = 0; i < std::ssize(offsets); ++i) {
      int64_t index = offsets[i];
      if (index < -extent || index >= extent) {
        if (auto meaning = op->getAttrOfType<StringAttr>(kCheckAttr))
          return emitError(op.getLoc(), meaning.getValue());
        return emitError(op.getLoc())
               << "index " << index << " is out of range for an axis of size " << extent;
      }
      offsets[i] = (first + i) * extent + (index < 0 ? index + extent : index);
    }
    withCellType(result.type, [&]<class T>() { source.read(offsets, &cellsOf<T>(result)[first]); });
  }
  return result;
}

Tensor evaluateConcat(ConcatOp op, ArrayRef<const Source *> sources) {
  Tensor result = zeros(op.getType());
  int64_t rows = countOf(result.type.getShape().take_front(op.getAxis()));
  withCellType(result.type, [&]<class T>() {
    int64_t left = 0, pitch = countOf(result.type.getShape().drop_front(op.getAxis()));
    for (const Source *source : sources) {
      Tensor part = source->store();
      int64_t width = countOf(part.type.getShape().drop_front(op.getAxis()));
      for (int64_t row = 0; width > 0 && row < rows; ++row)
        std::copy_n(&cellsOf<T>(part)[row * width], width, &cellsOf<T>(result)[row * pitch + left]);
      left += width;
    }
  });
  return result;
}

Tensor evaluateAppend(AppendOp op, ArrayRef<const Source *> operands) {
  Tensor result = operands[0]->store(), rows = operands[1]->store();
  ArrayRef<int64_t> shape = op.getType().getShape();
  int64_t capacity = shape[op.getAxis()], given = rows.type.getShape()[op.getAxis()];
  int64_t start = std::clamp<int64_t>(operands[2]->store().ints[0], 0, capacity);
  int64_t length = countOf(shape.drop_front(op.getAxis() + 1));
  withCellType(result.type, [&]<class T>() {
    for (int64_t line : llvm::seq(countOf(shape.take_front(op.getAxis()))))
      std::copy_n(cellsOf<T>(rows).begin() + line * given * length,
                  std::min(given, capacity - start) * length,
                  cellsOf<T>(result).begin() + (line * capacity + start) * length);
  });
  return result;
}

FailureOr<Tensor> evaluateWeight(WeightOp op, const Options &options) {
  auto fed = options.overrides.find(op.getKey());
  if (op.getReplaceable() && fed != options.overrides.end()) {
    if (fed->second.type != op.getType())
      return emitError(op.getLoc()) << "input '" << op.getKey() << "' must be " << op.getType()
                                    << ", not " << fed->second.type;
    return fed->second;
  }
  std::optional<ArrayRef<char>> bytes = weightsOf(op.getContext()).find(op.getKey());
  if (!bytes || std::ssize(*bytes) != bytesOf(op.getResult()))
    return emitError(op.getLoc()) << "the bytes of weight '" << op.getKey() << "' are not loaded";
  return Tensor::fromBytes(op.getType(), *bytes);
}

Tensor evaluateConstant(DenseElementsAttr elements) {
  Tensor result{cast<RankedTensorType>(elements.getType())};
  withCellType(result.type, [&]<class T>() {
    for (Attribute element : elements.getValues<Attribute>())
      cellsOf<T>(result).push_back(cellOf<T>(element));
  });
  return result;
}

class Interpreter {
public:
  /// Gives the tensor of a value that is not to be computed, or null.
  using Lookup = function_ref<const Tensor *(Value)>;

  Interpreter(Lookup lookup, const Options &options) : lookup(lookup), options(options) {}

  FailureOr<std::vector<Tensor>> run(ValueRange roots) {
    FailureOr<SmallVector<Operation *>> order = schedule(roots);
    if (failed(order))
      return failure();
    for (Operation *op : *order) {
      if (failed(step(op)))
        return failure();
      for (Value operand : op->getOperands())
        if (--pendingReads[operand] == 0)
          live.erase(operand);
    }
    std::vector<Tensor> results;
    for (Value root : roots)
      results.push_back(live.at(root)->store());
    if (strayView)
      return emitError(strayView.getLoc(), "a view reads outside its source");
    return results;
  }

private:
  /// The ops that `roots` need, each after its operands.
  FailureOr<SmallVector<Operation *>> schedule(ValueRange roots) {
    SmallVector<Operation *> order;
    // The flag says that the value's operands are already scheduled.
    SmallVector<std::pair<Value, bool>> stack;
    for (Value root : roots)
      stack.emplace_back(root, false);
    while (!stack.empty()) {
      auto [value, isReady] = stack.pop_back_val();
      Operation *op = value.getDefiningOp();
      if (isReady) {
        order.push_back(op);
      } else if (pendingReads[value]++ > 0) {
        continue;
      } else if (const Tensor *tensor = lookup(value)) {
        // The caller owns it.
        live[value] =
            std::make_shared<Source>(std::shared_ptr<const Tensor>(tensor, [](auto *) {}));
      } else if (auto type = dyn_cast<RankedTensorType>(value.getType());
                 !op || !type || !type.hasStaticShape()) {
        return emitError(value.getLoc(), "the reference needs a known tensor of fixed shape");
      } else {
        stack.emplace_back(value, true);
        for (Value operand : llvm::reverse(op->getOperands()))
          stack.emplace_back(operand, false);
      }
    }
    return order;
  }

  LogicalResult step(Operation *op) {
    Value result = op->getResult(0);
    if (TypedAttr splat = isa<arith::ConstantOp>(op) ? splatOf(result) : TypedAttr()) {
      live[result] = std::make_shared<Source>(typeOf(result), splat);
      return success();
    }
    if (auto view = dyn_cast<ViewOp>(op)) {
      auto source = std::make_shared<Source>(view, live.at(view.getSource()), &strayView);
      if (source->depth > kMaxViewDepth)
        source = std::make_shared<Source>(std::make_shared<Tensor>(source->store()));
      live[result] = source;
      return success();
    }
    FailureOr<Tensor> tensor = compute(op);
    if (succeeded(tensor))
      live[result] = std::make_shared<Source>(std::make_shared<Tensor>(std::move(*tensor)));
    return tensor;
  }

  FailureOr<Tensor> compute(Operation *op) {
    SmallVector<const Source *> in;
    for (Value operand : op->getOperands())
      in.push_back(live.at(operand).get());
    if (auto weight = dyn_cast<WeightOp>(op))
      return evaluateWeight(weight, options);
    if (auto contract = dyn_cast<ContractOp>(op))
      return evaluateContract(contract, *in[0], *in[1], options.plainFloat32);
    if (auto reduce = dyn_cast<ReduceOp>(op))
      return evaluateReduce(reduce, *in[0], options.plainFloat32);
    if (auto scan = dyn_cast<ScanOp>(op))
      return evaluateScan(scan, *in[0], options.plainFloat32);
    if (isa<RecurrenceOp>(op))
      return evaluateRecurrence(op, in, options);
    if (isa<SortOp>(op))
      return evaluateSort(op, *in[0]);
    if (isa<ScatterOp>(op))
      return evaluateScatter(op, in, options.plainFloat32);
    if (auto gather = dyn_cast<GatherOp>(op))
      return evaluateGather(gather, *in[0], *in[1]);
    if (auto concat = dyn_cast<ConcatOp>(op))
      return evaluateConcat(concat, in);
    if (auto append = dyn_cast<AppendOp>(op))
      return evaluateAppend(append, in);
    if (isa<MaterializeOp>(op))
      return in[0]->store();
    if (auto iota = dyn_cast<IotaOp>(op)) {
      Tensor result = zeros(iota.getType());
      std::iota(result.ints.begin(), result.ints.end(), int64_t{0});
      return result;
    }
    if (DenseElementsAttr elements; matchPattern(op, m_Constant(&elements)))
      return evaluateConstant(elements);
    if (isElementwise(op))
      return evaluateElementwise(op, in, options.plainFloat32);
    return emitError(op->getLoc()) << "the reference cannot evaluate " << op->getName();
  }

  Lookup lookup;
  const Options &options;
  DenseMap<Value, std::shared_ptr<const Source>> live;
  DenseMap<Value, int64_t> pendingReads;
  ViewOp strayView;
};

} // namespace

FailureOr<std::vector<Tensor>> evaluate(func::FuncOp function, ArrayRef<Tensor> inputs,
                                        const Options &options) {
  if (inputs.size() != function.getNumArguments())
    return emitError(function.getLoc())
           << "expected " << function.getNumArguments() << " inputs, not " << inputs.size();
  for (auto [index, type, input] : llvm::enumerate(function.getArgumentTypes(), inputs))
    if (input.type != type)
      return emitError(function.getLoc())
             << "input " << index << " must be " << type << ", not " << input.type;
  auto lookup = [&](Value value) -> const Tensor * {
    auto argument = dyn_cast<BlockArgument>(value);
    return argument ? &inputs[argument.getArgNumber()] : nullptr;
  };
  return Interpreter(lookup, options).run(function.front().getTerminator()->getOperands());
}

FailureOr<Tensor> evaluate(Value value, const DenseMap<Value, Tensor> &known,
                           const Options &options) {
  auto lookup = [&](Value wanted) -> const Tensor * {
    auto found = known.find(wanted);
    return found == known.end() ? nullptr : &found->second;
  };
  FailureOr<std::vector<Tensor>> results = Interpreter(lookup, options).run(value);
  if (failed(results))
    return failure();
  return std::move(results->front());
}

} // namespace rx::reference

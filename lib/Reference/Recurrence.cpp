#include "rx/IR/Recurrence.h"

#include "Bounds.h"
#include "Source.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <numeric>

namespace rx::reference {
namespace {

/// The offset of an element of `tensor`, in which an axis of extent 1 repeats.
int64_t offsetIn(Value tensor, ArrayRef<int64_t> indices) {
  int64_t offset = 0;
  for (auto [index, extent] : llvm::zip_equal(indices, shapeOf(tensor)))
    offset = offset * extent + (extent == 1 ? 0 : index);
  return offset;
}

/// Where the arguments of one cell come from.
struct Cell {
  /// The `length` elements of a tensor from `offset` on.
  struct Run {
    Value tensor;
    int64_t offset, length;
  };
  /// One element, or the sum of the products of two runs.
  struct Argument {
    Run values;
    std::optional<Run> weights;
  };

  SmallVector<Argument> arguments() {
    SmallVector<Argument> all;
    int64_t units = op.getUnits();
    auto element = [&](Value tensor, ArrayRef<int64_t> at) {
      all.push_back({{tensor, offsetIn(tensor, at), 1}, std::nullopt});
    };
    auto product = [&](Run values, Value matrix, int64_t matrixLayer, int64_t gate) {
      all.push_back({values, Run{matrix, offsetIn(matrix, {matrixLayer, gate, unit, 0}), units}});
    };
    for (int64_t gate : llvm::seq(op.getGates()))
      if (op.getFeed() && layer > 0)
        product({op, offsetIn(op, {0, time, row, layer - 1, 0}), units}, op.getFeed(), layer - 1,
                gate);
      else
        element(op.getProjected(), {time, row, layer, gate, unit});
    for (int64_t gate : llvm::seq(op.getGates()))
      product(stateBefore(0, 0, units), op.getWeights(), layer, gate);
    for (Value input : op.getInputs())
      element(input, {time, row, layer, unit});
    for (int64_t state : llvm::seq(std::ssize(op.getInitial())))
      all.push_back({stateBefore(state, unit, 1), std::nullopt});
    return all;
  }

  Run stateBefore(int64_t state, int64_t first, int64_t length) {
    int64_t before = op.isReversed(layer) ? time + 1 : time - 1;
    if (before >= 0 && before < op.getSteps())
      return {op, offsetIn(op, {state, before, row, layer, first}), length};
    Value initial = op.getInitial()[state];
    return {initial, offsetIn(initial, {row, layer, first}), length};
  }

  RecurrenceOp op;
  int64_t time, row, layer, unit;
};

template <class Number>
double dot(const double *a, const double *b, int64_t length) {
  Number sum = 0;
  for (int64_t k = 0; k < length; ++k)
    sum += static_cast<Number>(a[k]) * static_cast<Number>(b[k]);
  return sum;
}

} // namespace

FailureOr<Tensor> evaluateRecurrence(Operation *recurrence, ArrayRef<const Source *> operands,
                                     const Options &options) {
  auto op = cast<RecurrenceOp>(recurrence);
  DenseMap<Value, Tensor> tensors;
  for (auto [operand, source] : llvm::zip_equal(op->getOperands(), operands))
    tensors[operand] = source->store();
  Tensor &result = tensors[op] = zeros(op.getType());
  auto start = [&](Cell::Run run) { return &tensors.at(run.tensor).floats[run.offset]; };
  auto sumOf = options.plainFloat32 ? dot<float> : dot<double>;

  int64_t units = op.getUnits(), cells = op.getRows() * units;
  for (int64_t layer : llvm::seq(op.getLayers()))
    for (int64_t step : llvm::seq(op.getSteps())) {
      int64_t time = op.isReversed(layer) ? op.getSteps() - 1 - step : step;
      DenseMap<Value, Tensor> known;
      for (Value argument : op.getBody()->getArguments())
        known[argument] = Tensor{typeOf(argument)};
      for (int64_t cell : llvm::seq(cells))
        for (auto [argument, from] :
             llvm::zip_equal(op.getBody()->getArguments(),
                             Cell{op, time, cell / units, layer, cell % units}.arguments()))
          known[argument].floats.push_back(
              from.weights ? sumOf(start(from.values), start(*from.weights), units)
                           : *start(from.values));
      for (OpOperand &state : op.getBody()->getTerminator()->getOpOperands()) {
        FailureOr<Tensor> next = evaluate(state.get(), known, options);
        if (failed(next))
          return failure();
        for (int64_t row : llvm::seq(op.getRows()))
          std::copy_n(
              &next->floats[row * units], units,
              &result.floats[offsetIn(op, {state.getOperandNumber(), time, row, layer, 0})]);
      }
    }
  return std::move(result);
}

/// Bounds would grow with every step, so each is taken from the states that the kernel stored. If
/// all steps pass, so does the whole.
Bounds PointwiseEvaluator::recurrence(Operation *anchor, int64_t offset) {
  auto op = cast<RecurrenceOp>(anchor);
  auto read = [&](Cell::Run run) {
    Column offsets(run.length);
    std::iota(offsets.begin(), offsets.end(), run.offset);
    if (run.tensor != op)
      return at(run.tensor, offsets);
    Tensor stored = readBuffer(op, offsets);
    return Bounds{stored, stored};
  };
  SmallVector<int64_t> place = delinearize(offset, computeStrides(shapeOf(op)));
  SmallVector<Bounds> arguments;
  for (auto [values, weights] : Cell{op, place[1], place[2], place[3], place[4]}.arguments()) {
    Bounds &bounds = arguments.emplace_back(read(values));
    if (weights) {
      Accumulator sum(Combiner::Add, elementOf(op));
      sum.addProducts(bounds, read(*weights));
      bounds = sum.finish();
    }
  }
  return inRegion(op.getNextStates()[place[0]], arguments);
}

} // namespace rx::reference

#include "Batcher.h"
#include "Teams.h"
#include "rx/Analysis/IndexSimplifier.h"
#include "rx/Passes/Passes.h"
#include "rx/Passes/Views.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "llvm/ADT/MapVector.h"

namespace rx {
#define GEN_PASS_DEF_ROLLSTEPSPASS
#include "rx/Passes/Passes.h.inc"

namespace {

constexpr size_t kLeastSteps = 4, kMostInputs = 12;
constexpr int kMostDepth = 64;

/// h[t + 1] = cell(concat(x[t], h[t]) . w, h[t], other states, inputs[t]) => one recurrence
/// Holds when every step has the same elementwise cell, and `x` and the inputs depend on no step.
/// The sum over the concatenation is split in two.
class Roller {
public:
  /// `products` are alike, in order, and share their right operand.
  explicit Roller(Series products)
      : products(std::move(products)), b(this->products.back().getDefiningOp()),
        cell(b.getLoc(), b.getContext()), batcher(b) {}

  /// On failure it may leave unused ops behind.
  bool roll(bool force);

private:
  void numberSteps();
  /// The last product that `value` depends on, or -1.
  int64_t stepOf(Value value) const { return steps.lookup_or(value, -1); }
  /// Whether each step's value depends on the product of that step less `lag`, and on no later one.
  bool follows(const Series &series, int64_t lag) const;
  bool isIndependent(const Series &series) const;
  bool findState();
  Value successorOf(Value value, int depth = 0);

  /// The cell's value for the units of `series` that begin at column `first`. Null if it has none.
  Value trace(const Series &series, int64_t first, int depth);
  Value traceOp(const Series &series, int64_t first, int depth);
  Value addInput(const Series &series, int64_t first);
  Value addArgument(Type type) { return block.addArgument(type, b.getLoc()); }

  /// The weights of the operand's columns from `first` on, over (1, gate, unit, column).
  Value weightsFor(int64_t first, int64_t count);
  Value project();
  void replaceSteps();

  Series products;
  DenseMap<Value, int64_t> steps;
  DenseMap<Value, Value> successors;
  /// The parts of the products' left operand, and which of them is state 0.
  SmallVector<Series> parts;
  size_t statePart = 0;
  int64_t rows = 0, units = 0, gates = 0;

  /// A draft of the cell, whose inputs and states are arguments in the order that they were met.
  Block block;
  struct State {
    Series before, after;
    Value argument, next;
  };
  SmallVector<State> states;
  llvm::MapVector<Value, Value> inputOfArgument;
  std::map<int64_t, std::map<Series, Value, SeriesOrder>> traced;

  TensorBuilder b, cell;
  Batcher batcher;
};

void Roller::numberSteps() {
  for (auto [step, product] : llvm::enumerate(products))
    steps[product] = static_cast<int64_t>(step);
  for (Operation *op = products.front().getDefiningOp(); op; op = op->getNextNode())
    for (Value result : op->getResults())
      for (Value operand : op->getOperands())
        if (int64_t step = stepOf(operand); step > stepOf(result))
          steps[result] = step;
}

bool Roller::follows(const Series &series, int64_t lag) const {
  return llvm::all_of(llvm::enumerate(series), [&](auto entry) {
    return stepOf(entry.value()) == static_cast<int64_t>(entry.index()) - lag;
  });
}

bool Roller::isIndependent(const Series &series) const {
  return llvm::all_of(series, [&](Value value) { return stepOf(value) < 0; });
}

bool Roller::findState() {
  Series operands = operandsOf(products, 0);
  auto concat = dyn_cast_or_null<ConcatOp>(commonOp(operands));
  if (concat && concat.getAxis() == 1)
    for (unsigned index : llvm::seq(concat->getNumOperands()))
      parts.push_back(operandsOf(operands, index));
  else
    parts.push_back(operands);
  statePart =
      llvm::find_if(parts, [&](const Series &part) { return follows(part, 1); }) - parts.begin();
  for (auto [index, part] : llvm::enumerate(parts))
    if (statePart == parts.size() || (index != statePart && !isIndependent(part)))
      return false;
  rows = shapeOf(products[0])[0];
  units = shapeOf(parts[statePart][0])[1];
  gates = shapeOf(products[0])[1] / units;
  return gates * units == shapeOf(products[0])[1] && gates <= RecurrenceOp::kMostGates &&
         units <= RecurrenceOp::kMostUnits;
}

/// A guess at what stands in the last step where `value` does in the one before. No later step
/// reads the last states, so only their ops can tell them.
Value Roller::successorOf(Value value, int depth) {
  if (value == products.end()[-2])
    return products.back();
  if (successors.contains(value) || depth > kMostDepth)
    return successors.lookup(value);
  Operation *op = value.getDefiningOp();
  SmallVector<std::pair<unsigned, Value>> wanted;
  for (OpOperand &use : op->getOpOperands())
    if (stepOf(use.get()) == stepOf(value))
      wanted.emplace_back(use.getOperandNumber(), successorOf(use.get(), depth + 1));
  if (!wanted.empty() && wanted.front().second)
    for (Operation *user : wanted.front().second.getUsers())
      if (areAlike(op, user) &&
          llvm::all_of(wanted, [&](auto use) { return user->getOperand(use.first) == use.second; }))
        return successors[value] = user->getResult(0);
  return successors[value] = Value();
}

Value Roller::trace(const Series &series, int64_t first, int depth) {
  Value &result = traced[first][series];
  if (result || depth > kMostDepth)
    return result;
  if (series == products) {
    if (first % units != 0)
      return {};
    Value product = block.getArgument(gates + first / units);
    return result = parts.size() == 1
                        ? product
                        : cell.make<arith::AddFOp>(block.getArgument(first / units), product);
  }
  if (isIndependent(series))
    return result = addInput(series, first);
  if (follows(series, 0))
    return result = traceOp(series, first, depth);
  if (!follows(series, 1) || series.front().getType() != block.getArgument(0).getType())
    return {};
  states.push_back({series, {}, addArgument(series.front().getType()), {}});
  return result = states.back().argument;
}

Value Roller::traceOp(const Series &series, int64_t first, int depth) {
  Operation *op = commonOp(series);
  if (auto view = dyn_cast_or_null<ViewOp>(op)) {
    Value source = view.getSource();
    if (view.getGuard() || rankOf(source) != 2 || shapeOf(source)[0] != rows)
      return {};
    IndexSimplifier simplifier(b.getContext(), shapeOf(view));
    auto shift =
        dyn_cast<AffineConstantExpr>(simplifier.simplify(view.getMap().getResult(1) - b.dim(1)));
    if (!shift || simplifier.simplify(view.getMap().getResult(0) - b.dim(0)) != 0)
      return {};
    return trace(operandsOf(series, 0), first + shift.getValue(), depth + 1);
  }
  if (!isElementwise(op))
    return {};
  SmallVector<Value> operands;
  for (unsigned index : llvm::seq(op->getNumOperands()))
    if (!operands.emplace_back(trace(operandsOf(series, index), first, depth + 1)))
      return {};
  return cell.reapply(op, operands);
}

Value Roller::addInput(const Series &series, int64_t first) {
  bool isShared = llvm::all_equal(series);
  if (TypedAttr splat = splatOf(series.front()); splat && isShared)
    return cell.splat({rows, units}, splat);
  if (!elementOf(series.front()).isF32())
    return {};
  Value argument = addArgument(block.getArgument(0).getType());
  inputOfArgument[argument] =
      b.view(batcher.batch(series), {isShared ? 1 : std::ssize(series), rows, 1, units},
             {b.dim(0), b.dim(1), b.dim(3) + first});
  return argument;
}

Value Roller::weightsFor(int64_t first, int64_t count) {
  auto product = products.front().getDefiningOp<ContractOp>();
  Indices at = {b.dim(1) * units + b.dim(2), b.dim(3) + first};
  if (product.getRhsLabels()[0] != 1)
    std::swap(at[0], at[1]);
  return b.view(product.getRhs(), {1, gates, units, count}, at);
}

/// What the other parts add to the products, for all steps.
Value Roller::project() {
  Value sum;
  int64_t first = 0;
  for (auto [index, part] : llvm::enumerate(parts)) {
    int64_t count = shapeOf(part[0])[1];
    if (index != statePart) {
      Value term =
          b.contract(batcher.batch(part), {0, 1, 5}, weightsFor(first, count), {2, 3, 4, 5}, 5);
      sum = sum ? b.make<arith::AddFOp>(sum, term) : term;
    }
    first += count;
  }
  return sum ? sum : b.splat({std::ssize(products), rows, 1, gates, units}, b.getF32FloatAttr(0));
}

void Roller::replaceSteps() {
  int64_t first = 0;
  for (const Series &part : ArrayRef(parts).take_front(statePart))
    first += shapeOf(part[0])[1];
  Value projected = project(), weights = weightsFor(first, units);
  auto initial = llvm::map_to_vector(states, [&](const State &state) {
    return b.reshape(state.before.front(), {rows, 1, units});
  });
  auto op = RecurrenceOp::create(b, projected, weights, Value(),
                                 llvm::to_vector(inputOfArgument.values()), initial, 0);

  SmallVector<Value> arguments(block.getArguments().take_front(2 * gates)), next;
  llvm::append_range(arguments, inputOfArgument.keys());
  for (const State &state : states) {
    arguments.push_back(state.argument);
    next.push_back(state.next);
  }
  NextOp::create(cell, next);
  Block *body = op.addCellBlock();
  body->getOperations().splice(body->end(), block.getOperations());
  for (auto [draft, argument] : llvm::zip_equal(arguments, body->getArguments()))
    draft.replaceAllUsesWith(argument);

  auto constant = [&](size_t value) {
    return b.getAffineConstantExpr(static_cast<int64_t>(value));
  };
  for (auto [index, state] : llvm::enumerate(states))
    for (auto [step, value] : llvm::enumerate(state.after))
      value.replaceAllUsesWith(b.view(
          op, {rows, units}, {constant(index), constant(step), b.dim(0), constant(0), b.dim(1)}));
  sortTopologically(op->getBlock());
}

bool Roller::roll(bool force) {
  numberSteps();
  if (!findState())
    return false;
  for (int64_t i = 0; i < 2 * gates; ++i)
    addArgument(parts[statePart][0].getType());
  cell.setInsertionPointToStart(&block);
  trace(parts[statePart], 0, 0);
  // Tracing one state may find more.
  for (size_t index = 0; index < states.size(); ++index) {
    Series after(llvm::drop_begin(states[index].before));
    after.push_back(successorOf(after.back()));
    Value next = after.back() ? trace(after, 0, 0) : Value();
    if (!next || std::ssize(states) > RecurrenceOp::kMostStates)
      return false;
    states[index].after = after;
    states[index].next = next;
  }
  if (inputOfArgument.size() > kMostInputs)
    return false;
  RecurrenceSizes sizes{std::ssize(products),
                        rows,
                        1,
                        units,
                        gates,
                        std::ssize(states),
                        static_cast<int64_t>(inputOfArgument.size()),
                        false};
  const Target &target = targetOf(products.front().getDefiningOp());
  double unrolled =
      static_cast<double>(sizes.steps) * secondsOfMatmul(rows * gates * units * units, target);
  if (!force && chooseTeams(sizes, target)->seconds > unrolled)
    return false;
  replaceSteps();
  return true;
}

/// concat(f(x[0]), f(x[1]), ...) => f(x)
void batchSources(ConcatOp op) {
  Series sources(op.getSources());
  if (sources.size() < kLeastSteps || !llvm::all_equal(op.getSources().getTypes()))
    return;
  TensorBuilder b(op);
  Batcher batcher(b);
  Value all = batcher.batch(sources);
  if (batcher.hasConcatenated)
    return;
  Indices at = b.dims(rankOf(op));
  AffineExpr index = at[op.getAxis()];
  int64_t extent = shapeOf(sources.front())[op.getAxis()];
  at[op.getAxis()] = index % extent;
  at.insert(at.begin(), index.floorDiv(extent));
  op.replaceAllUsesWith(b.view(all, shapeOf(op), at));
}

/// The matrix products that share a right operand and their types.
SmallVector<Series> findCandidates(func::FuncOp function) {
  llvm::MapVector<std::tuple<Value, Type, Attribute>, Series> groups;
  for (ContractOp op : function.getOps<ContractOp>())
    if (elementOf(op).isF32() && rankOf(op) == 2 && !op->hasAttr(kMaskAttr) &&
        countOf(op.getLabelExtents()) > 0 && op.getLhsLabels() == ArrayRef<int64_t>{0, 2} &&
        (op.getRhsLabels() == ArrayRef<int64_t>{1, 2} ||
         op.getRhsLabels() == ArrayRef<int64_t>{2, 1}))
      groups[{op.getRhs(), op.getType(), op.getRhsLabelsAttr()}].push_back(op);
  return llvm::filter_to_vector(groups.values(),
                                [](const Series &group) { return group.size() >= kLeastSteps; });
}

struct RollSteps : impl::RollStepsPassBase<RollSteps> {
  using RollStepsPassBase::RollStepsPassBase;

  void runOnOperation() override {
    SmallVector<Series> candidates = findCandidates(getOperation());
    bool hasRolled = false;
    for (Series &products : candidates)
      hasRolled |= Roller(std::move(products)).roll(force);
    if (hasRolled)
      for (ConcatOp op : llvm::to_vector(getOperation().getOps<ConcatOp>()))
        batchSources(op);
    if (!candidates.empty())
      composeViews(getOperation());
  }
};

} // namespace
} // namespace rx

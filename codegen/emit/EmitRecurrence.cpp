#include "Functor.h"
#include "Skeletons.h"
#include "rx/IR/Recurrence.h"

namespace rx {
namespace {

using llvm::formatv;
constexpr auto kInner = Code::Scope::Inner;

void returnAll(Functor &f, ArrayRef<Lanes> values) {
  auto names = llvm::map_range(values, [](const Lanes &value) { return value.name; });
  f.code.line(kInner, "return Vec<float, {0}>{{{{{1}}};", values.size(), llvm::join(names, ", "));
}

std::string emitMatrix(KernelOp kernel, StringRef name, Value matrix) {
  Functor f(kernel, parameterOf(kernel, "width"));
  Indices at = f.takeIndices({"layer", "gate", "unit"}, shapeOf(matrix).drop_back());
  f.parameters.push_back("Index vector");
  at.push_back(
      f.code.simplifier.simplify(f.code.vectorVariable("vector", shapeOf(matrix).back(), kInner)));
  Lanes lanes = f.code.define(kInner, "float", true, f.evaluate(matrix, at).element());
  f.code.line(kInner, "return {0};", lanes.name);
  return f.define(name);
}

std::string emitInitial(KernelOp kernel, RecurrenceOp op) {
  Functor f(kernel, 1);
  Indices at = f.takeIndices({"row", "layer", "unit"}, shapeOf(op).drop_front(2));
  returnAll(
      f, llvm::map_to_vector(op.getInitial(), [&](Value state) { return f.evaluate(state, at); }));
  return f.define("initial");
}

std::string emitGiven(KernelOp kernel, RecurrenceOp op) {
  Functor f(kernel, 1);
  AffineExpr projectedStep = f.takeIndices({"projectedStep"}, op.getSteps())[0];
  Indices at = f.takeIndices({"step", "row", "layer", "unit"}, shapeOf(op).drop_front());
  auto constant = [&](int64_t value) { return getAffineConstantExpr(value, op.getContext()); };
  SmallVector<Lanes> values;
  auto add = [&](Value tensor, Indices indices) {
    for (auto [index, extent] : llvm::zip_equal(indices, shapeOf(tensor)))
      index = extent == 1 ? constant(0) : index;
    values.push_back(f.evaluate(tensor, indices));
  };
  for (int64_t gate : llvm::seq(op.getGates()))
    add(op.getProjected(), {projectedStep, at[1], at[2], constant(gate), at[3]});
  for (Value input : op.getInputs())
    add(input, at);
  returnAll(f, values);
  return f.define("given");
}

std::string emitCell(KernelOp kernel, RecurrenceOp op) {
  Functor f(kernel, 1);
  f.parameters = {"const auto &given", "const auto &products", "const auto &states"};
  const BlockArgument *argument = op.getBody()->args_begin();
  auto bind = [&](StringRef vector, size_t first, size_t count) {
    for (size_t index : llvm::seq(first, first + count))
      f.bind(*argument++, {formatv("{0}[{1}]", vector, index)});
  };
  bind("given", 0, op.getGates());
  bind("products", 0, op.getGates());
  bind("given", op.getGates(), op.getInputs().size());
  bind("states", 0, op.getInitial().size());
  returnAll(f, llvm::map_to_vector(op.getNextStates(),
                                   [&](Value state) { return f.evaluate(state, {}); }));
  return f.define("cell");
}

std::string emitWrite(KernelOp kernel, RecurrenceOp op) {
  Functor f(kernel, 1);
  Indices point = f.takeIndices({"state", "step", "row", "layer", "unit"}, shapeOf(op));
  f.parameters.push_back("float value");
  f.bind(op, {"value"});
  for (unsigned result : llvm::seq(kernel.getNumResults()))
    f.store(result, point, kInner);
  return f.define("write");
}

} // namespace

KernelText emitRecurrence(KernelOp kernel) {
  RecurrenceOp op = *kernel.getBody()->getOps<RecurrenceOp>().begin();
  Value feed = op.getFeed();
  int64_t teamRows = std::max<int64_t>(parameterOf(kernel, "team_rows"), 1);
  int64_t teams = llvm::divideCeilSigned(op.getRows(), teamRows) * op.getLayers();
  int64_t posts = teams * (2 + (feed ? op.getSteps() : 0)) * teamRows * op.getUnits();
  KernelText text{.headers = {"skeletons/recurrence.h"},
                  .ldsBytes = parameterOf(kernel, "lds_bytes"),
                  .exchangeSlots = llvm::divideCeilSigned(posts, 2),
                  .linkedBlocks = parameterOf(kernel, "members") * (feed ? op.getLayers() : 1)};
  text.addExtent("kSteps", op.getSteps());
  text.addExtent("kRows", op.getRows());
  text.config += formatv("static constexpr int kLayers = {0}, kReversed = {1}, kUnits = {2}, "
                         "kGates = {3}, kStates = {4}, kInputs = {5};\n"
                         "static constexpr bool kStacked = {6};\n",
                         op.getLayers(), op.getReversed(), op.getUnits(), op.getGates(),
                         op.getInitial().size(), op.getInputs().size(), bool(feed));
  text.body = emitMatrix(kernel, "weights", op.getWeights()) +
              (feed ? emitMatrix(kernel, "feed", feed) : "auto feed = nullptr;\n") +
              emitInitial(kernel, op) + emitGiven(kernel, op) + emitCell(kernel, op) +
              emitWrite(kernel, op) +
              "recur<Config>(exchange, fault, weights, feed, initial, given, cell, write);\n";
  return text;
}

} // namespace rx

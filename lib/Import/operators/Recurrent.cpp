#include "Activation.h"
#include "Indexing.h"
#include "rx/IR/Recurrence.h"

namespace rx::import {
namespace {

enum Input : uint8_t { kX, kW, kR, kB, kLengths, kInitialH, kInitialC, kPeepholes };

/// One for each of `defaults` in each direction, with the parameters that the node gives it.
SmallVector<Activation> activationsOf(Node &n, ArrayRef<StringRef> defaults, int64_t directions) {
  const onnx::AttributeProto *names = n.find("activations");
  size_t count = defaults.size() * directions;
  if (names)
    require(std::cmp_greater_equal(names->strings_size(), count),
            "activations must name {0} functions", count);
  std::array<int, 2> taken = {};
  auto take = [&](std::optional<double> &parameter, StringRef list, int &next) {
    if (const onnx::AttributeProto *given = n.find(list);
        parameter && given && next < given->floats_size())
      parameter = given->floats(next++);
  };
  SmallVector<Activation> activations;
  for (size_t i : llvm::seq(count)) {
    StringRef name = names ? names->strings(static_cast<int>(i)) : defaults[i % defaults.size()];
    Activation &activation = activations.emplace_back(findActivation(name));
    take(activation.alpha, "activation_alpha", taken[0]);
    take(activation.beta, "activation_beta", taken[1]);
  }
  return activations;
}

/// What RNN, GRU and LSTM share. Each direction is a layer of one `rx.recurrence`, whose cell is
/// built with `cell`. A step of the model may be several `phases`, each a step of the op.
class Layer {
public:
  Layer(Node &n, int64_t gates, ArrayRef<StringRef> defaults, ArrayRef<Input> initial,
        int64_t phases = 1);

  Value projected(int64_t gate) { return op.getBody()->getArgument(gate); }
  Value product(int64_t gate) { return op.getBody()->getArgument(gates + gate); }
  Value state(size_t index) { return op.getBody()->getArguments().take_back(states)[index]; }
  /// Gives the cell `tensor`, which is over (step, row, direction, unit).
  Value input(Value tensor);
  /// `x` plus the sum of these parts of the biases: the gates' for W, and then for R.
  Value biased(Value x, ArrayRef<int64_t> parts);
  /// All that a gate adds up, if it has no special form.
  Value sum(int64_t gate) {
    return cell.add(biased(projected(gate), {gate, gates + gate}), product(gate));
  }
  /// Part `index` of `tensor`, which has one row for each direction, as an input.
  Value part(Value tensor, int64_t index) { return input(slice(tensor, index)); }
  /// Whether the cell is in the first of two phases.
  Value isFirstPhase();
  Value activate(size_t function, Value x);
  /// `activate`, after the node's clipping.
  Value gate(size_t function, Value x);
  /// Ends the cell. The outputs are the states that are `shown`, the first of them at every step.
  Results finish(SmallVector<Value> next, ArrayRef<int64_t> shown);

  Arithmetic cell;

private:
  void readShapes();
  Value stateOf(Input index);
  Value slice(Value tensor, int64_t index);
  /// Whether `mask` holds, in the cell.
  Value condition(Value mask) { return cell.less(0, input(n.convert(mask, n.getF32Type()))); }
  /// Over (step, row, 1, 1).
  Value isWithinLength();

  Node &n;
  int64_t gates, phases, steps = 0, rows = 0, directions = 1, reversed = 0, units = 0;
  size_t states;
  bool isBatchFirst;
  SmallVector<Activation> activations;
  RecurrenceOp op;
};

void Layer::readShapes() {
  Value x = n.inputOfRank(kX, 3);
  require(elementOf(x).isF32(), "float64 is not supported; cast the model to float32");
  StringRef direction = n.getChoice("direction", {"forward", "reverse", "bidirectional"});
  directions = direction == "bidirectional" ? 2 : 1;
  reversed = direction == "forward" ? 0 : 1;
  steps = shapeOf(x)[isBatchFirst ? 1 : 0];
  rows = shapeOf(x)[isBatchFirst ? 0 : 1];
  units = n.find("hidden_size") ? n.getInt("hidden_size") : shapeOf(n.inputOfRank(kR, 1)).back();
  require(units >= 1 && units <= RecurrenceOp::kMostUnits, "hidden_size {0} is not from 1 to {1}",
          units, RecurrenceOp::kMostUnits);
  require(steps > 0 && rows > 0, "X has shape {0}, with no steps or no rows", describe(shapeOf(x)));

  Shape state = isBatchFirst ? Shape{rows, directions, units} : Shape{directions, rows, units};
  const std::pair<StringLiteral, Shape> expected[] = {
      {"X", Shape(shapeOf(x).take_front(3))},
      {"W", {directions, gates * units, shapeOf(x)[2]}},
      {"R", {directions, gates * units, units}},
      {"B", {directions, 2 * gates * units}},
      {"sequence_lens", {rows}},
      {"initial_h", state},
      {"initial_c", state},
      {"P", {directions, 3 * units}}};
  for (auto [index, input] : llvm::enumerate(expected))
    if (n.has(index))
      require(shapeOf(n.input(index)) == ArrayRef(input.second), "{0} has shape {1}, not {2}",
              input.first, describe(shapeOf(n.input(index))), describe(input.second));
}

Layer::Layer(Node &n, int64_t gates, ArrayRef<StringRef> defaults, ArrayRef<Input> initial,
             int64_t phases)
    : cell(n.getLoc(), n.getContext()), n(n), gates(gates), phases(phases), states(initial.size()),
      isBatchFirst(n.getInt("layout") != 0) {
  readShapes();
  activations = activationsOf(n, defaults, directions);
  Value x = isBatchFirst ? n.transpose(n.input(kX), {1, 0, 2}) : n.input(kX);
  Value w = n.reshape(n.input(kW), {directions, gates, units, shapeOf(x)[2]});
  Value all = n.contract(x, {0, 1, 5}, w, {2, 3, 4, 5}, 5);
  if (phases > 1)
    all = n.viewAxis(all, 0, steps * phases, n.dim(0).floorDiv(phases));
  Value r = n.reshape(n.input(kR), {directions, gates, units, units});
  auto first = llvm::map_to_vector(initial, [&](Input index) { return stateOf(index); });
  op = RecurrenceOp::create(n, all, r, Value(), ValueRange(), first, reversed);
  cell.setInsertionPointToStart(op.addCellBlock());
}

Value Layer::stateOf(Input index) {
  if (!n.has(index))
    return n.splat({rows, directions, units}, n.getF32FloatAttr(0));
  return isBatchFirst ? n.input(index) : n.transpose(n.input(index), {1, 0, 2});
}

Value Layer::input(Value tensor) {
  op.getInputsMutable().append(tensor);
  Block *block = op.getBody();
  return block->insertArgument(block->getNumArguments() - states, state(0).getType(), op.getLoc());
}

Value Layer::slice(Value tensor, int64_t index) {
  return n.view(tensor, {1, 1, directions, units}, {n.dim(2), n.dim(3) + index * units});
}

Value Layer::biased(Value x, ArrayRef<int64_t> parts) {
  if (!n.has(kB))
    return x;
  Value bias = slice(n.input(kB), parts.front());
  for (int64_t index : parts.drop_front())
    bias = n.add(bias, slice(n.input(kB), index));
  return cell.add(x, input(bias));
}

Value Layer::isFirstPhase() {
  Shape shape = {steps * phases, 1, directions, 1};
  Value time = n.positions(shape, 0);
  Value isBackward = n.add(n.positions(shape, 2), directions == 1 && reversed ? 1 : 0);
  return condition(n.equal(n.binary<arith::AndIOp>(time, 1), isBackward));
}

Value Layer::isWithinLength() {
  Shape shape = {steps, rows, 1, 1};
  Value lengths = n.input(kLengths);
  // A model gives int32. The rule for ranged steps gives int64, and has checked those.
  if (n.typeOfInput(kLengths) == onnx::TensorProto::INT32)
    lengths = checkedIndices(n, lengths, steps + 1);
  lengths = n.broadcast(lengths, shape, 1);
  return n.less(n.positions(shape, 0), lengths);
}

Value Layer::activate(size_t function, Value x) {
  const Activation &first = activations[function];
  const Activation &last =
      activations[function + activations.size() / directions * (directions - 1)];
  auto apply = [&](const Activation &chosen) {
    return chosen.apply(cell, x, chosen.alpha.value_or(0), chosen.beta.value_or(0));
  };
  Value result = apply(first);
  if (first.name == last.name && first.alpha == last.alpha && first.beta == last.beta)
    return result;
  Value other = apply(last);
  return cell.select(condition(n.positions({1, 1, directions, 1}, 2)), other, result);
}

Value Layer::gate(size_t function, Value x) {
  if (n.find("clip"))
    x = cell.min(cell.max(x, -n.getFloat("clip")), n.getFloat("clip"));
  return activate(function, x);
}

Results Layer::finish(SmallVector<Value> next, ArrayRef<int64_t> shown) {
  Value isWithin = n.has(kLengths) ? isWithinLength() : Value();
  if (isWithin) {
    Value goesOn = condition(n.viewAxis(isWithin, 0, steps * phases, n.dim(0).floorDiv(phases)));
    for (auto [index, value] : llvm::enumerate(next))
      value = cell.select(goesOn, value, state(index));
  }
  NextOp::create(cell, next);
  // It was made before its inputs were.
  op->moveBefore(n.getInsertionBlock(), n.getInsertionPoint());

  // Where the op's time runs backward, a step ends with its lowest phase.
  auto stateAt = [&](int64_t index, ArrayRef<int64_t> shape, AffineExpr step) {
    AffineExpr direction = n.dim(std::ssize(shape) - 2);
    AffineExpr isForward = 1 - direction - (directions == 1 ? reversed : 0);
    AffineExpr time =
        step ? step * phases + isForward * (phases - 1) : isForward * (steps * phases - 1);
    Indices at = {n.getAffineConstantExpr(index), time};
    llvm::append_range(at, ArrayRef(n.dims(std::ssize(shape))).take_back(3));
    return n.view(op, shape, at);
  };
  Value y = stateAt(shown.front(), {steps, rows, directions, units}, n.dim(0));
  if (isWithin)
    y = n.select(isWithin, y, 0);
  Results results = n.transpose(y, isBatchFirst ? Shape{1, 0, 2, 3} : Shape{0, 2, 1, 3});
  for (int64_t index : shown) {
    Value last = stateAt(index, {rows, directions, units}, nullptr);
    results.push_back(isBatchFirst ? last : n.transpose(last, {1, 0, 2}));
  }
  return results;
}

Results rnn(Node &n) {
  Layer layer(n, 1, {"Tanh"}, {kInitialH});
  return layer.finish({layer.gate(0, layer.sum(0))}, {0});
}

enum GruGate : uint8_t { kUpdate, kReset, kCandidate, kGruGates };

Value interpolate(Arithmetic &b, Value update, Value candidate, Value old) {
  Value fresh = b.mul(b.sub(1, update), candidate);
  return b.add(fresh, b.mul(update, old));
}

/// The reset gate acts before the product, so a step is two phases. State 0 is what they multiply:
/// h, then the reset h. State 1 carries the update gate between them, and state 2 is h.
Results gruResetFirst(Node &n) {
  Layer layer(n, kGruGates, {"Sigmoid", "Tanh"}, {kInitialH, kInitialH, kInitialH}, /*phases=*/2);
  Arithmetic &b = layer.cell;
  Value h = layer.state(2), update = layer.gate(0, layer.sum(kUpdate));
  Value reset = b.mul(layer.gate(0, layer.sum(kReset)), h);
  Value next = interpolate(b, layer.state(1), layer.gate(1, layer.sum(kCandidate)), h);
  Value isFirst = layer.isFirstPhase();
  return layer.finish({b.select(isFirst, reset, next), update, b.select(isFirst, h, next)}, {2});
}

Results gru(Node &n) {
  if (n.getInt("linear_before_reset") == 0)
    return gruResetFirst(n);
  Layer layer(n, kGruGates, {"Sigmoid", "Tanh"}, {kInitialH});
  Arithmetic &b = layer.cell;
  Value update = layer.gate(0, layer.sum(kUpdate)), reset = layer.gate(0, layer.sum(kReset));
  Value old = b.mul(reset, layer.biased(layer.product(kCandidate), {kGruGates + kCandidate}));
  Value sum = b.add(layer.biased(layer.projected(kCandidate), {kCandidate}), old);
  return layer.finish({interpolate(b, update, layer.gate(1, sum), layer.state(0))}, {0});
}

Results lstm(Node &n) {
  enum Gate : uint8_t { kIn, kOut, kForget, kCell, kGates };
  Layer layer(n, kGates, {"Sigmoid", "Tanh", "Tanh"}, {kInitialH, kInitialC});
  Arithmetic &b = layer.cell;
  auto gate = [&](Gate index, Value c) {
    Value sum = layer.sum(index);
    if (n.has(kPeepholes))
      sum = b.add(sum, b.mul(layer.part(n.input(kPeepholes), index), c));
    return layer.gate(0, sum);
  };
  Value old = layer.state(1), in = gate(kIn, old);
  Value kept = b.mul(n.getInt("input_forget") ? b.sub(1, in) : gate(kForget, old), old);
  Value c = b.add(kept, b.mul(in, layer.gate(1, layer.sum(kCell))));
  Value out = gate(kOut, c);
  return layer.finish({b.mul(out, layer.activate(2, c)), c}, {0, 1});
}

constexpr Operator kOperators[] = {{"GRU", 7, gru}, {"LSTM", 7, lstm}, {"RNN", 7, rnn}};

} // namespace

ArrayRef<Operator> recurrentOperators() { return kOperators; }

} // namespace rx::import

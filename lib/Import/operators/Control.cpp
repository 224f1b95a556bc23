#include "Operators.h"
#include "control/Iterate.h"
#include "control/Repeat.h"
#include "control/Rooms.h"
#include "sizes/Arrange.h"

namespace rx::import {
namespace {

constexpr std::array<StringLiteral, 2> kBranches = {"then_branch", "else_branch"};

/// Whether running both branches costs less than waiting for the condition, and cannot fault.
bool areCheap(ArrayRef<Block *> branches) {
  constexpr double kMostWork = 1 << 20;
  double work = 0;
  for (Block *branch : branches)
    for (Operation &op : *branch) {
      if (isa<GatherOp, IfOp, LoopOp, AnchorOpInterface>(op))
        return false;
      work += isa<WeightOp>(op) ? 0 : Constants::workOf(&op);
    }
  return work <= kMostWork;
}

TypedValues branchAtRunTime(Node &n, Value condition) {
  Block *outside = n.getInsertionBlock();
  std::array blocks = {newScratchBlock(n), newScratchBlock(n)};
  std::array<TypedValues, 2> results;
  for (auto [block, name, own] : llvm::zip_equal(blocks, kBranches, results)) {
    n.setInsertionPointToEnd(block);
    own = n.expand(name, {});
  }
  requireAlike(results[0], results[1], "its condition is known only at run time, but its branches");
  SmallVector<Room> rooms = roomsFor(n, tensorsOf(results[0]));
  for (auto [room, x] : llvm::zip_equal(rooms, tensorsOf(results[1])))
    room.admit(n.sizes.of(x));
  // Fixed shapes suit every operator.
  require(llvm::none_of(rooms, std::mem_fn(&Room::varies)) || !n.constants.isFixable(condition),
          "its condition decides a shape");

  std::array<SmallVector<Value>, 2> packed;
  for (auto [block, own, values] : llvm::zip_equal(blocks, results, packed)) {
    n.setInsertionPointToEnd(block);
    values = packAll(n, rooms, tensorsOf(own));
  }
  n.setInsertionPointToEnd(outside);
  SmallVector<Value> chosen;
  if (areCheap(blocks)) {
    for (Block *block : blocks)
      outside->getOperations().splice(outside->end(), block->getOperations());
    for (auto [taken, otherwise] : llvm::zip_equal(packed[0], packed[1]))
      chosen.push_back(n.select(condition, taken, otherwise));
  } else {
    auto op =
        IfOp::create(n, ValueRange(packed[0]).getTypes(), n.convert(condition, n.getI64Type()));
    for (auto [region, block, values] : llvm::zip_equal(op->getRegions(), blocks, packed)) {
      auto atEnd = OpBuilder::atBlockEnd(block);
      PassOp::create(atEnd, n.getLoc(), values);
      region.takeBody(*block->getParent());
    }
    llvm::append_range(chosen, op.getResults());
  }
  return withTensors(results[0], unpackAll(n, rooms, chosen));
}

Results branch(Node &n) {
  Value condition = n.scalarInput(0);
  auto fold = [&] { return n.expand(kBranches[n.knownInt(0) ? 0 : 1], {}); };
  n.typedResults = n.constants.isKnown(condition)
                       ? fold()
                       : decide(n, condition, [&] { return branchAtRunTime(n, condition); }, fold);
  return {};
}

/// Imports the body, which gives `before` values, then the next `states`, and then rows.
TypedValues expandBody(Node &n, ArrayRef<TypedValue> inputs, size_t before, size_t states,
                       BodyResults &results) {
  TypedValues outputs = n.expand("body", inputs);
  results.states = TypedValues(ArrayRef(outputs).slice(before, states));
  results.rows = TypedValues(ArrayRef(outputs).drop_front(before + states));
  return outputs;
}

/// How many rows a body gives, after `before` other values.
size_t countRows(Node &n, size_t before) {
  size_t outputs = n.find("body")->g().output_size();
  require(outputs >= before, "its body has {0} outputs, but needs at least {1}", outputs, before);
  return outputs - before;
}

void requirePresent(ArrayRef<TypedValue> operands) {
  require(llvm::all_of(operands, std::mem_fn(&TypedValue::exists)), "an input is missing");
}

/// How often `graph` reads the value `name`, at any depth.
int64_t countReads(const onnx::GraphProto &graph, StringRef name) {
  int64_t count = llvm::count_if(graph.output(), [&](const auto &y) { return y.name() == name; });
  for (const onnx::NodeProto &node : graph.node()) {
    count += llvm::count(node.input(), name);
    for (const onnx::AttributeProto &attribute : node.attribute())
      count += attribute.has_g() ? countReads(attribute.g(), name) : 0;
  }
  return count;
}

/// Whether a Loop's `body` adds one tensor to the end of a sequence `state`, and never reads it.
bool onlyAppendsTo(const onnx::GraphProto &body, int state) {
  if (state + 2 >= body.input_size())
    return false;
  StringRef before = body.input(state + 2).name(), after = body.output(state + 1).name();
  auto appends = [&](const onnx::NodeProto &node) {
    return node.op_type() == "SequenceInsert" && node.domain().empty() && node.input_size() == 2 &&
           node.input(0) == before && llvm::is_contained(node.output(), after);
  };
  return llvm::any_of(body.node(), appends) && countReads(body, before) == 1 &&
         countReads(body, after) == 1;
}

/// A state among `lists` stays as it is, and what each trip appends to it is a further scan output.
TypedValues loopWith(Node &n, const TypedValues &initial, ArrayRef<int> lists) {
  using Proto = onnx::TensorProto;
  auto body = [&](Value index, const TypedValues &states, const TypedValues &) {
    TypedValues inputs{{index, Proto::INT64}, {n.splat({}, n.getBoolAttr(true)), Proto::BOOL}};
    inputs.append(states);
    BodyResults results;
    TypedValue condition = expandBody(n, inputs, 1, states.size(), results).front();
    require(condition.value && condition.type == Proto::BOOL && countOf(condition.value) == 1,
            "the first output of its body must be one bool");
    results.proceeds = n.reshape(condition.value, {});
    for (int list : lists) {
      TypedValue longer = std::exchange(results.states[list], states[list]);
      require(!longer.tensors().empty(), "state {0} must be a sequence", list);
      results.rows.push_back({longer.tensors().back(), longer.type});
    }
    return results;
  };
  return iterate(n, {.limit = n.has(0) ? n.scalarInput(0) : Size(INT64_MAX).scalar(n),
                     .starts = n.has(1) ? n.scalarInput(1) : Value(),
                     .initial = initial,
                     .stacks = countRows(n, 1 + initial.size()) + lists.size(),
                     .body = body});
}

/// Lets a long loop that collects a list run as one, although that state grows.
TypedValues loopAndCollect(Node &n, const TypedValues &initial, ArrayRef<int> lists) {
  TypedValues starting = initial;
  for (int list : lists)
    starting[list] = TypedValue::sequenceOf({}, initial[list].type);
  TypedValues results = loopWith(n, starting, lists);
  for (int list : llvm::reverse(lists)) {
    Value rows = results.pop_back_val().value;
    Size count = n.sizes.of(rows).front();
    require(!count.value, "the length of a sequence depends on data; make it a scan output");
    requireListLength(count.bound);
    SmallVector<Value> elements(initial[list].tensors());
    for (int64_t index : llvm::seq(count.bound))
      elements.push_back(rowOf(n, rows, index));
    results[list] = TypedValue::sequenceOf(elements, initial[list].type);
  }
  return results;
}

Results loop(Node &n) {
  TypedValues initial(llvm::drop_begin(n.operands, std::min<size_t>(n.operands.size(), 2)));
  requirePresent(initial);
  countRows(n, 1 + initial.size());
  SmallVector<int> lists;
  for (int state : llvm::seq(static_cast<int>(initial.size())))
    if (initial[state].elements && onlyAppendsTo(n.find("body")->g(), state))
      lists.push_back(state);
  auto plain = [&] { return loopWith(n, initial, {}); };
  n.typedResults = lists.empty()
                       ? plain()
                       : decide(n, {}, [&] { return loopAndCollect(n, initial, lists); }, plain);
  return {};
}

Value reverseRows(Node &n, Value x) {
  Size size = n.sizes.of(x).front();
  if (!size.value)
    return n.sizes.give(n, n.viewAxis(x, 0, size.bound, size.bound - 1 - n.dim(0)), n.sizes.of(x));
  return readAlong(n, x, 0, n.sub(n.sub(size.value, 1), n.positions(size.extent(), 0)), size);
}

/// Attribute `name` as one number for each of `count` tensors.
Shape onePerTensor(Node &n, StringRef name, size_t count) {
  Shape numbers = n.getInts(name);
  require(numbers.empty() || numbers.size() == count, "{0} must have {1} numbers", name, count);
  numbers.resize(count);
  return numbers;
}

TypedValues scanOver(Node &n, ArrayRef<TypedValue> operands) {
  int64_t count = n.getInt("num_scan_inputs");
  require(count >= 1 && count <= std::ssize(operands), "num_scan_inputs cannot be {0}", count);
  Iteration loop{.scanned = TypedValues(operands.take_back(count)),
                 .initial = TypedValues(operands.drop_back(count))};
  std::optional<Size> length;
  StringRef directions = n.version() < 9 ? "directions" : "scan_input_directions";
  for (auto [x, axis, isReversed] :
       llvm::zip_equal(loop.scanned, onePerTensor(n, "scan_input_axes", count),
                       onePerTensor(n, directions, count))) {
    x.value = moveAxis(n, x.value, resolveAxis(axis, rankOf(x.value)), 0);
    if (isReversed)
      x.value = reverseRows(n, x.value);
    Size own = n.sizes.of(x.value).front();
    length = n.sizes.agree(n, length.value_or(own), own);
  }
  auto body = [&](Value, const TypedValues &states, const TypedValues &rows) {
    TypedValues inputs = states;
    inputs.append(rows);
    BodyResults results;
    expandBody(n, inputs, 0, states.size(), results);
    return results;
  };
  loop.limit = length->scalar(n);
  loop.stacks = countRows(n, loop.initial.size());
  loop.body = body;
  TypedValues results = iterate(n, loop);
  for (auto [y, axis, isReversed] :
       llvm::zip_equal(llvm::drop_begin(results, loop.initial.size()),
                       onePerTensor(n, "scan_output_axes", loop.stacks),
                       onePerTensor(n, "scan_output_directions", loop.stacks)))
    y.value = moveAxis(n, isReversed ? reverseRows(n, y.value) : y.value, 0,
                       resolveAxis(axis, rankOf(y.value)));
  return results;
}

Results scan(Node &n) {
  requirePresent(n.operands);
  n.typedResults = scanOver(n, n.operands);
  return {};
}

/// Before opset 9, every tensor has a batch axis in front. That is a scan of scans.
Results scanBatches(Node &n) {
  require(!n.has(0), "sequence_lens is not supported; export with opset 9 or later");
  Iteration batches{.scanned = TypedValues(llvm::drop_begin(n.operands)),
                    .stacks = countRows(n, 0)};
  requirePresent(batches.scanned);
  Size count = n.sizes.of(n.inputOfRank(1, 1)).front();
  for (size_t input : llvm::seq<size_t>(1, n.operands.size()))
    count = n.sizes.agree(n, count, n.sizes.of(n.inputOfRank(input, 1)).front());
  auto body = [&](Value, const TypedValues &, const TypedValues &rows) {
    return BodyResults{.rows = scanOver(n, rows)};
  };
  batches.limit = count.scalar(n);
  batches.body = body;
  n.typedResults = iterate(n, batches);
  return {};
}

constexpr Operator kOperators[] = {
    {"If", 1, branch},
    {"Loop", 1, loop},
    {"Scan", 8, scanBatches},
    {"Scan", 9, scan},
};

} // namespace

ArrayRef<Operator> controlOperators() { return kOperators; }

} // namespace rx::import

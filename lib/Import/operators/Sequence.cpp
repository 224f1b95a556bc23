// Sequences and optionals exist only while importing: their tensors are ordinary values.

#include "Draws.h"
#include "Operators.h"
#include "rx/Analysis/IndexSimplifier.h"
#include "sizes/Arrange.h"

namespace rx::import {
namespace {

Results only(Node &n, TypedValue result) {
  n.typedResults = {std::move(result)};
  return {};
}

/// Input `input` as a place in a sequence of `count`, up to `last`.
int64_t positionIn(Node &n, size_t input, int64_t count, int64_t last) {
  int64_t position = n.has(input) ? n.knownInt(input) : last;
  require(position >= -count && position <= last && last >= 0,
          "a sequence of {0} has no position {1}", count, position);
  return position < 0 ? position + count : position;
}

Results empty(Node &n) {
  DataType type = n.find("dtype") ? n.getType("dtype") : onnx::TensorProto::FLOAT;
  return only(n, TypedValue::sequenceOf({}, type));
}

Results construct(Node &n) { return only(n, TypedValue::sequenceOf(n.inputs(), n.typeOfInput(0))); }

Results insert(Node &n) {
  SmallVector<Value> elements(n.sequence(0));
  require(n.typeOfInput(0) == n.typeOfInput(1), "a sequence of {0} cannot take a {1} tensor",
          nameOf(n.typeOfInput(0)), nameOf(n.typeOfInput(1)));
  int64_t count = std::ssize(elements);
  elements.insert(elements.begin() + positionIn(n, 2, count, count), n.input(1));
  return only(n, TypedValue::sequenceOf(elements, n.typeOfInput(0)));
}

Results erase(Node &n) {
  SmallVector<Value> elements(n.sequence(0));
  int64_t count = std::ssize(elements);
  elements.erase(elements.begin() + positionIn(n, 1, count, count - 1));
  return only(n, TypedValue::sequenceOf(elements, n.typeOfInput(0)));
}

/// A tensor as it reads what lies beneath its views.
struct Reading {
  Reading(Value x, IndexSimplifier &simplifier, const Indices &dims)
      : source(x), at(simplifier.simplify(dims)) {
    for (ViewOp view;
         (view = source.getDefiningOp<ViewOp>()) && !view.getGuard() && !isTooLongToCompose(at);) {
      at = simplifier.apply(view.getMap(), at);
      source = view.getSource();
    }
  }

  Value source;
  Indices at;
};

/// The longest run at the front of `elements` that are evenly spaced parts of one tensor, as one
/// view with a new first axis. Takes them from `elements`.
Value takeRun(Node &n, ArrayRef<Value> &elements) {
  Value first = elements.front();
  if (n.sizes.isBounded(first) || countOf(first) == 0)
    return stack(n, elements.consume_front(), 0);
  int64_t rank = rankOf(first), count = 1;
  IndexSimplifier simplifier(n.getContext(), shapeOf(first));
  Reading start(first, simplifier, n.dims(rank));
  Shape steps(start.at.size());
  auto continuesRun = [&](Value x) {
    if (x.getType() != first.getType() || n.sizes.isBounded(x))
      return false;
    Reading next(x, simplifier, n.dims(rank));
    if (next.source != start.source)
      return false;
    for (auto [step, from, to] : llvm::zip_equal(steps, start.at, next.at)) {
      auto distance = dyn_cast<AffineConstantExpr>(simplifier.simplify(to - from));
      if (distance && count == 1)
        step = distance.getValue();
      if (!distance || distance.getValue() != step * count)
        return false;
    }
    return true;
  };
  while (count < std::ssize(elements) && continuesRun(elements[count]))
    ++count;
  elements = elements.drop_front(count);

  Shape shape(shapeOf(first));
  shape.insert(shape.begin(), count);
  for (auto [index, step] : llvm::zip_equal(start.at, steps))
    index = index.shiftDims(rank, 1) + n.dim(0) * (count > 1 ? step : 0);
  return n.view(start.source, shape, start.at);
}

/// `elements` in runs. A sequence that was split from one tensor is that tensor again.
SmallVector<Value> runsOf(Node &n, ArrayRef<Value> elements) {
  SmallVector<Value> runs;
  while (!elements.empty())
    runs.push_back(takeRun(n, elements));
  return runs;
}

Results at(Node &n) {
  ArrayRef<Value> elements = n.sequence(0);
  int64_t count = std::ssize(elements);
  n.resultType = n.typeOfInput(0);
  auto isLikeFirst = [&](Value x) {
    return !n.sizes.isBounded(x) && x.getType() == elements.front().getType();
  };
  if (!n.constants.isKnown(n.input(1)) && count > 0 && llvm::all_of(elements, isLikeFirst))
    return n.take(n.concat(runsOf(n, elements), 0), 0, n.scalarInput(1));
  return elements[positionIn(n, 1, count, count - 1)];
}

Results length(Node &n) { return n.constant({}, std::ssize(n.sequence(0))); }

Results concatFrom(Node &n) {
  ArrayRef<Value> elements = n.sequence(0);
  require(!elements.empty(), "the sequence is empty");
  n.resultType = n.typeOfInput(0);
  bool isNew = n.getInt("new_axis") != 0;
  int64_t rank = rankOf(elements.front());
  int64_t axis = resolveAxis(n.getInt("axis"), isNew ? rank + 1 : rank);
  SmallVector<Value> runs = runsOf(n, elements);
  for (Value &run : runs) {
    require(rankOf(run) == rank + 1, "ranks {0} and {1} must agree", rank, rankOf(run) - 1);
    run = moveAxis(n, run, 0, axis);
    if (isNew)
      continue;
    Sizes sizes = n.sizes.of(run);
    sizes[axis + 1] = productOf(n, ArrayRef(sizes).slice(axis, 2));
    sizes.erase(sizes.begin() + axis);
    run = reshapeTo(n, run, sizes);
  }
  return concatenate(n, runs, axis);
}

Results map(Node &n) {
  size_t count = n.sequence(0).size();
  TypedValues results;
  for (const onnx::ValueInfoProto &output : n.find("body")->g().output())
    results.push_back({Value(), output.type().tensor_type().elem_type()});
  SmallVector<SmallVector<Value>> sequences(results.size());
  for (size_t index : llvm::seq(count)) {
    TypedValues inputs(n.operands);
    for (TypedValue &input : inputs)
      if (input.elements) {
        require(input.elements->size() == count, "sequences of {0} and {1} must be equally long",
                count, input.elements->size());
        input = {(*input.elements)[index], input.type};
      }
    auto place = n.draws.within(static_cast<double>(index));
    for (auto [result, elements, y] :
         llvm::zip_equal(results, sequences, n.expand("body", inputs))) {
      require(bool(y.value), "its body must give tensors");
      result.type = y.type;
      elements.push_back(y.value);
    }
  }
  for (auto [result, elements] : llvm::zip_equal(results, sequences))
    result = TypedValue::sequenceOf(elements, result.type);
  n.typedResults = results;
  return {};
}

bool hasElement(Node &n) { return !n.operands.empty() && (n.has(0) || n.operands[0].elements); }

Results optional(Node &n) {
  return only(n, hasElement(n) ? n.operands[0] : TypedValue{.isEmptyOptional = true});
}

Results optionalHasElement(Node &n) {
  return only(n, {n.splat({}, n.getBoolAttr(hasElement(n))), onnx::TensorProto::BOOL});
}

Results optionalGetElement(Node &n) {
  require(hasElement(n), "the optional is empty");
  return only(n, n.operands[0]);
}

constexpr Operator kOperators[] = {
    {"ConcatFromSequence", 11, concatFrom},
    {"Optional", 15, optional},
    {"OptionalGetElement", 15, optionalGetElement},
    {"OptionalHasElement", 15, optionalHasElement},
    {"SequenceAt", 11, at},
    {"SequenceConstruct", 11, construct},
    {"SequenceEmpty", 11, empty},
    {"SequenceErase", 11, erase},
    {"SequenceInsert", 11, insert},
    {"SequenceLength", 11, length},
    {"SequenceMap", 17, map},
};

} // namespace

ArrayRef<Operator> sequenceOperators() { return kOperators; }

} // namespace rx::import

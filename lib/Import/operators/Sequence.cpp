// Sequences and optionals exist only while importing: their tensors are ordinary values.

#include "Operators.h"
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

Results at(Node &n) {
  constexpr int64_t kMostToChooseFrom = 64;
  ArrayRef<Value> elements = n.sequence(0);
  int64_t count = std::ssize(elements);
  n.resultType = n.typeOfInput(0);
  bool areAlike = llvm::all_of(elements, [&](Value x) {
    return !n.sizes.isBounded(x) && x.getType() == elements.front().getType();
  });
  if (areAlike && count > 0 && count <= kMostToChooseFrom && !n.constants.isKnown(n.input(1)))
    return n.take(stack(n, elements, 0), 0, n.scalarInput(1));
  return elements[positionIn(n, 1, count, count - 1)];
}

Results length(Node &n) { return n.constant({}, std::ssize(n.sequence(0))); }

Results concatFrom(Node &n) {
  ArrayRef<Value> elements = n.sequence(0);
  require(!elements.empty(), "the sequence is empty");
  n.resultType = n.typeOfInput(0);
  int64_t rank = rankOf(elements.front());
  return n.getInt("new_axis") ? stack(n, elements, resolveAxis(n.getInt("axis"), rank + 1))
                              : concatenate(n, elements, resolveAxis(n.getInt("axis"), rank));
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
    for (auto [result, elements, y] : llvm::zip_equal(results, sequences, n.expand("body", inputs))) {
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

#include "Constants.h"

#include "NarrowTypes.h"

namespace rx::import {

constexpr int64_t kShortLength = 256;
/// The most elements that computing one shape may touch.
constexpr double kMaxWork = 1 << 24;

static Value makeWeight(Arithmetic &b, const StoredTensor &tensor, StringRef key,
                        bool replaceable) {
  weightsOf(b.getContext()).add(key, tensor.bytes, tensor.owner);
  auto weight = WeightOp::create(b, irTypeOf(b.getContext(), tensor.hostType()), key, replaceable);
  for (NamedAttribute attribute : irAttributesOf(b.getContext(), tensor.hostType()))
    weight->setAttr(attribute.getName(), attribute.getValue());
  return weight;
}

Value elementsIn(Arithmetic &b, Value stored, const HostType &type) {
  return type.element.narrow ? unpack(b, stored, *type.element.narrow, type.shape) : stored;
}

Value Constants::make(Arithmetic &b, const StoredTensor &tensor, StringRef name) {
  HostType type = tensor.hostType();
  Value elements = elementsIn(b, makeStored(b, tensor, name), type);
  return type.element.isPacked() ? settle(b, elements, name, isUnsigned(tensor.dataType))
                                 : elements;
}

Value Constants::makeStored(Arithmetic &b, const StoredTensor &tensor, StringRef name) {
  RankedTensorType type = irTypeOf(b.getContext(), tensor.hostType());
  Type element = type.getElementType();
  size_t size = bytesOf(element);
  ArrayRef<char> bytes = tensor.bytes;
  if (bytes.empty())
    return b.splat(type.getShape(), b.getZeroAttr(element));
  if (bytes.drop_front(size) == bytes.drop_back(size)) {
    auto first = reference::Tensor::fromBytes(type.clone({1}), bytes.take_front(size));
    return b.splat(type.getShape(), first.isFloat() ? b.scalar(element, first.floats[0])
                                                    : b.getIntegerAttr(element, first.ints[0]));
  }
  std::string key = name.str();
  while (!keys.insert(key).second)
    key = llvm::formatv("{0}.{1}", key, keys.size());
  return makeWeight(b, tensor, key, /*replaceable=*/false);
}

Value Constants::make(Arithmetic &b, const reference::Tensor &tensor, StringRef name,
                      bool isUnsigned) {
  DataType type = dataTypeOf(tensor.type.getElementType(), isUnsigned);
  return make(b, StoredTensor::owning(tensor.type, type, tensor.toBytes()), name);
}

Value Constants::makeReplaceable(Arithmetic &b, const StoredTensor &tensor, StringRef name) {
  return elementsIn(b, makeWeight(b, tensor, name, /*replaceable=*/true), tensor.hostType());
}

static bool isInput(Value value) {
  auto weight = value.getDefiningOp<WeightOp>();
  return weight ? weight.getReplaceable() : isa<BlockArgument>(value);
}

bool Constants::isShortLiteral(Value value) {
  return isa_and_present<arith::ConstantOp, WeightOp>(value.getDefiningOp()) && !isInput(value) &&
         countOf(value) <= kShortLength;
}

Value Constants::settle(Arithmetic &b, Value value, StringRef name, bool isUnsigned) {
  if (isShortLiteral(value) || countOf(value) > (isFloat(value) ? 1 : kShortLength) ||
      !isCheap(value, [](Value) {}))
    return value;
  return make(b, evaluate(value), name, isUnsigned);
}

static double workOf(Operation *op) {
  if (auto contract = dyn_cast<ContractOp>(op)) {
    double work = 1;
    for (int64_t extent : contract.getLabelExtents())
      work *= static_cast<double>(std::max<int64_t>(extent, 1));
    return work;
  }
  if (isa<ViewOp, arith::ConstantOp>(op))
    return 1;
  int64_t read = isa<ReduceOp>(op) ? countOf(op->getOperand(0)) : 0;
  return static_cast<double>(read + countOf(op->getResult(0)));
}

bool Constants::isCheap(Value value, function_ref<void(Value)> visitInput) {
  auto work = static_cast<double>(countOf(value));
  llvm::SetVector<Value> needed;
  needed.insert(value);
  for (size_t next = 0; next < needed.size(); ++next) {
    Value current = needed[next];
    if (known.contains(current))
      continue;
    if (isInput(current))
      visitInput(current);
    if (Operation *op = current.getDefiningOp()) {
      work += workOf(op);
      needed.insert(op->operand_begin(), op->operand_end());
    }
  }
  return work <= kMaxWork;
}

void Constants::fix(Value input) {
  auto weight = input.getDefiningOp<WeightOp>();
  DictionaryAttr attributes = weight
                                  ? weight->getAttrDictionary()
                                  : cast<func::FuncOp>(input.getParentBlock()->getParentOp())
                                        .getArgAttrDict(cast<BlockArgument>(input).getArgNumber());
  StringRef name = weight ? weight.getKey() : attributes.getAs<StringAttr>(kNameAttr).getValue();
  auto sample = options.samples.find(name.str());
  if (sample != options.samples.end())
    known[input] = reference::Tensor::fromBytes(typeOf(input), bytesIn(sample->second));
  else if (weight && static_cast<double>(countOf(input)) <= kMaxWork)
    known[input] = evaluate(input);
  else
    refuse("its value decides a shape but depends on input '{0}', which is known only at run time; "
           "fix that with --const {0}=FILE.npy",
           name);
  fixedInputs[input] = {name, attributes.contains(kUnsignedAttr)};
}

reference::Tensor Constants::evaluate(Value value) {
  FailureOr<reference::Tensor> result;
  requireSuccess(value.getContext(), [&] {
    // A size such as floor(length * scale) must come out as it does in the model's own type.
    result = reference::evaluate(value, known, {.plainFloat32 = true});
    return LogicalResult(result);
  });
  return std::move(*result);
}

reference::Tensor Constants::demand(Value value) {
  require(isCheap(value, [&](Value input) { fix(input); }),
          "its value decides a shape but takes too long to compute; make it an initializer");
  reference::Tensor result = evaluate(value);
  if (countOf(value) <= kShortLength)
    known[value] = result;
  return result;
}

void Constants::fixDemandedInputs(func::FuncOp main) {
  Arithmetic b(main.getLoc(), main.getContext());
  b.setInsertionPointToStart(&main.front());
  llvm::BitVector fixedArguments(main.getNumArguments());
  for (auto [input, description] : fixedInputs) {
    b.setLoc(input.getLoc());
    input.replaceAllUsesWith(make(b, known.at(input), description.first, description.second));
    if (auto argument = dyn_cast<BlockArgument>(input))
      fixedArguments.set(argument.getArgNumber());
  }
  requireSuccess(main.getContext(), [&] { return main.eraseArguments(fixedArguments); });
}

} // namespace rx::import

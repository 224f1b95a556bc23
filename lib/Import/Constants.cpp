#include "Constants.h"

#include "NarrowTypes.h"
#include "rx/IR/Control.h"

namespace rx::import {

constexpr int64_t kShortLength = 256;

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
      !isKnown(value))
    return value;
  return make(b, demand(value), name, isUnsigned);
}

double Constants::workOf(Operation *op) {
  if (auto contract = dyn_cast<ContractOp>(op)) {
    double work = 1;
    for (int64_t extent : contract.getLabelExtents())
      work *= static_cast<double>(std::max<int64_t>(extent, 1));
    return work;
  }
  if (isa<ViewOp, arith::ConstantOp>(op))
    return 1;
  auto work = static_cast<double>(countOf(op->getResult(0)));
  if (isElementwise(op) || isa<GatherOp, ConcatOp>(op))
    return work;
  for (Value operand : op->getOperands())
    work += static_cast<double>(countOf(operand));
  return work;
}

bool Constants::isSealed(Value value) const {
  Operation *op = value.getDefiningOp();
  return sealed.contains(value) ||
         isa<IfOp, LoopOp>(op ? op : value.getParentBlock()->getParentOp());
}

double Constants::workToCompute(Value value, function_ref<bool(Value)> accept) {
  auto work = static_cast<double>(countOf(value));
  llvm::SetVector<Value> needed;
  needed.insert(value);
  for (size_t next = 0; next < needed.size(); ++next) {
    Value current = needed[next];
    if (known.contains(current))
      continue;
    if ((isInput(current) || isSealed(current)) && !accept(current))
      return INFINITY;
    if (Operation *op = current.getDefiningOp()) {
      work += workOf(op);
      needed.insert(op->operand_begin(), op->operand_end());
    }
  }
  return work;
}

/// The attributes of an input, with its name among them.
static DictionaryAttr portOf(Value input) {
  if (auto argument = dyn_cast<BlockArgument>(input))
    return cast<func::FuncOp>(argument.getOwner()->getParentOp())
        .getArgAttrDict(argument.getArgNumber());
  auto weight = input.getDefiningOp<WeightOp>();
  NamedAttrList attributes(weight->getAttrs());
  attributes.set(kNameAttr, weight.getKeyAttr());
  return attributes.getDictionary(input.getContext());
}

static StringRef nameIn(DictionaryAttr port) {
  return port.getAs<StringAttr>(kNameAttr).getValue();
}

bool Constants::isKnown(Value value) {
  return canAfford(workToCompute(value, [](Value) { return false; }));
}

bool Constants::isFixable(Value value) {
  return canAfford(workToCompute(value, [&](Value input) {
    if (isSealed(input))
      return false;
    bool isShapeLike = rankOf(input) <= 1 && countOf(input) <= (isFloat(input) ? 1 : 2 * kMaxRank);
    return input.getDefiningOp() ||
           (isShapeLike && options.samples.contains(nameIn(portOf(input)).str()));
  }));
}

void Constants::fix(Value input) {
  require(!isSealed(input), "its value decides a shape but depends on a branch, a loop or a size "
                            "that is known only at run time");
  auto weight = input.getDefiningOp<WeightOp>();
  DictionaryAttr attributes = portOf(input);
  StringRef name = nameIn(attributes);
  auto sample = options.samples.find(name.str());
  if (sample != options.samples.end())
    known[input] = reference::Tensor::fromBytes(typeOf(input), bytesIn(sample->second));
  else if (weight && countOf(input) <= kMaxFoldedElements)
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
  double work = workToCompute(value, [&](Value input) {
    fix(input);
    return true;
  });
  require(canAfford(work),
          "its value decides a shape, and computing those is past the limit of {0} elements; make "
          "it an initializer",
          kMaxFoldedElements);
  if (work > kFewFoldedElements)
    workLeft -= work;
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

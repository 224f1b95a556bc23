#include "PackageBuilder.h"

#include "rx/IR/Append.h"
#include "rx/IR/Control.h"
#include "rx/IR/Ranged.h"
#include "rx/IR/RunNumber.h"

namespace rx {

/// Narrows the port's sample values to ones that suit the uses of integer `input`: any index that
/// is in range, a divisor that is not 0, and otherwise 0 or 1, as in a mask.
static void chooseSampleRange(Value input, Port &port) {
  std::optional<int64_t> lastIndex;
  bool isDivisor = false;
  SetVector<Value> copies;
  copies.insert(input);
  for (size_t i = 0; i < copies.size(); ++i)
    for (OpOperand &use : copies[i].getUses()) {
      Operation *user = use.getOwner();
      bool isSecond = use.getOperandNumber() == 1;
      if (auto gather = dyn_cast<GatherOp>(user); gather && isSecond)
        lastIndex = std::min(lastIndex.value_or(INT64_MAX), shapeOf(gather.getSource()).back() - 1);
      else if (isa<GatherOp, ViewOp, ConcatOp, arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(
                   user))
        copies.insert(user->getResult(0));
      else if (auto call = dyn_cast<func::CallOp>(user))
        copies.insert(calleeOf(call).getArgument(use.getOperandNumber()));
      else if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(user))
        isDivisor |= isSecond;
    }
  int64_t largest = llvm::maxIntN(port.element.bits());
  if (lastIndex) {
    port.sampleMax = std::clamp<int64_t>(*lastIndex, 0, largest);
  } else if (isDivisor) {
    port.sampleMin = 1;
    port.sampleMax = std::min<int64_t>(8, largest);
  }
}

static Port buildPort(Type type, DictionaryAttr attributes, std::vector<Dimension> &dimensions) {
  auto tensor = cast<RankedTensorType>(type);
  HostType host = hostTypeOf(tensor, attributes);
  Port port{attributes.getAs<StringAttr>(kNameAttr).str(),
            host.element,
            {host.shape.begin(), host.shape.end()}};
  if (auto shape = attributes.getAs<ExtentsAttr>(kTrueShapeAttr))
    port.shape = DimensionTable(dimensions).convert(shape);
  if (auto shape = attributes.getAs<ExtentsAttr>(kRangedShapeAttr)) {
    port.shape = DimensionTable(dimensions).convert(shape);
    // The bounds of an expression can be loose, or be reached only at sizes that a run refuses.
    for (auto [extent, most] : llvm::zip_equal(port.shape, host.shape))
      if (auto range = extent.rangeOver(dimensions); range && (range->min < 0 || range->max > most))
        extent = SizeExpr::binary(SizeExpr::Op::Min, SizeExpr::binary(SizeExpr::Op::Max, extent, 0),
                                  most);
  }
  if (auto cache = attributes.getAs<DenseI64ArrayAttr>(kCacheAttr))
    port.cache = {cache[0], host.shape[cache[0]], cache[1]};
  return port;
}

PackageBuilder::PackageBuilder(Package start) : package(std::move(start)) {
  for (auto [index, weight] : llvm::enumerate(package.weights))
    weightIndex[weight.name] = static_cast<int64_t>(index);
}

Result<int64_t> PackageBuilder::addWeight(Workspace &workspace, WeightOp weight) {
  WeightTable &table = weightsOf(workspace.context());
  std::string key = weight.getKey().str();
  std::optional<ArrayRef<char>> bytes = table.find(key);
  auto isTaken = [&](StringRef name) {
    auto found = weightIndex.find(name);
    if (found == weightIndex.end())
      return false;
    std::string_view held = package.weights[found->second].tensor.data.view;
    bool isSameMemory = held.data() == bytes->data() && held.size() == bytes->size();
    return !isSameMemory && held != std::string_view(bytes->data(), bytes->size());
  };
  // Each bucket computes its own tables, and names them alike.
  if (bytes && isTaken(key)) {
    do
      key += '\'';
    while (isTaken(key) || (table.find(key) && *table.find(key) != *bytes));
    if (!table.find(key))
      table.add(key, *bytes, nullptr);
    weight.setKey(key);
  }

  auto [entry, isNew] = weightIndex.try_emplace(key, package.weights.size());
  if (!isNew)
    return entry->second;
  if (!bytes)
    return fail("weight '", key, "' has no data; compile from the ONNX model");
  HostTensor tensor{hostTypeOf(typeOf(weight), weight->getAttrDictionary()),
                    {{bytes->data(), bytes->size()}, workspace.shared_from_this()}};
  package.weights.push_back({key, std::move(tensor), weight.getReplaceable()});
  return entry->second;
}

Result<> PackageBuilder::addInterface(Workspace &workspace, ModuleOp imported) {
  FunctionOpInterface main = mainOf(imported);
  for (BlockArgument input : main.getArguments()) {
    DictionaryAttr attributes = main.getArgAttrDict(input.getArgNumber());
    if (attributes.contains(kHostSizeAttr) || attributes.contains(kRunNumberAttr))
      continue;
    Port port = buildPort(input.getType(), attributes, package.dimensions);
    if (!port.element.isFloat() && port.element.kind != NumberKind::Bool)
      chooseSampleRange(input, port);
    package.inputs.push_back(std::move(port));
  }
  for (auto [index, type] : llvm::enumerate(main.getResultTypes().take_front(outputCountOf(main))))
    package.outputs.push_back(buildPort(type, main.getResultAttrDict(index), package.dimensions));
  for (auto function : imported.getOps<func::FuncOp>())
    for (WeightOp weight : function.getOps<WeightOp>())
      if (weight.getReplaceable())
        RX_TRY(addWeight(workspace, weight));
  return {};
}

} // namespace rx

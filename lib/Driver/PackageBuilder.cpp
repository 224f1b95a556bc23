#include "PackageBuilder.h"

#include "rx/Analysis/Cost.h"
#include "rx/IR/Overlay.h"

namespace rx {
using Space = BufferSlice::Space;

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

static LaunchFacts factsOf(KernelOp kernel) {
  SetVector<StringRef> nodes;
  for (Operation &op : kernel.getBody()->without_terminator())
    if (!op.hasTrait<OpTrait::ConstantLike>())
      collectNodeNames(op.getLoc(), nodes);
  return {kernel.getLabel().str(), stringifySkeleton(kernel.getSkeleton()).str(),
          std::vector<std::string>(nodes.begin(), nodes.end()), flopsOf(kernel), trafficOf(kernel)};
}

PackageBuilder::PackageBuilder(Workspace &workspace, Package start)
    : package(std::move(start)), workspace(workspace) {
  for (auto [index, weight] : llvm::enumerate(package.weights))
    weightIndex[weight.name] = static_cast<int64_t>(index);
}

Result<int64_t> PackageBuilder::addWeight(WeightOp weight) {
  StringRef key = weight.getKey();
  auto [entry, isNew] = weightIndex.try_emplace(key, package.weights.size());
  if (!isNew)
    return entry->second;
  std::optional<ArrayRef<char>> bytes = weightsOf(workspace.context()).find(key);
  if (!bytes)
    return fail("weight '", key.str(), "' has no data; compile from the ONNX model");
  HostTensor tensor{hostTypeOf(typeOf(weight), weight->getAttrDictionary()),
                    {{bytes->data(), bytes->size()}, workspace.shared_from_this()}};
  package.weights.push_back({key.str(), std::move(tensor), weight.getReplaceable()});
  return entry->second;
}

SizeExpr PackageBuilder::convert(AffineExpr expr, ArrayRef<DimensionAttr> dimensions) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr)) {
    DimensionAttr dimension = dimensions[symbol.getPosition()];
    std::string name = dimension.getName().str();
    int64_t index =
        std::ranges::find(package.dimensions, name, &Dimension::name) - package.dimensions.begin();
    if (index == std::ssize(package.dimensions))
      package.dimensions.push_back({name, dimension.getMin(), dimension.getMax()});
    return SizeExpr::dimension(index);
  }
  static const std::map<AffineExprKind, SizeExpr::Op> kOps = {
      {AffineExprKind::Add, SizeExpr::Op::Add},
      {AffineExprKind::Mul, SizeExpr::Op::Mul},
      {AffineExprKind::Mod, SizeExpr::Op::Mod},
      {AffineExprKind::FloorDiv, SizeExpr::Op::FloorDiv},
      {AffineExprKind::CeilDiv, SizeExpr::Op::CeilDiv}};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  SizeExpr lhs = convert(binary.getLHS(), dimensions);
  return SizeExpr::binary(kOps.at(expr.getKind()), lhs, convert(binary.getRHS(), dimensions));
}

std::vector<SizeExpr> PackageBuilder::convert(ExtentsAttr extents) {
  std::vector<SizeExpr> sizes;
  for (AffineExpr size : extents.getSizes().getValue().getResults())
    sizes.push_back(convert(size, extents.getDimensions()));
  return sizes;
}

Port PackageBuilder::buildPort(Type type, DictionaryAttr attributes) {
  auto tensor = cast<RankedTensorType>(type);
  HostType host = hostTypeOf(tensor, attributes);
  return {attributes.getAs<StringAttr>(kNameAttr).str(), host.element,
          convert(host.element.isPacked() ? ExtentsAttr::fixed(type.getContext(), host.shape)
                                          : ExtentsAttr::of(tensor))};
}

Result<> PackageBuilder::addInterface(ModuleOp imported) {
  func::FuncOp main = mainOf(imported);
  for (BlockArgument input : main.getArguments()) {
    Port port = buildPort(input.getType(), main.getArgAttrDict(input.getArgNumber()));
    if (!port.element.isFloat() && port.element.kind != NumberKind::Bool)
      chooseSampleRange(input, port);
    package.inputs.push_back(std::move(port));
  }
  for (auto [index, type] : llvm::enumerate(main.getResultTypes()))
    package.outputs.push_back(buildPort(type, main.getResultAttrDict(index)));
  for (WeightOp weight : main.getOps<WeightOp>())
    if (weight.getReplaceable())
      RX_TRY(addWeight(weight));
  return {};
}

BufferSlice PackageBuilder::sliceOf(Value buffer, Space space, int64_t index, SizeExpr offset) {
  ExtentsAttr extents = ExtentsAttr::of(typeOf(buffer));
  AffineExpr bytes = getAffineConstantExpr(bytesOf(elementOf(buffer)), workspace.context());
  for (AffineExpr extent : extents.getSizes().getValue().getResults())
    bytes = bytes * extent;
  return {space, index, std::move(offset), convert(bytes, extents.getDimensions())};
}

static auto notScheduled(Operation *op) {
  return fail("internal error: scheduling left an unfinished ", op->getName().getStringRef().str());
}

Result<LaunchStep> PackageBuilder::buildLaunch(KernelOp kernel, const EmittedModule &emitted,
                                               DenseMap<Value, BufferSlice> &slices) {
  if (!kernel.getGridAttr() || !kernel.getOffsetsAttr())
    return notScheduled(kernel);
  std::vector<SizeExpr> grid = convert(kernel.getGridAttr());
  std::vector<SizeExpr> offsets = convert(kernel.getOffsetsAttr());
  if (grid.size() != 1 || offsets.size() != kernel.getNumResults())
    return notScheduled(kernel);

  size_t index = emitted.kernelIndex.at(kernel);
  LaunchStep launch{static_cast<int64_t>(index), grid.front(), {}, factsOf(kernel)};
  for (Value input : kernel.getInputs())
    launch.arguments.emplace_back(slices.at(input));
  // A returned result has its slice already.
  for (auto [result, offset] : llvm::zip_equal(kernel.getResults(), offsets))
    launch.arguments.emplace_back(
        slices.try_emplace(result, sliceOf(result, Space::Arena, 0, offset)).first->second);
  if (emitted.kernels[index].reportsFaults)
    launch.arguments.emplace_back(BufferSlice{Space::FaultFlag, 0, 0, kFaultFlagBytes});
  if (int64_t bytes = emitted.kernels[index].exchangeBytes) {
    launch.arguments.emplace_back(
        BufferSlice{Space::Exchange, std::ssize(exchangeBytes), 0, bytes});
    exchangeBytes.push_back(bytes);
  }
  return launch;
}

Result<Routine> PackageBuilder::buildRoutine(func::FuncOp function, Space resultSpace,
                                             const EmittedModule &emitted) {
  auto arena = function->getAttrOfType<ExtentsAttr>(kArenaAttr);
  if (!arena || arena.getSizes().getValue().getNumResults() != 1 || function.isExternal())
    return notScheduled(function);

  DenseMap<Value, BufferSlice> slices;
  for (BlockArgument input : function.getArguments())
    slices[input] = sliceOf(input, Space::Input, input.getArgNumber());
  Operation *terminator = function.front().getTerminator();
  Aliases aliases(function);
  DenseMap<Value, BufferSlice> returned;
  for (OpOperand &result : terminator->getOpOperands()) {
    BufferSlice slice = sliceOf(result.get(), resultSpace, result.getOperandNumber());
    if (!isa_and_nonnull<KernelOp, OverlayOp>(result.get().getDefiningOp()) ||
        !returned.try_emplace(aliases.ownerOf(result.get()), slice).second)
      return notScheduled(terminator);
  }
  for (KernelOp kernel : function.getOps<KernelOp>())
    for (Value result : kernel.getResults())
      if (auto found = returned.find(aliases.ownerOf(result)); found != returned.end())
        slices[result] = found->second;

  Routine routine{{}, convert(arena).front()};
  for (Operation &op : function.front().without_terminator()) {
    if (auto weight = dyn_cast<WeightOp>(op))
      slices[weight] = sliceOf(weight, Space::Weight, RX_TRY(addWeight(weight)));
    else if (auto prepared = dyn_cast<PreparedOp>(op))
      slices[prepared] = sliceOf(prepared, Space::Prepared, prepared.getIndexAttr().getInt());
    else if (auto overlay = dyn_cast<OverlayOp>(op))
      slices.insert({overlay, slices.at(overlay.getParts().front())});
    else if (auto kernel = dyn_cast<KernelOp>(op))
      routine.steps.push_back({RX_TRY(buildLaunch(kernel, emitted, slices))});
    else
      return notScheduled(&op);
  }
  return routine;
}

Result<Plan> PackageBuilder::buildPlan(ModuleOp scheduled, const EmittedModule &emitted) {
  Plan plan;
  if (auto prepare = scheduled.lookupSymbol<func::FuncOp>(kPrepareFunction)) {
    plan.prepare = RX_TRY(buildRoutine(prepare, Space::Prepared, emitted));
    for (Value result : prepare.front().getTerminator()->getOperands())
      plan.preparedBytes.push_back(bytesOf(result));
  }
  func::FuncOp main = mainOf(scheduled);
  if (!main)
    return notScheduled(scheduled);
  plan.main = RX_TRY(buildRoutine(main, Space::Output, emitted));
  plan.exchangeBytes = std::exchange(exchangeBytes, {});
  return plan;
}

} // namespace rx

#include "PackageBuilder.h"

#include "ProgramPlanner.h"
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
    return SizeExpr::dimension(findOrAdd(
        package.dimensions, {dimension.getName().str(), dimension.getMin(), dimension.getMax()}));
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
  auto shape = attributes.getAs<ExtentsAttr>(kTrueShapeAttr);
  if (!shape)
    shape = host.element.isPacked() ? ExtentsAttr::fixed(type.getContext(), host.shape)
                                    : ExtentsAttr::of(tensor);
  return {attributes.getAs<StringAttr>(kNameAttr).str(), host.element, convert(shape)};
}

Result<> PackageBuilder::addInterface(ModuleOp imported) {
  FunctionOpInterface main = mainOf(imported);
  for (BlockArgument input : main.getArguments()) {
    Port port = buildPort(input.getType(), main.getArgAttrDict(input.getArgNumber()));
    if (!port.element.isFloat() && port.element.kind != NumberKind::Bool)
      chooseSampleRange(input, port);
    package.inputs.push_back(std::move(port));
  }
  for (auto [index, type] : llvm::enumerate(main.getResultTypes().take_front(outputCountOf(main))))
    package.outputs.push_back(buildPort(type, main.getResultAttrDict(index)));
  for (auto function : imported.getOps<func::FuncOp>())
    for (WeightOp weight : function.getOps<WeightOp>())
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

static Result<int64_t> arenaBytesOf(func::FuncOp function) {
  auto arena = function->getAttrOfType<ExtentsAttr>(kArenaAttr);
  if (!arena || !arena.getSizes().getValue().isSingleConstant() || function.isExternal())
    return notScheduled(function);
  return arena.getSizes().getValue().getSingleConstantResult();
}

Result<> PackageBuilder::buildCall(func::FuncOp function, ArrayRef<BufferSlice> arguments,
                                   ArrayRef<BufferSlice> results, const EmittedModule &emitted,
                                   Steps &steps) {
  RX_TRY(arenaBytesOf(function));
  DenseMap<Value, BufferSlice> slices;
  for (auto [argument, slice] : llvm::zip_equal(function.getArguments(), arguments))
    slices[argument] = slice;
  Operation *terminator = function.front().getTerminator();
  Aliases aliases(function);
  DenseMap<Value, BufferSlice> returned;
  for (auto [result, slice] : llvm::zip_equal(terminator->getOperands(), results))
    if (!isa_and_nonnull<KernelOp, OverlayOp>(result.getDefiningOp()) ||
        !returned.try_emplace(aliases.ownerOf(result), slice).second)
      return notScheduled(terminator);
  for (KernelOp kernel : function.getOps<KernelOp>())
    for (Value result : kernel.getResults())
      if (auto found = returned.find(aliases.ownerOf(result)); found != returned.end())
        slices[result] = found->second;

  for (Operation &op : function.front().without_terminator()) {
    if (auto weight = dyn_cast<WeightOp>(op))
      slices[weight] = sliceOf(weight, Space::Weight, RX_TRY(addWeight(weight)));
    else if (auto prepared = dyn_cast<PreparedOp>(op))
      slices[prepared] = sliceOf(prepared, Space::Prepared, prepared.getIndexAttr().getInt());
    else if (auto overlay = dyn_cast<OverlayOp>(op))
      slices.insert({overlay, slices.at(overlay.getParts().front())});
    else if (auto kernel = dyn_cast<KernelOp>(op))
      steps.push_back({RX_TRY(buildLaunch(kernel, emitted, slices))});
    else
      return notScheduled(&op);
  }
  return {};
}

Result<Plan> PackageBuilder::buildPlan(ModuleOp scheduled, const EmittedModule &emitted) {
  Plan plan;
  int64_t scratchBytes = 0;
  for (auto function : scheduled.getOps<func::FuncOp>()) {
    int64_t bytes = RX_TRY(arenaBytesOf(function));
    if (function.getName() != kPrepareFunction) {
      scratchBytes = std::max(scratchBytes, bytes);
      continue;
    }
    if (function.getNumArguments() > 0)
      return notScheduled(function);
    SmallVector<BufferSlice> results;
    for (Value result : function.front().getTerminator()->getOperands()) {
      results.push_back(sliceOf(result, Space::Prepared, std::ssize(results)));
      plan.preparedBytes.push_back(bytesOf(result));
    }
    plan.prepare.arenaBytes = bytes;
    RX_TRY(buildCall(function, {}, results, emitted, plan.prepare.steps));
  }
  FunctionOpInterface main = mainOf(scheduled);
  if (!main)
    return notScheduled(scheduled);
  plan.buckets.emplace_back().main =
      RX_TRY(planProgram(main, scratchBytes, package.dimensions,
                         [&](func::FuncOp function, auto arguments, auto results, Steps &steps) {
                           return buildCall(function, arguments, results, emitted, steps);
                         }));
  plan.exchangeBytes = std::exchange(exchangeBytes, {});
  return plan;
}

} // namespace rx

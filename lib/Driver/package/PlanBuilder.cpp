#include "PlanBuilder.h"

#include "../Buckets.h"
#include "KernelSet.h"
#include "ProgramPlanner.h"
#include "rx/Analysis/Cost.h"
#include "rx/Analysis/Liveness.h"
#include "rx/IR/Append.h"
#include "rx/IR/Overlay.h"
#include "rx/IR/Ranged.h"

namespace rx {
using Space = BufferSlice::Space;

static LaunchFacts factsOf(KernelOp kernel) {
  SetVector<StringRef> nodes;
  for (Operation &op : kernel.getBody()->without_terminator())
    if (!op.hasTrait<OpTrait::ConstantLike>())
      collectNodeNames(op.getLoc(), nodes);
  return {kernel.getLabel().str(), stringifySkeleton(kernel.getSkeleton()).str(),
          std::vector<std::string>(nodes.begin(), nodes.end()), flopsOf(kernel), trafficOf(kernel)};
}

static auto notScheduled(Operation *op) {
  return fail("internal error: scheduling left an unfinished ", op->getName().getStringRef().str());
}

static Result<int64_t> arenaBytesOf(func::FuncOp function) {
  auto arena = function->getAttrOfType<ExtentsAttr>(kArenaAttr);
  if (!arena || !arena.getSizes().getValue().isSingleConstant() || function.isExternal())
    return notScheduled(function);
  return arena.getSizes().getValue().getSingleConstantResult();
}

/// The ops that `values` depend on. Every part of a buffer is written if any is, since a later part
/// may cover an earlier one.
static SetVector<Operation *> opsThatMake(ArrayRef<Value> values) {
  SetVector<Operation *> ops;
  for (Value value : values)
    ops.insert(value.getDefiningOp());
  for (size_t next = 0; next < ops.size(); ++next) {
    for (Value operand : ops[next]->getOperands())
      ops.insert(operand.getDefiningOp());
    for (Operation *user : ops[next]->getUsers())
      if (isa<OverlayOp>(user))
        ops.insert(user);
  }
  return ops;
}

class PlanBuilder::BucketBuilder {
public:
  BucketBuilder(PlanBuilder &program, Workspace &workspace)
      : program(program), plan(program.plan), workspace(workspace),
        dimensions(program.shared.package.dimensions) {}

  Result<Bucket> build(ModuleOp scheduled) {
    if (auto ranges = scheduled->getAttrOfType<ArrayAttr>(kBucketAttr))
      for (Attribute range : ranges)
        if (auto dimension = dyn_cast<DimensionAttr>(range))
          dimensions.numberOf(dimension);
    int64_t scratchBytes = 0;
    for (auto function : scheduled.getOps<func::FuncOp>()) {
      if (function.getName() == kPrepareFunction)
        RX_TRY(addPrepare(function));
      else
        scratchBytes = std::max(scratchBytes, RX_TRY(arenaBytesOf(function)));
    }
    FunctionOpInterface main = mainOf(scheduled);
    if (!main)
      return notScheduled(scheduled);
    Bucket bucket =
        RX_TRY(planProgram(main, scratchBytes, std::ssize(program.emitted.kernels) - 1, dimensions,
                           [&](func::FuncOp function, auto arguments, auto results, Steps &steps) {
                             return buildCall(function, arguments, results, steps);
                           }));
    RX_TRY(addRequirements(scheduled, bucket));
    bucket.ranges = dimensions.ranges;
    return bucket;
  }

private:
  Result<> addRequirements(ModuleOp scheduled, Bucket &bucket) {
    auto requirements = scheduled->getAttrOfType<ArrayAttr>(kRequiresAttr);
    for (Attribute requirement : requirements ? requirements.getValue() : ArrayRef<Attribute>()) {
      auto pair = dyn_cast<ArrayAttr>(requirement);
      if (!pair || pair.size() != 2 || !isa<ExtentsAttr>(pair[0]) || !isa<StringAttr>(pair[1]))
        return notScheduled(scheduled);
      for (const SizeExpr &condition : dimensions.convert(cast<ExtentsAttr>(pair[0])))
        bucket.requirements.push_back({condition, cast<StringAttr>(pair[1]).str()});
    }
    return {};
  }

  /// Two values with the same number, in any buckets, have the same bytes.
  Result<DenseMap<Value, int64_t>> numberContents(func::FuncOp prepare) {
    enum Maker : uint8_t { kWeight, kKernel, kOverlay };
    DenseMap<Value, int64_t> numbers;
    for (Operation &op : prepare.front().without_terminator()) {
      std::vector<int64_t> recipe = {kOverlay};
      if (auto weight = dyn_cast<WeightOp>(op))
        recipe = {kWeight, RX_TRY(program.shared.addWeight(workspace, weight))};
      else if (isa<KernelOp>(op))
        recipe = {kKernel, static_cast<int64_t>(program.emitted.kernelIndex.at(&op))};
      for (Value operand : op.getOperands())
        recipe.push_back(numbers.at(operand));
      for (Value result : op.getResults()) {
        recipe.push_back(bytesOf(result));
        numbers[result] =
            program.contentsByRecipe.try_emplace(recipe, program.contentsByRecipe.size())
                .first->second;
      }
    }
    return numbers;
  }

  Result<> addPrepare(func::FuncOp prepare) {
    int64_t arenaBytes = RX_TRY(arenaBytesOf(prepare));
    if (prepare.getNumArguments() > 0)
      return notScheduled(prepare);
    DenseMap<Value, int64_t> contents = RX_TRY(numberContents(prepare));
    SmallVector<Value> missing;
    for (Value result : prepare.front().getTerminator()->getOperands()) {
      auto [entry, isNew] =
          program.preparedByContents.try_emplace(contents.at(result), plan.preparedBytes.size());
      if (isNew) {
        plan.preparedBytes.push_back(bytesOf(result));
        missing.push_back(result);
      }
      prepared.push_back({Space::Prepared, entry->second, 0, bytesOf(result)});
    }
    plan.prepare.arenaBytes = std::max(plan.prepare.arenaBytes.evaluate({}), arenaBytes);
    SetVector<Operation *> needed = opsThatMake(missing);
    return buildCall(prepare, {}, prepared, plan.prepare.steps, &needed);
  }

  Result<LaunchStep> buildLaunch(KernelOp kernel, DenseMap<Value, BufferSlice> &slices) {
    if (!kernel.getGridAttr() || !kernel.getOffsetsAttr())
      return notScheduled(kernel);
    std::vector<SizeExpr> grid = dimensions.convert(kernel.getGridAttr());
    std::vector<SizeExpr> offsets = dimensions.convert(kernel.getOffsetsAttr());
    if (grid.size() != 1 || offsets.size() != kernel.getNumResults())
      return notScheduled(kernel);

    size_t index = program.emitted.kernelIndex.at(kernel);
    LaunchStep launch{static_cast<int64_t>(index), grid.front(), {}, factsOf(kernel)};
    for (Value input : kernel.getInputs())
      launch.arguments.emplace_back(slices.at(input));
    // A returned result has its slice already.
    for (auto [result, offset] : llvm::zip_equal(kernel.getResults(), offsets))
      launch.arguments.emplace_back(
          slices.try_emplace(result, BufferSlice{Space::Arena, 0, offset, bytesOf(result)})
              .first->second);
    if (program.emitted.kernels[index].reportsFaults)
      launch.arguments.emplace_back(BufferSlice{Space::FaultFlag, 0, 0, kFaultFlagBytes});
    if (int64_t bytes = program.emitted.kernels[index].exchangeBytes) {
      launch.arguments.emplace_back(
          BufferSlice{Space::Exchange, std::ssize(plan.exchangeBytes), 0, bytes});
      plan.exchangeBytes.push_back(bytes);
    }
    if (std::optional<Liveness> live = Liveness::of(kernel))
      for (AffineExpr size : live->sizes)
        if (!live->inputHolding(kernel, size))
          llvm::append_range(launch.arguments, dimensions.convert(live->table.attributeOf(size)));
    return launch;
  }

  /// As `PlanCall`. If there is a set of `needed` ops, the others are left out.
  Result<> buildCall(func::FuncOp function, ArrayRef<BufferSlice> arguments,
                     ArrayRef<BufferSlice> results, Steps &steps,
                     const SetVector<Operation *> *needed = nullptr) {
    RX_TRY(arenaBytesOf(function));
    DenseMap<Value, BufferSlice> slices;
    for (auto [argument, slice] : llvm::zip_equal(function.getArguments(), arguments))
      slices[argument] = slice;
    Operation *terminator = function.front().getTerminator();
    Aliases aliases(function);
    DenseMap<Value, BufferSlice> returned;
    for (auto [result, slice] : llvm::zip_equal(terminator->getOperands(), results))
      if (!isa_and_nonnull<KernelOp, OverlayOp, AppendOp>(result.getDefiningOp()) ||
          !returned.try_emplace(aliases.ownerOf(result), slice).second)
        return notScheduled(terminator);
    for (KernelOp kernel : function.getOps<KernelOp>())
      for (Value result : kernel.getResults())
        if (auto found = returned.find(aliases.ownerOf(result)); found != returned.end())
          slices[result] = found->second;

    for (Operation &op : function.front().without_terminator()) {
      if (needed && !needed->contains(&op))
        continue;
      if (auto weight = dyn_cast<WeightOp>(op))
        slices[weight] = {Space::Weight, RX_TRY(program.shared.addWeight(workspace, weight)), 0,
                          bytesOf(weight)};
      else if (auto read = dyn_cast<PreparedOp>(op); read && read.getIndex() < prepared.size())
        slices[read] = prepared[read.getIndex()];
      else if (auto overlay = dyn_cast<OverlayOp>(op))
        slices.insert({overlay, slices.at(overlay.getParts().front())});
      else if (auto append = dyn_cast<AppendOp>(op))
        slices.insert({append, slices.at(append.getRows())});
      else if (auto kernel = dyn_cast<KernelOp>(op))
        steps.push_back({RX_TRY(buildLaunch(kernel, slices))});
      else
        return notScheduled(&op);
    }
    return {};
  }

  PlanBuilder &program;
  Plan &plan;
  Workspace &workspace;
  DimensionTable dimensions;
  /// For each result of `@prepare`.
  SmallVector<BufferSlice> prepared;
};

Result<> PlanBuilder::addBucket(Workspace &workspace, ModuleOp scheduled) {
  plan.buckets.push_back(RX_TRY(BucketBuilder(*this, workspace).build(scheduled)));
  return {};
}

} // namespace rx

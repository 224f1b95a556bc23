#include "ProgramPlanner.h"

#include "KernelSet.h"
#include "rx/IR/Append.h"
#include "rx/IR/Ranged.h"
#include "rx/IR/RunNumber.h"

namespace rx {
namespace {
using Space = BufferSlice::Space;
using Op = SizeExpr::Op;
using Slices = SmallVector<BufferSlice>;

constexpr int64_t kArenaAlignment = 256;

int64_t roomFor(int64_t bytes) { return llvm::alignTo(bytes, kArenaAlignment); }

/// Piece `index` of `whole`, whose pieces have `bytes` each and lie `pitch` apart.
BufferSlice pieceOf(BufferSlice whole, const SizeExpr &index, int64_t pitch, int64_t bytes) {
  whole.offset = SizeExpr::binary(Op::Add, whole.offset, SizeExpr::binary(Op::Mul, index, pitch));
  whole.bytes = bytes;
  return whole;
}

ReadSizeStep readFirstElement(BufferSlice buffer, int64_t dimension) {
  buffer.bytes = sizeof(int64_t);
  return {std::move(buffer), dimension};
}

class ProgramPlanner {
public:
  ProgramPlanner(int64_t scratchBytes, DimensionTable &dimensions, PlanCall planCall)
      : arenaBytes(scratchBytes), dimensions(dimensions), planCall(planCall) {}

  Result<Bucket> plan(FunctionOpInterface main, int64_t sizesKernel) {
    Slices inputs, results;
    std::vector<SizeExpr> hostSizes;
    BufferSlice runNumber{Space::RunNumber, 0, 0, sizeof(int64_t)};
    for (BlockArgument input : main.getArguments()) {
      unsigned index = input.getArgNumber();
      auto shape = shapeInMemory(main.getArgAttrDict(index), shapeOf(input));
      if (auto size = main.getArgAttrOfType<ExtentsAttr>(index, kHostSizeAttr))
        llvm::append_range(hostSizes, dimensions.convert(size));
      else if (main.getArgAttr(index, kRunNumberAttr))
        inputs.push_back(runNumber);
      else
        inputs.push_back({Space::Input, index, 0, bytesOfPort(input, shape)});
    }
    Steps setup = placeHostSizes(hostSizes, sizesKernel, inputs);
    if (inputs.size() != main.getNumArguments())
      return fail("internal error: a host size is not one expression");
    Steps steps, reads;
    for (OpOperand &result : main.front().getTerminator()->getOpOperands()) {
      unsigned index = result.getOperandNumber();
      auto size = main.getResultAttrOfType<DimensionAttr>(index, kSizeAttr);
      auto shape = shapeInMemory(main.getResultAttrDict(index), shapeOf(result.get()));
      results.push_back(
          size ? allocate(bytesOf(result.get()))
               : BufferSlice{Space::Output, index, 0, bytesOfPort(result.get(), shape)});
      if (size)
        reads.push_back({readFirstElement(results.back(), dimensions.numberOf(size))});
    }
    if (auto count =
            main->getParentOfType<ModuleOp>().lookupSymbol<func::FuncOp>(kCountRunFunction))
      RX_TRY(planCall(count, runNumber, runNumber, steps));
    if (auto function = dyn_cast<func::FuncOp>(*main))
      RX_TRY(planCall(function, inputs, results, steps));
    else
      llvm::append_range(steps, RX_TRY(plan(main.getFunctionBody(), inputs, results)));
    llvm::append_range(steps, reads);
    return Bucket{{std::move(steps), arenaBytes}, std::move(setup)};
  }

private:
  BufferSlice allocate(int64_t bytes) {
    return {Space::Arena, 0, std::exchange(arenaBytes, arenaBytes + roomFor(bytes)), bytes};
  }

  /// A ranged port has no padding in memory.
  SizeExpr bytesOfPort(Value port, ExtentsAttr rangedShape) {
    return rangedShape ? dimensions.bytesOf(rangedShape, elementOf(port)) : bytesOf(port);
  }

  /// Appends a place for each of `sizes`, and gives the launches that write them there.
  Steps placeHostSizes(ArrayRef<SizeExpr> sizes, int64_t sizesKernel, Slices &places) {
    Steps setup;
    for (; !sizes.empty(); sizes = sizes.drop_front(sizes.take_front(kSizesPerLaunch).size())) {
      BufferSlice all = allocate(kSizesPerLaunch * kBufferAlignment);
      LaunchStep launch{sizesKernel, 1, {all}, {kSizesKernel.str()}};
      for (auto [index, size] : llvm::enumerate(sizes.take_front(kSizesPerLaunch))) {
        launch.arguments.emplace_back(size);
        places.push_back(
            pieceOf(all, static_cast<int64_t>(index), kBufferAlignment, sizeof(int64_t)));
      }
      launch.arguments.resize(1 + kSizesPerLaunch, SizeExpr(0));
      setup.push_back({launch});
    }
    return setup;
  }

  /// Has the call that makes each of `values` write it to its place.
  Result<> direct(ValueRange values, ArrayRef<BufferSlice> places) {
    for (auto [value, place] : llvm::zip_equal(values, places))
      if (!value.getDefiningOp<func::CallOp>() || !slices.try_emplace(value, place).second)
        return fail("internal error: a program passes on a value that no call made for it");
    return {};
  }

  /// Those that have no place yet get room of their own.
  Slices slicesOf(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) {
      if (!slices.contains(value))
        slices[value] = allocate(bytesOf(value));
      return slices.at(value);
    });
  }

  /// Where a loop's states are after so many `trips`. Each has two places and alternates between
  /// them, so that none is copied.
  Slices statesAfter(LoopOp loop, const SizeExpr &trips) {
    Slices states;
    for (Value state : loop.getFinalStates()) {
      int64_t bytes = bytesOf(state);
      if (!statePairs.contains(state))
        statePairs[state] = allocate(2 * roomFor(bytes));
      states.push_back(pieceOf(statePairs.at(state), SizeExpr::binary(Op::Mod, trips, 2),
                               roomFor(bytes), bytes));
    }
    return states;
  }

  Slices rowsOf(ValueRange stacks, const SizeExpr &trip) {
    Slices rows = slicesOf(stacks);
    for (auto [row, stack] : llvm::zip_equal(rows, stacks)) {
      int64_t bytes = shapeOf(stack)[1] * bytesOf(elementOf(stack));
      row = pieceOf(row, trip, bytes, bytes);
    }
    return rows;
  }

  Result<Steps> plan(Region &region, ArrayRef<BufferSlice> arguments,
                     ArrayRef<BufferSlice> results) {
    for (auto [argument, slice] : llvm::zip_equal(region.getArguments(), arguments))
      slices[argument] = slice;
    RX_TRY(direct(region.front().getTerminator()->getOperands(), results));
    for (LoopOp loop : region.getOps<LoopOp>())
      RX_TRY(direct(loop.getInitial(), statesAfter(loop, 0)));

    Steps steps;
    for (Operation &op : region.front().without_terminator()) {
      if (auto call = dyn_cast<func::CallOp>(op)) {
        Slices operands = slicesOf(call.getOperands());
        RX_TRY(planCall(calleeOf(call), operands, slicesOf(call.getResults()), steps));
      } else if (auto branch = dyn_cast<IfOp>(op)) {
        RX_TRY(plan(branch, steps));
      } else if (auto loop = dyn_cast<LoopOp>(op)) {
        RX_TRY(plan(loop, steps));
      } else {
        return fail("internal error: a program holds ", op.getName().getStringRef().str());
      }
    }
    return steps;
  }

  Result<> plan(IfOp branch, Steps &steps) {
    // A condition is used as soon as it is read, so all can share a dimension.
    int64_t condition = dimensions.numberOf({"rx.condition", 0, 1});
    steps.push_back({readFirstElement(slicesOf(branch.getCondition()).front(), condition)});
    Slices results = slicesOf(branch.getResults());
    Steps taken = RX_TRY(plan(branch.getTaken(), {}, results));
    Steps otherwise = RX_TRY(plan(branch.getOtherwise(), {}, results));
    steps.push_back({IfStep{SizeExpr::dimension(condition), taken, otherwise}});
    return {};
  }

  Result<> plan(LoopOp loop, Steps &steps) {
    int64_t most = loop.getTrips().getMax();
    int64_t counter = dimensions.numberOf(
        {"rx.trip of " + loop.getTrips().getName().str(), 0, std::max<int64_t>(most - 1, 0)});
    SizeExpr trip = SizeExpr::dimension(counter);
    SizeExpr trips =
        loop.getOpen() ? SizeExpr::dimension(dimensions.numberOf(loop.getTrips())) : most;

    Slices taken = rowsOf(loop.getScanned(), trip);
    taken.append(statesAfter(loop, trip));
    Slices passed = statesAfter(loop, SizeExpr::binary(Op::Add, trip, 1));
    passed.append(rowsOf(loop.getStacks(), trip));
    Steps body = RX_TRY(plan(loop.getBody(), taken, passed));
    if (std::optional<int64_t> planned = trips.asDimension()) {
      steps.push_back({readFirstElement(slices.at(loop.getInitial()[0]), *planned)});
      body.push_back({readFirstElement(passed.front(), *planned)});
    }
    steps.push_back({LoopStep{counter, trips, std::move(body)}});
    for (auto [state, slice] : llvm::zip_equal(loop.getFinalStates(), statesAfter(loop, trips)))
      slices[state] = slice;
    return {};
  }

  int64_t arenaBytes;
  DimensionTable &dimensions;
  PlanCall planCall;
  DenseMap<Value, BufferSlice> slices, statePairs;
};

} // namespace

Result<Bucket> planProgram(FunctionOpInterface main, int64_t scratchBytes, int64_t sizesKernel,
                           DimensionTable &dimensions, PlanCall planCall) {
  return ProgramPlanner(scratchBytes, dimensions, planCall).plan(main, sizesKernel);
}

} // namespace rx

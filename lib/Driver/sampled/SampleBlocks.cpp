#include "SampleBlocks.h"

#include "../Progress.h"
#include "../Report.h"
#include "../Toolchain.h"
#include "BoundarySearch.h"
#include "rx/IR/Overlay.h"
#include "rx/Reference/Pointwise.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <iomanip>
#include <random>
#include <set>

namespace rx {
namespace {
using reference::Tensor;

/// For each result of each block, comparison ends at this many elements, or once the reference has
/// computed this many for them.
constexpr size_t kMostSamples = 256;
constexpr int64_t kMostWork = 1 << 19;
/// Bounds further apart than this, beside their size, are checked but are not counted as evidence.
constexpr double kWidestBounds = 0x1p-6, kNegligible = 0x1p-100;

/// Whether every point of the domain, or every cell, stores an element of `result`. Otherwise a
/// block may rightly store none.
bool everyBlockStores(KernelOp kernel, OpResult result) {
  int64_t points = countOf(kernel.getDomain()), count = countOf(storedIn(result));
  if (kernel.getSkeleton() == Skeleton::Reduce && count == kernel.getDomain().front())
    return true;
  return count == points || (kernel.getCell() && count * countOf(*kernel.getCell()) == points);
}

class KernelCheck {
public:
  KernelCheck(Workspace &workspace, KernelOp kernel, BlockRunner runner, uint64_t seed)
      : workspace(workspace), kernel(kernel), runner(std::move(runner)), generator(seed),
        evaluator([this](Value buffer, ArrayRef<int64_t> offsets) {
          auto input = dyn_cast<BlockArgument>(buffer);
          if (!input)
            return storedAt(this->kernel->getResult(0), offsets);
          const SyntheticInput &contents = *this->runner.buffers[input.getArgNumber()].contents;
          return collect(input, offsets,
                         [&](int64_t offset, char *to) { contents.write(offset, 1, to); });
        }) {}

  /// On success, what was checked.
  Result<std::string> run(int64_t blocks) {
    std::set<int64_t> chosen;
    auto choose = [&](int64_t block) { chosen.insert(block - block % runner.linkedBlocks); };
    for (int64_t block : {int64_t{0}, blocks - 1, static_cast<int64_t>(generator() % blocks)})
      choose(block);
    std::vector<BoundaryBlock> nearest = RX_TRY(findBoundaryBlocks(runner, blocks));
    for (const BoundaryBlock &near : nearest)
      choose(near.block);

    std::vector<int64_t> mostStored(kernel.getNumResults());
    for (int64_t block : chosen) {
      RX_TRY(runner.run(block));
      // With data, a block may load more than its probe did.
      for (BoundaryBlock &near : nearest)
        near.consider(block, runner.buffers[near.buffer].footprint);
      for (OpResult result : kernel.getResults()) {
        if (Result<> verdict = checkStores(result); !verdict)
          return fail("block ", block, ' ', verdict.error());
        int64_t &most = mostStored[result.getResultNumber()];
        most = std::max<int64_t>(most, std::ssize(bufferOf(result).written));
      }
    }
    for (auto [index, result, most] : llvm::enumerate(kernel.getResults(), mostStored))
      if (everyBlockStores(kernel, result) &&
          most * (blocks / runner.linkedBlocks) < countOf(storedIn(result)))
        return fail("blocks store at most ", most, " elements of result ", index, ", so ", blocks,
                    " of them cannot store all ", countOf(storedIn(result)));
    std::string remarks;
    for (const BoundaryBlock &near : nearest)
      remarks += "\n    " + RX_TRY(describe(near));
    if (const std::optional<RxCounters> &counted = runner.counters)
      remarks += toText("\n    LDS: ", counted->ldsAccesses, " accesses, ",
                        counted->ldsBankConflicts, " conflicts; global: ", counted->globalBytes,
                        " bytes, ", counted->globalLines, " lines");
    if (agreed == 0)
      return fail("the reference bounds none of the sampled elements closely; try another --seed");
    return toText(chosen.size() * runner.linkedBlocks, " of ", counted(blocks, "block"), ", ",
                  counted(agreed, "element"),
                  loose ? toText(" and ", loose, " with loose bounds") : "", remarks);
  }

  /// How many elements lay within close bounds, and how many had none.
  int64_t agreed = 0, loose = 0;

private:
  /// Fails for a part of a result that no block stores.
  Result<std::string> describe(const BoundaryBlock &near) {
    size_t inputs = kernel.getNumOperands();
    std::string place = toText(near.side == Footprint::kBelow ? "below" : "above", " byte 2^",
                               llvm::Log2_64(kBoundaries[near.boundary]), " of ",
                               near.buffer < inputs ? toText("input ", near.buffer)
                                                    : toText("result ", near.buffer - inputs));
    if (near.gap != Footprint::kNever)
      return toText("block ", near.block, " is ", counted(near.gap, "byte"), ' ', place);
    if (near.buffer < inputs)
      return "no block was seen to load " + place;
    if (partOf(kernel->getResult(near.buffer - inputs)))
      return "no block was seen to store " + place + ", of which the kernel stores a part";
    return fail("no block was seen to store ", place);
  }

  const BlockRunner::Buffer &bufferOf(OpResult result) {
    return runner.buffers[kernel.getNumOperands() + result.getResultNumber()];
  }

  /// A vector of the elements of `value` whose bytes `copy` delivers.
  static Tensor collect(Value value, ArrayRef<int64_t> offsets,
                        function_ref<void(int64_t offset, char *to)> copy) {
    int64_t size = bytesOf(elementOf(value));
    std::vector<char> bytes(offsets.size() * size);
    for (char *to = bytes.data(); int64_t offset : offsets)
      copy(offset, std::exchange(to, to + size));
    return Tensor::fromBytes(RankedTensorType::get({std::ssize(offsets)}, elementOf(value)), bytes);
  }

  Tensor storedAt(OpResult result, ArrayRef<int64_t> offsets) {
    const BlockRunner::Buffer &buffer = bufferOf(result);
    return collect(result, offsets, [&](int64_t offset, char *to) {
      std::memcpy(to, buffer.memory.get() + offset * buffer.elementBytes, buffer.elementBytes);
    });
  }

  Result<> checkStores(OpResult result) {
    const std::vector<int64_t> &offsets = bufferOf(result).written;
    if (offsets.empty()) {
      if (everyBlockStores(kernel, result))
        return fail("stores nothing to result ", result.getResultNumber());
      return {};
    }
    // Those beside a boundary, the extreme values, the last, the first, and then others at random.
    std::vector<int64_t> order = {offsets.back(), offsets.front()};
    if (std::vector<double> values = storedAt(result, offsets).floats; !values.empty()) {
      auto [least, most] = std::ranges::minmax_element(values);
      order.insert(order.begin(),
                   {offsets[least - values.begin()], offsets[most - values.begin()]});
    }
    for (int64_t boundary : kBoundaries)
      if (auto above = llvm::lower_bound(offsets, boundary / bufferOf(result).elementBytes);
          above != offsets.begin() && above != offsets.end())
        order.insert(order.begin(), {above[0], above[-1]});
    SetVector<int64_t> samples(order.begin(), order.end());
    size_t chosen = samples.size();
    while (samples.size() < std::min(kMostSamples, offsets.size()))
      samples.insert(offsets[generator() % offsets.size()]);

    // One long reduction may serve many elements, so the work of the chosen ones is not counted.
    RX_TRY(compare(result, samples.getArrayRef().take_front(chosen)));
    ArrayRef<int64_t> left = samples.getArrayRef().drop_front(chosen);
    int64_t limit = evaluator.work() + kMostWork;
    for (size_t count = 1; !left.empty() && evaluator.work() < limit; ++count) {
      RX_TRY(compare(result, left.take_front(count)));
      left = left.drop_front(std::min(count, left.size()));
    }
    return {};
  }

  Result<> compare(OpResult result, ArrayRef<int64_t> offsets) {
    Tensor stored = storedAt(result, offsets);
    Value yielded = kernel.getBody()->getTerminator()->getOperand(result.getResultNumber());
    auto [lows, highs] = RX_TRY(workspace.check(evaluator.evaluate(yielded, offsets)));
    auto judge = [&](int64_t offset, auto got, auto low, auto high, bool isClose) -> Result<> {
      if (!std::isunordered(low, high) && !(low <= got && got <= high))
        return fail(
            std::setprecision(9), "stores ", got, " at [",
            listOf(mlir::delinearize(offset, computeStrides(shapeOf(result))), std::identity()),
            "] of result ", result.getResultNumber(), ", where the reference allows ", low, " to ",
            high);
      ++(isClose ? agreed : loose);
      return {};
    };
    for (auto [offset, got, low, high] : llvm::zip(offsets, stored.ints, lows.ints, highs.ints))
      RX_TRY(judge(offset, got, low, high, low == high));
    for (auto [offset, got, low, high] :
         llvm::zip(offsets, stored.floats, lows.floats, highs.floats))
      RX_TRY(
          judge(offset, got, low, high, high - low <= kWidestBounds * std::abs(low) + kNegligible));
    return {};
  }

  Workspace &workspace;
  KernelOp kernel;
  BlockRunner runner;
  std::mt19937_64 generator;
  reference::PointwiseEvaluator evaluator;
};

Result<SharedLibrary> buildObservedKernels(const EmittedModule &emitted) {
  Progress progress("Building kernels for the emulator");
  std::string source = deviceHeaderText({"emulator/observer.h"}) + emitted.prelude;
  for (const EmittedKernel &kernel : emitted.kernels)
    source += kernel.text;
  std::string path = RX_TRY(buildEmulatorLibrary(source)).string();
  return SharedLibrary::open({&path, 1}, SharedLibrary::Lifetime::Scoped);
}

} // namespace

Result<std::string> checkSampledBlocks(Workspace &workspace, const Program &program, uint64_t seed,
                                       bool counts, std::ostream &out) {
  OwningOpRef<ModuleOp> scheduled = RX_TRY(workspace.parse(program.scheduledIr.front().view));
  EmittedModule emitted = RX_TRY(workspace.check(emitHip(*scheduled)));
  SharedLibrary library = RX_TRY(buildObservedKernels(emitted));
  std::vector<KernelOp> kernels(emitted.kernels.size());
  scheduled->walk([&](KernelOp kernel) { kernels[emitted.kernelIndex.at(kernel)] = kernel; });

  int64_t agreed = 0, checked = 0;
  for (auto [kernel, text] : llvm::zip_equal(kernels, emitted.kernels)) {
    AffineMap grid = kernel.getGridAttr().getSizes().getValue();
    if (!grid.isSingleConstant())
      return fail("kernel ", text.name, " has no fixed grid; give every dimension with --dim");
    if (grid.getSingleConstantResult() == 0)
      continue;
    Result<std::string> verdict;
    {
      Progress progress("Checking " + text.name);
      KernelCheck check(workspace, kernel,
                        RX_TRY(BlockRunner::create(kernel, text, library, seed, counts)), seed);
      verdict = check.run(grid.getSingleConstantResult());
      agreed += check.agreed;
    }
    // The emulator's own faults name the kernel.
    if (std::string name = "kernel " + text.name; !verdict)
      return fail(verdict.error().starts_with(name) ? "" : name + ": ", verdict.error());
    out << "  " << text.name << ": " << *verdict << std::endl;
    ++checked;
  }
  return toText(counted(agreed, "sampled element"), " of ", counted(checked, "kernel"), " agree");
}

} // namespace rx

#include "rx/IR/Overlay.h"
#include "rx/Passes/Passes.h"

#include <map>
#include <set>

namespace rx {
#define GEN_PASS_DEF_PLANMEMORYPASS
#include "rx/Passes/Passes.h.inc"

namespace {

constexpr int64_t kAlignment = 256;
constexpr int64_t kReturned = -1;

/// Best-fit allocation from an arena that grows at its end. Each call takes logarithmic time.
class Arena {
public:
  int64_t size() const { return end; }

  int64_t allocate(int64_t bytes) {
    if (bytes == 0)
      return 0;
    if (auto fit = gapsBySize.lower_bound({bytes, 0}); fit != gapsBySize.end()) {
      auto [gapBytes, offset] = *fit;
      takeGap(offset);
      addGap(offset + bytes, gapBytes - bytes);
      return offset;
    }
    int64_t offset = takeGapBefore(end);
    end = offset + bytes;
    return offset;
  }

  void release(int64_t offset, int64_t bytes) {
    if (bytes == 0)
      return;
    int64_t stop = offset + bytes + takeGap(offset + bytes);
    int64_t start = takeGapBefore(offset);
    addGap(start, stop - start);
  }

private:
  void addGap(int64_t offset, int64_t bytes) {
    if (bytes == 0)
      return;
    gapsByOffset[offset] = bytes;
    gapsBySize.insert({bytes, offset});
  }

  /// Removes the gap that starts at `offset`, if any, and returns its size.
  int64_t takeGap(int64_t offset) {
    auto gap = gapsByOffset.extract(offset);
    if (!gap)
      return 0;
    gapsBySize.erase({gap.mapped(), offset});
    return gap.mapped();
  }

  /// Removes the gap that ends at `offset`, if any, and returns where it started.
  int64_t takeGapBefore(int64_t offset) {
    auto next = gapsByOffset.lower_bound(offset);
    if (next == gapsByOffset.begin())
      return offset;
    auto [start, bytes] = *std::prev(next);
    return start + bytes == offset ? offset - takeGap(start) : offset;
  }

  std::map<int64_t, int64_t> gapsByOffset;
  std::set<std::pair<int64_t, int64_t>> gapsBySize;
  int64_t end = 0;
};

int64_t alignedBytesOf(Value buffer) { return llvm::alignTo(bytesOf(buffer), kAlignment); }

/// A kernel's results never share space with its inputs: other blocks may still be reading those.
struct PlanMemory : impl::PlanMemoryPassBase<PlanMemory> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    Aliases aliases(function);
    DenseMap<Value, Operation *> lastUser;
    for (Operation &op : function.getOps())
      for (Value buffer : llvm::concat<Value>(op.getOperands(), op.getResults()))
        lastUser[aliases.ownerOf(buffer)] = &op;

    DenseMap<Value, int64_t> live;
    Arena arena;
    for (Operation &op : function.getOps()) {
      if (auto kernel = dyn_cast<KernelOp>(op)) {
        SmallVector<int64_t> offsets;
        for (Value result : kernel.getResults()) {
          if (!typeOf(result).hasStaticShape()) {
            kernel.emitOpError("has a result of unknown size; bind its dimensions with --dim");
            return signalPassFailure();
          }
          Value owner = aliases.ownerOf(result);
          if (!live.contains(owner) && !isa<func::ReturnOp>(lastUser.at(owner)))
            live[owner] = arena.allocate(alignedBytesOf(owner));
          offsets.push_back(live.lookup_or(owner, kReturned));
        }
        kernel.setOffsetsAttr(ExtentsAttr::fixed(&getContext(), offsets));
      }
      for (Value buffer : llvm::concat<Value>(op.getOperands(), op.getResults()))
        if (Value owner = aliases.ownerOf(buffer);
            lastUser.at(owner) == &op && live.contains(owner)) {
          arena.release(live.at(owner), alignedBytesOf(owner));
          live.erase(owner);
        }
    }
    function->setAttr(kArenaAttr, ExtentsAttr::fixed(&getContext(), arena.size()));
  }
};

} // namespace
} // namespace rx

#include "BlockRunner.h"

#include "rx/Runtime/Plan.h"

#include <sys/mman.h>

namespace rx {

static Result<std::shared_ptr<char>> reserve(int64_t bytes) {
  // The extra byte keeps a buffer from ending where the next begins.
  size_t size = bytes + 1;
  void *pages = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED)
    return fail("cannot reserve ", bytes, " bytes of address space; use smaller dimensions");
  madvise(pages, size, MADV_NOHUGEPAGE);
  return std::shared_ptr<char>(static_cast<char *>(pages),
                               [size](char *begin) { munmap(begin, size); });
}

Result<BlockRunner> BlockRunner::create(KernelOp kernel, const EmittedKernel &emitted,
                                        const SharedLibrary &library, uint64_t seed, bool counts) {
  BlockRunner runner;
  if (counts)
    runner.counters = RxCounters{};
  RX_TRY(library.bind(runner.entry, "rx_launch_" + emitted.name));
  RX_TRY(library.bind(runner.setObserver, "rx_observe"));
  runner.linkedBlocks = emitted.linkedBlocks;
  runner.exchangeBytes = emitted.exchangeBytes;
  runner.exchange = RX_TRY(reserve(emitted.exchangeBytes));
  SmallVector<Value> values(kernel.getBody()->getArguments());
  llvm::append_range(values, kernel.getResults());
  for (Value value : values) {
    Buffer buffer{RX_TRY(reserve(bytesOf(value))), bytesOf(value), bytesOf(elementOf(value))};
    if (auto input = dyn_cast<BlockArgument>(value))
      buffer.contents.emplace(input, seed);
    runner.buffers.push_back(std::move(buffer));
  }
  return runner;
}

void BlockRunner::observe(void *context, const void *address, unsigned bytes, bool isWrite) {
  BlockRunner &runner = *static_cast<BlockRunner *>(context);
  for (Buffer *buffer = runner.buffers.data(), *end = buffer + runner.buffers.size(); buffer != end;
       ++buffer) {
    char *memory = buffer->memory.get();
    auto start = static_cast<int64_t>(uintptr_t(address) - uintptr_t(memory));
    if (start < 0 || start >= buffer->bytes)
      continue;
    Footprint &footprint = buffer->footprint;
    footprint.lowest = start < footprint.lowest ? start : footprint.lowest;
    // Accesses are aligned, so none straddles a boundary.
    for (size_t i = 0; i < std::size(footprint.gaps); ++i) {
      int64_t past = start - kBoundaries[i], gap = past < 0 ? -past - bytes : past;
      int64_t &nearest = footprint.gaps[i][past < 0 ? Footprint::kBelow : Footprint::kAbove];
      nearest = gap < nearest ? gap : nearest;
    }
    int64_t first = start / buffer->elementBytes, count = bytes / buffer->elementBytes;
    runner.wroteToInput |= isWrite && buffer->contents;
    if (runner.hasData && isWrite)
      llvm::append_range(buffer->written, llvm::seq(first, first + count));
    else if (runner.hasData && buffer->contents)
      buffer->contents->write(first, count, memory + start);
    return;
  }
}

Result<> BlockRunner::launch(int64_t block, bool withData) {
  // Synthetic indices that pass through arithmetic may be out of range, so the flag is not read.
  alignas(kBufferAlignment) std::array<char, kFaultFlagBytes> flags = {};
  std::vector<RxBuffer> ranges;
  for (Buffer &buffer : buffers) {
    madvise(buffer.memory.get(), buffer.bytes, MADV_DONTNEED);
    buffer.footprint = {};
    buffer.written.clear();
    ranges.push_back({buffer.memory.get(), static_cast<uint64_t>(buffer.bytes)});
  }
  ranges.push_back({flags.data(), flags.size()});
  int64_t first = block - block % linkedBlocks;
  if (exchangeBytes > 0) {
    // An exchange begins with the count of blocks that have started.
    madvise(exchange.get(), exchangeBytes, MADV_DONTNEED);
    std::memcpy(exchange.get(), &first, sizeof first);
    ranges.push_back({exchange.get(), static_cast<uint64_t>(exchangeBytes)});
  }
  std::vector<void *> arguments;
  for (RxBuffer &range : ranges)
    arguments.push_back(static_cast<void *>(&range.begin));

  hasData = withData;
  setObserver(observe, this);
  RxLaunchOptions options{.buffers = ranges.data(),
                          .bufferCount = ranges.size(),
                          .checks = withData ? kRxCheckAll : kRxCheckBounds,
                          .hostThreads = 1,
                          .counters = withData && counters ? &*counters : nullptr};
  if (const char *fault =
          reinterpret_cast<RxLaunch>(entry)(arguments.data(), first, linkedBlocks, &options))
    return fail(fault);
  if (wroteToInput)
    return fail("block ", block, " writes to an input");
  for (Buffer &buffer : buffers) {
    llvm::sort(buffer.written);
    buffer.written.erase(llvm::unique(buffer.written), buffer.written.end());
  }
  return {};
}

} // namespace rx

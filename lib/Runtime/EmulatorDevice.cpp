#include "IsolatedBuffers.h"
#include "rx/Support/OutOfMemory.h"
#include "rx/Support/SharedLibrary.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>

namespace rx {
namespace {

constexpr size_t kAllocationAlignment = 256;

class EmulatorDevice final : public Device {
public:
  EmulatorDevice(std::string target, std::vector<SharedLibrary> libraries)
      : targetName(std::move(target)), libraries(std::move(libraries)) {}

  std::string target() const override { return targetName; }
  std::string description() const override { return "the CPU emulator (" + targetName + ")"; }
  Result<> activate() override { return {}; }

  Result<std::vector<DeviceHandle>> loadKernels(const Program &program) override {
    std::vector<DeviceHandle> functions;
    for (const KernelInfo &kernel : program.kernels) {
      void *function = nullptr;
      for (const SharedLibrary &library : libraries)
        function = function ? function : library.find("rx_launch_" + kernel.name);
      if (!function)
        return fail("the emulator has no kernel ", kernel.name, "; compile the model again");
      functions.emplace_back(DeviceHandle(), function);
    }
    return functions;
  }

  Result<DeviceHandle> allocate(int64_t bytes) override {
    size_t rounded = (bytes / kAllocationAlignment + 1) * kAllocationAlignment;
    void *memory = std::aligned_alloc(kAllocationAlignment, rounded);
    if (!memory)
      return fail(kCannotAllocate, bytes,
                  " bytes for the emulator; compile for smaller dimensions");
    std::memset(memory, kPoisonByte, rounded);
    return DeviceHandle(memory, std::free);
  }

  Result<> upload(void *destination, std::string_view source, Stream) override {
    std::ranges::copy(source, static_cast<char *>(destination));
    return {};
  }

  Result<> download(std::span<char> destination, const void *source, Stream) override {
    std::copy_n(static_cast<const char *>(source), destination.size(), destination.data());
    return {};
  }

  Result<> launch(const KernelLaunch &launch, Stream) override {
    // One launch already uses every core.
    std::lock_guard lock(launching);
    IsolatedBuffers buffers = RX_TRY(IsolatedBuffers::of(launch));
    RxLaunchOptions options{.buffers = buffers.copies.data(),
                            .bufferCount = buffers.copies.size(),
                            .checks = kRxCheckAll,
                            .hostThreads = launch.exchanges ? 1U : 0U};
    std::vector<void *> addresses;
    for (int64_t &argument : buffers.arguments)
      addresses.push_back(&argument);
    auto run = reinterpret_cast<RxLaunch>(launch.function);
    if (const char *fault = run(addresses.data(), 0, launch.blocks, &options))
      return fail(fault);
    if (Result<> copied = buffers.copyBack(); !copied)
      return fail("kernel ", launch.kernel->name, ": ", copied.error());
    return {};
  }

  // A launch is complete when it returns.
  Result<> wait(Stream) override { return {}; }
  Result<> waitForAllStreams() override { return {}; }
  bool isCapturing(Stream) override { return false; }

  bool isGpu() const override { return false; }
  Result<DeviceHandle> buildGraph(std::span<const KernelLaunch>) override {
    return fail(kNoGraphs);
  }
  Result<> replay(const DeviceHandle &, Stream) override { return fail(kNoGraphs); }
  Result<DeviceHandle> createEvent() override { return fail(kNoTimes); }
  Result<> record(const DeviceHandle &, Stream) override { return fail(kNoTimes); }
  Result<> follow(const DeviceHandle &, Stream) override { return fail(kNoTimes); }
  Result<double> microsecondsBetween(const DeviceHandle &, const DeviceHandle &) override {
    return fail(kNoTimes);
  }

private:
  static constexpr const char *kNoGraphs = "the emulator has no graphs";
  static constexpr const char *kNoTimes = "the emulator's speed says nothing of a GPU's";

  std::string targetName;
  std::vector<SharedLibrary> libraries;
  std::mutex launching;
};

} // namespace

Result<std::shared_ptr<Device>> openEmulator(std::string target, std::span<const Path> libraries) {
  std::vector<SharedLibrary> opened;
  for (const Path &path : libraries) {
    std::string name = path.string();
    Result<SharedLibrary> library =
        SharedLibrary::open({&name, 1}, SharedLibrary::Lifetime::Scoped);
    if (!library)
      return fail("cannot load emulated kernels: ", library.error(), "; delete that file");
    opened.push_back(std::move(*library));
  }
  return std::make_shared<EmulatorDevice>(std::move(target), std::move(opened));
}

} // namespace rx

// The input is a package, whose checksum is put right, or only its manifest. A valid one is
// inspected, and run on a device that executes nothing.
#include "Harness.h"
#include "Runtime/Manifest.h"
#include "rx/Driver/Commands.h"
#include "rx/Runtime/Session.h"

#include <cstring>

using namespace rx;
using namespace rx::fuzz;

namespace {

/// Has addresses but no memory, and checks that whatever it is given lies in an allocation.
class IdleDevice : public Device {
public:
  explicit IdleDevice(std::string name) : name(std::move(name)) {}

  std::string target() const override { return name; }
  std::string description() const override { return name; }
  Result<> activate() override { return {}; }
  Result<std::vector<DeviceHandle>> loadKernels(const Program &program) override {
    return std::vector<DeviceHandle>(program.kernels.size());
  }

  Result<DeviceHandle> allocate(int64_t bytes) override {
    expect(bytes >= 0, "an allocation has a size");
    if (bytes > kSpacing / 2)
      return fail("out of memory");
    sizes.push_back(bytes);
    return DeviceHandle(reinterpret_cast<void *>((sizes.size() - 1) * kSpacing), [](void *) {});
  }
  Result<> upload(void *destination, std::string_view source, Stream) override {
    return touch(reinterpret_cast<int64_t>(destination), std::ssize(source));
  }
  /// Sizes that are read back go 0, 1, 2, 0 and so on. Fault flags stay clear.
  Result<> download(std::span<char> destination, const void *source, Stream) override {
    if (destination.size() == sizeof(int64_t))
      destination[0] = static_cast<char>(touches % 3);
    return touch(reinterpret_cast<int64_t>(source), std::ssize(destination));
  }
  Result<> launch(const KernelLaunch &launch, Stream) override {
    for (auto [value, bytes] : launch.arguments)
      RX_TRY(touch(value, bytes));
    return touch(0, 0);
  }

  Result<> wait(Stream) override { return {}; }
  Result<> waitForAllStreams() override { return {}; }
  bool isCapturing(Stream) override { return false; }
  bool isGpu() const override { return true; }
  Result<DeviceHandle> buildGraph(std::span<const KernelLaunch>) override { return createEvent(); }
  Result<> replay(const DeviceHandle &, Stream) override { return {}; }
  Result<DeviceHandle> createEvent() override { return std::make_shared<char>(); }
  Result<> record(const DeviceHandle &, Stream) override { return {}; }
  Result<> follow(const DeviceHandle &, Stream) override { return {}; }
  Result<double> microsecondsBetween(const DeviceHandle &, const DeviceHandle &) override {
    return 1;
  }

private:
  Result<> touch(int64_t address, int64_t bytes) {
    constexpr int kMostTouches = 4096;
    expect(bytes == 0 || address % kSpacing + bytes <= sizes.at(address / kSpacing),
           "the device is given memory that it allocated");
    return ++touches <= kMostTouches ? Result<>() : fail("enough was run");
  }

  static constexpr int64_t kSpacing = 1 << 24;
  std::string name;
  /// Nothing lies at address 0.
  std::vector<int64_t> sizes = {0};
  int touches = 0;
};

Result<Package> packageOf(std::string text) {
  if (text.starts_with('{')) {
    static const Bytes blobs = Bytes::own(std::string(1024, 0));
    Package package = RX_TRY(parseManifest(text, blobs));
    RX_TRY(validatePackage(package));
    return package;
  }
  if (text.size() >= sizeof(uint64_t)) {
    std::string_view body(text.data(), text.size() - sizeof(uint64_t));
    uint64_t checksum = checksumOf({&body, 1});
    std::memcpy(&text[body.size()], &checksum, sizeof checksum);
  }
  return parsePackage(Bytes::own(std::move(text)));
}

void inspect(const Package &package) {
  Path path = scratchPath("copy.rxp");
  StagedFiles files;
  expectValue(writePackage(files, path, package));
  expectValue(files.commit());
  std::ostringstream out;
  // Each takes as long as all the rest, so an input gets one of the two.
  expectValue(InspectCommand{.package = path, .json = package.precision.size() % 2 == 0}.run(out));
}

/// A loop may run for as long as its package says, so counters are stopped early.
void shortenLoops(Package &package) {
  static constexpr int64_t kLastTrip = 8;
  Plan &plan = package.programs[0].plan;
  auto shorten = [&](const Step &step) {
    if (const auto *loop = std::get_if<LoopStep>(&step.action)) {
      int64_t &most = package.dimensions[loop->counter].max;
      most = std::min(most, kLastTrip);
      for (Bucket &bucket : plan.buckets)
        bucket.ranges.erase(loop->counter);
    }
  };
  for (const Routine *routine : plan.routines())
    forEachStep(routine->steps, shorten);
  for (const Bucket &bucket : plan.buckets)
    forEachStep(bucket.setup, shorten);
}

Result<> run(Package package) {
  shortenLoops(package);
  RX_TRY(validatePackage(package));
  auto device = std::make_shared<IdleDevice>(package.programs[0].target);
  std::unique_ptr<Session> session = RX_TRY(Session::create(package, device));
  for (int64_t Dimension::*end : {&Dimension::max, &Dimension::min}) {
    std::vector<int64_t> sizes;
    for (const Dimension &dimension : package.dimensions)
      sizes.push_back(dimension.*end);
    NamedTensors inputs;
    for (const Port &port : package.inputs)
      inputs[port.name].type = port.typeAt(sizes);
    Result<DeviceTensors> tensors = session->stage(inputs);
    // The second run builds a graph.
    for (int repeat = 0; tensors && repeat < 2; ++repeat)
      if (session->run(nullptr, tensors->inputs, tensors->outputs) && session->wait(nullptr))
        for (size_t output = 0; output < package.outputs.size(); ++output)
          expect(session->outputType(output).bytes() <= session->outputRoom(output).bytes(),
                 "an output fits its buffer");
  }
  return {};
}

} // namespace

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Result<Package> package = packageOf(std::string(textOf(data, size)));
  if (!package)
    return 0;
  inspect(*package);
  acceptedCount += run(std::move(*package)).has_value();
  return 0;
}

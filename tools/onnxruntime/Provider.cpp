// The plugin's entry points, its factory, and the provider of one session.

#include "Grouping.h"
#include "Partition.h"
#include "Transfer.h"
#include "rocm_graph.h"
#include "rx/Support/Precision.h"
#include "rx/Support/Target.h"

#include <dlfcn.h>

#include <algorithm>

namespace rx::ort {
namespace {

/// Registered under this name, the library offers the emulator, and no GPU.
constexpr std::string_view kEmulatorName = "rocm_graph_emulator";

class Provider : public OrtEp {
public:
  explicit Provider(Settings given)
      : OrtEp{.ort_version_supported = ORT_API_VERSION}, settings(std::move(given)) {
    GetName = [](const OrtEp *) noexcept { return kProviderName; };
    GetCapability = [](OrtEp *self, const OrtGraph *graph, OrtEpGraphSupportInfo *out) noexcept {
      return guarded([&] { static_cast<Provider *>(self)->claim(Ort::ConstGraph(graph), out); });
    };
    Compile = [](OrtEp *self, const OrtGraph **graphs, const OrtNode **fused, size_t count,
                 OrtNodeComputeInfo **partitions, OrtNode **) noexcept {
      return guarded([&] {
        for (size_t i = 0; i < count; ++i)
          partitions[i] = new Partition(Ort::ConstGraph(graphs[i]), Ort::ConstNode(fused[i]),
                                        static_cast<Provider *>(self)->settings);
      });
    };
    ReleaseNodeComputeInfos = [](OrtEp *, OrtNodeComputeInfo **partitions, size_t count) noexcept {
      for (OrtNodeComputeInfo *partition : std::span(partitions, count))
        delete static_cast<Partition *>(partition);
    };
  }

private:
  void claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo *out) const {
    OrtNodeFusionOptions options{ORT_API_VERSION, /*drop_constant_initializers=*/true};
    for (const std::vector<const OrtNode *> &nodes : groupNodes(graph, settings.logger))
      Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(out, nodes.data(),
                                                                          nodes.size(), &options));
  }

  Settings settings;
};

class Factory : public OrtEpFactory {
public:
  explicit Factory(bool emulates) : OrtEpFactory{.ort_version_supported = ORT_API_VERSION} {
    if (emulates)
      add(std::nullopt, std::string(kTargets.front().name));
    else
      for (int number = 0; const char *target = rocm_graph_gpu_target(number); ++number)
        add(number, target);
    if (gpus.empty())
      throw std::runtime_error(rocm_graph_last_error());

    GetName = [](const OrtEpFactory *) noexcept { return kProviderName; };
    GetVendor = [](const OrtEpFactory *) noexcept { return "rocm-opt"; };
    GetVendorId = [](const OrtEpFactory *self) noexcept { return of(self).gpus.front()->vendor; };
    GetVersion = [](const OrtEpFactory *) noexcept { return rocm_graph_version(); };
    GetSupportedDevices = [](OrtEpFactory *self, const OrtHardwareDevice *const *, size_t,
                             OrtEpDevice **devices, size_t room, size_t *count) noexcept {
      return guarded([&] {
        for (*count = 0; *count < std::min(room, of(self).gpus.size()); ++*count)
          devices[*count] = static_cast<Factory *>(self)->describe(*count);
      });
    };
    CreateEp = [](OrtEpFactory *self, const OrtHardwareDevice *const *devices,
                  const OrtKeyValuePairs *const *, size_t count, const OrtSessionOptions *options,
                  const OrtLogger *logger, OrtEp **provider) noexcept {
      return guarded([&] {
        *provider = new Provider(
            of(self).settingsFor({devices, count}, Ort::ConstSessionOptions(options), logger));
      });
    };
    ReleaseEp = [](OrtEpFactory *, OrtEp *provider) noexcept {
      delete static_cast<Provider *>(provider);
    };
    CreateAllocator = [](OrtEpFactory *self, const OrtMemoryInfo *info, const OrtKeyValuePairs *,
                         OrtAllocator **allocator) noexcept -> OrtStatus * {
      *allocator = nullptr;
      for (const std::unique_ptr<Gpu> &gpu : of(self).gpus)
        if (gpu->holds(Ort::GetEpApi().MemoryInfo_GetMemoryDevice(info)))
          *allocator = gpu.get();
      return nullptr;
    };
    ReleaseAllocator = [](OrtEpFactory *, OrtAllocator *) noexcept {};
    CreateDataTransfer = [](OrtEpFactory *self, OrtDataTransferImpl **out) noexcept -> OrtStatus * {
      *out = &static_cast<Factory *>(self)->transfer;
      return nullptr;
    };
    IsStreamAware = [](const OrtEpFactory *) noexcept { return false; };
    CreateSyncStreamForDevice = [](OrtEpFactory *, const OrtMemoryDevice *,
                                   const OrtKeyValuePairs *,
                                   OrtSyncStreamImpl **stream) noexcept -> OrtStatus * {
      *stream = nullptr;
      return nullptr;
    };
  }

private:
  static const Factory &of(const OrtEpFactory *self) { return *static_cast<const Factory *>(self); }

  /// ONNX Runtime's own list of hardware does not say which GPU has which number.
  void add(std::optional<int> number, std::string target) {
    const Gpu &gpu = *gpus.emplace_back(std::make_unique<Gpu>(number, std::move(target)));
    OrtHardwareDevice *made = nullptr;
    Ort::ThrowOnError(Ort::GetEpApi().CreateHardwareDevice(OrtHardwareDeviceType_GPU, gpu.vendor,
                                                           number.value_or(0), gpu.target.c_str(),
                                                           nullptr, &made));
    hardware.emplace_back(made, Ort::GetEpApi().ReleaseHardwareDevice);
  }

  OrtEpDevice *describe(size_t index) {
    Ort::KeyValuePairs metadata;
    metadata.Add("target", gpus[index]->target.c_str());
    metadata.Add("device", gpus[index]->number ? toText(index).c_str() : "emulator");
    Ort::ConstHardwareDevice device(hardware[index].get());
    Ort::EpDevice described(*this, device, metadata.GetConst());
    Ort::ThrowOnError(
        Ort::GetEpApi().EpDevice_AddAllocatorInfo(described, gpus[index]->memoryInfo));
    return described.release();
  }

  Settings settingsFor(std::span<const OrtHardwareDevice *const> devices,
                       Ort::ConstSessionOptions options, const OrtLogger *logger) const {
    if (devices.size() != 1)
      throw std::runtime_error("a session runs on one GPU; give it one device");
    auto option = [&](const char *name, const char *fallback) {
      std::string key = toText("ep.rocmgraphexecutionprovider.", name);
      return options.GetConfigEntryOrDefault(key.c_str(), fallback);
    };
    Settings settings{.precision = option("precision", "fp32"),
                      .isNested = option("nested", "0") == "1",
                      .logger = Ort::Logger(logger)};
    if (Result<Precision> known = precisionNamed(settings.precision); !known)
      throw std::runtime_error(known.error());
    for (size_t i = 0; i < gpus.size(); ++i)
      if (hardware[i].get() == devices.front())
        settings.gpu = gpus[i].get();
    return settings;
  }

  std::vector<std::unique_ptr<Gpu>> gpus;
  std::vector<std::shared_ptr<OrtHardwareDevice>> hardware;
  Transfer transfer{gpus};
};

} // namespace

Path compilerPath() {
  // Found once, since the library's name may be relative to the working folder.
  static const Path path = [] {
    Dl_info library{};
    dladdr(reinterpret_cast<void *>(&compilerPath), &library);
    return std::filesystem::canonical(library.dli_fname).parent_path().parent_path() /
           "bin/rocm-graph";
  }();
  return path;
}

} // namespace rx::ort

extern "C" OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *,
                                        OrtEpFactory **factories, size_t, size_t *count) {
  using namespace rx::ort;
  const OrtApi *api = base->GetApi(ORT_API_VERSION);
  if (!api)
    return base->GetApi(1)->CreateStatus(
        ORT_FAIL, rx::toText("rocm-graph needs ONNX Runtime 1.", ORT_API_VERSION).c_str());
  Ort::InitApi(api);
  return guarded([&] {
    if (!std::filesystem::exists(compilerPath()))
      throw std::runtime_error(compilerPath().string() + " is missing; install it again");
    factories[0] = new Factory(name == kEmulatorName);
    *count = 1;
  });
}

extern "C" OrtStatus *ReleaseEpFactory(OrtEpFactory *factory) {
  delete static_cast<rx::ort::Factory *>(factory);
  return nullptr;
}

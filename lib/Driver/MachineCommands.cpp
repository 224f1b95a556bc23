#include "rx/Driver/MachineCommands.h"

#include "Compiler.h"
#include "Toolchain.h"

#include <unistd.h>

namespace rx {
namespace {
using OpenGpu = Result<std::shared_ptr<Device>> (*)(int index);

/// Lists a vendor's runtime and GPUs. If it has none, returns why.
Result<> listGpus(std::ostream &out, OpenGpu open) {
  Result<std::shared_ptr<Device>> gpu = open(0);
  if (!gpu)
    return fail(gpu.error());
  out << "  runtime: " << (*gpu)->runtime() << '\n';
  for (int index = 0; gpu; gpu = open(++index)) {
    out << "  GPU " << index << ": " << (*gpu)->description() << " at " << (*gpu)->busId();
    if (!findTarget((*gpu)->target()))
      out << ", which is not a target; those are " << listOf(kTargets, &Target::name);
    out << '\n';
  }
  return {};
}

/// What stands between HIP and an AMD GPU, besides any missing library.
std::optional<std::string_view> kernelDriverAdvice() {
  constexpr const char *kComputeDevice = "/dev/kfd";
  if (access(kComputeDevice, F_OK) != 0)
    return "there is no /dev/kfd; install the amdgpu kernel driver, or start the container with "
           "--device=/dev/kfd --device=/dev/dri";
  if (access(kComputeDevice, R_OK | W_OK) != 0)
    return "you may not open /dev/kfd; add yourself to the groups render and video";
  return std::nullopt;
}

void reportCompiler(std::ostream &out, const Target &target) {
  Result<std::string> name = tryCompiler(target);
  if (name)
    out << "  compiler: " << *name << '\n';
  else
    out << "  no compiler: " << name.error() << '\n';
}

} // namespace

Result<> DevicesCommand::run(std::ostream &out) const {
  out << "AMD\n";
  if (Result<> listed = listGpus(out, openHipGpu); !listed) {
    out << "  no GPU: " << listed.error()
        << "; running needs HIP from ROCm 6.0 or later (AMD's package hip-runtime-amd)\n";
    if (std::optional<std::string_view> advice = kernelDriverAdvice())
      out << "  no driver: " << *advice << '\n';
  }
  reportCompiler(out, *std::ranges::find(kTargets, true, &Target::isAmd));

  out << "NVIDIA (only for --target sm_90)\n";
  if (Result<> listed = listGpus(out, openCudaGpu); !listed)
    out << "  no GPU: " << listed.error() << "; running needs NVIDIA's driver\n";
  reportCompiler(out, *std::ranges::find(kTargets, false, &Target::isAmd));
  return {};
}

Result<> EmulatorLibrariesCommand::run(std::ostream &out) const {
  Package contents = RX_TRY(readPackage(package));
  for (const Path &library :
       RX_TRY(buildEmulatorLibraries(contents, *RX_TRY(contents.programFor(target)))))
    out << library.string() << '\n';
  return {};
}

} // namespace rx

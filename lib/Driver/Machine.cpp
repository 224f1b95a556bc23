#include "Machine.h"

#include "Compiler.h"
#include "Progress.h"
#include "Report.h"

#include <iostream>

namespace rx {

Result<Machine> Machine::choose(const DeviceOptions &options, std::string_view defaultTarget) {
  if (!options.target.empty())
    RX_TRY(targetNamed(options.target));
  std::string emulated(options.target.empty() ? defaultTarget : options.target);
  if (options.emulate)
    return Machine{nullptr, emulated, "--emulate was given", options.allowsHostCode};
  Result<std::shared_ptr<Device>> gpu = openGpu();
  if (!gpu)
    return Machine{nullptr, emulated, gpu.error(), options.allowsHostCode};
  if (!options.target.empty() && options.target != (*gpu)->target())
    return Machine{nullptr, emulated, "the GPU is " + (*gpu)->description(),
                   options.allowsHostCode};
  return Machine{*gpu, (*gpu)->target()};
}

void Machine::announce() const {
  if (gpu)
    std::cerr << "Running on " << gpu->description() << ".\n";
  else
    std::cerr << "Running " << target << " kernels on the CPU emulator: " << whyEmulated << ".\n";
}

Result<std::unique_ptr<Session>> Machine::load(const Package &package) const {
  std::shared_ptr<Device> device = gpu;
  if (!gpu) {
    const Program &program = *RX_TRY(package.programFor(target));
    std::cerr << warnOfLongEmulation(program.plan);
    device = RX_TRY(emulate(package, program, allowsHostCode));
  }
  Progress progress("Loading and preparing weights");
  return Session::create(package, device);
}

Result<std::vector<HostTensor>> Machine::runOnce(const Package &package,
                                                 const NamedTensors &inputs) const {
  std::unique_ptr<Session> session = RX_TRY(load(package));
  Progress progress("Running");
  return session->runOnHost(inputs);
}

} // namespace rx

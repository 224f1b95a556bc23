#pragma once

#include "rx/Driver/Commands.h"
#include "rx/Runtime/Session.h"

namespace rx {

/// The GPU or the emulator, as a command's options and this computer decide.
struct Machine {
  /// Null for the emulator.
  std::shared_ptr<Device> gpu;
  std::string target;
  /// Why the emulator runs, if it does.
  std::string whyEmulated;
  bool allowsHostCode = false;

  /// `defaultTarget` is emulated if the options name none.
  static Result<Machine> choose(const DeviceOptions &options, std::string_view defaultTarget);

  /// Says on standard error where kernels run.
  void announce() const;

  Result<std::unique_ptr<Session>> load(const Package &package) const;
  Result<std::vector<HostTensor>> runOnce(const Package &package, const NamedTensors &inputs) const;
};

} // namespace rx

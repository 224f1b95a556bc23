// The commands that start from timings. They follow the rules of Commands.h.
#pragma once

#include "rx/Driver/Commands.h"
#include "rx/Profile/Gate.h"

namespace rx {

struct AnalyzeCommand {
  /// A trace, a model or a package.
  Path path, outputFolder;
  /// Empty to go by the trace, or by the GPU present.
  std::string gpu;
  /// These three are for a model or a package.
  NamedFiles inputs;
  ModelOptions modelOptions;
  DeviceOptions deviceOptions;
  /// Rows of each table on the terminal.
  size_t top = 15;

  Result<> run(std::ostream &out) const;
};

struct GateCommand {
  /// Without `current`, the baseline itself is judged.
  Path baseline, current;
  Path page;
  profile::Thresholds thresholds;

  /// Whether the gate passed.
  Result<bool> run(std::ostream &out) const;
};

} // namespace rx

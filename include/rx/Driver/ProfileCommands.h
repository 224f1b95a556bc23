// The commands that start from timings. They follow the rules of Commands.h.
#pragma once

#include "rx/Driver/Commands.h"
#include "rx/Profile/Gate.h"

namespace rx {

struct AnalyzeCommand {
  /// A trace, a model or a package.
  Path path, outputFolder;
  /// Without `path`: a Hugging Face model to record, and the size of its input.
  std::string hubModel;
  int batch = 8, tokens = 512;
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

struct OptimizeCommand {
  /// Its `path` may also be a folder that `analyze` wrote.
  AnalyzeCommand analysis;
  /// Generates kernels even where AITER has one.
  bool ignoresAiter = false;
  /// Of tuning, for each kernel; only on a GPU.
  double seconds = 5;
  /// A second package serves from 1 to this many rows, unless it is 0.
  int64_t mostRows = 16384;

  /// Whether every kernel that was generated is right.
  Result<bool> run(std::ostream &out) const;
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

// The commands for those who write kernels by hand. Both print JSON.
#pragma once

#include "rx/Driver/Commands.h"

namespace rx {

/// A model, and where and on what its kernels run.
struct StageOptions {
  Path model;
  NamedFiles inputs;
  ModelOptions modelOptions;
  DeviceOptions deviceOptions;
  uint64_t seed = 0;
};

struct KernelsCommand {
  StageOptions options;

  Result<> run(std::ostream &out) const;
};

struct TryCommand {
  struct Search {
    std::string strategy;
    double seconds = 0, trials = 0;
  };

  StageOptions options;
  Path file;
  /// Takes the place of the site that the file names.
  std::string site;
  /// Chooses the parameters first. Without it they have their defaults.
  std::optional<Search> search;
  /// Gets the text, if it is right.
  Path output;
  double baselineMicroseconds = 0, timeoutSeconds = 30;
  int64_t memoryMebibytes = 16384;

  /// Whether it is right. Forks, as `TuneCommand` does.
  Result<bool> run(std::ostream &out) const;
};

} // namespace rx

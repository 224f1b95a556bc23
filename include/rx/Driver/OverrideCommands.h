// The commands for those who write kernels by hand. `kernels` and `try` print JSON.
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

/// On the child process that builds and runs a hand-written kernel.
struct ProposalLimits {
  /// For one build, or one run.
  double seconds = 30;
  int64_t mebibytes = 16384;
};

struct TryCommand {
  struct Verdict {
    std::string outcome, detail, json;
  };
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
  double baselineMicroseconds = 0;
  ProposalLimits limits;

  /// Forks, as `TuneCommand` does.
  Result<Verdict> judge() const;
  /// Whether it is right.
  Result<bool> run(std::ostream &out) const;
};

/// Runs a command whose hand-written kernels, if it has any, have first passed in a child process
/// all that it will do with them. False if a check failed.
Result<bool> runScreened(const CompileCommand &command, ProposalLimits limits, std::ostream &out);
Result<bool> runScreened(const VerifyCommand &command, ProposalLimits limits, std::ostream &out);
Result<bool> runScreened(const BenchCommand &command, ProposalLimits limits, std::ostream &out);
Result<bool> runScreened(const TuneCommand &command, ProposalLimits limits, std::ostream &out);

} // namespace rx

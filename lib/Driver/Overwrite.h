#pragma once

#include "rx/Driver/Commands.h"

namespace rx {

/// The files that a command reads, and so must not write.
class KeptFiles {
public:
  KeptFiles() = default;
  /// A model with its external data, and all that its options name.
  KeptFiles(const Path &model, const ModelOptions &options);

  /// `role` completes "it is ...".
  void add(std::string role, const Path &path);
  void add(const NamedFiles &values);
  Result<> refuseToOverwrite(const Path &output) const;

private:
  /// By their paths with every link followed.
  std::map<Path, std::string> roles;
};

/// For a command with one output.
Result<> refuseToOverwrite(const Path &output, const Path &model, const ModelOptions &options,
                           const NamedFiles &inputs = {});

} // namespace rx

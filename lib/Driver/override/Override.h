// Puts hand-written kernels in the place of generated ones.
#pragma once

#include "../tune/Sites.h"
#include "rx/Emit/EmitHip.h"
#include "rx/Support/Files.h"

namespace rx {

/// On a kernel op, the text of the `Proposal` that runs in its place.
inline constexpr StringLiteral kOverrideAttr = "rx.override";

void setOverride(Operation *kernel, StringRef text);

/// The files of `--override`.
class Overrides {
public:
  struct File {
    Path path;
    std::string text;
    bool isUsed = false;
  };

  static Result<Overrides> read(ArrayRef<Path> paths);

  bool isEmpty() const { return bySite.empty(); }
  /// Null if there is none.
  const File *fileFor(const std::string &site) const;
  /// Marks the kernels that the files name.
  void apply(ArrayRef<Site> sites);
  Result<> checkAllWereUsed() const;

private:
  std::map<std::string, File> bySite;
};

/// Gives the marked kernels of a scheduled module their own text and grid.
Result<> emitOverrides(ModuleOp module, EmittedModule &emitted);

bool isHandWritten(const EmittedKernel &kernel);

/// A generated kernel's parameters, as C++.
SmallVector<StringRef> parametersOf(const EmittedKernel &generated);

/// A generated kernel in the form of a `Proposal`.
std::string asProposal(const EmittedKernel &generated, StringRef site, int64_t blocks);

} // namespace rx

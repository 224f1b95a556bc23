#pragma once

#include "rx/IR/Ops.h"

#include <string>
#include <vector>

namespace rx {

/// One `extern "C"` kernel. Its arguments are pointers: the kernel op's inputs, then its results,
/// then the fault flags if it `reportsFaults`, then its exchange if it has `exchangeBytes`.
/// The sizes in its `kLiveAttr` follow, as 64-bit integers.
struct EmittedKernel {
  std::string name;
  std::string text;
  int64_t threads = 0;
  /// To be passed at launch. AMD kernels declare their LDS statically, and pass none.
  int64_t dynamicLdsBytes = 0;
  bool reportsFaults = false;
  int64_t exchangeBytes = 0;
  /// No value passes between two aligned runs of this many blocks.
  int64_t linkedBlocks = 1;
  /// The device headers that it needs.
  std::vector<StringRef> headers;
};

struct EmittedModule {
  /// The device headers. Followed by the text of any kernels, it is a whole translation unit.
  std::string prelude;
  /// The files that the prelude is made of.
  std::vector<StringRef> headers;
  /// Kernel ops that would print the same code share an entry.
  std::vector<EmittedKernel> kernels;
  DenseMap<Operation *, size_t> kernelIndex;
};

/// Prints every kernel of a scheduled module, for the target that the module names.
FailureOr<EmittedModule> emitHip(ModuleOp module);

/// Files under codegen/device, such as "emulator/emulator.h", as one text. Each header that they
/// include is written in once.
std::string deviceHeaderText(ArrayRef<StringRef> paths);

/// Of all those files that a GPU runs.
uint64_t skeletonsChecksum();

} // namespace rx

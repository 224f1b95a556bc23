#pragma once

#include "Buckets.h"
#include "rx/Emit/EmitHip.h"
#include "rx/Passes/Pipeline.h"
#include "rx/Runtime/Device.h"
#include "rx/Support/Target.h"

namespace rx {

class Book;
struct Site;

struct Compilation {
  Package package;
  /// For each program, the text of each of its code objects.
  std::vector<std::vector<std::string>> sources;
};

Result<const Target *> targetNamed(std::string_view name);

Result<PipelineOptions> pipelineFor(const Target &target, const ModelOptions &options);

/// A copy of `imported` as kernels that have no schedule yet, with the book's records applied.
/// `sites` gets its kernels as they were before that.
Result<OwningOpRef<ModuleOp>> fuseKernels(Workspace &workspace, ModuleOp imported,
                                          const PipelineOptions &options, Book &book,
                                          std::vector<Site> *sites = nullptr);

/// Schedules such a module, and packages it. Unless it `buildsCode`, the code objects are left
/// empty: that is enough to emulate. Building them changes the schedule of a kernel that would
/// spill registers.
Result<Compilation> packageKernels(Workspace &workspace, ModuleOp imported, ModuleOp fused,
                                   const std::string &precision, bool buildsCode);

/// Both of those, for each target and bucket. `isOneUnit` builds with the least work, on one core.
Result<Compilation> generateKernels(const ImportedModel &model, ArrayRef<const Target *> targets,
                                    const ModelOptions &options, bool buildsCode,
                                    bool isOneUnit = false);

struct LoneKernel {
  /// Has no plan.
  Program program;
  EmittedKernel emitted;
  int64_t blocks = 0;
  /// The translation unit.
  std::string source;
};

/// Builds a module of one unscheduled kernel. One that spills gets more room if it `maySpill`, and
/// is otherwise refused.
Result<LoneKernel> buildLoneKernel(Workspace &workspace, ModuleOp module, bool maySpill);

/// Imports a model and builds its code objects.
Result<Compilation> compileModel(const Path &model, ArrayRef<const Target *> targets,
                                 const ModelOptions &options);

/// What goes before a translation unit to make it one for the host.
std::string emulatorHeader();

/// `program`'s kernels, built for the host. Their text is generated anew from its scheduled IR, so
/// no code that a package carries runs there, unless the user `allowsHostCode`.
Result<std::vector<Path>> buildEmulatorLibraries(const Package &package, const Program &program,
                                                 bool allowsHostCode = false);

/// An emulator that holds those.
Result<std::shared_ptr<Device>> emulate(const Package &package, const Program &program,
                                        bool allowsHostCode);

} // namespace rx

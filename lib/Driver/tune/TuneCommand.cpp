#include "../Compiler.h"
#include "../Overwrite.h"
#include "Book.h"
#include "Tuner.h"
#include "rx/Tune/Formats.h"
#include "rx/Tune/Strategy.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"

namespace rx {

Result<> checkOptions(const TuneCommand &command) {
  RX_TRY(strategyNamed(command.strategy));
  if (SizeRanges ranges = rangesOf(command.modelOptions); !ranges.empty())
    return fail("tune times kernels at one size, and '", ranges.begin()->first,
                "' has a range; give --dim ", ranges.begin()->first,
                "=N, and compile for that size");
  if (command.isStatic && command.target.empty())
    return fail("--static needs --target, with an AMD target such as gfx942");
  if (!command.target.empty() && !RX_TRY(targetNamed(command.target))->isAmd && command.isStatic)
    return fail("--static checks its winners on the emulator, which samples AMD targets only");
  if (llvm::SetVector<int>(llvm::from_range, command.gpus).size() != command.gpus.size())
    return fail("--gpus names a GPU twice");
  for (double number : {command.seconds.value_or(0), command.baselineMicroseconds.value_or(0),
                        command.timeoutSeconds})
    if (!std::isfinite(number))
      return fail("--seconds, --baseline and --timeout take finite numbers");
  if (command.output.empty()) {
    if (databasePath(command.modelOptions.database).empty() &&
        command.modelOptions.overrides.empty())
      return fail("without a database the result would be lost; give -o or --db");
    return {};
  }
  RX_TRY(refuseToOverwrite(command.output, command.model, command.modelOptions, command.inputs));
  // Found now, and not after the work.
  RX_TRY(StagedFiles().add(command.output, ""));
  return {};
}

/// Writes the records that a compile would use.
static Result<> exportRecords(const TuneCommand &command) {
  std::string name = command.target;
  if (name.empty())
    name = RX_TRY(openGpu(command.gpus.front()))->target();
  Book book = RX_TRY(Book::open(command.modelOptions));
  std::shared_ptr<Workspace> workspace = Workspace::create();
  RX_TRY(fuseKernels(*workspace, *RX_TRY(workspace->import(command.model, command.modelOptions)),
                     RX_TRY(pipelineFor(*RX_TRY(targetNamed(name)), command.modelOptions)), book));
  return writeConfigFile(command.output, book.used);
}

Result<> TuneCommand::run(std::ostream &out) const {
  RX_TRY(checkOptions(*this));
  TuneCommand command = *this;
  Path &database = command.modelOptions.database;
  // Workers resume from a database after a crash, so there always is one.
  llvm::FileRemover temporary;
  if ((database = databasePath(database)).empty()) {
    llvm::SmallString<128> path;
    if (std::error_code error = llvm::sys::fs::createTemporaryFile("rocm-graph", "db", path))
      return fail("cannot create a temporary file: ", error.message(), "; set TMPDIR");
    temporary.setFile(path);
    database = path.c_str();
  }
  // Kernels depend on lowerings, so several GPUs wait for one another's.
  for (TuneUpTo last : {TuneUpTo::Lowerings, TuneUpTo::Kernels})
    if (last == TuneUpTo::Kernels || gpus.size() > 1)
      RX_TRY(supervise(static_cast<int>(gpus.size()),
                       [&](int index, Watch &watch, const std::optional<Trial> &casualty) {
                         return tuneShare(command, index, last, watch, casualty, out);
                       }));
  if (output.empty())
    return {};
  RX_TRY(exportRecords(command));
  out << "Wrote " << output.string() << '\n';
  return {};
}

} // namespace rx

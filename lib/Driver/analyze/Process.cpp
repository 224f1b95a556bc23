#include "Process.h"

#include "rx/Support/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Program.h"

namespace rx {

Result<Finished> runProcess(const std::vector<std::string> &words, bool showsOutput) {
  llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName(words[0]);
  if (!program)
    return fail("cannot find '", words[0], "' on the path");
  llvm::SmallString<128> log;
  if (std::error_code error = llvm::sys::fs::createTemporaryFile("rocm-graph", "log", log))
    return fail("cannot create a temporary file: ", error.message(), "; set TMPDIR");
  llvm::FileRemover removeLog(log);
  std::optional<llvm::StringRef> sink = showsOutput ? std::nullopt : std::optional(log.str());
  std::string cause;
  int code =
      llvm::sys::ExecuteAndWait(*program, std::vector<llvm::StringRef>(words.begin(), words.end()),
                                std::nullopt, {std::nullopt, sink, sink}, 0, 0, &cause);
  if (code < 0)
    return fail("'", words[0], "' did not finish: ", cause);
  return Finished{code, std::string(RX_TRY(mapFile(log.c_str())).view)};
}

} // namespace rx

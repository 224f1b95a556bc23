#include "rx/Driver/Python.h"

#include "Overwrite.h"
#include "Progress.h"
#include "TemporaryFolder.h"
#include "analyze/Process.h"

#include "llvm/Support/Process.h"

namespace rx {

std::string pythonProgram() {
  return llvm::sys::Process::GetEnv("ROCM_GRAPH_PYTHON").value_or("python3");
}

static Result<Path> exportProblem(const Path &problem, const Path &folder) {
  RX_TRY(mapFile(problem));
  Progress progress("Exporting");
  Finished finished = RX_TRY(runProcess(
      {pythonProgram(), "-P", "-m", "rocm_graph.problems", "-o", folder, "--", problem}));
  if (finished.exitCode != 0) {
    // The problem, and PyTorch, may have printed anything before.
    llvm::StringRef said = llvm::StringRef(finished.output).rtrim();
    if (llvm::StringRef cause = said.rsplit("rocm-graph: error: ").second; !cause.empty())
      return fail(cause.split('\n').first.str());
    return fail("cannot export '", problem.string(), "': ", said.substr(said.rfind('\n') + 1).str(),
                "; set ROCM_GRAPH_PYTHON to a Python that has rocm_graph and PyTorch");
  }
  // Reports call a model by its file's name.
  Path model = folder / problem.filename().replace_extension(".onnx");
  if (std::error_code error =
          llvm::sys::fs::rename((folder / "model.onnx").string(), model.string()))
    return fail("cannot export '", problem.string(), "': ", error.message());
  return model;
}

Result<> ProblemExports::replace(std::span<Path> models, const Path &output) {
  for (Path &model : models) {
    if (model.extension() != ".py")
      continue;
    if (!output.empty())
      RX_TRY(refuseToOverwrite(output, model, {}));
    folders.push_back(RX_TRY(createTemporaryFolder()));
    model = RX_TRY(exportProblem(model, *folders.back()));
  }
  return {};
}

} // namespace rx

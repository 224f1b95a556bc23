#include "../Overwrite.h"
#include "../Progress.h"
#include "PackageProfile.h"
#include "Process.h"
#include "Reports.h"
#include "rx/Driver/Python.h"
#include "rx/Runtime/Package.h"

namespace rx {

// ONNX has no signature, but its first field is the IR version, which no text starts with.
bool looksLikeModel(const Path &path, const Bytes &file) {
  return path.extension() == ".onnx" || file.view.starts_with('\x08');
}

static Result<profile::Profile> profileOf(const AnalyzeCommand &command, const Gpu *&gpu) {
  Bytes file = RX_TRY(mapFile(command.path));
  bool isModel = !looksLikePackage(file) && looksLikeModel(command.path, file);
  if (!isModel && command.modelOptions != ModelOptions())
    return fail("'", command.path.string(), "' is not an ONNX model, so options for compiling, ",
                "such as --dim or --precision, cannot apply; drop them");
  if (isModel || looksLikePackage(file))
    return profilePackage(command, gpu);
  if (!command.inputs.empty() || !command.deviceOptions.target.empty())
    return fail("--input and --target are for a model or a package; a trace takes --gpu");
  Progress progress("Reading the trace");
  return profile::readTrace(command.path);
}

/// Returns the trace.
static Result<Path> recordModel(const AnalyzeCommand &command) {
  RX_TRY(createFolder(command.outputFolder));
  Path folder = std::filesystem::absolute(command.outputFolder), trace = folder / "trace.json.gz";
  std::string python = pythonProgram();
  Finished finished = RX_TRY(
      runProcess({python, "-P", "-m", "rocm_graph._record_model", "--", command.hubModel,
                  toText(command.batch), toText(command.tokens), trace, folder / "baseline.json"},
                 /*showsOutput=*/true));
  if (finished.exitCode != 0)
    return fail("cannot record '", command.hubModel, "', for the reason above; ", python,
                " (or ROCM_GRAPH_PYTHON) needs rocm_graph, PyTorch, transformers and a GPU");
  return trace;
}

Result<> AnalyzeCommand::run(std::ostream &out) const {
  const Gpu *chosen = gpu.empty() ? nullptr : RX_TRY(profile::gpuNamed(gpu));
  if (path.empty() && hubModel.empty())
    return fail("there is nothing to analyze; give a trace, a model, a package or --model");
  if (path.empty()) {
    AnalyzeCommand recorded = *this;
    recorded.path = RX_TRY(recordModel(*this));
    return recorded.run(out);
  }
  profile::Profile profile = RX_TRY(profileOf(*this, chosen));
  profile::Analysis analysis = profile::analyze(std::move(profile), chosen);
  if (!outputFolder.empty()) {
    RX_TRY(createFolder(outputFolder));
    StagedFiles files;
    for (auto [name, write] : {std::pair("bottlenecks.json", &bottlenecksJson),
                               std::pair("analysis_summary.json", &summaryJson),
                               std::pair("analysis.html", &analysisPage)}) {
      RX_TRY(refuseToOverwrite(outputFolder / name, path, modelOptions, inputs));
      RX_TRY(files.add(outputFolder / name, write(analysis, path)));
    }
    RX_TRY(files.commit());
  }
  printAnalysis(out, analysis, top);
  if (!outputFolder.empty())
    out << "Wrote bottlenecks.json, analysis_summary.json and analysis.html in "
        << outputFolder.string() << '\n';
  return {};
}

} // namespace rx

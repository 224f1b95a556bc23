#include "OptimizeModel.h"

#include "rx/Tune/Strategy.h"

#include <nlohmann/json.hpp>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

namespace rx {

/// Timing opens the GPU, after which this process could not fork the tuner's workers.
static Result<> analyzeApart(const AnalyzeCommand &command, std::ostream &out) {
  out.flush();
  pid_t child = fork();
  if (child == 0) {
    Result<> done = command.run(out);
    if (!done)
      std::cerr << done.error() << '\n';
    out.flush();
    _exit(done ? 0 : 1);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
    return fail("cannot analyze '", command.path.string(), "', for the reason above");
  return {};
}

Result<> optimizeModel(const OptimizeCommand &command, std::ostream &out) {
  const AnalyzeCommand &analysis = command.analysis;
  RX_TRY(analyzeApart(analysis, out));
  auto summary =
      nlohmann::json::parse(RX_TRY(mapFile(analysis.outputFolder / "analysis_summary.json")).view);
  CompileCommand compile{.model = analysis.path,
                         .output = analysis.outputFolder / "model.rxp",
                         .modelOptions = analysis.modelOptions};
  if (summary["modelled"]) {
    compile.targets = {summary["gpu"]["target"]};
    out << "The model is not tuned, as its GPU is not here.\n";
  } else if (command.seconds > 0) {
    TuneCommand tune{.model = analysis.path,
                     .output = analysis.outputFolder / "tuning.json",
                     .inputs = analysis.inputs,
                     .modelOptions = analysis.modelOptions,
                     .strategy = std::string(strategies().front().name),
                     .seconds = command.seconds * summary["kernel_count"].get<double>()};
    RX_TRY(tune.run(out));
    compile.modelOptions.configFile = tune.output;
  }
  return compile.run(out);
}

} // namespace rx

// Each step is a rocm-graph process of its own: tuning must start with no GPU open, and builds and
// checks can then run side by side.
#include "../Overwrite.h"
#include "../Progress.h"
#include "../Report.h"
#include "../analyze/PackageProfile.h"
#include "../analyze/Process.h"
#include "../analyze/Reports.h"
#include "Findings.h"
#include "OptimizeModel.h"
#include "Plugin.h"
#include "rx/Runtime/Device.h"
#include "rx/Support/Target.h"

#include "llvm/Support/Parallel.h"

#include <nlohmann/json.hpp>

namespace rx {
namespace {
namespace fs = std::filesystem;
using Words = std::vector<std::string>;

/// Fails unless the exit code is 0, or 1 for a check that failed.
Result<Finished> runCommand(Words words) {
  words.insert(words.begin(), fs::read_symlink("/proc/self/exe"));
  Finished finished = RX_TRY(runProcess(words));
  if (finished.exitCode <= 1)
    return finished;
  constexpr std::string_view kMark = "error: ";
  size_t mark = finished.output.rfind(kMark);
  std::string cause = finished.output.substr(mark == std::string::npos ? 0 : mark + kMark.size());
  return fail("cannot ", words[1], " '", words[2], "': ", cause.substr(0, cause.find('\n')));
}

struct Attempt {
  PluginKernel kernel;
  Demand demand;
  Path model;
  /// What `verify` said, if it failed.
  std::string flaw;
  std::optional<double> microseconds;

  bool isRanged() const { return kernel.leastRows != kernel.mostRows; }
  std::string rows() const {
    return isRanged() ? toText(kernel.leastRows, "..", kernel.mostRows) : toText(kernel.mostRows);
  }
  bool isKept() const { return flaw.empty() && microseconds.value_or(0) < demand.microseconds; }
};

class Generator {
public:
  Generator(const OptimizeCommand &command, Path folder, const Target &target, bool hasGpu)
      : command(command), folder(std::move(folder)), target(target), hasGpu(hasGpu) {}

  Result<> plan(const Recipe &recipe, const Demand &demand) {
    RX_TRY(createFolder(folder));
    Path model = folder / (recipe.label() + ".onnx");
    StagedFiles files;
    RX_TRY(files.add(model, RX_TRY(modelOf(recipe))));
    auto add = [&](int64_t least, int64_t most) {
      Path package = folder / toText(recipe.label(), "-rows-", least, '-', most, ".rxp");
      attempts.push_back({{recipe, least, most, package}, demand, model});
    };
    add(demand.rows, demand.rows);
    if (int64_t most = command.mostRows / recipe.batch(); most > 1)
      add(1, std::max(most, demand.rows));
    return files.commit();
  }

  Result<> generate() {
    Progress progress("Generating kernels", attempts.size());
    for (const Attempt &attempt : attempts)
      if (hasGpu && command.seconds > 0 && !attempt.isRanged())
        RX_TRY(runCommand(
            wordsFor("tune", attempt, attempt.rows(), {toText("--seconds=", command.seconds)})));
    std::vector<Result<>> outcomes(attempts.size());
    llvm::parallelFor(0, attempts.size(), [&](size_t index) {
      outcomes[index] = buildAndVerify(attempts[index]);
      progress.finishStep();
    });
    for (Result<> &outcome : outcomes)
      RX_TRY(outcome);
    for (Attempt &attempt : attempts)
      if (hasGpu && attempt.flaw.empty())
        RX_TRY(time(attempt));
    return {};
  }

  std::vector<Attempt> attempts;

private:
  Words wordsFor(const char *verb, const Attempt &attempt, const std::string &rows,
                 Words more = {}) const {
    more.insert(more.begin(),
                {verb, attempt.model, toText("--target=", target.name), "--dim=rows=" + rows});
    return more;
  }

  /// The reference is too slow for a whole tensor of the traced size. So it checks a few rows, and
  /// then a few blocks of the full-size kernel where the emulator can.
  Result<> buildAndVerify(Attempt &attempt) const {
    constexpr const char *kOneKernel = "--buckets=1";
    int64_t enough = attempt.kernel.recipe.batch() > 1 ? 3 : 13;
    std::string rows = attempt.rows(), few = toText(std::min(attempt.kernel.mostRows, enough));
    RX_TRY(
        runCommand(wordsFor("compile", attempt, rows, {kOneKernel, "-o", attempt.kernel.package})));
    std::vector<Words> checks = {
        attempt.isRanged() ? wordsFor("verify", attempt, rows, {kOneKernel, "--at=rows=" + few})
                           : wordsFor("verify", attempt, few)};
    if (!attempt.isRanged() && target.isAmd && rows != few)
      checks.push_back(wordsFor("verify", attempt, rows, {"--sample-blocks"}));
    for (const Words &check : checks)
      if (Finished verdict = RX_TRY(runCommand(check)); verdict.exitCode != 0)
        attempt.flaw += verdict.output;
    return {};
  }

  static Result<> time(Attempt &attempt) {
    Words words = {"bench", attempt.kernel.package, "--json"};
    if (attempt.isRanged())
      words.push_back(toText("--at=rows=", attempt.demand.rows));
    std::string output = RX_TRY(runCommand(words)).output;
    // The driver may have written before it.
    auto json = nlohmann::json::parse(output.substr(std::min(output.find("{\n"), output.size())),
                                      nullptr, /*allow_exceptions=*/false);
    if (!json.contains("median_us"))
      return fail("cannot time ", attempt.kernel.recipe.label(), ": ", output);
    attempt.microseconds = json["median_us"];
    return {};
  }

  const OptimizeCommand &command;
  Path folder;
  const Target &target;
  bool hasGpu;
};

void printAiter(std::ostream &out, const Findings &findings) {
  if (findings.aiter.empty())
    return;
  Table table = {{"work", "function", "win us"}};
  for (const auto &[names, win] : findings.aiter)
    table.push_back({names.first, names.second, decimal(win)});
  out << "AITER has these ready\n";
  printTable(out, table);
  if (!findings.vllmSettings.empty())
    out << "For vLLM, set " << listOf(findings.vllmSettings, printable) << ".\n";
  if (findings.hasPassedOver)
    out << "--no-aiter generates kernels for norms, gates and rotary embeddings instead.\n";
}

void printAttempts(std::ostream &out, std::span<const Attempt> attempts) {
  Table table = {{"kernel", "rows", "traced us", "us", "outcome"}};
  for (const Attempt &attempt : attempts) {
    out << attempt.flaw;
    table.push_back({attempt.kernel.recipe.label(), attempt.rows(),
                     decimal(attempt.demand.microseconds),
                     attempt.microseconds ? decimal(*attempt.microseconds) : "-",
                     !attempt.flaw.empty()  ? "dropped: wrong"
                     : !attempt.isKept()    ? "dropped: slower"
                     : attempt.microseconds ? "kept"
                                            : "kept, not timed: its GPU is not here"});
  }
  out << "Generated\n";
  printTable(out, table);
}

/// Of the kernels for the traced sizes that were timed and kept.
Result<> recordTimings(const Path &path, const Device &gpu, std::span<const Attempt> attempts) {
  for (const Attempt &attempt : attempts)
    if (attempt.isKept() && !attempt.isRanged() && *attempt.microseconds > 0)
      RX_TRY(profile::recordTiming(path, gpu.description(),
                                   {"optimize", attempt.kernel.package.stem()},
                                   1e3 * attempt.demand.microseconds, 1e3 * *attempt.microseconds));
  return {};
}

Result<bool> generateFor(const OptimizeCommand &command, const Findings &findings,
                         const Path &folder, std::ostream &out) {
  std::shared_ptr<Device> gpu = openGpu().value_or(nullptr);
  std::string name = command.analysis.deviceOptions.target;
  for (const std::string &other : {findings.target, gpu ? gpu->target() : ""})
    name = name.empty() ? other : name;
  const Target *target = findTarget(name);
  if (!target)
    return fail("there is no target to generate kernels for; give --target one of ",
                listOf(kTargets, &Target::name));
  bool hasGpu = gpu && gpu->target() == name;

  Generator generator(command, fs::absolute(folder / "kernels"), *target, hasGpu);
  for (const auto &[recipe, demand] : findings.demands)
    RX_TRY(generator.plan(recipe, demand));
  RX_TRY(generator.generate());
  std::vector<PluginKernel> kept;
  for (const Attempt &attempt : generator.attempts)
    if (attempt.isKept())
      kept.push_back(attempt.kernel);
  RX_TRY(writePlugin(folder / "plugin", name, kept));
  // An earlier plugin's.
  std::error_code ignored;
  fs::remove(folder / "timings.json", ignored);
  if (hasGpu)
    RX_TRY(recordTimings(folder / "timings.json", *gpu, generator.attempts));
  printAttempts(out, generator.attempts);
  out << "Wrote " << (folder / "plugin").string() << ", with " << counted(kept.size(), "kernel")
      << " for " << name << ". After `pip install` of it, vLLM loads it, and "
      << "rocm_graph_plugin.apply(model) changes a PyTorch model.\n";
  return std::ranges::all_of(generator.attempts, &std::string::empty, &Attempt::flaw);
}

} // namespace

Result<bool> OptimizeCommand::run(std::ostream &out) const {
  Path folder = analysis.outputFolder, analyzed = analysis.path;
  if (std::error_code ignored; !fs::is_directory(analysis.path, ignored)) {
    if (folder.empty())
      return fail("'", analysis.path.string(), "' is not a folder that analyze wrote; give -o DIR ",
                  "to analyze it first");
    if (!analysis.path.empty() && looksLikeModel(analysis.path, RX_TRY(mapFile(analysis.path))))
      return optimizeModel(*this, out).map([] { return true; });
    KeptFiles kept;
    kept.add("the trace", analysis.path);
    RX_TRY(kept.refuseToOverwrite(folder / "timings.json"));
    AnalyzeCommand first = analysis;
    first.deviceOptions = {};
    RX_TRY(first.run(out));
    analyzed = folder;
  } else if (!analysis.gpu.empty() || analysis.modelOptions != ModelOptions()) {
    return fail("'", analysis.path.string(), "' is analyzed already, so --gpu and options for ",
                "compiling cannot apply; drop them");
  }
  Findings findings = RX_TRY(readFindings(analyzed / "bottlenecks.json", ignoresAiter));
  printAiter(out, findings);
  if (findings.otherCount > 0)
    out << counted(findings.otherCount, "other run") << " of "
        << decimal(findings.otherMicroseconds)
        << " us could be fused from the model's graph, by torch.compile.\n";
  if (!findings.demands.empty())
    return generateFor(*this, findings, folder.empty() ? analyzed : folder, out);
  out << "There is no kernel to generate.\n";
  return true;
}

} // namespace rx

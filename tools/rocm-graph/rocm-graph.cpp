#include "Help.h"
#include "PlainStream.h"
#include "rx/Driver/Commands.h"
#include "rx/Driver/MachineCommands.h"
#include "rx/Driver/OverrideCommands.h"
#include "rx/Driver/ProfileCommands.h"
#include "rx/Driver/Python.h"
#include "rx/Import/ExternalFiles.h"
#include "rx/Import/SupportedOperators.h"
#include "rx/Support/Gpus.h"
#include "rx/Support/Precision.h"
#include "rx/Support/Process.h"
#include "rx/Support/Target.h"
#include "rx/Tune/Strategy.h"

#include <CLI/CLI.hpp>
#include <unistd.h>

#include <charconv>
#include <cstring>
#include <iostream>

namespace {
using namespace rx;

enum ExitCode : uint8_t { kSuccess = 0, kCheckFailed = 1, kBadInput = 2 };

ExitCode refuse(std::string_view message) {
  std::cerr << "rocm-graph: error: " << message << '\n';
  return kBadInput;
}

bool parseValue(const std::string &text, Path &path) {
  path = text;
  return !text.empty();
}

bool parseValue(const std::string &text, int64_t &size) {
  const char *end = text.data() + text.size();
  auto [stop, error] = std::from_chars(text.data(), end, size);
  return error == std::errc() && stop == end && size >= 0;
}

/// An option that is given once per name, in the form `syntax`.
template <class Value>
void addBindings(CLI::App &app, const std::string &flag, const std::string &syntax,
                 std::map<std::string, Value> &bindings, const std::string &help) {
  auto bind = [=, &bindings](const std::vector<std::string> &words) {
    for (const std::string &word : words) {
      size_t equals = word.find('=');
      Value value{};
      Result<> parsed = fail("is not of the form ", syntax);
      if (equals != 0 && equals != std::string::npos) {
        if constexpr (std::is_same_v<Value, SizeRange>)
          parsed = SizeRange::parse(word.substr(equals + 1)).map([&](Value read) { value = read; });
        else if (parseValue(word.substr(equals + 1), value))
          parsed = {};
      }
      if (!parsed)
        throw CLI::ValidationError(flag, "'" + word + "' " + parsed.error());
      if (!bindings.emplace(word.substr(0, equals), value).second)
        throw CLI::ValidationError(flag, "'" + word.substr(0, equals) + "' is given twice");
    }
  };
  app.add_option_function<std::vector<std::string>>(flag, bind, help)
      ->type_name(syntax)
      ->allow_extra_args(false);
}

void addDatabaseOption(CLI::App &app, Path &database) {
  app.add_option("--db", database, "The tuning database; by default, one in your cache folder")
      ->type_name("FILE|none");
}

void addModelOptions(CLI::App &app, ModelOptions &options) {
  addBindings(app, "--dim", "NAME=N|A..B", options.dimensions,
              "The size of a named dimension, or the range of its sizes");
  constexpr int kMostBuckets = 64;
  app.add_option("--buckets", options.mostBuckets, "The most sets of kernels to build for ranges")
      ->check(CLI::Range(1, kMostBuckets))
      ->capture_default_str();
  app.add_flag("--cache-in-place", options.cacheInPlace,
               "Has each output that appends to an input share its buffer");
  addBindings(app, "--bound", "NAME=N", options.bounds,
              "Caps a tensor's size that depends on data");
  addBindings(app, "--const", "NAME=FILE.npy", options.constants, "Fixes an input to a value");
  app.add_option("--precision", options.precision,
                 "Of matrix products: " + listOf(kPrecisions, &NamedPrecision::name))
      ->type_name("NAME")
      ->check([](const std::string &name) {
        Result<Precision> known = precisionNamed(name);
        return known ? "" : known.error();
      })
      ->capture_default_str();
  app.add_flag("--force-rewrites", options.forceRewrites,
               "Takes every legal rewrite, whether or not it pays");
  addDatabaseOption(app, options.database);
  app.add_option("--config", options.configFile, "Tuning records, as `tune -o` writes them")
      ->type_name("FILE.json");
}

void addRunOptions(CLI::App &app, NamedFiles &inputs, DeviceOptions &options) {
  addBindings(app, "--input", "NAME=FILE.npy", inputs, "The value of an input");
  app.add_option("--target", options.target, "Whose kernels run; emulated unless it is the GPU's")
      ->type_name("T");
  app.add_flag("--emulate", options.emulate, "Uses the CPU emulator even if there is a GPU");
}

CLI::Option *addOverrideOption(CLI::App &app, ModelOptions &options) {
  return app
      .add_option("--override", options.overrides, "A hand-written kernel to use in place of ours")
      ->type_name("FILE.hip")
      ->allow_extra_args(false);
}

void addHostCodeFlag(CLI::App &app, DeviceOptions &options) {
  app.add_flag("--allow-host-code", options.allowsHostCode,
               "Lets the emulator run hand-written kernels, as programs on this computer");
}

void addLimitOptions(CLI::App &app, ProposalLimits &limits) {
  // Tune has its own, which serves its other trials too.
  if (!app.get_option_no_throw("--timeout"))
    app.add_option("--timeout", limits.seconds, "Seconds to build or run a hand-written kernel")
        ->check(CLI::Range(0.1, 1e7))
        ->capture_default_str();
  app.add_option("--memory", limits.mebibytes, "MiB of host memory to build or run one")
      ->check(CLI::Range(256, 1 << 24))
      ->capture_default_str();
}

constexpr const char *kModelHelp = "An ONNX file, or a PyTorch problem file";

void describe(CLI::App &app, CompileCommand &command) {
  app.add_option("model", command.model, kModelHelp)->required();
  app.add_option("-o,--output", command.output, "The package to write")->required();
  app.add_option("--target", command.targets,
                 toText("Any of ", listOf(kTargets, &Target::name), "; by default, the GPU's"))
      ->type_name("T[,T]")
      ->delimiter(',')
      ->allow_extra_args(false);
  addModelOptions(app, command.modelOptions);
  addOverrideOption(app, command.modelOptions);
  app.add_option("--emit-dir", command.emitFolder, "Also writes a stand-alone HIP project here");
}

void describe(CLI::App &app, InspectCommand &command) {
  app.add_option("package", command.package, "An .rxp file")->required();
  app.add_option("--target", command.target, "Shows this target alone")->type_name("T");
  app.add_flag("--json", command.json, "Prints JSON");
}

void describe(CLI::App &app, RunCommand &command) {
  app.add_option("package", command.package, "An .rxp file")->required();
  app.add_option("-o,--output", command.outputFolder, "The folder for one .npy file per output")
      ->required();
  addRunOptions(app, command.inputs, command.deviceOptions);
  addHostCodeFlag(app, command.deviceOptions);
}

void describe(CLI::App &app, VerifyCommand &command) {
  app.add_option("paths", command.paths, "Models, or folders of ONNX backend tests")->required();
  addRunOptions(app, command.inputs, command.deviceOptions);
  addModelOptions(app, command.modelOptions);
  addBindings(app, "--at", "NAME=N", command.at, "The size to run at, in a dimension's range");
  app.add_option("--seed", command.seed, "For random inputs")->capture_default_str();
  app.add_option_function<double>(
      "--tolerance", [&](double bound) { command.tolerance = bound; },
      "The largest relative error of a model's output");
  app.add_flag("--ir-only", command.irOnly, "Checks the algebra alone, and runs no kernels");
  app.add_flag("--thorough", command.thorough,
               "Holds backend tests to the reference too, and names their laws and skeletons");
  app.add_option_function<uint64_t>(
         "--random-schedules", [&](uint64_t seed) { command.modelOptions.randomSchedules = seed; },
         "Takes a random point of each tuning space")
      ->type_name("SEED")
      ->excludes("--config");
  app.add_flag("--sample-blocks", command.sampleBlocks,
               "Emulates a few blocks of each AMD kernel, for a model too large to emulate whole")
      ->excludes("--input", "--tolerance", "--ir-only");
  app.add_flag("--counters", command.counters,
               "Also counts those blocks' LDS bank conflicts and cache lines")
      ->needs("--sample-blocks");
  addOverrideOption(app, command.modelOptions)->excludes("--ir-only", "--sample-blocks");
  addHostCodeFlag(app, command.deviceOptions);
}

void describe(CLI::App &app, BenchCommand &command) {
  constexpr int kMostRuns = 100000;
  app.add_option("path", command.path, "An .rxp, ONNX or PyTorch problem file")->required();
  addRunOptions(app, command.inputs, command.deviceOptions);
  addModelOptions(app, command.modelOptions);
  addBindings(app, "--at", "NAME=N", command.at, "The size to run at, in a dimension's range");
  app.add_option("--seed", command.seed, "For random inputs")->capture_default_str();
  app.add_option("--warmups", command.warmups, "Runs before timing starts")
      ->check(CLI::Range(0, kMostRuns))
      ->capture_default_str();
  app.add_option("--runs", command.runs, "Timed runs")
      ->check(CLI::Range(1, kMostRuns))
      ->capture_default_str();
  addOverrideOption(app, command.modelOptions);
  app.add_flag("--kernels", command.perKernel, "Also times each kernel");
  app.add_option("--gate", command.gateFile, "Adds or renews this model's time, for `gate`")
      ->type_name("FILE.json");
  app.add_option("--baseline", command.baselineMicroseconds,
                 "Microseconds to compare with there; by default, the first time recorded")
      ->check(CLI::PositiveNumber)
      ->needs("--gate");
  app.add_flag("--json", command.json, "Prints JSON");
}

void addShardOption(CLI::App &app, Share &shard) {
  auto parse = [&shard](const std::string &word) {
    int64_t index = 0, count = 0;
    size_t slash = word.find('/');
    if (slash == std::string::npos || !parseValue(word.substr(0, slash), index) ||
        !parseValue(word.substr(slash + 1), count) || index >= count || count > 1 << 20)
      throw CLI::ValidationError("--shard", "'" + word + "' is not I/N, with I from 0 to N - 1");
    shard = {static_cast<int>(index), static_cast<int>(count)};
  };
  app.add_option_function<std::string>("--shard", parse, "Tunes one of N parts of the model")
      ->type_name("I/N");
}

void describe(CLI::App &app, TuneCommand &command) {
  constexpr double kMostSeconds = 1e7;
  constexpr int kMostJobs = 512;
  app.add_option("model", command.model, kModelHelp)->required();
  app.add_option("-o,--output", command.output, "Also writes the best configs, as JSON");
  addModelOptions(app, command.modelOptions);
  app.remove_option(app.get_option("--config"));
  app.remove_option(app.get_option("--buckets"));
  addBindings(app, "--input", "NAME=FILE.npy", command.inputs, "The value of an input");
  app.add_option("--target", command.target, "With --static; otherwise it is the GPU's")
      ->type_name("T");
  app.add_flag("--static", command.isStatic, "Ranks by a model of the compiled code, with no GPU");
  command.strategy = strategies().front().name;
  app.add_option("--strategy", command.strategy, listOf(strategies(), &Strategy::name))
      ->type_name("NAME")
      ->capture_default_str();
  app.add_option("--seed", command.seed, "For the strategy and the inputs")->capture_default_str();
  app.add_option("--seconds", command.seconds, "The budget, earlier runs included; by default, 30")
      ->check(CLI::Range(0.0, kMostSeconds));
  app.add_option("--trials", command.trials, "The budget as a number of candidates")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--baseline", command.baselineMicroseconds, "Microseconds for the model to beat")
      ->check(CLI::PositiveNumber);
  app.add_option("--timeout", command.timeoutSeconds, "Seconds for one build, or one run")
      ->check(CLI::Range(0.1, kMostSeconds))
      ->capture_default_str();
  app.add_option("--jobs", command.jobs, "Builds at a time; by default, one a core")
      ->check(CLI::Range(1, kMostJobs));
  app.add_option("--gpus", command.gpus, "The GPUs that share the work; by default, 0")
      ->type_name("N[,N]")
      ->delimiter(',')
      ->check(CLI::NonNegativeNumber)
      ->allow_extra_args(false)
      ->excludes("--static");
  addShardOption(app, command.shard);
  addOverrideOption(app, command.modelOptions)
      ->description("Tunes only this hand-written kernel's parameters; -o gets its text")
      ->excludes("--static", "--gpus", "--shard", "--jobs");
}

void describe(CLI::App &app, StageOptions &options) {
  app.add_option("model", options.model, kModelHelp)->required();
  addRunOptions(app, options.inputs, options.deviceOptions);
  addModelOptions(app, options.modelOptions);
  app.add_option("--seed", options.seed, "For random inputs")->capture_default_str();
}

void describe(CLI::App &app, KernelsCommand &command) { describe(app, command.options); }

void describe(CLI::App &app, TryCommand &command) {
  describe(app, command.options);
  app.add_option("kernel", command.file, "A hand-written kernel")->required();
  app.add_option("--site", command.site, "The kernel to replace; by default, the one it names")
      ->type_name("SITE");
  addHostCodeFlag(app, command.options.deviceOptions);
  app.add_option("--baseline", command.baselineMicroseconds, "Microseconds for the kernel to beat")
      ->check(CLI::PositiveNumber);
  addLimitOptions(app, command.limits);
}

/// A command that takes `--override`.
template <class Command>
struct Screened : Command {
  ProposalLimits limits;

  Result<bool> run(std::ostream &out) const { return runScreened(*this, limits, out); }
};

template <class Command>
void describe(CLI::App &app, Screened<Command> &command) {
  describe(app, static_cast<Command &>(command));
  addLimitOptions(app, command.limits);
}

void describe(CLI::App &app, MergeCommand &command) {
  app.add_option("sources", command.sources, "The databases to read")->required();
  addDatabaseOption(app, command.database);
}

void describe(CLI::App &app, TrialsCommand &command) { addDatabaseOption(app, command.database); }

void describe(CLI::App &app, AnalyzeCommand &command) {
  app.add_option("input", command.path,
                 "A trace of torch.profiler, vLLM or rocprofv3; or an .rxp or ONNX file");
  app.add_option("-o,--output", command.outputFolder, "The folder for the JSON files and the page");
  app.add_option("--model", command.hubModel, "Times and traces this Hugging Face model first")
      ->type_name("NAME")
      ->excludes("input")
      ->needs("--output");
  for (auto [flag, size] : {std::pair("--batch", &command.batch), {"--tokens", &command.tokens}})
    app.add_option(flag, *size, "Of that model's input")
        ->check(CLI::Range(1, 1 << 20))
        ->needs("--model")
        ->capture_default_str();
  app.add_option("--gpu", command.gpu,
                 toText("One of ", listOf(kGpus, &Gpu::name), "; by default, the trace's"))
      ->type_name("NAME");
  app.add_option("--top", command.top, "Rows of each table to print")
      ->check(CLI::Range(1, 1 << 20))
      ->capture_default_str();
  addRunOptions(app, command.inputs, command.deviceOptions);
  app.remove_option(app.get_option("--emulate"));
  app.get_option("--target")->description("Whose kernels; modelled unless it is the GPU's");
  addModelOptions(app, command.modelOptions);
}

void describe(CLI::App &app, OptimizeCommand &command) {
  describe(app, command.analysis);
  app.get_option("input")->description("A folder that analyze wrote, a trace or an ONNX file");
  app.get_option("--output")->description("The folder to write; by default, that of analyze");
  app.get_option("--target")->description("Whose kernels to generate; by default, the trace's");
  app.add_flag("--no-aiter", command.ignoresAiter, "Generates kernels even where AITER has one");
  app.add_option("--seconds", command.seconds, "Of tuning for each kernel, if there is a GPU")
      ->check(CLI::Range(0.0, 1e5))
      ->capture_default_str();
  app.add_option("--max-rows", command.mostRows,
                 "Kernels also serve any number of rows up to this; 0 for only those traced")
      ->check(CLI::Range(0, 1 << 24))
      ->capture_default_str();
}

void describe(CLI::App &app, GateCommand &command) {
  app.add_option("baseline", command.baseline, "Timings, as `bench --gate` writes them")
      ->required();
  app.add_option("current", command.current, "Later timings, to hold against those");
  app.add_option("-o,--output", command.page, "Also writes a Markdown page")->type_name("FILE.md");
  auto addThreshold = [&](const char *flag, double &value, const char *help) {
    // Unlike CLI::Range, this refuses NaN.
    auto check = [](const std::string &word) {
      return std::strtod(word.c_str(), nullptr) >= 0 ? "" : "'" + word + "' is not 0 or more";
    };
    app.add_option(flag, value, help)->check(check)->capture_default_str();
  };
  profile::Thresholds &thresholds = command.thresholds;
  addThreshold("--min-speedup", thresholds.leastSpeedup, "Fails on a lower geomean");
  addThreshold("--warn-percent", thresholds.warnPercent, "Warns if the geomean falls by more");
  addThreshold("--fail-percent", thresholds.failPercent, "Fails if one kernel slows by more");
}

void describe(CLI::App &, DevicesCommand &) {}

void describe(CLI::App &app, EmulatorLibrariesCommand &command) {
  app.add_option("package", command.package, "An .rxp file")->required();
  app.add_option("--target", command.target, "Whose kernels to build")->required();
}

ExitCode exitCodeOf(const Result<> &result) { return result ? kSuccess : refuse(result.error()); }

ExitCode exitCodeOf(const Result<bool> &passed) {
  if (!passed)
    return refuse(passed.error());
  return *passed ? kSuccess : kCheckFailed;
}

/// The arguments that may be problem files.
std::span<Path> modelsOf(CompileCommand *command) { return {&command->model, 1}; }
std::span<Path> modelsOf(VerifyCommand *command) { return command->paths; }
std::span<Path> modelsOf(BenchCommand *command) { return {&command->path, 1}; }
std::span<Path> modelsOf(TuneCommand *command) { return {&command->model, 1}; }
std::span<Path> modelsOf(KernelsCommand *command) { return {&command->options.model, 1}; }
std::span<Path> modelsOf(TryCommand *command) { return {&command->options.model, 1}; }
std::span<Path> modelsOf(void *) { return {}; }

template <class Command>
ExitCode run(Command &command) {
  Path output;
  if constexpr (requires { command.output; })
    output = command.output;
  ProblemExports exports;
  if (Result<> replaced = exports.replace(modelsOf(&command), output); !replaced)
    return refuse(replaced.error());
  return exitCodeOf(command.run(std::cout));
}

/// Commands that the help lists under one heading.
struct Section {
  CLI::App &app;
  ExitCode &exitCode;
  const char *heading;

  CLI::App *add(const char *name, const char *help) const {
    return app.add_subcommand(name, help)->group(heading);
  }

  template <class Command>
  void add(const char *name, const char *help) const {
    auto command = std::make_shared<Command>();
    CLI::App *subcommand = add(name, help);
    describe(*subcommand, *command);
    subcommand->callback([command, &result = exitCode] { result = run(*command); });
  }
};

void addCommands(CLI::App &app, ExitCode &exitCode) {
  Section models{app, exitCode, "Models"};
  models.add<Screened<CompileCommand>>("compile", "Compiles a model into a package");
  models.add<InspectCommand>("inspect", "Shows a package's rewrites and kernels");
  models.add<RunCommand>("run", "Runs a package on .npy files");
  models.add<Screened<VerifyCommand>>("verify", "Checks compiled results against a reference");
  models.add<Screened<BenchCommand>>("bench", "Times a package or a model on the GPU");

  Section tuning{app, exitCode, "Tuning"};
  tuning.add<Screened<TuneCommand>>("tune", "Finds and stores a model's fastest kernels");
  tuning.add<MergeCommand>("merge", "Adds tuning databases to another");
  tuning.add<TrialsCommand>("trials", "Prints a tuning database's trials as JSON lines");

  Section profiles{app, exitCode, "Profiles"};
  profiles.add<AnalyzeCommand>("analyze", "Ranks the bottlenecks of a trace or a model");
  profiles.add<OptimizeCommand>("optimize", "Finds or generates kernels for those bottlenecks");
  profiles.add<GateCommand>("gate", "Holds timings to a speed-up and a baseline");

  Section kernels{app, exitCode, "Your own kernels"};
  kernels.add<KernelsCommand>("kernels", "Describes a model's kernels, for writing others");
  kernels.add<TryCommand>("try", "Checks and times a hand-written kernel");
  kernels.add("synthesize", "Has a language model propose kernels");

  Section support{app, exitCode, "What is supported"};
  support.add<DevicesCommand>("devices", "Shows the GPUs, runtimes and compilers found");
  support.add("operators", "Lists the ONNX operators, each with its first opset")->callback([] {
    for (const auto &[name, opset] : supportedOperators())
      std::cout << name << ' ' << opset << '\n';
  });

  // Only the runtime library calls it, so the help leaves it out.
  Section hidden{app, exitCode, ""};
  hidden.add<EmulatorLibrariesCommand>("emulator-libraries", "Builds a package for the emulator");
}

/// Hands this process over to the Python package. Returns only if that fails.
ExitCode synthesize(std::span<char *> arguments) {
  std::error_code ignored;
  Path home = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path().parent_path();
  setenv("ROCM_GRAPH_HOME", home.c_str(), /*replace=*/0);
  std::string python = pythonProgram();
  if (!outputOf({python, "-P", "-c", "import rocm_graph"}))
    return refuse(toText(python,
                         " cannot import rocm_graph; run `pip install '.[synthesize]'` in its "
                         "repository, or set ROCM_GRAPH_PYTHON to a Python that has it"));
  std::vector<const char *> words = {python.c_str(), "-P", "-m", "rocm_graph.synthesize"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  words.push_back(nullptr);
  execvp(words.front(), const_cast<char **>(words.data()));
  return refuse(toText("cannot run ", words.front(), ": ", std::strerror(errno)));
}

} // namespace

int main(int argc, char **argv) {
  if (argc > 1 && std::string_view(argv[1]) == "synthesize")
    return synthesize({argv + 2, argv + argc});
  PlainStream output(std::cout), errors(std::cerr);
  CLI::App app("Compiles ONNX models to HIP kernels, and runs, checks and times them.",
               "rocm-graph");
  app.set_version_flag("--version", "rocm-graph " RX_VERSION);
  app.formatter(std::make_shared<Help>());
  app.require_subcommand(0, 1);
  ExitCode exitCode = kSuccess;
  addCommands(app, exitCode);
  app.footer("`rocm-graph COMMAND --help` lists a command's options.");
  // Only the CMake package calls it.
  app.add_subcommand("external-data")
      ->group("")
      ->add_option_function<Path>("model", [](const Path &model) {
        for (const Path &path : externalFilesOf(model))
          std::cout << path.string() << '\n';
      });
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &error) {
    if (app.get_subcommands().empty() && argv[1][0] != '-')
      return refuse(toText("unknown command '", argv[1], "'; see --help"));
    return refuse(toText(error.what(), "; see --help"));
  } catch (const std::bad_alloc &) {
    return refuse("out of memory; use smaller dimensions");
  }
  if (app.get_subcommands().empty())
    return refuse("no command was given; see --help");
  if (!std::cout.flush())
    return refuse("cannot write to standard output");
  return exitCode;
}

#include "rx/Driver/Commands.h"

#include <CLI/CLI.hpp>

#include <charconv>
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
      if (equals == 0 || equals == std::string::npos || !parseValue(word.substr(equals + 1), value))
        throw CLI::ValidationError(flag, "'" + word + "' is not of the form " + syntax);
      if (!bindings.emplace(word.substr(0, equals), value).second)
        throw CLI::ValidationError(flag, "'" + word.substr(0, equals) + "' is given twice");
    }
  };
  app.add_option_function<std::vector<std::string>>(flag, bind, help)
      ->type_name(syntax)
      ->allow_extra_args(false);
}

void addModelOptions(CLI::App &app, ModelOptions &options) {
  addBindings(app, "--dim", "NAME=N", options.dimensions, "The size of a named dimension");
  addBindings(app, "--const", "NAME=FILE.npy", options.constants, "Fixes an input to a value");
  app.add_option("--precision", options.precision, "The accuracy of matrix products")
      ->check(CLI::IsMember({"fp32", "tf32", "fp16"}))
      ->capture_default_str();
  app.add_flag("--force-rewrites", options.forceRewrites,
               "Takes every legal rewrite, whether or not it pays");
}

void addRunOptions(CLI::App &app, NamedFiles &inputs, DeviceOptions &options) {
  addBindings(app, "--input", "NAME=FILE.npy", inputs, "The value of an input");
  app.add_option("--target", options.target, "Whose kernels run; emulated unless it is the GPU's");
  app.add_flag("--emulate", options.emulate, "Uses the CPU emulator even if there is a GPU");
}

void describe(CLI::App &app, CompileCommand &command) {
  app.add_option("model", command.model, "An ONNX file")->required();
  app.add_option("-o,--output", command.output, "The package to write")->required();
  app.add_option("--target", command.targets, "gfx942, gfx1100 or sm_90; by default, the GPU's")
      ->type_name("T[,T]")
      ->delimiter(',')
      ->allow_extra_args(false);
  addModelOptions(app, command.modelOptions);
  app.add_option("--emit-dir", command.emitFolder, "Also writes kernel text and code objects here");
}

void describe(CLI::App &app, InspectCommand &command) {
  app.add_option("package", command.package, "An .rxp file")->required();
  app.add_option("--target", command.target, "Shows this target alone");
  app.add_flag("--json", command.json, "Prints JSON");
}

void describe(CLI::App &app, RunCommand &command) {
  app.add_option("package", command.package, "An .rxp file")->required();
  app.add_option("-o,--output", command.outputFolder, "The folder for one .npy file per output")
      ->required();
  addRunOptions(app, command.inputs, command.deviceOptions);
}

void describe(CLI::App &app, VerifyCommand &command) {
  app.add_option("paths", command.paths, "ONNX files, or folders of ONNX backend tests")
      ->required();
  addRunOptions(app, command.inputs, command.deviceOptions);
  addModelOptions(app, command.modelOptions);
  app.add_option("--seed", command.seed, "For random inputs")->capture_default_str();
  app.add_option_function<double>(
      "--tolerance", [&](double bound) { command.tolerance = bound; },
      "The largest relative error of a model's output");
  app.add_flag("--ir-only", command.irOnly, "Checks the algebra alone, and runs no kernels");
  app.add_flag("--sample-blocks", command.sampleBlocks,
               "Emulates a few blocks of each AMD kernel, for a model too large to emulate whole")
      ->excludes("--input", "--tolerance", "--ir-only");
  app.add_flag("--counters", command.counters,
               "Also counts those blocks' LDS bank conflicts and cache lines")
      ->needs("--sample-blocks");
}

void describe(CLI::App &app, BenchCommand &command) {
  constexpr int kMostRuns = 100000;
  app.add_option("path", command.path, "An .rxp or ONNX file")->required();
  addRunOptions(app, command.inputs, command.deviceOptions);
  addModelOptions(app, command.modelOptions);
  app.add_option("--seed", command.seed, "For random inputs")->capture_default_str();
  app.add_option("--warmups", command.warmups, "Runs before timing starts")
      ->check(CLI::Range(0, kMostRuns))
      ->capture_default_str();
  app.add_option("--runs", command.runs, "Timed runs")
      ->check(CLI::Range(1, kMostRuns))
      ->capture_default_str();
  app.add_flag("--kernels", command.perKernel, "Also times each kernel");
  app.add_flag("--json", command.json, "Prints JSON");
}

ExitCode exitCodeOf(const Result<> &result) { return result ? kSuccess : refuse(result.error()); }

ExitCode exitCodeOf(const Result<bool> &passed) {
  if (!passed)
    return refuse(passed.error());
  return *passed ? kSuccess : kCheckFailed;
}

template <class Command>
void addCommand(CLI::App &app, const char *name, const char *help, ExitCode &exitCode) {
  auto command = std::make_shared<Command>();
  CLI::App *subcommand = app.add_subcommand(name, help);
  describe(*subcommand, *command);
  subcommand->callback([command, &exitCode] { exitCode = exitCodeOf(command->run(std::cout)); });
}

} // namespace

int main(int argc, char **argv) {
  CLI::App app("Compiles ONNX models to HIP kernels, and runs, checks and times them.",
               "rocm-graph");
  app.set_version_flag("--version", "rocm-graph " RX_VERSION);
  app.require_subcommand(0, 1);
  ExitCode exitCode = kSuccess;
  addCommand<CompileCommand>(app, "compile", "Compiles a model into a package", exitCode);
  addCommand<InspectCommand>(app, "inspect", "Shows a package's rewrites and kernels", exitCode);
  addCommand<RunCommand>(app, "run", "Runs a package on .npy files", exitCode);
  addCommand<VerifyCommand>(app, "verify", "Checks compiled results against a reference", exitCode);
  addCommand<BenchCommand>(app, "bench", "Times a package or a model on the GPU", exitCode);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &error) {
    return refuse(toText(error.what(), "; see --help"));
  } catch (const std::bad_alloc &) {
    return refuse("out of memory; use smaller dimensions");
  }
  if (app.get_subcommands().empty())
    return refuse("no command was given; choose compile, inspect, run, verify or bench");
  if (!std::cout.flush())
    return refuse("cannot write to standard output");
  return exitCode;
}

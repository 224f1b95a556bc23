#include "BackendTests.h"
#include "Compiler.h"
#include "Machine.h"
#include "PackageBuilder.h"
#include "Progress.h"
#include "RandomInputs.h"
#include "Report.h"
#include "rx/IR/Control.h"
#include "rx/Passes/Pipeline.h"
#include "rx/Reference/Model.h"
#include "rx/Runtime/Inputs.h"
#include "sampled/SampleBlocks.h"

#include "llvm/Support/Parallel.h"

#include <iomanip>
#include <set>

namespace rx {
namespace {
using Outputs = std::vector<HostTensor>;

/// A model as it was imported, with one run's inputs.
struct Subject {
  std::shared_ptr<Workspace> workspace;
  OwningOpRef<ModuleOp> imported;
  /// Its ports and replaceable weights, without code.
  Package interface;
  NamedTensors inputs;

  /// Runs `module`, which is `imported` or a rewriting of it, on the reference interpreter.
  Result<Outputs> interpret(ModuleOp module, bool plainFloat32 = false) const {
    Progress progress("Running the reference");
    reference::Options options{.plainFloat32 = plainFloat32};
    for (const auto &[name, tensor] : inputs)
      options.overrides[name] = reference::Tensor::fromBytes(
          irTypeOf(workspace->context(), tensor.type), bytesIn(tensor));
    std::vector<reference::Tensor> arguments;
    for (const Port &port : interface.inputs) {
      arguments.push_back(std::move(options.overrides[port.name]));
      options.overrides.erase(port.name);
    }
    std::vector<reference::Tensor> results =
        RX_TRY(workspace->check(reference::evaluateModel(module, arguments, options)));
    Outputs outputs;
    for (auto [index, result] : llvm::enumerate(results))
      outputs.push_back({hostTypeOf(result.type, mainOf(module).getResultAttrDict(index)),
                         Bytes::own(result.toBytes())});
    return outputs;
  }
};

bool hasOnlyNonFinite(const HostTensor &tensor) {
  for (int64_t i = 0, count = tensor.type.count(); i < count; ++i)
    if (std::isfinite(tensor.at(i)))
      return false;
  return tensor.type.count() > 0;
}

/// What became of one case.
struct Outcome {
  /// On success, what to say of the errors.
  Result<std::string> verdict;
  /// The compiler declined the model, and so computed nothing wrong.
  bool isRefused = false;
  int64_t fixedInputs = 0;

  /// Passes on the result of one of the compiler's stages.
  template <class T>
  Result<T> compiled(Result<T> result) {
    isRefused = !result;
    return result;
  }
};

class Verifier {
public:
  Verifier(const VerifyCommand &command, Machine machine, std::ostream &out)
      : command(command), machine(std::move(machine)), out(out) {}

  /// Fails only if the model or its inputs are unusable.
  Result<> verifyModel(const Path &model) {
    NamedTensors given = RX_TRY(readNpyFiles(command.inputs));
    Outcome outcome;
    Subject subject =
        RX_TRY(import(Workspace::create(), model, command.modelOptions, given, outcome));
    if (command.sampleBlocks) {
      outcome.verdict = judgeBlocks(subject, outcome);
      report(model, outcome);
      return {};
    }
    std::mt19937_64 generator(command.seed);
    for (const Port &port : subject.interface.inputs)
      if (HostType type = port.typeAt({}); !subject.inputs.contains(port.name))
        subject.inputs[port.name] = {type, randomElements(port, type.count(), generator)};
    RX_TRY(checkInputs(subject.interface, subject.inputs));
    Result<Outputs> expected = subject.interpret(*subject.imported);
    if (!expected)
      return fail("the reference cannot run '", model.string(), "': ", expected.error(),
                  "; give valid inputs with --input");
    outcome.verdict = judgeModel(subject, *expected, outcome);
    report(model, outcome);
    return {};
  }

  /// Without a GPU they run side by side, but are reported in order.
  void verifyBackendTests(ArrayRef<Path> tests) {
    std::vector<std::optional<Outcome>> outcomes(tests.size());
    size_t reported = 0;
    std::mutex mutex;
    // LLVM's pool starts its tasks in no useful order.
    std::atomic<size_t> started = 0;
    auto verify = [&](size_t) {
      size_t index = started++;
      Outcome outcome;
      outcome.verdict = judgeBackendTest(tests[index], outcome);
      std::scoped_lock lock(mutex);
      outcomes[index] = std::move(outcome);
      for (; reported < tests.size() && outcomes[reported]; ++reported)
        report(tests[reported], *outcomes[reported]);
    };
    if (machine.gpu || tests.size() == 1)
      llvm::for_each(llvm::seq(tests.size()), verify);
    else
      llvm::parallelFor(0, tests.size(), verify);
  }

  bool finish() {
    if (fixedInputs > 0)
      out << "Fixed as by --const: " << counted(fixedInputs, "input") << " of "
          << counted(casesWithFixedInputs, "case") << ", which decide shapes\n";
    if (refusals > 0)
      out << "Of those that failed: " << refusals << " refused, " << failures - refusals
          << " wrong\n";
    out << passes << " passed, " << failures << " failed\n";
    return failures == 0;
  }

private:
  /// Drops the inputs that the importer had to fix as constants.
  Result<Subject> import(const std::shared_ptr<Workspace> &workspace, const Path &model,
                         const ModelOptions &options, NamedTensors inputs, Outcome &outcome) const {
    OwningOpRef<ModuleOp> module =
        RX_TRY(outcome.compiled(workspace->import(model, options, inputs)));
    PackageBuilder builder(*workspace);
    RX_TRY(builder.addInterface(*module));
    if (!inputs.empty()) {
      auto graph =
          RX_TRY(workspace->check(readOnnxInterface(workspace->context(), model.string())));
      std::set<std::string> fixed(graph.inputs.begin(), graph.inputs.end());
      for (const std::string &sequence : graph.sequences)
        if (auto length = options.dimensions.find(lengthName(sequence));
            length != options.dimensions.end())
          for (int64_t index : llvm::seq(length->second.max))
            fixed.insert(elementName(sequence, index));
      for (const Port &port : builder.package.inputs)
        fixed.erase(port.name);
      for (const PackageWeight &weight : builder.package.weights)
        fixed.erase(weight.name);
      outcome.fixedInputs = static_cast<int64_t>(
          std::erase_if(inputs, [&](const auto &input) { return fixed.contains(input.first); }));
    }
    return Subject{workspace, std::move(module), std::move(builder.package), std::move(inputs)};
  }

  Result<Compilation> compile(const Subject &subject, bool buildsCode, Outcome &outcome) const {
    return outcome.compiled(generateKernels(*subject.workspace, *subject.imported,
                                            findTarget(machine.target), command.modelOptions,
                                            buildsCode));
  }

  Result<Outputs> execute(const Subject &subject, Outcome &outcome) {
    Workspace &workspace = *subject.workspace;
    if (command.irOnly) {
      OwningOpRef<ModuleOp> rewritten =
          RX_TRY(workspace.transform(*subject.imported, [&](OpPassManager &passes) {
            buildAlgebraPipeline(passes, command.modelOptions.forceRewrites);
          }));
      return subject.interpret(*rewritten);
    }
    std::call_once(announced, [&] { machine.announce(); });
    Compilation compilation =
        RX_TRY(compile(subject, /*buildsCode=*/machine.gpu != nullptr, outcome));
    return machine.runOnce(compilation.package, subject.inputs);
  }

  Result<std::string> judgeModel(const Subject &subject, const Outputs &expected,
                                 Outcome &outcome) {
    Outputs actual = RX_TRY(execute(subject, outcome));
    std::optional<Outputs> plain;
    double worst = 0;
    std::string remarks;
    for (auto [index, port, got, wanted] :
         llvm::enumerate(subject.interface.outputs, actual, expected)) {
      double bound =
          command.tolerance.value_or(defaultBound(port.element, command.modelOptions.precision));
      Result<> verdict = compare(got, wanted, Tolerance::scaled(bound));
      // Where the model itself cancels, the promise is to be about as close as plain arithmetic.
      if (!verdict && !command.tolerance && port.element.isFloat()) {
        if (!plain)
          plain = RX_TRY(subject.interpret(*subject.imported, /*plainFloat32=*/true));
        if ((*plain)[index].type != wanted.type)
          return fail("output '", port.name, "': ", verdict.error(),
                      "; rounding decides its shape");
        double plainError = relativeError((*plain)[index], wanted);
        if (4 * plainError > bound && 4 * plainError < kLargestBound) {
          verdict = compare(got, wanted, Tolerance::scaled(4 * plainError));
          remarks += toText(std::setprecision(2), "; plain arithmetic loses ", plainError, " on '",
                            port.name, "'");
        }
      }
      if (!verdict)
        return fail("output '", port.name, "': ", verdict.error(), remarks);
      if (hasOnlyNonFinite(wanted))
        remarks += toText("; '", port.name, "' is all NaN or infinite, so try --input");
      worst = std::max(worst, relativeError(got, wanted));
    }
    return toText(std::setprecision(2), "relative error ", worst, remarks);
  }

  Result<std::string> judgeBlocks(const Subject &subject, Outcome &outcome) {
    Compilation compilation = RX_TRY(compile(subject, /*buildsCode=*/true, outcome));
    return checkSampledBlocks(*subject.workspace, compilation.package.programs.front(),
                              command.seed, command.counters, out);
  }

  Result<std::string> judgeBackendTest(const Path &test, Outcome &outcome) {
    for (const Path &folder : dataSetsOf(test)) {
      std::shared_ptr<Workspace> workspace = Workspace::create();
      DataSet set = RX_TRY(outcome.compiled(readDataSet(*workspace, folder)));
      ModelOptions options = command.modelOptions;
      options.dimensions.merge(set.dimensions);
      Subject subject =
          RX_TRY(import(workspace, test / kBackendTestModel, options, set.inputs, outcome));
      RX_TRY(checkInputs(subject.interface, subject.inputs));
      Outputs actual = RX_TRY(execute(subject, outcome));
      if (!std::ranges::equal(subject.interface.outputs, set.outputs, {}, &Port::name,
                              &TensorFile::name))
        return fail(folder.filename().string(), ": the outputs are [",
                    listOf(subject.interface.outputs, &Port::name), "], not [",
                    listOf(set.outputs, &TensorFile::name), "]");
      for (auto [port, got, wanted] :
           llvm::zip_equal(subject.interface.outputs, actual, set.outputs))
        if (Result<> verdict =
                compare(got, wanted.tensor, RX_TRY(readTolerance(test, port.element)));
            !verdict)
          return fail(folder.filename().string(), ", output '", port.name, "': ", verdict.error());
    }
    return std::string();
  }

  void report(const Path &path, const Outcome &outcome) {
    const Result<std::string> &verdict = outcome.verdict;
    ++(verdict ? passes : failures);
    refusals += outcome.isRefused;
    fixedInputs += outcome.fixedInputs;
    casesWithFixedInputs += outcome.fixedInputs > 0;
    const std::string &detail = verdict ? *verdict : verdict.error();
    out << (verdict ? "PASS " : "FAIL ") << path.string() << (detail.empty() ? "" : ": ")
        << (outcome.isRefused ? "refused: " : "") << detail << std::endl;
  }

  /// Past this, a comparison would show nothing.
  static constexpr double kLargestBound = 0.05;

  const VerifyCommand &command;
  Machine machine;
  std::ostream &out;
  std::once_flag announced;
  int64_t passes = 0, failures = 0, refusals = 0, fixedInputs = 0, casesWithFixedInputs = 0;
};

} // namespace

Result<bool> VerifyCommand::run(std::ostream &out) const {
  if (tolerance && !(*tolerance >= 0 && *tolerance <= 1))
    return fail("--tolerance is ", *tolerance, "; give a number from 0 to 1");
  struct Case {
    Path model;
    /// Neighbouring folders' tests, in place of a model.
    std::vector<Path> backendTests;
  };
  std::vector<Case> cases;
  for (const Path &path : paths) {
    if (std::error_code ignored; !std::filesystem::is_directory(path, ignored)) {
      RX_TRY(mapFile(path));
      cases.push_back({path, {}});
      continue;
    }
    if (sampleBlocks)
      return fail("--sample-blocks takes models, and '", path.string(), "' is a folder");
    if (!inputs.empty() || tolerance)
      return fail("the backend tests in '", path.string(),
                  "' have their own inputs and tolerances; drop --input and --tolerance");
    if (cases.empty() || cases.back().backendTests.empty())
      cases.emplace_back();
    llvm::append_range(cases.back().backendTests, RX_TRY(findBackendTests(path)));
  }

  Machine machine = RX_TRY(
      Machine::choose({deviceOptions.target, deviceOptions.emulate || irOnly || sampleBlocks},
                      kTargets.front().name));
  if (!findTarget(machine.target))
    return fail("this GPU, ", machine.gpu->description(), ", is not a target; give --emulate");
  if (sampleBlocks && !findTarget(machine.target)->isAmd)
    return fail("--sample-blocks checks AMD kernels, not ", machine.target, "; change --target");
  Verifier verifier(*this, std::move(machine), out);
  for (const auto &[model, backendTests] : cases) {
    if (backendTests.empty())
      RX_TRY(verifier.verifyModel(model));
    else
      verifier.verifyBackendTests(backendTests);
  }
  return verifier.finish();
}

} // namespace rx

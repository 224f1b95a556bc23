#include "BackendTests.h"
#include "Compiler.h"
#include "Machine.h"
#include "PackageBuilder.h"
#include "Progress.h"
#include "RandomInputs.h"
#include "rx/Passes/Pipeline.h"
#include "rx/Reference/Reference.h"
#include "rx/Runtime/Inputs.h"
#include "sampled/SampleBlocks.h"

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
        RX_TRY(workspace->check(reference::evaluate(mainOf(module), arguments, options)));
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

class Verifier {
public:
  Verifier(const VerifyCommand &command, Machine machine, std::ostream &out)
      : command(command), machine(std::move(machine)), out(out) {}

  /// Fails only if the model or its inputs are unusable.
  Result<> verifyModel(const Path &model) {
    NamedTensors given = RX_TRY(readNpyFiles(command.inputs));
    Subject subject = RX_TRY(import(Workspace::create(), model, given));
    if (command.sampleBlocks) {
      report(model, judgeBlocks(subject));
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
    report(model, judgeModel(subject, *expected));
    return {};
  }

  void verifyBackendTest(const Path &test) { report(test, judgeBackendTest(test)); }

  bool finish() {
    out << passes << " passed, " << failures << " failed\n";
    return failures == 0;
  }

private:
  /// Drops the inputs that the importer had to fix as constants.
  Result<Subject> import(const std::shared_ptr<Workspace> &workspace, const Path &model,
                         NamedTensors inputs) const {
    OwningOpRef<ModuleOp> module = RX_TRY(workspace->import(model, command.modelOptions, inputs));
    PackageBuilder builder(*workspace);
    RX_TRY(builder.addInterface(*module));
    if (!inputs.empty()) {
      auto graph =
          RX_TRY(workspace->check(readOnnxInterface(workspace->context(), model.string())));
      std::set<std::string> fixed(graph.inputs.begin(), graph.inputs.end());
      for (const Port &port : builder.package.inputs)
        fixed.erase(port.name);
      for (const PackageWeight &weight : builder.package.weights)
        fixed.erase(weight.name);
      std::erase_if(inputs, [&](const auto &input) { return fixed.contains(input.first); });
    }
    return Subject{workspace, std::move(module), std::move(builder.package), std::move(inputs)};
  }

  Result<Outputs> execute(const Subject &subject) {
    Workspace &workspace = *subject.workspace;
    if (command.irOnly) {
      OwningOpRef<ModuleOp> rewritten =
          RX_TRY(workspace.transform(*subject.imported, [&](OpPassManager &passes) {
            buildAlgebraPipeline(passes, command.modelOptions.forceRewrites);
          }));
      return subject.interpret(*rewritten);
    }
    if (!std::exchange(announced, true))
      machine.announce();
    Compilation compilation =
        RX_TRY(generateKernels(workspace, *subject.imported, findTarget(machine.target),
                               command.modelOptions, /*buildsCode=*/machine.gpu != nullptr));
    return machine.runOnce(compilation.package, subject.inputs);
  }

  /// On success, what to say of the errors.
  Result<std::string> judgeModel(const Subject &subject, const Outputs &expected) {
    Outputs actual = RX_TRY(execute(subject));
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

  Result<std::string> judgeBlocks(const Subject &subject) {
    Workspace &workspace = *subject.workspace;
    Compilation compilation =
        RX_TRY(generateKernels(workspace, *subject.imported, findTarget(machine.target),
                               command.modelOptions, /*buildsCode=*/true));
    return checkSampledBlocks(workspace, compilation.package.programs.front(), command.seed,
                              command.counters, out);
  }

  Result<std::string> judgeBackendTest(const Path &test) {
    for (const Path &folder : dataSetsOf(test)) {
      std::shared_ptr<Workspace> workspace = Workspace::create();
      DataSet set = RX_TRY(readDataSet(*workspace, folder));
      Subject subject = RX_TRY(import(workspace, test / kBackendTestModel, set.inputs));
      RX_TRY(checkInputs(subject.interface, subject.inputs));
      Outputs actual = RX_TRY(execute(subject));
      for (auto [port, got, wanted] :
           llvm::zip_equal(subject.interface.outputs, actual, set.outputs))
        if (Result<> verdict = compare(got, wanted, RX_TRY(readTolerance(test, port.element)));
            !verdict)
          return fail(folder.filename().string(), ", output '", port.name, "': ", verdict.error());
    }
    return std::string();
  }

  void report(const Path &path, const Result<std::string> &verdict) {
    ++(verdict ? passes : failures);
    const std::string &detail = verdict ? *verdict : verdict.error();
    out << (verdict ? "PASS " : "FAIL ") << path.string() << (detail.empty() ? "" : ": ") << detail
        << std::endl;
  }

  /// Past this, a comparison would show nothing.
  static constexpr double kLargestBound = 0.05;

  const VerifyCommand &command;
  Machine machine;
  std::ostream &out;
  bool announced = false;
  int64_t passes = 0, failures = 0;
};

} // namespace

Result<bool> VerifyCommand::run(std::ostream &out) const {
  if (tolerance && !(*tolerance >= 0 && *tolerance <= 1))
    return fail("--tolerance is ", *tolerance, "; give a number from 0 to 1");
  struct Case {
    Path path;
    bool isBackendTest;
  };
  std::vector<Case> cases;
  for (const Path &path : paths) {
    if (std::error_code ignored; !std::filesystem::is_directory(path, ignored)) {
      RX_TRY(mapFile(path));
      cases.push_back({path, false});
      continue;
    }
    if (sampleBlocks)
      return fail("--sample-blocks takes models, and '", path.string(), "' is a folder");
    if (!inputs.empty() || tolerance)
      return fail("the backend tests in '", path.string(),
                  "' have their own inputs and tolerances; drop --input and --tolerance");
    for (const Path &test : RX_TRY(findBackendTests(path)))
      cases.push_back({test, true});
  }

  Machine machine = RX_TRY(
      Machine::choose({deviceOptions.target, deviceOptions.emulate || irOnly || sampleBlocks},
                      kTargets.front().name));
  if (!findTarget(machine.target))
    return fail("this GPU, ", machine.gpu->description(), ", is not a target; give --emulate");
  if (sampleBlocks && !findTarget(machine.target)->isAmd)
    return fail("--sample-blocks checks AMD kernels, not ", machine.target, "; change --target");
  Verifier verifier(*this, std::move(machine), out);
  for (const auto &[path, isBackendTest] : cases) {
    if (isBackendTest)
      verifier.verifyBackendTest(path);
    else
      RX_TRY(verifier.verifyModel(path));
  }
  return verifier.finish();
}

} // namespace rx

#include "BackendTests.h"
#include "Compiler.h"
#include "Machine.h"
#include "Progress.h"
#include "RandomInputs.h"
#include "Report.h"
#include "TrialSizes.h"
#include "package/DimensionTable.h"
#include "package/PackageBuilder.h"
#include "rx/IR/Control.h"
#include "rx/IR/Ranged.h"
#include "rx/IR/RunNumber.h"
#include "rx/Passes/Pipeline.h"
#include "rx/Reference/Model.h"
#include "rx/Runtime/Inputs.h"
#include "sampled/SampleBlocks.h"

#include "llvm/Support/Parallel.h"
#include "llvm/Support/SaveAndRestore.h"

#include <iomanip>
#include <set>

namespace rx {
namespace {
using Outputs = std::vector<HostTensor>;

/// A model as it was imported, with one run's inputs.
struct Subject {
  ImportedModel model;
  /// Its ports and replaceable weights, without code.
  Package interface;
  NamedTensors inputs;
  /// Null until its kernels first run.
  std::unique_ptr<Session> session;
  /// The number of the run that these inputs are for, which decides any random numbers.
  int64_t run = 1;
  /// The laws and the skeletons that it took, once it is compiled.
  std::set<std::string> means;

  Result<Outputs> interpret(bool plainFloat32 = false) const {
    return interpret(*model.whole->workspace, *model.whole->module, plainFloat32);
  }

  /// Runs `module`, which is some form of the model, on the reference interpreter.
  Result<Outputs> interpret(Workspace &workspace, ModuleOp module, bool plainFloat32) const {
    Progress progress("Running the reference");
    reference::Options options{.plainFloat32 = plainFloat32};
    for (const auto &[name, tensor] : inputs)
      options.overrides[name] =
          reference::Tensor::fromBytes(irTypeOf(workspace.context(), tensor.type), bytesIn(tensor));
    std::vector<reference::Tensor> arguments;
    for (const Port &port : interface.inputs) {
      arguments.push_back(std::move(options.overrides[port.name]));
      options.overrides.erase(port.name);
    }
    std::vector<reference::Tensor> results =
        RX_TRY(workspace.check(reference::evaluateModel(module, arguments, options, run)));
    Outputs outputs;
    for (auto [index, result] : llvm::enumerate(results))
      outputs.push_back({hostTypeOf(result.type, mainOf(module).getResultAttrDict(index)),
                         Bytes::own(result.toBytes())});
    return outputs;
  }
};

/// Whether that output differs from one run to the next.
Result<bool> isRandom(Subject &subject, size_t output) {
  if (!runNumberOf(mainOf(*subject.model.whole->module)))
    return false;
  HostTensor first = RX_TRY(subject.interpret())[output];
  llvm::SaveAndRestore nextRun(subject.run, subject.run + 1);
  return first.data.view != RX_TRY(subject.interpret())[output].data.view;
}

std::set<std::string> lawsAndSkeletonsOf(const Program &program) {
  std::set<std::string> names;
  for (const RewriteRecord &rewrite : program.rewrites)
    if (rewrite.fired)
      names.insert(rewrite.law);
  for (const Routine *routine : program.plan.routines())
    for (const LaunchStep *launch : launchesOf(*routine))
      names.insert(launch->facts.skeleton);
  return names;
}

/// Ranges take less than fixed sizes do: none of them broadcasts, and a cache has an end.
Result<> admitSizes(const Subject &ranged, const Sizes &sizes) {
  auto checks = ranged.model.whole->module.get()->getAttrOfType<ArrayAttr>(kRequiresAttr);
  if (!checks)
    return {};
  Package package{.dimensions = ranged.interface.dimensions};
  for (ArrayAttr check : checks.getAsRange<ArrayAttr>())
    for (const SizeExpr &truth :
         DimensionTable(package.dimensions).convert(cast<ExtentsAttr>(check[0])))
      if (truth.evaluate(largestBut(package, sizes)) <= 0)
        return fail(cast<StringAttr>(check[1]).str());
  return {};
}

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
    OnnxFile file(model.string());
    Outcome outcome;
    Subject subject = RX_TRY(import(file, command.modelOptions, given, outcome));
    Sizes chosen = RX_TRY(chosenSizes(subject.interface, subject.inputs, command.at));
    std::mt19937_64 generator(command.seed);
    if (command.sampleBlocks) {
      outcome.verdict = judgeBlocks(subject, outcome);
    } else if (!subject.model.whole->ranges.empty()) {
      return verifyRanges(file, subject, chosen, generator);
    } else {
      Outputs expected = RX_TRY(drawCase(file, subject, generator));
      outcome.verdict = judgeModel(subject, expected, execute(subject, outcome));
    }
    report(file.path, outcome);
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
        report(tests[reported].string(), *outcomes[reported]);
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
  /// Gives `subject` the inputs that it lacks, at random, and returns what they should lead to.
  static Result<Outputs> drawCase(const OnnxFile &file, Subject &subject,
                                  std::mt19937_64 &generator) {
    for (const Port &port : subject.interface.inputs)
      if (HostType type = port.typeAt({}); !subject.inputs.contains(port.name))
        subject.inputs[port.name] = {type, randomElements(port, type.count(), generator)};
    RX_TRY(checkInputs(subject.interface, subject.inputs));
    Result<Outputs> expected = subject.interpret();
    if (!expected)
      return fail("the reference cannot run '", file.path, "': ", expected.error(),
                  "; give valid inputs with --input");
    return expected;
  }

  /// Compiles `ranged` once, and compares it at several sizes with the model imported for each.
  Result<> verifyRanges(const OnnxFile &file, Subject &ranged, const Sizes &chosen,
                        std::mt19937_64 &generator) {
    std::vector<SizeRanges> buckets;
    for (const auto &bucket : ranged.model.buckets)
      buckets.push_back(bucket->ranges);
    NamedTensors given = ranged.inputs;
    std::string whySkipped;
    int64_t runs = 0;
    for (const Sizes &drawn : sizesToCheck(buckets, chosen, generator)) {
      Sizes sizes = withRoomInCaches(ranged.interface, drawn, chosen);
      std::string name = toText(file.path, " at ", describe(sizes));
      ModelOptions options = command.modelOptions;
      options.cacheInPlace = false;
      for (const auto &[dimension, size] : sizes)
        options.dimensions[dimension] = size;
      Outcome outcome;
      Result<Subject> exact = import(file, options, given, outcome);
      if (!exact) {
        out << "SKIP " << name << ": the model does not take these sizes\n";
        whySkipped = exact.error();
        continue;
      }
      if (Result<> admitted = admitSizes(ranged, sizes); !admitted) {
        whySkipped = admitted.error();
        out << "SKIP " << name << ": with ranges, " << whySkipped << '\n';
        continue;
      }
      exact->run = ranged.run = ++runs;
      Outputs expected = RX_TRY(drawCase(file, *exact, generator));
      ranged.inputs = exact->inputs;
      outcome.verdict = judgeModel(*exact, expected, execute(ranged, outcome));
      report(name, outcome);
      if (!command.irOnly && !ranged.session)
        break;
    }
    if (runs == 0)
      return fail(whySkipped, "; choose sizes that suit the model with --at");
    return {};
  }

  /// Drops the inputs that the importer had to fix as constants.
  Result<Subject> import(const OnnxFile &file, const ModelOptions &options, NamedTensors inputs,
                         Outcome &outcome) const {
    ImportedModel model = RX_TRY(outcome.compiled(importInBuckets(file, options, inputs)));
    Workspace *workspace = model.whole->workspace.get();
    PackageBuilder builder;
    RX_TRY(builder.addInterface(*workspace, *model.whole->module));
    if (!inputs.empty()) {
      auto graph = RX_TRY(workspace->check(readOnnxInterface(workspace->context(), file.path)));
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
    return Subject{std::move(model), std::move(builder.package), std::move(inputs)};
  }

  Result<Compilation> compile(Subject &subject, bool buildsCode, Outcome &outcome) const {
    // Thorough checks come in thousands, and other processes keep the other cores busy.
    Compilation compilation = RX_TRY(outcome.compiled(
        generateKernels(subject.model, findTarget(machine.target), command.modelOptions, buildsCode,
                        /*isOneUnit=*/command.thorough)));
    subject.means = lawsAndSkeletonsOf(compilation.package.programs.front());
    return compilation;
  }

  /// Runs the algebra's result for the bucket that holds the inputs' sizes.
  Result<Outputs> interpretRewritten(const Subject &subject) const {
    Sizes sizes = RX_TRY(chosenSizes(subject.interface, subject.inputs, {}));
    const ImportedModule &bucket = **llvm::find_if(
        subject.model.buckets, [&](const auto &some) { return holds(some->ranges, sizes); });
    OwningOpRef<ModuleOp> rewritten =
        RX_TRY(bucket.workspace->transform(*bucket.module, [&](OpPassManager &passes) {
          buildAlgebraPipeline(passes, command.modelOptions.forceRewrites);
        }));
    return subject.interpret(*bucket.workspace, *rewritten, /*plainFloat32=*/false);
  }

  Result<Outputs> execute(Subject &subject, Outcome &outcome) {
    if (command.irOnly && command.thorough && subject.means.empty())
      RX_TRY(compile(subject, /*buildsCode=*/false, outcome));
    if (command.irOnly)
      return interpretRewritten(subject);
    std::call_once(announced, [&] { machine.announce(); });
    if (!subject.session)
      subject.session = RX_TRY(machine.load(
          RX_TRY(compile(subject, /*buildsCode=*/machine.gpu != nullptr, outcome)).package));
    Progress progress("Running");
    return subject.session->runOnHost(subject.inputs);
  }

  Result<std::string> judgeModel(const Subject &subject, const Outputs &expected,
                                 Result<Outputs> executed) {
    Outputs actual = RX_TRY(std::move(executed));
    if (command.inputs.size() < subject.inputs.size() && llvm::all_of(expected, hasOnlyNonFinite))
      return fail("on drawn inputs every output is NaN or infinite, which shows nothing; give "
                  "others with --input");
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
          plain = RX_TRY(subject.interpret(/*plainFloat32=*/true));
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

  Result<std::string> judgeBlocks(Subject &subject, Outcome &outcome) {
    Compilation compilation = RX_TRY(compile(subject, /*buildsCode=*/true, outcome));
    return checkSampledBlocks(*subject.model.whole->workspace, compilation.package.programs.front(),
                              command.seed, command.counters, out);
  }

  Result<std::string> judgeBackendTest(const Path &test, Outcome &outcome) {
    std::optional<Subject> subject;
    for (const Path &folder : dataSetsOf(test)) {
      std::shared_ptr<Workspace> workspace = Workspace::create();
      DataSet set = RX_TRY(outcome.compiled(readDataSet(*workspace, folder)));
      ModelOptions options = command.modelOptions;
      // Without ranges, a data set can decide the model's shapes.
      if (subject && !rangesOf(options).empty() && set.dimensions.empty()) {
        subject->inputs = set.inputs;
        ++subject->run;
      } else {
        options.dimensions.merge(set.dimensions);
        subject.emplace(RX_TRY(
            import(OnnxFile((test / kBackendTestModel).string()), options, set.inputs, outcome)));
      }
      RX_TRY(checkInputs(subject->interface, subject->inputs));
      Outputs actual = RX_TRY(execute(*subject, outcome));
      if (command.thorough)
        if (auto verdict = judgeModel(*subject, RX_TRY(subject->interpret()), actual); !verdict)
          return fail(folder.filename().string(), ", against the reference, ", verdict.error());
      RX_TRY(compareWithStored(folder, set, *subject, actual, outcome));
    }
    return command.thorough ? "by " + listOf(subject->means, std::identity()) : "";
  }

  Result<> compareWithStored(const Path &folder, const DataSet &set, Subject &subject,
                             const Outputs &actual, Outcome &outcome) const {
    if (!std::ranges::equal(subject.interface.outputs, set.outputs, {}, &Port::name,
                            &TensorFile::name))
      return fail(folder.filename().string(), ": the outputs are [",
                  listOf(subject.interface.outputs, &Port::name), "], not [",
                  listOf(set.outputs, &TensorFile::name), "]");
    for (auto [index, port, got, wanted] :
         llvm::enumerate(subject.interface.outputs, actual, set.outputs)) {
      Result<> verdict =
          compare(got, wanted.tensor, RX_TRY(readTolerance(folder.parent_path(), port.element)));
      if (verdict)
        continue;
      bool differsEachRun = RX_TRY(isRandom(subject, index));
      if (differsEachRun && command.thorough)
        continue;
      outcome.isRefused = differsEachRun;
      return fail(folder.filename().string(), ", output '", port.name, "': ",
                  differsEachRun
                      ? "it is random, so no stored value can match; verify the model's file"
                      : verdict.error());
    }
    return {};
  }

  void report(const std::string &name, const Outcome &outcome) {
    const Result<std::string> &verdict = outcome.verdict;
    ++(verdict ? passes : failures);
    refusals += outcome.isRefused;
    fixedInputs += outcome.fixedInputs;
    casesWithFixedInputs += outcome.fixedInputs > 0;
    const std::string &detail = verdict ? *verdict : verdict.error();
    out << (verdict ? "PASS " : "FAIL ") << name << (detail.empty() ? "" : ": ")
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
  if (sampleBlocks && !rangesOf(modelOptions).empty())
    return fail("--sample-blocks checks kernels of one size; give --dim without a range");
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

  Machine machine =
      RX_TRY(Machine::choose({deviceOptions.target, deviceOptions.emulate || irOnly || sampleBlocks,
                              deviceOptions.allowsHostCode},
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

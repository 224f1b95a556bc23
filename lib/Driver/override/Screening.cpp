// The other commands' `--override`. A compiler or a kernel may never end, and cannot be stopped
// within this process.
#include "../tune/Tuner.h"
#include "Override.h"
#include "Stage.h"

namespace rx {

/// `target` is empty for the GPU's. A file for another target's site is passed over.
static Result<> buildWithinLimits(const CompileCommand &command, const std::string &target,
                                  ProposalLimits limits) {
  Overrides overrides = RX_TRY(Overrides::read(command.modelOptions.overrides));
  StageOptions options{.model = command.model,
                       .modelOptions = command.modelOptions,
                       .deviceOptions = {.target = target, .emulate = !target.empty()}};
  auto refuse = [&](const std::string &site, const std::string &cause) {
    return fail("cannot build '", overrides.fileFor(site)->path.string(), "': ", cause);
  };
  return supervise(1, [&](int, Watch &watch, const std::optional<Trial> &casualty) -> Result<> {
    if (casualty)
      return refuse(casualty->name, "the compiler failed: " + casualty->detail);
    std::unique_ptr<Stage> stage = RX_TRY(Stage::createWithin(limits, options));
    for (const Site &site : stage->sites) {
      const std::string &name = site.record.key.site;
      const Overrides::File *file = overrides.fileFor(name);
      if (!file)
        continue;
      auto guard =
          watch.guard({.name = name, .config = kProposedConfig}, Watch::Step::Run, limits.seconds);
      if (Result<LoneKernel> built = stage->build(site, file->text); !built)
        return refuse(name, built.error());
    }
    return {};
  });
}

/// Prints a line for each file that `try` rejects, and counts them. Where nothing may run a kernel,
/// the command itself says so.
template <class Command>
static Result<int> countRejected(const Command &command, const Path &model, ProposalLimits limits,
                                 std::ostream &out) {
  RX_TRY(Overrides::read(command.modelOptions.overrides));
  int rejected = 0;
  for (const Path &file : command.modelOptions.overrides) {
    TryCommand attempt{.options = {model, command.inputs, command.modelOptions,
                                   command.deviceOptions, command.seed},
                       .file = file,
                       .limits = limits};
    TryCommand::Verdict verdict = RX_TRY(attempt.judge());
    if (verdict.outcome == "right" || verdict.outcome == "unchecked")
      continue;
    out << "FAIL " << file.string() << ": " << verdict.outcome << ": " << verdict.detail << '\n';
    ++rejected;
  }
  return rejected;
}

Result<bool> runScreened(const CompileCommand &command, ProposalLimits limits, std::ostream &out) {
  if (!command.modelOptions.overrides.empty())
    for (const std::string &target :
         command.targets.empty() ? std::vector<std::string>(1) : command.targets)
      RX_TRY(buildWithinLimits(command, target, limits));
  RX_TRY(command.run(out));
  return true;
}

Result<bool> runScreened(const VerifyCommand &command, ProposalLimits limits, std::ostream &out) {
  int rejected = 0;
  for (const Path &model : command.paths) {
    if (std::error_code ignored;
        !command.modelOptions.overrides.empty() && std::filesystem::is_directory(model, ignored))
      return fail("--override takes models, and '", model.string(), "' is a folder");
    rejected += RX_TRY(countRejected(command, model, limits, out));
  }
  if (rejected == 0)
    return command.run(out);
  out << "0 passed, " << rejected << " failed\n";
  return false;
}

Result<bool> runScreened(const BenchCommand &command, ProposalLimits limits, std::ostream &out) {
  if (!looksLikePackage(RX_TRY(mapFile(command.path))) &&
      RX_TRY(countRejected(command, command.path, limits, out)) > 0)
    return false;
  RX_TRY(command.run(out));
  return true;
}

Result<bool> runScreened(const TuneCommand &command, ProposalLimits limits, std::ostream &out) {
  const std::vector<Path> &files = command.modelOptions.overrides;
  if (files.empty()) {
    RX_TRY(command.run(out));
    return true;
  }
  if (files.size() > 1)
    return fail("tune takes one --override at a time");
  RX_TRY(checkOptions(command));
  Budget budget = budgetOf(command);
  TryCommand attempt{.options = {command.model,
                                 command.inputs,
                                 command.modelOptions,
                                 {command.target},
                                 command.seed},
                     .file = files.front(),
                     .search = {{command.strategy, budget.seconds, budget.trials}},
                     .output = command.output,
                     .baselineMicroseconds = command.baselineMicroseconds.value_or(0),
                     .limits = {command.timeoutSeconds, limits.mebibytes}};
  return attempt.run(out);
}

} // namespace rx

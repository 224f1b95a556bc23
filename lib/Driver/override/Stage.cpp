#include "Stage.h"

#include "../Toolchain.h"
#include "../tune/Book.h"
#include "Override.h"
#include "rx/Passes/Spaces.h"

#include <sys/resource.h>

#include <cstring>

namespace rx {

Result<std::unique_ptr<Stage>> Stage::create(const StageOptions &options) {
  if (!rangesOf(options.modelOptions).empty())
    return fail("a hand-written kernel needs fixed sizes; give --dim without a range");
  std::unique_ptr<Stage> stage(new Stage(options));
  stage->machine = RX_TRY(Machine::choose(options.deviceOptions, kTargets.front().name));
  stage->pipeline =
      RX_TRY(pipelineFor(*RX_TRY(targetNamed(stage->machine.target)), options.modelOptions));
  stage->inputs = RX_TRY(readNpyFiles(options.inputs));
  stage->imported = RX_TRY(stage->workspace->import(options.model, options.modelOptions));
  Book book = RX_TRY(Book::open(options.modelOptions));
  stage->fused = RX_TRY(
      fuseKernels(*stage->workspace, *stage->imported, stage->pipeline, book, &stage->sites));
  RX_TRY(book.checkConfigWasUsed());
  stage->records = book.used;
  return stage;
}

Result<std::unique_ptr<Stage>> Stage::createWithin(ProposalLimits limits,
                                                   const StageOptions &options) {
  if (!std::isfinite(limits.seconds))
    return fail("--timeout takes a finite number");
  // It counts private memory that can be written, so no GPU's and no file's.
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(limit.rlim_cur, limits.mebibytes << 20);
  if (setrlimit(RLIMIT_DATA, &limit) != 0)
    return fail("cannot limit memory: ", std::strerror(errno));
  return create(options);
}

Result<const Site *> Stage::siteNamed(const std::string &name) const {
  for (const Site &site : sites)
    if (site.record.key.site == name)
      return &site;
  return fail("no kernel for ", machine.target, " is site '", name,
              "'; `rocm-graph kernels` lists them, given the same options");
}

Config Stage::configOf(const Site &site) const {
  for (const Record &record : records)
    if (record.key.site == site.record.key.site)
      return record.config;
  return {};
}

Result<LoneKernel> Stage::build(const Site &site, std::optional<std::string_view> text) const {
  std::shared_ptr<Workspace> own = Workspace::create();
  OwningOpRef<ModuleOp> module = RX_TRY(own->parse(site.standalone));
  if (Config config = configOf(site); !config.empty())
    setConfig(subjectOf(*module), config);
  if (text)
    setOverride(subjectOf(*module), *text);
  return buildLoneKernel(*own, *module, /*maySpill=*/!text);
}

Result<> Stage::load(const Path *guest) {
  const std::string &precision = options.modelOptions.precision;
  std::shared_ptr<Device> device = machine.gpu;
  Package package =
      RX_TRY(packageKernels(*workspace, *imported, *fused, precision, device != nullptr)).package;
  if (!device) {
    const Program &program = package.programs.front();
    std::vector<Path> libraries = RX_TRY(buildEmulatorLibraries(package, program));
    libraries.push_back(
        RX_TRY(buildEmulatorLibrary(emulatorHeader() + Rig::probesFor(*pipeline.target))));
    if (guest)
      libraries.push_back(*guest);
    device = RX_TRY(openEmulator(machine.target, libraries));
  }
  rig = RX_TRY(Rig::create(device));
  trials.emplace(rig, *fused, precision).isWary = true;
  return trials->load(package, inputs, options.seed);
}

} // namespace rx

#include "PackageProfile.h"

#include "../Compiler.h"
#include "../Machine.h"
#include "../Progress.h"
#include "../RandomInputs.h"
#include "../Timing.h"
#include "../tune/StaticTrials.h"
#include "rx/Analysis/Cost.h"
#include "rx/IR/Attention.h"
#include "rx/Passes/Spaces.h"

#include <cmath>

namespace rx {
namespace {
using profile::Category;
using profile::Unit;

Unit unitOf(KernelOp kernel) {
  for (AttentionOp attention : kernel.getBody()->getOps<AttentionOp>())
    return std::array{Unit::Fp32, Unit::Fp16, Unit::Fp16Pairs}[attention.getHalves()];
  for (MatmulOp matmul : kernel.getBody()->getOps<MatmulOp>()) {
    Type element = elementOf(matmul.getPacked()[0]);
    return matmul.getPacked().size() > 1 ? Unit::Fp16Pairs
           : element.isBF16()            ? Unit::Bf16
           : element.isF16()             ? Unit::Fp16
           : bytesOf(element) == 1       ? Unit::Fp8
                                         : Unit::Fp32;
  }
  return Unit::Fp32;
}

Category categoryOf(KernelOp kernel) {
  switch (kernel.getSkeleton()) {
  case Skeleton::Contract:
    return kernel.getLabel().contains("conv") ? Category::Convolution : Category::Gemm;
  case Skeleton::Attention:
    return Category::Attention;
  case Skeleton::Map:
    return Category::Elementwise;
  case Skeleton::Reduce:
  case Skeleton::Scan:
    return Category::Reduction;
  default:
    return Category::Other;
  }
}

Config configOn(KernelOp kernel) {
  Config config;
  if (auto settings = kernel->getAttrOfType<DictionaryAttr>(kConfigAttr))
    for (NamedAttribute setting : settings)
      if (auto value = dyn_cast<IntegerAttr>(setting.getValue()))
        config[setting.getName().str()] = value.getInt();
  return config;
}

/// The one that runs when every size is at its largest.
const Bucket &largestBucketOf(const Package &package, const Plan &plan) {
  return *std::ranges::min_element(plan.buckets, {}, [&](const Bucket &bucket) {
    return std::ranges::count_if(bucket.ranges, [&](const auto &range) {
      return range.second.max < package.dimensions[range.first].max;
    });
  });
}

/// Without `times`, each launch of the bucket is modelled.
Result<profile::Profile> describe(const Program &program, const Bucket &bucket,
                                  std::optional<std::vector<KernelTime>> times) {
  constexpr const char *kRemedy = "; compile the model again with this rocm-graph";
  std::shared_ptr<Workspace> workspace = Workspace::create();
  Result<OwningOpRef<ModuleOp>> module =
      workspace->parse(program.scheduledIr[&bucket - program.plan.buckets.data()].view);
  if (!module)
    return fail("cannot read the package's IR: ", module.error(), kRemedy);
  std::map<std::tuple<StringRef, int64_t, int64_t>, KernelOp> kernelOps;
  (*module)->walk([&](KernelOp kernel) {
    kernelOps[{kernel.getLabel(), flopsOf(kernel), trafficOf(kernel)}] = kernel;
  });

  profile::Profile profile{.source = times ? profile::Source::Timed : profile::Source::Modelled};
  bool isModelled = !times;
  if (isModelled)
    for (times.emplace(); const LaunchStep *launch : launchesOf(bucket.main))
      times->push_back({launch});
  const Target &target = targetOf(**module);
  for (const KernelTime &timed : *times) {
    const LaunchStep *launch = timed.launch;
    const LaunchFacts &facts = launch->facts;
    const KernelInfo &kernel = program.kernels[launch->kernel];
    KernelOp op = kernelOps[{facts.label, facts.flops, facts.bytes}];
    if (!op)
      return fail("the package's IR lacks its kernel '", kernel.name, "'", kRemedy);
    profile::Time time{1, timed.microseconds.median};
    if (isModelled)
      time.microseconds =
          1e6 * modelledSeconds(op, target, configOn(op), residentsOf(kernel, target));
    if (!std::isfinite(time.microseconds))
      return fail("the cost model has no time for '", kernel.name, "'; run on the GPU to time it");
    profile::Site &site = profile.sites.emplace_back(profile::Site{.name = kernel.name,
                                                                   .nodes = facts.nodes,
                                                                   .calls = time,
                                                                   .kernels = {{kernel.name, time}},
                                                                   .category = categoryOf(op)});
    if (facts.bytes > 0 && time.microseconds > 0)
      site.work = {static_cast<double>(facts.flops), static_cast<double>(facts.bytes), unitOf(op)};
    profile.kernels += time;
  }
  if (profile.kernels.microseconds <= 0)
    return fail("the model launches no kernel, so there is nothing to analyze");
  if (launchesOf(bucket.main).size() != bucket.main.steps.size())
    profile.notes.emplace_back(
        "A kernel in a loop or a branch counts once, however often it runs.");
  return profile;
}

Result<profile::Profile> time(const Package &package, const Machine &machine,
                              const NamedTensors &inputs) {
  constexpr int kWarmups = 3, kRuns = 30;
  std::unique_ptr<Session> session = RX_TRY(machine.load(package));
  Progress progress("Timing");
  DeviceTensors tensors = RX_TRY(stageRandomInputs(*session, inputs, /*seed=*/0));
  Spread call = RX_TRY(timeRuns(*session, tensors, kWarmups, kRuns));
  std::vector<KernelTime> times = RX_TRY(timeKernels(*session, tensors, kRuns));
  profile::Profile profile = RX_TRY(describe(session->program(), session->bucket(), times));
  profile.devices = {machine.gpu->description()};
  profile.notes.push_back(toText("Each kernel's time includes a GPU event's. A whole call takes ",
                                 std::lround(call.median), " us."));
  return profile;
}

} // namespace

Result<profile::Profile> profilePackage(const AnalyzeCommand &command, const Gpu *&gpu) {
  std::optional<Package> package;
  if (looksLikePackage(RX_TRY(mapFile(command.path))))
    package = RX_TRY(readPackage(command.path));
  DeviceOptions options = command.deviceOptions;
  if (gpu && !options.target.empty() && options.target != gpu->target)
    return fail("the ", gpu->name, " is a ", gpu->target, ", not a ", options.target,
                "; drop --gpu or --target");
  if (gpu)
    options.target = gpu->target;
  Machine machine = RX_TRY(Machine::choose(options, package ? package->programs.front().target
                                                            : std::string(kTargets.front().name)));
  if (!package)
    package = RX_TRY(compileModel(command.path, RX_TRY(targetNamed(machine.target)),
                                  command.modelOptions))
                  .package;
  NamedTensors inputs = RX_TRY(readNpyFiles(command.inputs));
  if (machine.gpu)
    return time(*package, machine, inputs);

  const Program &program = *RX_TRY(package->programFor(machine.target));
  const Gpu *modelled = firstGpuOf(RX_TRY(targetNamed(machine.target))->name);
  profile::Profile profile =
      RX_TRY(describe(program, largestBucketOf(*package, program.plan), std::nullopt));
  profile.notes.push_back(toText("These times are the cost model's, which is only a rough guide, "
                                 "and not measurements: ",
                                 machine.whyEmulated, '.'));
  if (gpu && gpu != modelled)
    profile.notes.push_back(toText("The model has the rates of the ", modelled->name,
                                   ", and the roofline those of the ", gpu->name, '.'));
  if (!gpu)
    gpu = modelled;
  return profile;
}

} // namespace rx

#include "Variants.h"

#include "../support/Testing.h"
#include "Toolchain.h"
#include "emulator/abi.h"
#include "package/KernelSet.h"
#include "tune/Sites.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/ScopedPrinter.h"

#include <fstream>

namespace rx {

const std::map<std::string, std::string> &skeletonCases() {
  static const auto kCases = [] {
    std::map<std::string, std::string> cases;
    std::string file = readInput("skeletons.onnxtxt");
    for (StringRef graph : llvm::split(file, "\n\n")) {
      while (graph.starts_with("#"))
        graph = graph.split('\n').second;
      if (!graph.empty())
        cases[graph.split(' ').first.str()] =
            "<ir_version: 9, opset_import: [\"\" : 23]>\n" + graph.str();
    }
    return cases;
  }();
  return kCases;
}

std::shared_ptr<Model> loadCase(const std::string &name, const Target &target) {
  // Small attentions and recurrences are fused only by force.
  return std::make_shared<Model>(
      skeletonCases().at(name),
      PipelineOptions{&target,
                      precisionNamed(StringRef(name).rsplit('_').second).value_or(Precision::Fp32),
                      /*force=*/name.starts_with("attention") || name.starts_with("recurrence")});
}

Variant::Variant(std::shared_ptr<Model> source, ModuleOp lowered, ModuleOp fused)
    : model(std::move(source)), scheduled(model->schedule(fused)),
      emitted(model->emit(*scheduled)) {
  for (ModuleOp module : {lowered, fused})
    module.walk([&](Operation *op) {
      auto kernel = dyn_cast<KernelOp>(op);
      if (Attribute config = op->getAttr(kConfigAttr))
        configs += toText(kernel ? kernel.getLabel().str() : "lowering", ' ',
                          llvm::to_string(config), '\n');
    });
}

std::vector<const EmittedKernel *> Variant::configuredKernels() const {
  std::vector<const EmittedKernel *> kernels;
  for (auto [op, index] : emitted.kernelIndex)
    if (op->hasAttr(kConfigAttr))
      kernels.push_back(&emitted.kernels[index]);
  return kernels;
}

Variant drawVariant(const std::shared_ptr<Model> &model, std::mt19937_64 &random) {
  auto any = [&](size_t count) { return random() % count; };
  Module lowered = model->configure<ContractOp>(*model->rewritten, any);
  return {model, *lowered, *model->configure<KernelOp>(*model->fuse(*lowered), any)};
}

void forEachVariant(const std::shared_ptr<Model> &model, function_ref<bool(Variant)> visit) {
  llvm::StringSet<> seen;
  for (size_t lowering = 0, lowerings = 1; lowering < lowerings; ++lowering) {
    Module lowered = model->configure<ContractOp>(*model->rewritten, [&](size_t count) {
      lowerings = std::max(lowerings, count);
      return lowering % count;
    });
    Module fused = model->fuse(*lowered);
    std::vector<std::pair<Operation *, std::vector<Candidate>>> spaces;
    size_t points = 1;
    for (const Site &site : kernelSites(*fused))
      if (seen.insert(site.record.key.site).second) {
        spaces.emplace_back(site.ops.front(), spaceOf(site, model->options));
        points = std::max(points, spaces.back().second.size());
      }
    // All kernels step through their spaces together.
    for (size_t point : llvm::seq(points)) {
      for (const auto &[op, space] : spaces)
        if (point < space.size())
          setConfig(op, space[point].config);
        else
          op->removeAttr(kConfigAttr);
      if (!visit({model, *lowered, *fused}))
        return;
    }
  }
}

static std::vector<std::string> hostFlagsWith(std::vector<std::string> more) {
  more.insert(more.begin(), std::begin(kRxEmulatorFlags), std::end(kRxEmulatorFlags));
  return more;
}

/// An object file with the emulator and the target's instructions, optimised. A linker that meets
/// it first takes its inline functions in place of a later file's.
static const Bytes &optimizedEmulator(const Target &target) {
  static std::map<const Target *, Bytes> objects;
  if (!objects.contains(&target))
    objects[&target] = orThrow(runClang(
        hostFlagsWith({"-c"}),
        emulatorHeader() + "#undef RX_DEVICE\n#define RX_DEVICE __attribute__((used)) inline\n" +
            deviceHeaderText({target.header, "math.h"}) + R"(
RX_KERNEL(1, 1) touch(float *data) { rx::storeOne(data, 0.0f); }
RX_EXPORT(touch, 1)
extern "C" void __ubsan_handle_out_of_bounds_minimal() {
  rx::emulator::currentBlock->fail("indexes an array out of bounds");
})"));
  return objects[&target];
}

/// Optimising the kernels would take longer than running them. An index past the end of an array
/// in registers becomes a fault as well.
static Path buildForHost(const Target &target, const std::string &source, const Path &folder) {
  Path object = folder / "emulator.o", library = folder / "kernels.so";
  std::ofstream(object) << optimizedEmulator(target).view;
  std::vector<std::string> flags =
      hostFlagsWith({"-O0", "-fsanitize=array-bounds", "-fsanitize-minimal-runtime",
                     "-fno-sanitize-link-runtime", "-fstrict-flex-arrays=3"});
  flags.insert(flags.begin(), object);
  std::ofstream(library) << orThrow(runClang(flags, emulatorHeader() + source)).view;
  return library;
}

Batch::Batch(std::vector<Variant> given, function_ref<void(std::string &)> edit)
    : variants(std::move(given)) {
  joined =
      joinKernels(llvm::map_to_vector(variants, [](const Variant &each) { return &each.emitted; }),
                  /*writesSizes=*/false);
  const Target &target = *variants.front().model->options.target;
  TemporaryFolder folder;
  std::string source = joined.prelude;
  if (edit)
    edit(source);
  for (const EmittedKernel &kernel : joined.kernels)
    source += kernel.text;
  Path library = buildForHost(target, source, folder.path);
  device = orThrow(openEmulator(std::string(target.name), {&library, 1}));
}

Result<> Batch::check(size_t index) {
  const Variant &variant = variants[index];
  Package package = variant.model->package(*variant.scheduled);
  for (auto [op, own] : variant.emitted.kernelIndex)
    package.programs.front().kernels[own].name = joined.kernels[joined.kernelIndex.at(op)].name;
  return variant.model->check(package, device);
}

} // namespace rx

#include "../Parallel.h"
#include "../tune/StaticTrials.h"
#include "Override.h"
#include "Stage.h"
#include "rx/Analysis/Cost.h"
#include "rx/Passes/Spaces.h"
#include "rx/Support/Gpus.h"

#include "llvm/ADT/StringExtras.h"

#include <nlohmann/json.hpp>

namespace rx {
using Json = nlohmann::ordered_json;

/// Null if it does not run on these inputs.
static Result<Json> microsecondsOf(Stage &stage, const Site &site) {
  constexpr int kSamples = 9;
  if (!stage.trials || !stage.trials->launchOf(site))
    return Json();
  auto reservation = stage.rig->reserve();
  return Json(
      Timing::of(RX_TRY(stage.trials->contenderFor(site, {})->time(kSamples))).microseconds);
}

static Result<Json> describe(Stage &stage, const Site &site, const LoneKernel &built) {
  const Target &target = *stage.pipeline.target;
  const KernelInfo &info = built.program.kernels.front();
  auto kernel = cast<KernelOp>(site.ops.front());
  int64_t flops = flopsOf(kernel), bytes = trafficOf(kernel);
  bool usesMatrixUnit = StringRef(built.emitted.text).contains("RX_MATRIX_KERNEL");
  const Rates &roofs = firstGpuOf(target.name)->achievable;
  double roofline =
      std::max(static_cast<double>(bytes) / roofs.bytes,
               static_cast<double>(flops) / (usesMatrixUnit ? roofs.fp16 : roofs.fp32));
  double modelled =
      modelledSeconds(kernel, target, stage.configOf(site), residentsOf(info, target));
  return Json{{"site", site.record.key.site},
              {"name", site.record.name},
              {"uses", site.ops.size()},
              {"ir", site.standalone},
              {"text", asProposal(built.emitted, site.record.key.site, built.blocks)},
              {"signature", llvm::join(parametersOf(built.emitted), ", ")},
              {"blocks", built.blocks},
              {"threads", info.threads},
              {"flops", flops},
              {"bytes", bytes},
              {"vgprs", info.vgprs},
              {"lds_bytes", info.ldsBytes + info.dynamicLdsBytes},
              {"roofline_microseconds", 1e6 * roofline},
              {"modelled_microseconds", 1e6 * modelled},
              {"microseconds", RX_TRY(microsecondsOf(stage, site))}};
}

Result<> KernelsCommand::run(std::ostream &out) const {
  std::unique_ptr<Stage> stage = RX_TRY(Stage::create(options));
  const std::shared_ptr<Device> &gpu = stage->machine.gpu;
  if (gpu)
    RX_TRY(stage->load());
  const Target &target = *stage->pipeline.target;
  const Rates &roofs = firstGpuOf(target.name)->achievable;
  Json json = {{"target", target.name},
               {"device", gpu ? Json(gpu->description()) : Json()},
               {"gpu",
                {{"wave_size", target.waveSize},
                 {"processors", target.processors},
                 {"registers_per_processor", target.registersPerProcessor},
                 {"lds_bytes", target.ldsBytes},
                 {"bytes_per_second", roofs.bytes},
                 {"fp32_per_second", roofs.fp32},
                 {"fp16_per_second", roofs.fp16}}},
               {"kernels", Json::array()}};
  std::vector<LoneKernel> built =
      RX_TRY(mapInParallel<LoneKernel>("Building kernels", stage->sites.size(), [&](size_t index) {
        return stage->build(stage->sites[index]);
      }));
  for (auto [site, kernel] : llvm::zip_equal(stage->sites, built))
    json["kernels"].push_back(RX_TRY(describe(*stage, site, kernel)));
  out << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
  return {};
}

} // namespace rx

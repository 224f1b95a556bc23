#include "Reports.h"

#include <nlohmann/json.hpp>

#include <cmath>

namespace rx {
using namespace profile;

namespace {
using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

/// To the nanosecond, which drops the rounding errors of a long sum.
double rounded(double microseconds) { return std::round(microseconds * 1e3) / 1e3; }

Json headOf(const Analysis &analysis, const Path &input) {
  constexpr std::array kSources = {"torch.profiler", "rocprofv3", "timed", "modelled"};
  const Profile &profile = analysis.profile;
  Json json = {{"version", kFormatVersion},
               {"input", input.string()},
               {"source", kSources[static_cast<size_t>(profile.source)]},
               {"modelled", profile.source == Source::Modelled},
               {"devices", profile.devices},
               {"gpu", nullptr}};
  auto ratesOf = [](const Rates &rates) {
    return Json{{"tb_per_s", rates.bytes / 1e12}, {"fp32", rates.fp32 / 1e12},
                {"tf32", rates.tf32 / 1e12},      {"fp16", rates.fp16 / 1e12},
                {"bf16", rates.bf16 / 1e12},      {"fp8", rates.fp8 / 1e12}};
  };
  if (const Gpu *gpu = analysis.gpu)
    json["gpu"] = {{"name", gpu->name},
                   {"target", gpu->target},
                   {"peak", ratesOf(gpu->peak)},
                   {"achievable", ratesOf(gpu->achievable)}};
  return json;
}

Json inputsOf(const Site &site) {
  Json inputs = Json::array();
  for (const Operand &operand : site.operands)
    if (operand.isTensor())
      inputs.push_back(
          {{"type", operand.type}, {"shape", operand.shape}, {"strides", operand.strides}});
    else if (!operand.shape.empty())
      inputs.push_back({{"shape", operand.shape}});
    else if (!operand.items.empty())
      inputs.push_back({{"shapes", operand.items}});
    else
      inputs.push_back(operand.value.empty() ? Json() : Json{{"value", operand.value}});
  return inputs;
}

Json jsonOf(const Bottleneck &bottleneck, size_t rank, const Analysis &analysis) {
  const Site &site = bottleneck.site;
  const std::optional<Work> &work = site.work;
  const std::optional<Roofline> &roofline = bottleneck.roofline;
  Json kernels = Json::array();
  for (const auto &[name, time] : site.kernels)
    kernels.push_back(
        {{"name", name}, {"count", time.count}, {"time_us", rounded(time.microseconds)}});
  Json unknown;
  return {{"rank", rank},
          {"name", site.name},
          {"category", nameOf(site.category)},
          {"calls", site.calls.count},
          {"time_us", rounded(site.calls.microseconds)},
          {"time_share", site.calls.microseconds / analysis.microseconds()},
          {"flops", work ? Json(work->flops) : unknown},
          {"bytes", work ? Json(work->bytes) : unknown},
          {"unit", work ? Json(nameOf(work->unit)) : unknown},
          {"tflop_per_s", work ? Json(bottleneck.flopsPerSecond() / 1e12) : unknown},
          {"tb_per_s", work ? Json(bottleneck.bytesPerSecond() / 1e12) : unknown},
          {"intensity", work ? Json(bottleneck.intensity()) : unknown},
          {"bound", roofline ? nameOf(roofline->bound) : "unknown"},
          {"roofline_share", roofline ? Json(roofline->share) : unknown},
          {"win_us", roofline ? Json(rounded(roofline->winMicroseconds)) : unknown},
          {"strategy", nameOf(bottleneck.strategy)},
          {"advice", bottleneck.advice},
          {"inputs", inputsOf(site)},
          {"nodes", site.nodes},
          {"kernels", kernels}};
}

Json jsonOf(const Run &run, const Analysis &analysis) {
  Json json = {{"idiom", run.idiom ? Json(run.idiom->name) : Json()},
               {"count", run.time.count},
               {"time_us", rounded(run.time.microseconds)},
               {"win_us", run.winMicroseconds ? Json(rounded(*run.winMicroseconds)) : Json()},
               {"aiter", nullptr}};
  if (run.suitsAiter) {
    Json settings = Json::array();
    if (!run.idiom->vllmSwitch.empty())
      settings = Json::array({"VLLM_ROCM_USE_AITER=1", toText(run.idiom->vllmSwitch, "=1")});
    json["aiter"] = {{"function", run.idiom->aiter}, {"vllm_settings", settings}};
  }
  for (size_t member = 0; member < run.sites.size(); ++member) {
    const Site &site = analysis.profile.sites[run.sites[member]];
    json["operators"].push_back({{"name", site.name},
                                 {"time_us", rounded(run.siteMicroseconds[member])},
                                 {"inputs", inputsOf(site)}});
  }
  return json;
}

std::string print(const Json &json) {
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

} // namespace

std::string bottlenecksJson(const Analysis &analysis, const Path &input) {
  Json bottlenecks = Json::array(), runs = Json::array(), json = headOf(analysis, input);
  for (const Bottleneck &bottleneck : analysis.bottlenecks)
    bottlenecks.push_back(jsonOf(bottleneck, bottlenecks.size() + 1, analysis));
  for (const Run &run : analysis.runs)
    runs.push_back(jsonOf(run, analysis));
  json["bottlenecks"] = std::move(bottlenecks);
  json["runs"] = std::move(runs);
  return print(json);
}

std::string summaryJson(const Analysis &analysis, const Path &input) {
  const Profile &profile = analysis.profile;
  std::map<std::string_view, double> byCategory, byBound, byStrategy;
  for (const Bottleneck &each : analysis.bottlenecks)
    for (double *total :
         {&byCategory[nameOf(each.site.category)], &byStrategy[nameOf(each.strategy)],
          &byBound[each.roofline ? nameOf(each.roofline->bound) : "unknown"]})
      *total = rounded(*total + each.site.calls.microseconds);
  Json json = headOf(analysis, input);
  json.update({{"kernel_count", profile.kernels.count},
               {"kernel_time_us", rounded(profile.kernels.microseconds)},
               {"transfer_count", profile.transfers.count},
               {"transfer_time_us", rounded(profile.transfers.microseconds)},
               {"idle_time_us",
                profile.idleMicroseconds ? Json(rounded(*profile.idleMicroseconds)) : Json()},
               {"win_us", rounded(analysis.winMicroseconds)},
               {"time_us_by_category", byCategory},
               {"time_us_by_bound", byBound},
               {"time_us_by_strategy", byStrategy},
               {"notes", profile.notes}});
  return print(json);
}

} // namespace rx

#include "Findings.h"

#include "rx/Support/HostTensor.h"

#include <nlohmann/json.hpp>

namespace rx {
namespace {

using Json = nlohmann::json;
using Demands = std::vector<std::pair<Recipe, Demand>>;

/// The first of an operator's inputs that has rows, if a recipe can have its type.
std::optional<HostType> activationOf(const Json &call) {
  for (const Json &input : call.at("inputs"))
    if (input.contains("type") && input.at("shape").size() > 1) {
      std::string name = input.at("type");
      if (!isRecipeType(name))
        return std::nullopt;
      HostType type{*ElementType::named(name), input.at("shape")};
      return type.isValid() && type.count() > 0 ? std::optional(type) : std::nullopt;
    }
  return std::nullopt;
}

bool hasInput(const Json &call, const std::vector<int64_t> &shape) {
  return std::ranges::any_of(call.at("inputs"), [&](const Json &input) {
    return input.contains("shape") && input.at("shape") == Json(shape);
  });
}

/// The last operator of every idiom has a tensor like the result.
Demands demandsOf(const Json &run) {
  const Json &idiom = run.at("idiom"), &calls = run.at("operators");
  std::optional<HostType> result = activationOf(calls.at(calls.size() - 1));
  double total = run.at("time_us"), count = run.at("count");
  if (!result || !(total > 0 && count > 0))
    return {};
  const std::vector<int64_t> &shape = result->shape;
  auto demand = [&](const char *name, double time, int64_t heads = 0) {
    Recipe recipe{name, result->element.name(), {shape.back()}};
    if (heads)
      recipe.row.insert(recipe.row.begin(), heads);
    int64_t rows = result->count() / shape.back() / std::max<int64_t>(heads, 1);
    return std::pair(recipe, Demand{rows, time / count, time});
  };
  bool isLone = calls.size() == 1;
  if (idiom == "RMSNorm")
    return {demand("rms_norm", total)};
  if (idiom == "residual + RMSNorm" && isLone)
    return {demand("add_rms_norm", total)};
  // An eager model adds its residual outside the module that can be replaced.
  if (idiom == "residual + RMSNorm")
    return {demand("add_rms_norm", total),
            demand("rms_norm", total - calls.at(0).at("time_us").get<double>())};
  if (idiom == "SiLU x gate")
    return {demand(isLone ? "silu_and_mul" : "silu_mul", total)};
  // As [batch, heads, tokens, width].
  if (idiom != "rotary" || isLone || shape.size() != 4 || shape.back() % 2 != 0)
    return {};
  Demands demands = {demand("rotary", total, shape[1])};
  // Copying the angles for each sequence would cost the host more than the kernel does.
  if (shape[0] > 1 && hasInput(calls.at(0), {1, 1, shape[2], shape[3]}))
    demands.push_back({{"batched_rotary", result->element.name(), {shape[0], shape[1], shape[3]}},
                       {shape[2], total / count, total}});
  return demands;
}

void addRun(Findings &findings, const Json &run, bool ignoresAiter) {
  constexpr double kLeastShareToWin = 0.2;
  double time = run.at("time_us");
  double win = run.at("win_us").is_null() ? time : run.at("win_us").get<double>();
  if (win < kLeastShareToWin * time)
    return;
  Demands demands = demandsOf(run);
  if (const Json &aiter = run.at("aiter"); !aiter.is_null() && !ignoresAiter) {
    findings.aiter[{run.at("idiom"), aiter.at("function")}] += win;
    for (std::string setting : aiter.at("vllm_settings"))
      findings.vllmSettings.insert(std::move(setting));
    findings.hasPassedOver |= !demands.empty();
    return;
  }
  for (const auto &[recipe, demand] : demands)
    if (Demand &chief = findings.demands[recipe];
        demand.totalMicroseconds >= chief.totalMicroseconds)
      chief = demand;
  if (demands.empty() && run.at("operators").size() > 1) {
    ++findings.otherCount;
    findings.otherMicroseconds += time;
  }
}

} // namespace

Result<Findings> readFindings(const Path &bottlenecks, bool ignoresAiter) try {
  const Json json = Json::parse(RX_TRY(mapFile(bottlenecks)).view);
  if (json.at("version") != 1)
    return fail("'", bottlenecks.string(), "' is of another version; analyze again");
  if (json.at("source") == "timed" || json.at("source") == "modelled")
    return fail("'", bottlenecks.string(),
                "' is of kernels that are ours already; give optimize "
                "the ONNX model itself");
  Findings findings;
  if (!json.at("gpu").is_null())
    findings.target = json.at("gpu").at("target");
  for (const Json &run : json.at("runs"))
    addRun(findings, run, ignoresAiter);
  return findings;
} catch (const Json::exception &error) {
  return fail("'", bottlenecks.string(),
              "' is not as `rocm-graph analyze` wrote it: ", error.what());
}

} // namespace rx

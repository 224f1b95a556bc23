#include "rx/Profile/Gate.h"

#include "rx/Support/JsonLimits.h"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/file.h>
#include <unistd.h>

#include <cmath>
#include <set>

namespace rx::profile {
namespace {

using Json = nlohmann::json;

constexpr int kFormatVersion = 1;
/// A figure that is exactly at a threshold passes, however it rounds.
constexpr double kSlack = 1e-9;

Result<Json> parseJson(const Bytes &file) try {
  RX_TRY(checkJsonLimits(file.view));
  return Json::parse(file.view);
} catch (const std::exception &error) {
  std::string_view message = error.what();
  return fail("it is not JSON that can be read: ",
              message.substr(message.starts_with('[') ? message.find(' ') + 1 : 0));
}

Result<double> nanosecondsOf(const Json &kernel, const char *key) {
  constexpr double kLeast = 1e-3, kMost = 1e18;
  Json value = kernel.value(key, Json());
  if (!value.is_number() || !(value.get<double>() >= kLeast && value.get<double>() <= kMost))
    return fail("needs a positive number for \"", key, "\", not ", value.dump());
  return value.get<double>();
}

Result<std::pair<Timings::Key, Timing>> kernelOf(const Json &kernel) {
  if (!kernel.is_object())
    return fail("is not an object");
  Json suite = kernel.value("suite", Json()), name = kernel.value("name", Json()),
       applied = kernel.value("applied", Json());
  if (!suite.is_string() || !name.is_string())
    return fail("needs a string for \"suite\" and for \"name\"");
  if (!applied.is_boolean())
    return fail("needs true or false for \"applied\"");
  Timing timing{.baselineNs = RX_TRY(nanosecondsOf(kernel, "baseline_ns")), .applied = applied};
  if (timing.applied)
    timing.optimizedNs = RX_TRY(nanosecondsOf(kernel, "optimized_ns"));
  return std::pair(Timings::Key(suite, name), timing);
}

Result<Timings> timingsOf(const Json &json) {
  if (!json.is_object() || !json.contains("kernels") || !json["kernels"].is_array())
    return fail("it has no list \"kernels\"; `rocm-graph bench --gate` writes such a file");
  if (Json version = json.value("version", Json(kFormatVersion)); version != kFormatVersion)
    return fail("it has format version ", version.dump(), ", and this rocm-graph reads ",
                kFormatVersion);
  Timings timings;
  if (Json hardware = json.value("hardware", Json()); !hardware.is_null())
    timings.hardware = hardware.is_string() ? hardware.get<std::string>() : hardware.dump();
  std::set<Timings::Key> seen;
  for (const Json &entry : json["kernels"]) {
    auto kernel = kernelOf(entry);
    if (!kernel)
      return fail("kernel ", seen.size() + 1, ' ', kernel.error());
    if (!seen.insert(kernel->first).second)
      return fail("it has ", entry["name"].dump(), " twice in the suite ", entry["suite"].dump());
    timings.kernels.push_back(*kernel);
  }
  return timings;
}

/// The file as it is, and what it says.
Result<std::pair<Json, Timings>> load(const Path &path) {
  Result<Json> json = parseJson(RX_TRY(mapFile(path)));
  Result<Timings> timings = json.and_then(timingsOf);
  if (!timings)
    return fail("cannot use '", path.string(), "': ", timings.error());
  return std::pair(std::move(*json), std::move(*timings));
}

class WeightedGeomean {
public:
  void add(const Timing &timing) {
    logs += timing.baselineNs * std::log(timing.speedup());
    weights += timing.baselineNs;
  }
  bool isEmpty() const { return weights == 0; }
  double value() const { return std::exp(logs / weights); }

private:
  double logs = 0, weights = 0;
};

Result<> compare(const Timings &current, const Timings &earlier, const Thresholds &thresholds,
                 Verdict &verdict) {
  if (!current.hardware.empty() && !earlier.hardware.empty() &&
      current.hardware != earlier.hardware)
    return fail("the baseline is from '", earlier.hardware, "' and the current file from '",
                current.hardware, "'; measure both on the same hardware");
  std::map<Timings::Key, Timing> before(earlier.kernels.begin(), earlier.kernels.end());
  WeightedGeomean now, then;
  for (const auto &[key, timing] : current.kernels) {
    auto found = before.find(key);
    if (found == before.end()) {
      verdict.added.push_back(key);
      continue;
    }
    double ratio = timing.nanoseconds() / found->second.nanoseconds();
    verdict.changes[key] = {ratio, ratio > 1 + thresholds.failPercent / 100 + kSlack};
    if (timing.applied || found->second.applied) {
      now.add(timing);
      then.add(found->second);
    }
  }
  for (const auto &[key, timing] : earlier.kernels)
    if (!verdict.changes.contains(key))
      verdict.missing.push_back(key);
  if (now.isEmpty())
    return fail("the files share no ", verdict.changes.empty() ? "" : "applied ",
                "kernel, so there is nothing to compare; check their suites and names");
  verdict.sharedGeomean = now.value();
  verdict.earlierGeomean = then.value();
  verdict.warns = now.value() / then.value() < 1 - thresholds.warnPercent / 100 - kSlack;
  return {};
}

/// Makes other processes that ask for it wait. A file that is replaced cannot hold its own lock.
std::shared_ptr<void> lockFolderOf(const Path &path) {
  int folder = open((path.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC);
  flock(folder, LOCK_EX);
  return {nullptr, [folder](void *) { close(folder); }};
}

} // namespace

Result<Timings> readTimings(const Path &path) { return RX_TRY(load(path)).second; }

Result<> recordTiming(const Path &path, const std::string &hardware, const Timings::Key &key,
                      std::optional<double> baselineNs, double optimizedNs) {
  std::shared_ptr<void> lock = lockFolderOf(path);
  Json json = {{"version", kFormatVersion}, {"kernels", Json::array()}};
  Timings timings;
  if (std::error_code ignored; std::filesystem::exists(path, ignored))
    std::tie(json, timings) = RX_TRY(load(path));
  if (!timings.hardware.empty() && timings.hardware != hardware)
    return fail("'", path.string(), "' is from '", timings.hardware, "', not '", hardware,
                "'; choose another file");
  json["hardware"] = hardware;
  auto found = std::ranges::find(timings.kernels, key, &std::pair<Timings::Key, Timing>::first);
  double kept = found == timings.kernels.end() ? optimizedNs : found->second.baselineNs;
  json["kernels"][found - timings.kernels.begin()] = {
      {"suite", key.first},
      {"name", key.second},
      {"baseline_ns", std::round(baselineNs.value_or(kept))},
      {"optimized_ns", std::round(optimizedNs)},
      {"applied", true}};
  RX_TRY(timingsOf(json));
  StagedFiles files;
  RX_TRY(files.add(path, json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'));
  return files.commit();
}

bool Verdict::passes() const {
  return reachesTarget &&
         std::ranges::none_of(changes, [](const auto &change) { return change.second.fails; });
}

Result<Verdict> judge(const Timings &current, const Timings *earlier,
                      const Thresholds &thresholds) {
  Verdict verdict;
  if (earlier)
    RX_TRY(compare(current, *earlier, thresholds, verdict));
  WeightedGeomean geomean;
  for (const auto &[key, timing] : current.kernels)
    if (timing.applied) {
      geomean.add(timing);
      ++verdict.appliedCount;
    }
  if (geomean.isEmpty())
    return fail("no kernel is applied, so there is no speed-up to judge");
  verdict.geomean = geomean.value();
  verdict.reachesTarget = verdict.geomean >= thresholds.leastSpeedup - kSlack;
  return verdict;
}

} // namespace rx::profile

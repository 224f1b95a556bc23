#include "Report.h"

#include <algorithm>
#include <iomanip>

namespace rx {

std::string withUnit(double value, std::string_view unit) {
  constexpr std::array kPrefixes = {"", "k", "M", "G", "T", "P", "E"};
  size_t prefix = 0;
  for (; value >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix)
    value /= 1000;
  return toText(std::setprecision(3), value, ' ', kPrefixes[prefix], unit);
}

std::string counted(size_t count, std::string_view noun) {
  return toText(count, ' ', noun, count == 1 ? "" : "s");
}

std::string printable(std::string_view text) {
  std::string clean(text);
  std::ranges::replace_if(clean, [](unsigned char c) { return std::iscntrl(c); }, '?');
  return clean;
}

void printTable(std::ostream &out, const std::vector<std::vector<std::string>> &rows) {
  std::vector<size_t> widths;
  for (const auto &row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto &row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      out << "  " << printable(row[i])
          << std::string(i + 1 < row.size() ? widths[i] - row[i].size() : 0, ' ');
    out << '\n';
  }
}

std::string decimal(double value) { return toText(std::fixed, std::setprecision(1), value); }

void printChoices(std::ostream &out, std::span<const TunedChoice> choices) {
  std::vector<std::vector<std::string>> rows = {{"name", "untuned us", "us", "device", "config"}};
  auto setting = [](const auto &entry) { return toText(entry.first, '=', entry.second); };
  for (const TunedChoice &choice : choices)
    rows.push_back({choice.name, decimal(choice.untunedMicroseconds), decimal(choice.microseconds),
                    choice.device,
                    choice.config.empty() ? "untuned" : listOf(choice.config, setting)});
  printTable(out, rows);
}

std::string describe(const std::map<std::string, int64_t> &sizes) {
  return listOf(sizes,
                [](const auto &size) { return toText(printable(size.first), '=', size.second); });
}

std::string describe(const Package &package, const Bucket &bucket) {
  std::vector<Dimension> dimensions = bucket.narrow(package.dimensions);
  return listOf(package.inputDimensions(), [&](int64_t index) {
    const auto &[name, min, max] = dimensions[index];
    return toText(printable(name), '=', min, min == max ? "" : toText("..", max));
  });
}

int64_t arenaBytesOf(const Package &package, const Bucket &bucket) {
  return bucket.main.arenaBytes.rangeOver(bucket.narrow(package.dimensions))->max;
}

std::string summarize(const Package &package, const Program &program) {
  const Plan &plan = program.plan;
  size_t launches = 0;
  int64_t arenaBytes = 0;
  for (const Bucket &bucket : plan.buckets) {
    launches = std::max(launches, launchesOf(bucket.main).size());
    arenaBytes = std::max(arenaBytes, arenaBytesOf(package, bucket));
  }
  std::string upTo = plan.buckets.size() > 1 ? "up to " : "";
  return toText(
      program.target, ": ", upTo.empty() ? "" : counted(plan.buckets.size(), "bucket") + ", ", upTo,
      counted(launches, "kernel"), " per call and ", launchesOf(plan.prepare).size(), " at load, ",
      counted(std::ranges::count(program.rewrites, true, &RewriteRecord::fired), "rewrite"),
      program.tuning.empty() ? "" : ", " + counted(program.tuning.size(), "tuning record"),
      ", an arena of ", upTo, withUnit(arenaBytes, "B"));
}

/// Of the launches that every run of `bucket` makes.
static double certainFlopsOf(const Bucket &bucket) {
  double flops = 0;
  for (const Step &step : bucket.main.steps)
    if (const auto *launch = std::get_if<LaunchStep>(&step.action))
      flops += static_cast<double>(launch->facts.flops);
  return flops;
}

std::string warnOfLongEmulation(const Plan &plan) {
  constexpr double kManyFlops = 3e10;
  double flops = certainFlopsOf(std::ranges::min(plan.buckets, {}, certainFlopsOf));
  if (flops < kManyFlops)
    return "";
  return toText("This will be slow: a run has ", withUnit(flops, "FLOP"),
                ", and a core emulates about 1 GFLOP a second. Use smaller sizes, or check the ",
                "model with `verify --sample-blocks` and `verify --ir-only`.\n");
}

} // namespace rx

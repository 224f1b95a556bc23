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

void printTable(std::ostream &out, const std::vector<std::vector<std::string>> &rows) {
  std::vector<size_t> widths;
  for (const auto &row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto &row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      out << "  " << row[i] << std::string(i + 1 < row.size() ? widths[i] - row[i].size() : 0, ' ');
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

std::string summarize(const Program &program, std::span<const Dimension> dimensions) {
  const Plan &plan = program.plan;
  return toText(
      program.target, ": ", counted(launchesOf(plan.buckets.back().main).size(), "kernel"),
      " per call and ", launchesOf(plan.prepare).size(), " at load, ",
      counted(std::ranges::count(program.rewrites, true, &RewriteRecord::fired), "rewrite"),
      program.tuning.empty() ? "" : ", " + counted(program.tuning.size(), "tuning record"),
      ", an arena of ",
      withUnit(plan.buckets.back().main.arenaBytes.rangeOver(dimensions)->max, "B"));
}

} // namespace rx

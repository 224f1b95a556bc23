#include "../Report.h"
#include "Reports.h"
#include "rx/Driver/ProfileCommands.h"

namespace rx {
using namespace profile;

namespace {

std::string nameOf(const Timings::Key &key) { return printable(key.first + '/' + key.second); }
std::string times(double speedup) { return fixed(speedup, 3) + 'x'; }
std::string changeOf(double ratio) {
  return toText(ratio < 1 ? "" : "+", decimal(100 * (ratio - 1)), '%');
}

/// A line for each thing that was checked or noticed, and the outcome last.
std::vector<std::string> findingsOf(const Verdict &verdict, const Thresholds &thresholds) {
  std::vector lines = {toText(verdict.reachesTarget ? "PASS" : "FAIL", ": the weighted geomean is ",
                              times(verdict.geomean), " over ",
                              counted(verdict.appliedCount, "applied kernel"), "; it must reach ",
                              times(thresholds.leastSpeedup))};
  if (!verdict.changes.empty())
    lines.push_back(toText(verdict.warns ? "WARN" : "PASS", ": on ",
                           counted(verdict.changes.size(), "shared kernel"), " it went from ",
                           times(verdict.earlierGeomean), " to ", times(verdict.sharedGeomean),
                           " (", changeOf(verdict.sharedGeomean / verdict.earlierGeomean),
                           "); it may fall ", thresholds.warnPercent, '%'));
  for (const auto &[key, change] : verdict.changes)
    if (change.fails)
      lines.push_back(toText("FAIL: ", nameOf(key), " is ", decimal(100 * (change.ratio - 1)),
                             "% slower than in the baseline; it may be ", thresholds.failPercent,
                             '%'));
  for (const Timings::Key &key : verdict.added)
    lines.push_back("Added: " + nameOf(key));
  for (const Timings::Key &key : verdict.missing)
    lines.push_back("Missing: " + nameOf(key));
  if (!verdict.missing.empty())
    lines.push_back(toText("WARN: ", counted(verdict.missing.size(), "kernel"),
                           " of the baseline went unchecked"));
  return lines;
}

Table tableOf(const Timings &timings, const Verdict &verdict) {
  Table table = {{"suite", "name", "baseline us", "optimized us", "speed-up"}};
  if (!verdict.changes.empty())
    table[0].emplace_back("change in time");
  for (const auto &[key, timing] : timings.kernels) {
    table.push_back({key.first, key.second, fixed(timing.baselineNs / 1e3, 2),
                     timing.applied ? fixed(timing.optimizedNs / 1e3, 2) : "-",
                     timing.applied ? times(timing.speedup()) : "not applied"});
    if (auto change = verdict.changes.find(key); !verdict.changes.empty())
      table.back().push_back(change == verdict.changes.end() ? "added"
                                                             : changeOf(change->second.ratio));
  }
  return table;
}

std::string escapeMarkdown(std::string_view text) {
  std::string escaped;
  for (char c : printable(text)) {
    if (std::string_view("\\`*_[]<>|&~$").find(c) != std::string_view::npos)
      escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string pageOf(const Timings &timings, const Verdict &verdict, const Table &table,
                   std::span<const std::string> findings) {
  std::ostringstream page;
  page << "# Performance gate: " << (verdict.passes() ? "passed" : "failed") << "\n\n";
  if (!timings.hardware.empty())
    page << "Hardware: " << escapeMarkdown(timings.hardware) << "\n\n";
  for (const std::string &finding : findings)
    page << "- " << escapeMarkdown(finding) << '\n';
  page << '\n';
  for (const std::vector<std::string> &row : table) {
    for (const std::string &cell : row)
      page << "| " << escapeMarkdown(cell) << ' ';
    page << "|\n";
    if (&row != &table.front())
      continue;
    for (size_t column = 0; column < row.size(); ++column)
      page << (column < 2 ? "| --- " : "| ---: ");
    page << "|\n";
  }
  return std::move(page).str();
}

} // namespace

Result<bool> GateCommand::run(std::ostream &out) const {
  for (const Path &input : {baseline, current})
    if (std::error_code ignored; std::filesystem::equivalent(input, page, ignored))
      return fail("'", page.string(), "' holds timings; choose another path for -o");
  Timings earlier = RX_TRY(readTimings(baseline));
  Timings judged = current.empty() ? earlier : RX_TRY(readTimings(current));
  Verdict verdict = RX_TRY(judge(judged, current.empty() ? nullptr : &earlier, thresholds));

  Table table = tableOf(judged, verdict);
  std::vector<std::string> findings = findingsOf(verdict, thresholds);
  if (judged.hardware.empty() != earlier.hardware.empty())
    findings.emplace_back("WARN: only one file names its hardware, so that was not compared");
  if (!page.empty()) {
    StagedFiles files;
    RX_TRY(files.add(page, pageOf(judged, verdict, table, findings)));
    RX_TRY(files.commit());
  }
  printTable(out, table);
  for (const std::string &finding : findings)
    out << finding << '\n';
  out << "The gate " << (verdict.passes() ? "passed" : "failed") << ".\n";
  return verdict.passes();
}

} // namespace rx

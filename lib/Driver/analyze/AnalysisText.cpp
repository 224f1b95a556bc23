#include "../Report.h"
#include "Reports.h"

#include <algorithm>
#include <iomanip>

namespace rx {
using namespace profile;

namespace {

std::string percent(double share) { return decimal(100 * share) + '%'; }

std::string runNameOf(const Run &run, const Analysis &analysis) {
  if (run.idiom)
    return std::string(run.idiom->name);
  return listOf(run.sites, [&](size_t site) { return analysis.profile.sites[site].name; });
}

/// What tells a row from others of its name.
std::string detailOf(const Site &site) {
  return site.nodes.empty() ? tensorsOf(site) : listOf(site.nodes, std::identity());
}

class SectionWriter {
public:
  SectionWriter(const Analysis &analysis, size_t top, size_t mostName)
      : analysis(analysis), top(top), mostName(mostName) {}

  Section ranked() const {
    Section section{"By the time that could be won",
                    {{"#", "operator", "calls", "us", "share", "TFLOP/s", "TB/s", "FLOP/B", "bound",
                      "roofline", "win us", "strategy", "inputs"}}};
    size_t count = addRows(section, true, [](const Bottleneck &each) {
      return std::vector{fixed(each.flopsPerSecond() / 1e12, 2),
                         fixed(each.bytesPerSecond() / 1e12, 3),
                         decimal(each.intensity()),
                         std::string(nameOf(each.roofline->bound)),
                         percent(each.roofline->share),
                         decimal(each.roofline->winMicroseconds)};
    });
    return titled(section, count);
  }

  Section unranked() const {
    Section section{
        "By time, as the roofline is unknown",
        {{"#", "name", "calls", "us", "share", "TFLOP/s", "TB/s", "strategy", "inputs"}}};
    size_t count = addRows(section, false, [](const Bottleneck &each) {
      return each.site.work ? std::vector{fixed(each.flopsPerSecond() / 1e12, 2),
                                          fixed(each.bytesPerSecond() / 1e12, 3)}
                            : std::vector<std::string>(2, "unknown");
    });
    return titled(section, count);
  }

  Section fusable() const {
    Section section{"Runs that one kernel could replace",
                    {{"run", "operators", "times", "us", "win us", "AITER", "first inputs"}}};
    size_t count = 0;
    for (const Run &run : analysis.runs)
      if (run.sites.size() > 1 && ++count <= top)
        section.table.push_back(
            {shortened(runNameOf(run, analysis), mostName), toText(run.sites.size()),
             toText(run.time.count), decimal(run.time.microseconds),
             run.winMicroseconds ? decimal(*run.winMicroseconds) : "unknown",
             std::string(run.suitsAiter ? run.idiom->aiter : "-"),
             shortened(tensorsOf(analysis.profile.sites[run.sites[0]]), 2 * mostName)});
    return titled(section, count);
  }

private:
  template <class Figures>
  size_t addRows(Section &section, bool hasRoofline, Figures figuresOf) const {
    size_t count = 0, rank = 0;
    for (const Bottleneck &each : analysis.bottlenecks) {
      ++rank;
      if (each.roofline.has_value() != hasRoofline || ++count > top)
        continue;
      const Time &calls = each.site.calls;
      auto &row = section.table.emplace_back(std::vector{
          toText(rank), shortened(each.site.name, mostName), toText(calls.count),
          decimal(calls.microseconds), percent(calls.microseconds / analysis.microseconds())});
      std::ranges::move(figuresOf(each), std::back_inserter(row));
      row.emplace_back(nameOf(each.strategy));
      row.push_back(shortened(detailOf(each.site), 2 * mostName));
    }
    return count;
  }

  Section titled(Section section, size_t count) const {
    if (count > top)
      section.title += toText(" (", top, " of ", count, ')');
    return section;
  }

  const Analysis &analysis;
  size_t top, mostName;
};

} // namespace

std::string fixed(double value, int places) {
  return toText(std::fixed, std::setprecision(places), value);
}

std::string shortened(std::string_view name, size_t most) {
  constexpr size_t kMostRead = 4096;
  std::string text = printable(name.substr(0, kMostRead));
  for (std::string_view noise : {"void ", "at::native::", "(anonymous namespace)::", "c10::"})
    for (size_t at; (at = text.find(noise)) != std::string::npos;)
      text.erase(at, noise.size());
  if (text.size() <= most)
    return text;
  // Not inside a character of UTF-8.
  while (most > 0 && (text[most] & 0xc0) == 0x80)
    --most;
  return text.substr(0, most) + "...";
}

std::vector<std::string> headlinesOf(const Analysis &analysis) {
  const Profile &profile = analysis.profile;
  std::string gpu = analysis.gpu                  ? std::string(analysis.gpu->name)
                    : profile.devices.size() == 1 ? printable(*profile.devices.begin())
                                                  : "an unknown GPU";
  std::vector lines = {toText(
      counted(profile.kernels.count, "kernel"), ", ", decimal(profile.kernels.microseconds),
      " us, ", profile.source == Source::Modelled ? "MODELLED, not measured, for " : "measured on ",
      gpu, '.')};
  if (profile.transfers.count > 0)
    lines.push_back(toText("Besides those, ", counted(profile.transfers.count, "transfer"), ", ",
                           decimal(profile.transfers.microseconds), " us."));
  auto shareOf = [&](double time) { return percent(time / analysis.microseconds()); };
  if (analysis.winMicroseconds > 0)
    lines.push_back(toText("At the roofline and with fusion, ", decimal(analysis.winMicroseconds),
                           " us could be won: ", shareOf(analysis.winMicroseconds),
                           " of GPU time."));
  if (analysis.unknownMicroseconds > 0)
    lines.push_back(toText("The roofline is unknown for ", shareOf(analysis.unknownMicroseconds),
                           " of GPU time."));
  return lines;
}

std::vector<Section> sectionsOf(const Analysis &analysis, size_t top, size_t mostName) {
  SectionWriter writer(analysis, top, mostName);
  std::vector sections = {writer.ranked(), writer.fusable(), writer.unranked()};
  if (!analysis.bottlenecks.front().roofline)
    std::ranges::rotate(sections, sections.end() - 1);
  std::erase_if(sections, [](const Section &section) { return section.table.size() == 1; });
  return sections;
}

void printAnalysis(std::ostream &out, const Analysis &analysis, size_t top) {
  constexpr size_t kMostName = 36;
  for (const std::string &line : headlinesOf(analysis))
    out << line << '\n';
  for (const Section &section : sectionsOf(analysis, top, kMostName)) {
    out << '\n' << section.title << '\n';
    printTable(out, section.table);
  }
  out << '\n';
  for (const std::string &note : analysis.profile.notes)
    out << "Note: " << printable(note) << '\n';
}

} // namespace rx

// All text enters the page through the template's {{tags}}, which escape it.
#include "../Report.h"
#include "Reports.h"

#include <kainjow/mustache.hpp>

#include <cmath>
#include <complex>

namespace rx {
using namespace profile;

namespace {
namespace mustache = kainjow::mustache;
using mustache::list;
using mustache::object;

constexpr const char *kTemplate = R"html(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Bottlenecks of {{input}}</title>
<style>
:root { color-scheme: light dark; --faint: #8884; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 90rem; margin: 2rem auto; padding: 0 1rem; }
h1, p, li { overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; } h2 { font-size: 1.15rem; margin-top: 2rem; } p { margin: .3rem 0; }
.note { border-left: 3px solid #d98e04; padding-left: .7rem; margin-top: .7rem; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .25rem .5rem; white-space: nowrap;
         border-bottom: 1px solid var(--faint); }
td.long { white-space: normal; overflow-wrap: anywhere; min-width: 16rem; }
svg { width: 100%; max-width: 58rem; font-size: 12px; fill: currentColor; }
.grid { stroke: var(--faint); } .roof { fill: none; stroke: currentColor; stroke-width: 1.5; }
circle { fill-opacity: .6; } circle:hover { fill-opacity: 1; }
.compute { fill: #0072b2; } .memory { fill: #d55e00; } .launch { fill: #009e73; }
</style>
</head>
<body>
<h1>Bottlenecks of {{input}}</h1>
{{#headlines}}<p>{{.}}</p>{{/headlines}}
{{#notes}}<p class="note">{{.}}</p>{{/notes}}
{{#plot}}
<h2>Roofline of the {{gpu}}</h2>
<p>A circle's area is its share of GPU time, and its number is its row below. Operators that only
move data are left out.</p>
<svg viewBox="0 0 900 470" role="img" aria-label="TFLOP/s against FLOPs per byte">
{{#across}}<line class="grid" x1="{{x}}" x2="{{x}}" y1="20" y2="420"/>
<text x="{{x}}" y="438" text-anchor="middle">{{label}}</text>{{/across}}
{{#up}}<line class="grid" x1="70" x2="870" y1="{{y}}" y2="{{y}}"/>
<text x="62" y="{{y}}" dy="4" text-anchor="end">{{label}}</text>{{/up}}
<text x="470" y="462" text-anchor="middle">FLOPs per byte</text>
<text transform="translate(14 220) rotate(-90)" text-anchor="middle">TFLOP/s</text>
{{#roofs}}<polyline class="roof" points="{{points}}"/>
<text x="866" y="{{y}}" dy="-5" text-anchor="end">{{label}}</text>{{/roofs}}
<text x="84" y="40">Memory: {{bandwidth}} TB/s</text>
<text x="84" y="58">Bound by <tspan class="compute">● compute</tspan>
<tspan class="memory">● memory</tspan> <tspan class="launch">● launch</tspan></text>
{{#points}}<circle class="{{bound}}" cx="{{x}}" cy="{{y}}" r="{{radius}}"><title>{{tip}}</title></circle>
{{/points}}
{{#points}}<text x="{{x}}" y="{{y}}" dy="4" text-anchor="middle" pointer-events="none">{{label}}</text>
{{/points}}
</svg>
{{/plot}}
{{#advice}}<h2>Where to start</h2>
<ol>{{#items}}<li value="{{rank}}">{{what}}: <b>{{strategy}}</b> ({{why}})</li>{{/items}}</ol>{{/advice}}
{{#sections}}
<h2>{{title}}</h2>
<div class="scroll"><table>
<tr>{{#headings}}<th>{{.}}</th>{{/headings}}</tr>
{{#rows}}<tr>{{#cells}}<td{{#isLong}} class="long"{{/isLong}}>{{text}}</td>{{/cells}}</tr>
{{/rows}}
</table></div>
{{/sections}}
</body>
</html>
)html";

constexpr size_t kMostRows = 300, kMostName = 160;

/// Whole decades, from the pixel `from` to the pixel `to`.
class LogAxis {
public:
  LogAxis(double from, double to) : from(from), to(to) {}

  void include(double value) {
    low = std::min(low, std::floor(std::log10(value) - kMargin));
    high = std::max(high, std::ceil(std::log10(value) + kMargin));
  }
  double least() const { return std::pow(10, low); }
  double most() const { return std::pow(10, high); }
  double pixelOf(double value) const {
    return from + (to - from) * (std::log10(value) - low) / (high - low);
  }
  std::string at(double value) const { return decimal(pixelOf(value)); }
  list ticks(const char *coordinate) const {
    list marks;
    for (int power = static_cast<int>(low); power <= high; ++power)
      marks.emplace_back(
          object{{coordinate, at(std::pow(10, power))}, {"label", toText(std::pow(10, power))}});
    return marks;
  }

private:
  static constexpr double kMargin = 0.1;
  double from, to, low = 0, high = 1;
};

/// False if no operator has a place on it.
mustache::data plotOf(const Analysis &analysis) {
  constexpr double kLabelRoom = 14;
  std::vector<const Bottleneck *> shown;
  for (const Bottleneck &each : analysis.bottlenecks)
    if (each.roofline && each.site.work->flops > 0 && shown.size() < kMostRows)
      shown.push_back(&each);
  if (shown.empty())
    return false;

  double bandwidth = analysis.gpu->achievable.bytes / 1e12;
  LogAxis across(70, 870), up(420, 20);
  std::map<double, std::set<std::string_view>> unitsOfRate;
  for (const Bottleneck *each : shown) {
    double rate = rateOf(*analysis.gpu, each->site.work->unit) / 1e12;
    unitsOfRate[rate].insert(nameOf(each->site.work->unit));
    across.include(each->intensity());
    across.include(rate / bandwidth);
    up.include(each->flopsPerSecond() / 1e12);
    up.include(rate);
  }
  list roofs, points;
  double start = std::max(across.least(), up.least() / bandwidth);
  for (const auto &[rate, units] : unitsOfRate)
    roofs.emplace_back(object{
        {"points",
         toText(across.at(start), ',', up.at(start * bandwidth), ' ', across.at(rate / bandwidth),
                ',', up.at(rate), ' ', across.at(across.most()), ',', up.at(rate))},
        {"y", up.at(rate)},
        {"label", toText(listOf(units, std::identity()), ": ", fixed(rate, 0), " TFLOP/s")}});
  std::vector<std::complex<double>> labelled;
  for (const Bottleneck *each : shown) {
    std::complex place(across.pixelOf(each->intensity()),
                       up.pixelOf(each->flopsPerSecond() / 1e12));
    auto isNear = [&](std::complex<double> other) { return std::abs(place - other) < kLabelRoom; };
    bool hasLabel = each->strategy != Strategy::Leave && std::ranges::none_of(labelled, isNear);
    if (hasLabel)
      labelled.push_back(place);
    double share = each->site.calls.microseconds / analysis.microseconds();
    std::string rank = toText(each - analysis.bottlenecks.data() + 1);
    points.emplace_back(object{{"x", decimal(place.real())},
                               {"y", decimal(place.imag())},
                               {"radius", decimal(std::max(40 * std::sqrt(share), 3.0))},
                               {"bound", std::string(nameOf(each->roofline->bound))},
                               {"label", hasLabel ? rank : ""},
                               {"tip", toText(rank, ". ", shortened(each->site.name, kMostName),
                                              ' ', shortened(tensorsOf(each->site), kMostName))}});
  }
  return object{{"gpu", std::string(analysis.gpu->name)},
                {"bandwidth", toText(bandwidth)},
                {"across", across.ticks("x")},
                {"up", up.ticks("y")},
                {"roofs", roofs},
                {"points", points}};
}

mustache::data adviceOf(const Analysis &analysis) {
  constexpr size_t kMostItems = 8;
  list items;
  for (size_t rank = 1; const Bottleneck &each : analysis.bottlenecks) {
    if (each.strategy != Strategy::Leave && items.size() < kMostItems)
      items.emplace_back(object{{"rank", toText(rank)},
                                {"what", shortened(each.site.name, 60)},
                                {"strategy", std::string(nameOf(each.strategy))},
                                {"why", each.advice}});
    ++rank;
  }
  return items.empty() ? mustache::data(false) : object{{"items", items}};
}

list listFrom(const std::vector<std::string> &texts) { return {texts.begin(), texts.end()}; }

object dataOf(const Section &section) {
  constexpr size_t kLongCell = 36;
  list rows;
  for (const std::vector<std::string> &row : std::span(section.table).subspan(1)) {
    list cells;
    for (const std::string &text : row)
      cells.emplace_back(object{{"text", text}, {"isLong", text.size() > kLongCell}});
    rows.emplace_back(object{{"cells", cells}});
  }
  return {{"title", section.title}, {"headings", listFrom(section.table[0])}, {"rows", rows}};
}

} // namespace

std::string analysisPage(const Analysis &analysis, const Path &input) {
  list sections;
  for (const Section &section : sectionsOf(analysis, kMostRows, kMostName))
    sections.emplace_back(dataOf(section));
  return mustache::mustache(kTemplate).render(object{{"input", input.filename().string()},
                                                     {"headlines", listFrom(headlinesOf(analysis))},
                                                     {"notes", listFrom(analysis.profile.notes)},
                                                     {"plot", plotOf(analysis)},
                                                     {"advice", adviceOf(analysis)},
                                                     {"sections", sections}});
}

} // namespace rx

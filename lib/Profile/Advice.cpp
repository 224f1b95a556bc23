#include "Advice.h"

#include "Work.h"
#include "rx/Support/Target.h"

#include <algorithm>
#include <cmath>

namespace rx::profile {
namespace {

using enum Strategy;

struct Advice {
  Strategy strategy;
  std::string text;
};

bool isProduct(Category category) {
  return category == Category::Gemm || category == Category::Convolution ||
         category == Category::Attention;
}

/// Rows that are no multiple of 16 bytes keep a GEMM from its widest loads.
bool hasRaggedRows(const Site &site) {
  return std::ranges::any_of(site.operands, [](const Operand &operand) {
    return operand.isTensor() && operand.shape.size() > 1 && operand.shape.back() > 16 &&
           operand.shape.back() % 16 * operand.elementBytes % 16 != 0;
  });
}

bool isCast(const Site &site) {
  return shortNameOf(site) == "copy_" && site.operands.size() > 1 &&
         site.operands[0].type != site.operands[1].type;
}

Advice adviceWithoutRoofline(const Site &site) {
  if (isProduct(site.category))
    return {Tune, "a matrix product, going by its name"};
  if (site.category == Category::Elementwise || site.category == Category::Layout)
    return {Fuse, "one pass over memory, going by its name"};
  return {Leave, "too little is known of it"};
}

Advice adviceFor(const Bottleneck &bottleneck, const Run *run, const Analysis &analysis) {
  constexpr double kLeastOfOwnTime = 0.2, kLeastOfAllTime = 0.002;
  const Site &site = bottleneck.site;
  const std::optional<Roofline> &roofline = bottleneck.roofline;
  bool isInFusion = run && run->sites.size() > 1;
  if (roofline && !isInFusion) {
    if (roofline->winMicroseconds < kLeastOfOwnTime * site.calls.microseconds)
      return {Leave, roofline->bound == Bound::Launch ? "as short as a kernel can be"
                                                      : "near the roofline"};
    if (roofline->winMicroseconds < kLeastOfAllTime * analysis.microseconds())
      return {Leave, "too little to win"};
  }
  if (run && run->suitsAiter)
    return {UseAiter, toText(run->idiom->name, ": ", run->idiom->aiter)};
  if (isInFusion)
    return {Fuse, run->idiom ? toText("part of ", run->idiom->name)
                             : toText("one of ", run->sites.size(), " passes over the same rows")};
  if (!roofline)
    return adviceWithoutRoofline(site);
  if (!site.isOperator)
    return {Tune, "search its schedules with rocm-graph tune"};
  if (site.category == Category::Gemm && hasRaggedRows(site))
    return {Rewrite, "pad its rows to a multiple of 16 bytes"};
  if (site.category == Category::Layout && !isCast(site))
    return {Rewrite, "it only moves data: have the producer write this layout"};
  if (roofline->bound == Bound::Launch)
    return {Fuse, "too small to fill the GPU: merge or batch its calls"};
  if (isProduct(site.category))
    return {Tune, "have the library search its kernels for this shape"};
  return {Generate, "a kernel made for this shape could near the roofline"};
}

std::string percentOf(double part, double whole) {
  return toText(std::lround(100 * part / whole), '%');
}

std::optional<std::string> noteOnGpu(const Analysis &analysis) {
  const Profile &profile = analysis.profile;
  if (analysis.gpu) {
    int processors = findTarget(analysis.gpu->target)->processors;
    if (profile.processors == 0 || profile.processors >= processors)
      return std::nullopt;
    return toText("The trace's GPU has ", profile.processors,
                  " processors, but the roofline is "
                  "that of a whole ",
                  analysis.gpu->name, ", which has ", processors, '.');
  }
  if (std::ranges::none_of(profile.sites, [](const Site &site) { return site.work.has_value(); }))
    return std::nullopt;
  std::string cause = profile.devices.empty() ? "The trace does not name its GPU"
                      : profile.devices.size() > 1
                          ? "The machine has several kinds of GPU"
                          : toText("The rates of ", *profile.devices.begin(), " are not known");
  return toText(cause, ", so there is no roofline. Give --gpu one of ", listOf(kGpus, &Gpu::name),
                '.');
}

std::optional<std::string> noteOnShapes(const Analysis &analysis) {
  const Profile &profile = analysis.profile;
  if (profile.source == Source::Timed || profile.source == Source::Modelled)
    return std::nullopt;
  if (std::ranges::all_of(profile.sites, [](const Site &site) { return site.operands.empty(); }))
    return toText(profile.source == Source::Rocprof ? "rocprofv3 records" : "The trace has",
                  " no shapes, so kernels are ranked by time. To count their work, record eager "
                  "execution with torch.profiler.profile(activities=[CPU, CUDA], "
                  "record_shapes=True), or vLLM with torch_profiler_record_shapes.");
  double orphaned = 0;
  for (const Site &site : profile.sites)
    if (!site.isOperator && site.category != Category::Transfer)
      orphaned += site.calls.microseconds;
  if (orphaned < 0.05 * analysis.microseconds())
    return std::nullopt;
  return toText(percentOf(orphaned, analysis.microseconds()),
                " of the time is in kernels with no operator or shapes: a graph replayed them, "
                "they are a plugin's, or they were queued before recording began. Record eager "
                "execution (in vLLM, "
                "--enforce-eager), and synchronize first.");
}

} // namespace

void advise(Bottleneck &bottleneck, const Run *run, const Analysis &analysis) {
  Advice advice = adviceFor(bottleneck, run, analysis);
  bottleneck.strategy = advice.strategy;
  bottleneck.advice = std::move(advice.text);
}

std::vector<std::string> notesOn(const Analysis &analysis) {
  std::vector<std::string> notes;
  for (const std::optional<std::string> &note : {noteOnGpu(analysis), noteOnShapes(analysis)})
    if (note)
      notes.push_back(*note);
  if (double idle = analysis.profile.idleMicroseconds.value_or(0); idle > analysis.microseconds())
    notes.push_back(toText("The GPU is idle for ", percentOf(idle, idle + analysis.microseconds()),
                           " of the trace, the profiler's overhead included. Fewer launches, or "
                           "replaying a graph, may win more than faster kernels."));
  return notes;
}

} // namespace rx::profile

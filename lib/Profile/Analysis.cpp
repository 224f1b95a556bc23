#include "rx/Profile/Analysis.h"

#include "Advice.h"
#include "Runs.h"
#include "Words.h"

#include <array>

namespace rx::profile {
namespace {

/// The shortest kernels in traces of an MI300X take this long.
constexpr double kLaunchMicroseconds = 2;

/// What one call needs, by each bound.
struct Needs {
  Needs(const Work &work, const Gpu &gpu)
      : compute(1e6 * work.flops / rateOf(gpu, work.unit)),
        memory(1e6 * work.bytes / gpu.achievable.bytes) {}

  double roof() const { return std::max(compute, memory); }
  double least() const { return std::max(roof(), kLaunchMicroseconds); }
  Bound bound() const {
    return roof() < kLaunchMicroseconds ? Bound::Launch
           : compute > memory           ? Bound::Compute
                                        : Bound::Memory;
  }

  double compute, memory;
};

const Gpu *gpuOf(const Profile &profile) {
  std::set<const Gpu *> found;
  for (const std::string &device : profile.devices) {
    auto isIt = [&](const Gpu &gpu) { return device.find(gpu.marker) != std::string::npos; };
    const Gpu *gpu = std::ranges::find_if(kGpus, isIt);
    found.insert(gpu == std::end(kGpus) ? nullptr : gpu);
  }
  return found.size() == 1 ? *found.begin() : nullptr;
}

/// Gathers the sites that differ only in strides and scalars. Returns where each went.
std::vector<size_t> groupSites(Analysis &analysis) {
  using Key = std::tuple<std::string, bool, std::string, double, double, Unit>;
  std::map<Key, size_t> indices;
  std::vector<size_t> places;
  for (const Site &site : analysis.profile.sites) {
    Work work = site.work.value_or(Work());
    auto [known, isNew] = indices.emplace(
        Key(site.name, site.isOperator, tensorsOf(site), work.flops, work.bytes, work.unit),
        indices.size());
    places.push_back(known->second);
    if (isNew) {
      analysis.bottlenecks.emplace_back().site = site;
      continue;
    }
    Site &group = analysis.bottlenecks[known->second].site;
    group.calls += site.calls;
    group.nodes.insert(group.nodes.end(), site.nodes.begin(), site.nodes.end());
    for (const auto &[name, time] : site.kernels)
      group.kernels[name] += time;
  }
  return places;
}

/// A run is taken to need, as one kernel, what its costliest member needs alone. Its members share
/// the gain by their times.
void placeOnRoofline(Analysis &analysis, std::span<const size_t> places) {
  const Gpu &gpu = *analysis.gpu;
  std::vector<Time> alone;
  for (Bottleneck &bottleneck : analysis.bottlenecks) {
    const Site &site = bottleneck.site;
    alone.push_back(site.calls);
    if (site.work) {
      Needs needs(*site.work, gpu);
      double share = needs.roof() * static_cast<double>(site.calls.count) / site.calls.microseconds;
      bottleneck.roofline = {needs.bound(), share, 0};
    }
  }
  auto gain = [](const Time &time, double least) {
    return std::max(time.microseconds - static_cast<double>(time.count) * least, 0.0);
  };
  for (Run &run : analysis.runs) {
    double least = 0;
    for (size_t site : run.sites)
      least = std::max(least, Needs(*analysis.profile.sites[site].work, gpu).least());
    double win = run.winMicroseconds.emplace(gain(run.time, least));
    for (size_t member = 0; member < run.sites.size(); ++member) {
      size_t place = places[run.sites[member]];
      double time = run.siteMicroseconds[member];
      alone[place] += {-run.time.count, -time};
      if (win > 0)
        analysis.bottlenecks[place].roofline->winMicroseconds += win * time / run.time.microseconds;
    }
  }
  for (size_t place = 0; Bottleneck &bottleneck : analysis.bottlenecks) {
    if (bottleneck.roofline && alone[place].count > 0)
      bottleneck.roofline->winMicroseconds +=
          gain(alone[place], Needs(*bottleneck.site.work, gpu).least());
    ++place;
  }
}

void chooseStrategies(Analysis &analysis, std::span<const size_t> places) {
  std::vector<std::map<const Run *, double>> timeInRuns(analysis.bottlenecks.size());
  for (const Run &run : analysis.runs)
    for (size_t member = 0; member < run.sites.size(); ++member)
      timeInRuns[places[run.sites[member]]][&run] += run.siteMicroseconds[member];
  for (size_t place = 0; Bottleneck &bottleneck : analysis.bottlenecks) {
    const Run *chief = nullptr;
    double most = 0, total = 0;
    for (auto [run, time] : timeInRuns[place++]) {
      total += time;
      if (time > most)
        std::tie(chief, most) = std::pair(run, time);
    }
    advise(bottleneck, 2 * total >= bottleneck.site.calls.microseconds ? chief : nullptr, analysis);
  }
}

void rank(Analysis &analysis) {
  for (const Bottleneck &bottleneck : analysis.bottlenecks)
    if (bottleneck.roofline)
      analysis.winMicroseconds += bottleneck.roofline->winMicroseconds;
    else
      analysis.unknownMicroseconds += bottleneck.site.calls.microseconds;
  bool isMostlyKnown = 2 * analysis.unknownMicroseconds < analysis.microseconds();
  std::ranges::sort(analysis.bottlenecks, std::greater(), [&](const Bottleneck &each) {
    return std::tuple(each.roofline.has_value() == isMostlyKnown,
                      each.roofline ? each.roofline->winMicroseconds : 0,
                      each.site.calls.microseconds, std::string_view(each.site.name));
  });
  std::ranges::sort(analysis.runs, std::greater(), [](const Run &run) {
    return std::pair(run.winMicroseconds, run.time.microseconds);
  });
}

} // namespace

std::string_view nameOf(Bound bound) {
  return std::array{"compute", "memory", "launch"}[static_cast<size_t>(bound)];
}

std::string_view nameOf(Strategy strategy) {
  return std::array{
      "fuse", "rewrite", "use AITER", "generate", "tune", "leave"}[static_cast<size_t>(strategy)];
}

std::string_view nameOf(Category category) {
  return std::array{
      "gemm",   "convolution", "attention", "elementwise", "reduction",
      "layout", "gather",      "transfer",  "collective",  "other"}[static_cast<size_t>(category)];
}

std::string_view nameOf(Unit unit) {
  return std::array{"fp32", "tf32", "fp16", "bf16", "fp8", "fp16 pairs"}[static_cast<size_t>(unit)];
}

double rateOf(const Gpu &gpu, Unit unit) {
  const Rates &rates = gpu.achievable;
  switch (unit) {
  case Unit::Fp32:
    return rates.fp32;
  case Unit::Tf32:
    // Libraries make TF32 of three bf16 products where there is no unit for it.
    return rates.tf32 > 0 ? rates.tf32 : std::max(rates.fp32, rates.bf16 / 3);
  case Unit::Fp16:
    return rates.fp16;
  case Unit::Bf16:
    return rates.bf16;
  case Unit::Fp8:
    return std::max(rates.fp8, rates.fp16);
  case Unit::Fp16Pairs:
    return rates.fp16 / 3;
  }
  __builtin_unreachable();
}

Result<const Gpu *> gpuNamed(std::string_view name) {
  auto plain = [](std::string_view text) {
    std::string lower = lowercase(text);
    std::erase_if(lower, [](unsigned char c) { return !std::isalnum(c); });
    return lower;
  };
  for (const Gpu &gpu : kGpus)
    if (plain(name) == plain(gpu.name) || plain(name).find(plain(gpu.marker)) != std::string::npos)
      return &gpu;
  return fail("unknown GPU '", name, "'; choose from ", listOf(kGpus, &Gpu::name));
}

std::string tensorsOf(const Site &site) {
  std::vector<std::string> tensors;
  auto add = [&](std::string_view type, const Shape &shape) {
    if (!shape.empty())
      tensors.push_back(toText(type, '[', listOf(shape, std::identity()), ']'));
  };
  for (const Operand &operand : site.operands) {
    add(operand.type, operand.shape);
    for (const Shape &item : operand.items)
      add("", item);
  }
  return listOf(tensors, std::identity());
}

Analysis analyze(Profile profile, const Gpu *gpu) {
  profile.devices.erase("");
  Analysis analysis{.gpu = gpu ? gpu : gpuOf(profile)};
  analysis.profile = std::move(profile);
  analysis.runs = findRuns(analysis.profile, analysis.gpu);
  std::vector<size_t> places = groupSites(analysis);
  if (analysis.gpu)
    placeOnRoofline(analysis, places);
  chooseStrategies(analysis, places);
  rank(analysis);
  std::ranges::move(notesOn(analysis), std::back_inserter(analysis.profile.notes));
  return analysis;
}

} // namespace rx::profile

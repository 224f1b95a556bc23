#include "Timeline.h"

#include "Work.h"

#include <algorithm>
#include <cmath>

namespace rx::profile {

uint32_t Names::intern(std::string_view name) {
  if (auto known = indices.find(name); known != indices.end())
    return known->second;
  return indices.emplace(names.emplace_back(name), indices.size()).first->second;
}

Result<> Timeline::add(std::string_view name, bool isTransfer, double start, double microseconds,
                       uint16_t stream) {
  constexpr double kShortest = 1e-9, kLongest = 1e12, kLatest = 1e19;
  if (!(microseconds >= 0 && microseconds < kLongest && std::abs(start) < kLatest))
    return fail("GPU event ", events.size() + 1, " starts at ", start, " us and takes ",
                microseconds, " us, which cannot be; record the trace again");
  // Work over a shorter time could be an infinite rate.
  if (microseconds < kShortest)
    microseconds = 0;
  events.push_back({start, microseconds, names.intern(name), stream, isTransfer});
  return {};
}

Result<> Timeline::addNanoseconds(std::string_view name, bool isTransfer, int64_t start,
                                  int64_t end) {
  // A double cannot hold every nanosecond of a timestamp.
  auto nanoseconds = static_cast<double>(static_cast<long double>(end) - start);
  return add(name, isTransfer, static_cast<double>(start) / 1e3, nanoseconds / 1e3);
}

/// `events` are in order of their start.
static double idleTimeOf(const std::deque<Timeline::Event> &events) {
  double idle = 0, busyUntil = events.front().start;
  for (const Timeline::Event &event : events) {
    idle += std::max(event.start - busyUntil, 0.0);
    busyUntil = std::max(busyUntil, event.start + event.microseconds);
  }
  return idle;
}

Result<Profile> Timeline::finish() {
  if (std::ranges::all_of(events, &Event::isTransfer))
    return fail("it has no GPU events that are kernels; ",
                profile.source == Source::Torch
                    ? "record with ProfilerActivity.CUDA among the activities (on ROCm too), and "
                      "with the model on the GPU"
                    : "record with rocprofv3 --kernel-trace");
  std::ranges::sort(events, {}, &Event::start);
  profile.idleMicroseconds = idleTimeOf(events);

  struct Stream {
    uint32_t call = kNone;
    size_t sequence = 0;
  };
  std::map<uint16_t, Stream> streams;
  std::unordered_map<uint32_t, size_t> siteOfName;
  std::map<std::pair<size_t, uint32_t>, Time> kernelsOfSites;
  std::vector<bool> isCallSeen;
  for (const Event &event : events) {
    Time time{1, event.microseconds};
    (event.isTransfer ? profile.transfers : profile.kernels) += time;
    size_t site = event.site;
    Stream &stream = streams[event.stream];
    if (event.site == kNone) {
      auto [known, isNew] = siteOfName.emplace(event.name, profile.sites.size());
      if (isNew)
        profile.sites.push_back({.name = names[event.name],
                                 .category = event.isTransfer
                                                 ? Category::Transfer
                                                 : categoryOfKernel(names[event.name])});
      site = known->second;
      profile.sites[site].calls += time;
    } else {
      isCallSeen.resize(std::max<size_t>(isCallSeen.size(), event.call + 1));
      profile.sites[site].calls += {isCallSeen[event.call] ? 0 : 1, event.microseconds};
      isCallSeen[event.call] = true;
      if (stream.call == kNone) {
        stream.sequence = profile.sequences.size();
        profile.sequences.emplace_back();
      }
      std::vector<Call> &sequence = profile.sequences[stream.sequence];
      if (stream.call != event.call)
        sequence.push_back({site, 0});
      sequence.back().microseconds += event.microseconds;
    }
    // A GEMM may clear its workspace first, and that ends no sequence.
    if (!event.isTransfer)
      stream.call = event.call;
    kernelsOfSites[{site, event.name}] += time;
  }
  if (profile.kernels.microseconds == 0)
    return fail("its kernels take no time at all; record the trace again");

  for (const auto &[key, time] : kernelsOfSites)
    profile.sites[key.first].kernels.emplace(names[key.second], time);
  for (Site &site : profile.sites)
    if (site.isOperator)
      countWork(site);
  return std::move(profile);
}

} // namespace rx::profile

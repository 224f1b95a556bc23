// What `rocprofv3 --output-format json` writes: one object for each process, which numbers its own
// kernels and agents.
#include "Readers.h"

namespace rx::profile {
namespace {

class RocprofJsonReader : public JsonReader {
public:
  explicit RocprofJsonReader(Timeline &timeline) : timeline(timeline) {}

  std::vector<JsonRoute> routes() override {
    auto reader = [this](auto method) { return std::bind_front(method, this); };
    using Self = RocprofJsonReader;
    return {
        {".rocprofiler-sdk-tool[].buffer_records.kernel_dispatch[]", reader(&Self::readDispatch)},
        {".rocprofiler-sdk-tool[].buffer_records.memory_copy[]", reader(&Self::readCopy)},
        {".rocprofiler-sdk-tool[].kernel_symbols[]", reader(&Self::readSymbol)},
        {".rocprofiler-sdk-tool[].agents[]", reader(&Self::readAgent)},
        {".rocprofiler-sdk-tool[]", {}, reader(&Self::finishProcess)}};
  }

  bool finish() override {
    timeline.profile.source = Source::Rocprof;
    return hasProcess;
  }

private:
  static int64_t handleOf(JsonValue id) { return id["handle"].integer().value_or(0); }

  Result<> addEvent(JsonValue record, std::string_view name, bool isTransfer) {
    std::optional<int64_t> start = record["start_timestamp"].integer(),
                           end = record["end_timestamp"].integer();
    if (!start || !end)
      return fail("GPU event ", timeline.events.size() + 1,
                  " lacks a whole number for \"start_timestamp\" or \"end_timestamp\"");
    return timeline.addNanoseconds(name, isTransfer, *start, *end);
  }

  Result<> readCopy(JsonValue record) { return addEvent(record, "Memory copy", true); }

  /// Symbols may come later, so the event is named when its process ends.
  Result<> readDispatch(JsonValue record) {
    JsonValue info = record["dispatch_info"];
    unnamed.emplace_back(timeline.events.size(), info["kernel_id"].integer().value_or(-1));
    busyAgents.insert(handleOf(info["agent_id"]));
    return addEvent(record, "", false);
  }

  Result<> readSymbol(JsonValue symbol) {
    std::string_view name = symbol["formatted_kernel_name"].text();
    if (std::optional<int64_t> id = symbol["kernel_id"].integer())
      symbols[*id] = timeline.names.intern(name.empty() ? symbol["kernel_name"].text() : name);
    return {};
  }

  Result<> readAgent(JsonValue agent) {
    agents[handleOf(agent["id"])] = agent["product_name"].text();
    return {};
  }

  Result<> finishProcess() {
    hasProcess = true;
    for (auto [event, kernel] : unnamed) {
      auto symbol = symbols.find(kernel);
      if (symbol == symbols.end())
        return fail("GPU event ", event + 1, " is of a kernel that \"kernel_symbols\" lacks");
      timeline.events[event].name = symbol->second;
    }
    for (int64_t agent : busyAgents)
      timeline.profile.devices.insert(agents[agent]);
    unnamed.clear();
    symbols.clear();
    agents.clear();
    busyAgents.clear();
    return {};
  }

  Timeline &timeline;
  bool hasProcess = false;
  /// Events, each with its kernel's id.
  std::deque<std::pair<size_t, int64_t>> unnamed;
  std::unordered_map<int64_t, uint32_t> symbols;
  std::map<int64_t, std::string> agents;
  std::set<int64_t> busyAgents;
};

} // namespace

std::unique_ptr<JsonReader> createRocprofJsonReader(Timeline &timeline) {
  return std::make_unique<RocprofJsonReader>(timeline);
}

} // namespace rx::profile

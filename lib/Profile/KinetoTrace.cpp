// The Chrome trace that torch.profiler writes. A kernel names its operator by "External id", or
// its launch by "correlation", and the launch names the operator.
#include "Readers.h"

#include <algorithm>

namespace rx::profile {
namespace {

struct TensorType {
  std::string_view recorded, name;
  int bytes;
};

constexpr TensorType kTensorTypes[] = {
    {"float", "float32", 4},
    {"double", "float64", 8},
    {"c10::Half", "float16", 2},
    {"c10::BFloat16", "bfloat16", 2},
    {"c10::Float8_e4m3fn", "float8_e4m3fn", 1},
    {"c10::Float8_e4m3fnuz", "float8_e4m3fnuz", 1},
    {"c10::Float8_e5m2", "float8_e5m2", 1},
    {"c10::Float8_e5m2fnuz", "float8_e5m2fnuz", 1},
    {"long int", "int64", 8},
    {"long", "int64", 8},
    {"int", "int32", 4},
    {"short int", "int16", 2},
    {"short", "int16", 2},
    {"signed char", "int8", 1},
    {"unsigned char", "uint8", 1},
    {"bool", "bool", 1},
};

/// Empty unless it is a list of sizes.
std::optional<Shape> shapeOf(JsonValue list) {
  Shape shape;
  for (JsonValue item : list.items())
    shape.push_back(item.integer().value_or(-1));
  bool isValid = list.kind() == JsonValue::Kind::List &&
                 std::ranges::all_of(shape, [](int64_t n) { return n >= 0; });
  return isValid ? std::optional(shape) : std::nullopt;
}

/// A signature is a tape of an operator's name, and then these arguments of its event.
constexpr std::string_view kSignatureKeys[] = {"Input Dims", "Input type", "Input Strides",
                                               "Concrete Inputs"};

Site siteOf(const std::string &signature) {
  JsonValue name(signature.data()), dims = name.next();
  std::vector<JsonValue> shapes = dims.items(), types = dims.next().items(),
                         strides = dims.next().next().items(),
                         values = dims.next().next().next().items();
  for (auto *list : {&types, &strides, &values})
    list->resize(shapes.size());
  Site site{.name = std::string(name.text()), .isOperator = true};
  for (size_t index = 0; JsonValue sizes : shapes) {
    Operand &operand = site.operands.emplace_back();
    std::string_view recorded = types[index].text();
    const TensorType *type = std::ranges::find(kTensorTypes, recorded, &TensorType::recorded);
    std::optional<Shape> shape = shapeOf(sizes);
    if (shape && type != std::end(kTensorTypes))
      operand = {std::string(type->name), type->bytes, *shape,
                 shapeOf(strides[index]).value_or(Shape())};
    else if (shape)
      operand.shape = *shape;
    else
      for (JsonValue item : sizes.items())
        operand.items.push_back(shapeOf(item).value_or(Shape()));
    operand.value = values[index++].text();
  }
  return site;
}

bool isAnyOf(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

/// Early versions of Kineto spell this key, and the categories, otherwise.
int64_t externalIdOf(JsonValue arguments) {
  if (std::optional<int64_t> id = arguments["External id"].integer())
    return *id;
  return arguments["external id"].integer().value_or(0);
}

class KinetoReader : public JsonReader {
public:
  explicit KinetoReader(Timeline &timeline) : timeline(timeline) {}

  std::vector<JsonRoute> routes() override {
    auto event = [this](JsonValue value) { return readEvent(value); };
    auto device = [this](JsonValue value) -> Result<> {
      timeline.profile.devices.emplace(value["name"].text());
      timeline.profile.processors = value["numSms"].integer().value_or(0);
      return {};
    };
    return {{".traceEvents[]", event}, {"[]", event}, {".deviceProperties[]", device}};
  }

  bool finish() override {
    if (!hasEvents)
      return false;
    timeline.profile.source = Source::Torch;
    std::ranges::sort(operators);
    std::ranges::sort(launches);
    std::unordered_map<int64_t, uint32_t> siteOfSignature;
    for (size_t index = 0; index < origins.size(); ++index) {
      Timeline::Event &event = timeline.events[index];
      std::optional<size_t> call = event.isTransfer ? std::nullopt : callOf(origins[index]);
      if (!call)
        continue;
      int64_t signature = operators[*call].second;
      auto [known, isNew] = siteOfSignature.emplace(signature, timeline.profile.sites.size());
      if (isNew)
        timeline.profile.sites.push_back(siteOf(signatures[signature]));
      event.site = known->second;
      event.call = *call;
    }
    if (hasClashes)
      timeline.profile.notes.emplace_back(
          "Several operators share an id, as in traces that were merged, so their kernels are "
          "listed by name. Analyze each process's own trace.");
    return true;
  }

private:
  /// Pairs of an id and what it stands for.
  using Index = std::deque<std::pair<int64_t, int64_t>>;
  /// Zero where the event has none.
  struct Origin {
    int64_t external, correlation;
  };
  /// In place of an operator's id. A graph's kernels are not those of whichever one replayed it.
  static constexpr int64_t kGraphReplay = -1;

  Result<> readEvent(JsonValue event) {
    std::string_view phase = event["ph"].text();
    hasEvents |= !phase.empty();
    if (phase != "X")
      return {};
    std::string_view category = event["cat"].text();
    std::string_view name = event["name"].text();
    JsonValue arguments = event["args"];
    auto origin = [&] {
      return Origin{externalIdOf(arguments), arguments["correlation"].integer().value_or(0)};
    };
    if (isAnyOf(category, {"cpu_op", "Operator"})) {
      operators.emplace_back(externalIdOf(arguments), signatureOf(event["name"], arguments));
    } else if (isAnyOf(category, {"cuda_runtime", "cuda_driver", "Runtime"})) {
      auto [external, correlation] = origin();
      bool isReplay = name.find("GraphLaunch") != std::string_view::npos;
      launches.emplace_back(correlation, isReplay ? kGraphReplay : external);
    } else if (bool isKernel = isAnyOf(category, {"kernel", "Kernel"});
               isKernel || isAnyOf(category, {"gpu_memcpy", "gpu_memset", "Memcpy", "Memset"})) {
      std::optional<double> start = event["ts"].number(), duration = event["dur"].number();
      if (!start || !duration || name.empty())
        return fail("GPU event ", origins.size() + 1,
                    " lacks a \"name\", or a number for \"ts\" or \"dur\"");
      std::pair stream(arguments["device"].integer(), arguments["stream"].integer());
      RX_TRY(timeline.add(name, !isKernel, *start, *duration,
                          streams.emplace(stream, streams.size()).first->second));
      origins.push_back(origin());
    }
    return {};
  }

  uint32_t signatureOf(JsonValue name, JsonValue arguments) {
    scratch = name.bytes();
    for (std::string_view key : kSignatureKeys)
      scratch += arguments[key].bytes();
    return signatures.intern(scratch);
  }

  /// Where `id` is in a sorted index, if it stands for one thing.
  std::optional<size_t> find(const Index &index, int64_t id) {
    auto found = std::ranges::equal_range(index, id, {}, &Index::value_type::first);
    if (id <= 0 || found.empty())
      return std::nullopt;
    if (found.front() != found.back()) {
      hasClashes |= &index == &operators;
      return std::nullopt;
    }
    return found.begin() - index.begin();
  }

  std::optional<size_t> callOf(const Origin &origin) {
    std::optional<size_t> launch = find(launches, origin.correlation);
    int64_t launcher = launch ? launches[*launch].second : 0;
    return find(operators,
                origin.external && launcher != kGraphReplay ? origin.external : launcher);
  }

  Timeline &timeline;
  bool hasEvents = false, hasClashes = false;
  /// From an external id to a signature, and from a correlation to an external id.
  Index operators, launches;
  /// One for each of the timeline's events.
  std::deque<Origin> origins;
  Names signatures;
  std::map<std::pair<std::optional<int64_t>, std::optional<int64_t>>, uint16_t> streams;
  std::string scratch;
};

} // namespace

std::unique_ptr<JsonReader> createKinetoReader(Timeline &timeline) {
  return std::make_unique<KinetoReader>(timeline);
}

} // namespace rx::profile

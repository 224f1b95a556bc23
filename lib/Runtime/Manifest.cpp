#include "Manifest.h"

#include "rx/Support/JsonLimits.h"

#include <nlohmann/json.hpp>

#include <algorithm>

// nlohmann::json reports a missing or mistyped field by throwing, so this file does the same for
// its own checks. No exception leaves it.

namespace rx {
using Json = nlohmann::json;

namespace {

constexpr auto kOpNames = std::to_array<std::string_view>(
    {"constant", "dimension", "add", "mul", "floordiv", "ceildiv", "mod", "min", "max"});
constexpr auto kSpaceNames = std::to_array<std::string_view>(
    {"input", "output", "weight", "prepared", "arena", "fault", "exchange", "run"});

template <class Enum>
Enum parseEnum(const Json &json, std::span<const std::string_view> names) {
  auto found = std::ranges::find(names, json.get<std::string>());
  if (found == names.end())
    throw std::runtime_error("it has an unknown keyword");
  return static_cast<Enum>(found - names.begin());
}

const Json::array_t &itemsOf(const Json &json) { return json.get_ref<const Json::array_t &>(); }

} // namespace

static void to_json(Json &json, const ElementType &type) { json = type.name(); }
static void from_json(const Json &json, ElementType &type) {
  std::optional<ElementType> named = ElementType::named(json.get<std::string>());
  if (!named)
    throw std::runtime_error("it has an unknown element type");
  type = *named;
}

static void to_json(Json &json, BufferSlice::Space space) {
  json = kSpaceNames.at(static_cast<size_t>(space));
}
static void from_json(const Json &json, BufferSlice::Space &space) {
  space = parseEnum<BufferSlice::Space>(json, kSpaceNames);
}

/// `n * 4` is [{"dimension": 0}, 4, "mul"].
static void to_json(Json &json, const SizeExpr &size) {
  json = Json::array();
  for (auto [op, value] : size.terms) {
    if (op == SizeExpr::Op::Constant)
      json.push_back(value);
    else if (op == SizeExpr::Op::Dimension)
      json.push_back(Json{{"dimension", value}});
    else
      json.push_back(kOpNames.at(static_cast<size_t>(op)));
  }
}
static void from_json(const Json &json, SizeExpr &size) {
  size.terms.clear();
  for (const Json &term : itemsOf(json)) {
    if (term.is_number_integer())
      size.terms.push_back({SizeExpr::Op::Constant, term.get<int64_t>()});
    else if (term.is_object())
      size.terms.push_back({SizeExpr::Op::Dimension, term.at("dimension").get<int64_t>()});
    else
      size.terms.push_back({parseEnum<SizeExpr::Op>(term, kOpNames)});
  }
}

static void to_json(Json &json, const BlobPlace &place) {
  json = {{"offset", place.offset}, {"bytes", place.bytes}};
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Dimension, name, min, max)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SizeExpr::Range, min, max)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HostType, element, shape)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CachePlace, axis, capacity, partner)

static void to_json(Json &json, const std::optional<CachePlace> &cache) {
  json = cache ? Json(*cache) : Json();
}
static void from_json(const Json &json, std::optional<CachePlace> &cache) {
  cache = json.is_null() ? std::nullopt : std::optional(json.get<CachePlace>());
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Port, name, element, shape, sampleMin, sampleMax, cache)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BufferSlice, space, index, offset, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LaunchFacts, label, skeleton, nodes, flops, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Requirement, condition, complaint)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReadSizeStep, source, dimension)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelInfo, name, codeObject, threads, dynamicLdsBytes, vgprs,
                                   ldsBytes, scratchBytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RewriteRecord, law, node, detail, flopsBefore, flopsAfter,
                                   bytesBefore, bytesAfter, fired)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TunedChoice, site, name, device, config, microseconds,
                                   untunedMicroseconds)

namespace {

struct StepPrinter {
  Json operator()(const Steps &steps) const {
    Json json = Json::array();
    for (const Step &step : steps)
      json.push_back(std::visit(*this, step.action));
    return json;
  }

  Json operator()(const LaunchStep &launch) const {
    Json arguments = Json::array();
    for (const KernelArgument &argument : launch.arguments)
      std::visit([&](const auto &value) { arguments.push_back(value); }, argument);
    return {{"launch", launch.kernel},
            {"grid", launch.grid},
            {"arguments", arguments},
            {"facts", launch.facts}};
  }

  Json operator()(const IfStep &branch) const {
    return {{"if", branch.condition},
            {"then", (*this)(branch.whenPositive)},
            {"else", (*this)(branch.otherwise)}};
  }

  Json operator()(const LoopStep &loop) const {
    return {{"loop", loop.counter}, {"trips", loop.trips}, {"body", (*this)(loop.body)}};
  }

  Json operator()(const ReadSizeStep &read) const { return {{"read", read}}; }

  Json operator()(const Routine &routine) const {
    return {{"steps", (*this)(routine.steps)}, {"arenaBytes", routine.arenaBytes}};
  }

  Json operator()(const std::vector<Bucket> &buckets) const {
    Json json = Json::array();
    for (const auto &[main, setup, ranges, requirements] : buckets)
      json.push_back({{"main", (*this)(main)},
                      {"setup", (*this)(setup)},
                      {"ranges", ranges},
                      {"requirements", requirements}});
    return json;
  }
};

LaunchStep parseLaunch(const Json &json) {
  LaunchStep launch;
  json.at("launch").get_to(launch.kernel);
  json.at("grid").get_to(launch.grid);
  json.at("facts").get_to(launch.facts);
  for (const Json &argument : itemsOf(json.at("arguments"))) {
    if (argument.is_object())
      launch.arguments.emplace_back(argument.get<BufferSlice>());
    else
      launch.arguments.emplace_back(argument.get<SizeExpr>());
  }
  return launch;
}

Steps parseSteps(const Json &json, int depth) {
  if (depth > kMostPlanNesting)
    throw std::runtime_error(toText("its plan is nested more than ", kMostPlanNesting, " deep"));
  Steps steps;
  for (const Json &step : itemsOf(json)) {
    if (step.contains("if"))
      steps.push_back({IfStep{step.at("if").get<SizeExpr>(), parseSteps(step.at("then"), depth + 1),
                              parseSteps(step.at("else"), depth + 1)}});
    else if (step.contains("loop"))
      steps.push_back({LoopStep{step.at("loop").get<int64_t>(), step.at("trips").get<SizeExpr>(),
                                parseSteps(step.at("body"), depth + 1)}});
    else if (step.contains("read"))
      steps.push_back({step.at("read").get<ReadSizeStep>()});
    else
      steps.push_back({parseLaunch(step)});
  }
  return steps;
}

Routine parseRoutine(const Json &json) {
  return {parseSteps(json.at("steps"), 0), json.at("arenaBytes").get<SizeExpr>()};
}

Bytes parseBlob(const Json &json, const Bytes &data) {
  uint64_t offset = json.at("offset").get<int64_t>(), bytes = json.at("bytes").get<int64_t>();
  if (offset > data.view.size() || bytes > data.view.size() - offset)
    throw std::runtime_error("it refers to data past its end");
  return data.slice(offset, bytes);
}

Program parseProgram(const Json &json, const Bytes &data) {
  Program program;
  json.at("target").get_to(program.target);
  json.at("codeHash").get_to(program.codeHash);
  json.at("kernels").get_to(program.kernels);
  json.at("rewrites").get_to(program.rewrites);
  json.at("tuning").get_to(program.tuning);
  json.at("preparedBytes").get_to(program.plan.preparedBytes);
  json.at("exchangeBytes").get_to(program.plan.exchangeBytes);
  program.plan.prepare = parseRoutine(json.at("prepare"));
  for (const Json &bucket : itemsOf(json.at("buckets")))
    program.plan.buckets.push_back({parseRoutine(bucket.at("main")),
                                    parseSteps(bucket.at("setup"), 0),
                                    bucket.at("ranges").get<decltype(Bucket::ranges)>(),
                                    bucket.at("requirements").get<std::vector<Requirement>>()});
  for (const Json &module : itemsOf(json.at("scheduledIr")))
    program.scheduledIr.push_back(parseBlob(module, data));
  for (const Json &codeObject : itemsOf(json.at("codeObjects")))
    program.codeObjects.push_back(parseBlob(codeObject, data));
  return program;
}

} // namespace

std::string printManifest(const Package &package,
                          const std::function<BlobPlace(std::string_view)> &place) {
  Json programs = Json::array();
  auto placeAll = [&](const std::vector<Bytes> &blobs) {
    Json places = Json::array();
    for (const Bytes &blob : blobs)
      places.push_back(place(blob.view));
    return places;
  };
  for (const Program &program : package.programs) {
    programs.push_back({{"target", program.target},
                        {"codeHash", program.codeHash},
                        {"codeObjects", placeAll(program.codeObjects)},
                        {"scheduledIr", placeAll(program.scheduledIr)},
                        {"kernels", program.kernels},
                        {"rewrites", program.rewrites},
                        {"tuning", program.tuning},
                        {"preparedBytes", program.plan.preparedBytes},
                        {"exchangeBytes", program.plan.exchangeBytes},
                        {"prepare", StepPrinter()(program.plan.prepare)},
                        {"buckets", StepPrinter()(program.plan.buckets)}});
  }
  Json weights = Json::array();
  for (const auto &[name, tensor, replaceable] : package.weights)
    weights.push_back({{"name", name},
                       {"type", tensor.type},
                       {"data", place(tensor.data.view)},
                       {"replaceable", replaceable}});
  Json manifest = {{"precision", package.precision},
                   {"dimensions", package.dimensions},
                   {"inputs", package.inputs},
                   {"outputs", package.outputs},
                   {"weights", weights},
                   {"programs", programs}};
  return manifest.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Result<Package> parseManifest(std::string_view text, const Bytes &data) try {
  RX_TRY(checkJsonLimits(text));
  Json json = Json::parse(text);
  Package package;
  json.at("precision").get_to(package.precision);
  json.at("dimensions").get_to(package.dimensions);
  json.at("inputs").get_to(package.inputs);
  json.at("outputs").get_to(package.outputs);
  for (const Json &weight : itemsOf(json.at("weights")))
    package.weights.push_back(
        {weight.at("name").get<std::string>(),
         {weight.at("type").get<HostType>(), parseBlob(weight.at("data"), data)},
         weight.at("replaceable").get<bool>()});
  for (const Json &program : itemsOf(json.at("programs")))
    package.programs.push_back(parseProgram(program, data));
  return package;
} catch (const std::exception &error) {
  return fail(error.what());
}

} // namespace rx

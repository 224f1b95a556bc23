#include "Report.h"
#include "rx/Driver/Commands.h"
#include "rx/Runtime/Inputs.h"

#include <nlohmann/json.hpp>

#include <numeric>

namespace rx {
namespace {
using Json = nlohmann::ordered_json;
using Rows = std::vector<std::vector<std::string>>;

int64_t ldsBytesOf(const KernelInfo &kernel) { return kernel.ldsBytes + kernel.dynamicLdsBytes; }

int64_t weightBytesOf(const Package &package) {
  int64_t bytes = 0;
  for (const PackageWeight &weight : package.weights)
    bytes += weight.tensor.type.bytes();
  return bytes;
}

int64_t preparedBytesOf(const Plan &plan) {
  return std::reduce(plan.preparedBytes.begin(), plan.preparedBytes.end());
}

Json tensorJson(const std::string &name, const HostType &type) {
  return {{"name", name}, {"type", type.element.name()}, {"shape", type.shape}};
}

Json portsJson(const Package &package, const std::vector<Port> &ports) {
  Json json = Json::array();
  for (const Port &port : ports) {
    json.push_back(tensorJson(port.name, port.largestType(package.dimensions)));
    for (const SizeExpr &extent : port.shape)
      if (!package.inputDimensions().empty())
        json.back()["sizes"].push_back(describeSize(extent, package.dimensions));
  }
  return json;
}

Json rangesJson(const Package &package, std::span<const Dimension> dimensions) {
  Json json = Json::object();
  for (int64_t index : package.inputDimensions())
    json[dimensions[index].name] = {{"min", dimensions[index].min}, {"max", dimensions[index].max}};
  return json;
}

Json kernelsJson(const Program &program, const Routine &routine,
                 std::span<const Dimension> dimensions) {
  Json json = Json::array();
  for (const LaunchStep *launch : launchesOf(routine)) {
    const KernelInfo &kernel = program.kernels[launch->kernel];
    json.push_back({{"name", kernel.name},
                    {"label", launch->facts.label},
                    {"skeleton", launch->facts.skeleton},
                    {"nodes", launch->facts.nodes},
                    {"flops", launch->facts.flops},
                    {"bytes", launch->facts.bytes},
                    {"blocks", launch->grid.rangeOver(dimensions)->max},
                    {"threads", kernel.threads},
                    {"vgprs", kernel.vgprs},
                    {"lds_bytes", ldsBytesOf(kernel)},
                    {"scratch_bytes", kernel.scratchBytes}});
  }
  return json;
}

Json rewritesJson(const Program &program, bool fired) {
  Json json = Json::array();
  for (const RewriteRecord &rewrite : program.rewrites)
    if (rewrite.fired == fired)
      json.push_back({{"law", rewrite.law},
                      {"node", rewrite.node},
                      {"detail", rewrite.detail},
                      {"flops_before", rewrite.flopsBefore},
                      {"flops_after", rewrite.flopsAfter},
                      {"bytes_before", rewrite.bytesBefore},
                      {"bytes_after", rewrite.bytesAfter}});
  return json;
}

Json tuningJson(const Program &program) {
  Json json = Json::array();
  for (const TunedChoice &choice : program.tuning)
    json.push_back({{"site", choice.site},
                    {"name", choice.name},
                    {"device", choice.device},
                    {"config", choice.config},
                    {"microseconds", choice.microseconds},
                    {"untuned_microseconds", choice.untunedMicroseconds}});
  return json;
}

Json bucketJson(const Package &package, const Program &program, const Bucket &bucket) {
  std::vector<Dimension> dimensions = bucket.narrow(package.dimensions);
  return {{"dimensions", rangesJson(package, dimensions)},
          {"arena_bytes", arenaBytesOf(package, bucket)},
          {"kernels", kernelsJson(program, bucket.main, dimensions)}};
}

Json programJson(const Package &package, const Program &program) {
  const Plan &plan = program.plan;
  Json buckets = Json::array();
  for (const Bucket &bucket : plan.buckets)
    buckets.push_back(bucketJson(package, program, bucket));
  Json json = {{"target", program.target},
               {"code_hash", program.codeHash},
               {"arena_bytes", buckets.back()["arena_bytes"]},
               {"prepared_bytes", preparedBytesOf(plan)},
               {"rewrites", rewritesJson(program, true)},
               {"declined_rewrites", rewritesJson(program, false)},
               {"tuning", tuningJson(program)},
               {"kernels", buckets.back()["kernels"]},
               {"prepare_kernels", kernelsJson(program, plan.prepare, package.dimensions)}};
  if (!package.inputDimensions().empty())
    json["buckets"] = buckets;
  return json;
}

Json packageJson(const Package &package) {
  Json json = {{"format_version", kPackageVersion},
               {"precision", package.precision},
               {"dimensions", rangesJson(package, package.dimensions)},
               {"inputs", portsJson(package, package.inputs)},
               {"optional_inputs", Json::array()},
               {"outputs", portsJson(package, package.outputs)},
               {"weight_bytes", weightBytesOf(package)}};
  for (const PackageWeight &weight : package.weights)
    if (weight.replaceable)
      json["optional_inputs"].push_back(tensorJson(weight.name, weight.tensor.type));
  json.update(programJson(package, package.programs.front()));
  for (const Program &program : package.programs)
    json["targets"].push_back(programJson(package, program));
  return json;
}

void printInterface(std::ostream &out, const Package &package) {
  out << "Precision " << package.precision << ", " << withUnit(weightBytesOf(package), "B")
      << " of weights\n";
  Rows rows;
  for (int64_t index : package.inputDimensions()) {
    const auto &[name, min, max] = package.dimensions[index];
    rows.push_back({"dimension", name, toText(min, "..", max)});
  }
  for (const Port &port : package.inputs)
    rows.push_back({"input", port.name, describeType(port, package.dimensions)});
  for (const PackageWeight &weight : package.weights)
    if (weight.replaceable)
      rows.push_back({"optional input", weight.name, toText(weight.tensor.type)});
  for (const Port &port : package.outputs)
    rows.push_back({"output", port.name, describeType(port, package.dimensions)});
  printTable(out, rows);
}

void printRewrites(std::ostream &out, const Program &program) {
  Rows rows = {{"law", "node", "arithmetic", "traffic", "effect"}};
  auto change = [](int64_t before, int64_t after, const char *unit) {
    return withUnit(before, unit) + " -> " + withUnit(after, unit);
  };
  for (const RewriteRecord &rewrite : program.rewrites)
    if (rewrite.fired)
      rows.push_back({rewrite.law, rewrite.node,
                      change(rewrite.flopsBefore, rewrite.flopsAfter, "FLOP"),
                      change(rewrite.bytesBefore, rewrite.bytesAfter, "B"), rewrite.detail});
  if (rows.size() == 1)
    return;
  out << "Rewrites\n";
  printTable(out, rows);
}

void printTuning(std::ostream &out, const Program &program) {
  if (program.tuning.empty())
    return;
  out << "Tuning records\n";
  printChoices(out, program.tuning);
}

void printKernels(std::ostream &out, const std::string &title, const Program &program,
                  const Routine &routine) {
  Rows rows = {
      {"kernel", "skeleton", "arithmetic", "traffic", "VGPRs", "LDS", "scratch", "fused nodes"}};
  for (const LaunchStep *launch : launchesOf(routine)) {
    const KernelInfo &kernel = program.kernels[launch->kernel];
    const LaunchFacts &facts = launch->facts;
    rows.push_back({kernel.name, facts.skeleton, withUnit(facts.flops, "FLOP"),
                    withUnit(facts.bytes, "B"), toText(kernel.vgprs), toText(ldsBytesOf(kernel)),
                    toText(kernel.scratchBytes), listOf(facts.nodes, std::identity())});
  }
  if (rows.size() == 1)
    return;
  out << title << '\n';
  printTable(out, rows);
}

} // namespace

Result<> InspectCommand::run(std::ostream &out) const {
  Package contents = RX_TRY(readPackage(package));
  if (!target.empty()) {
    Program chosen = *RX_TRY(contents.programFor(target));
    contents.programs = {chosen};
  }
  if (json) {
    out << packageJson(contents).dump(2) << '\n';
    return {};
  }
  printInterface(out, contents);
  for (const Program &program : contents.programs) {
    out << '\n' << summarize(contents, program) << '\n';
    printRewrites(out, program);
    printTuning(out, program);
    for (const Bucket &bucket : program.plan.buckets) {
      std::string title = "Kernels run per call";
      if (!contents.inputDimensions().empty())
        title += toText(" for ", describe(contents, bucket), ", with an arena of ",
                        withUnit(arenaBytesOf(contents, bucket), "B"));
      printKernels(out, title, program, bucket.main);
    }
    printKernels(out, "Kernels run at load", program, program.plan.prepare);
  }
  return {};
}

} // namespace rx

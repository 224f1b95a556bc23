#include "Compiler.h"
#include "Machine.h"
#include "Progress.h"
#include "RandomInputs.h"
#include "Report.h"
#include "Timing.h"
#include "rx/Profile/Gate.h"

#include <nlohmann/json.hpp>

namespace rx {
namespace {
using Json = nlohmann::ordered_json;

struct Measurement {
  Spread call;
  std::vector<KernelTime> kernels;
};

Result<Measurement> measure(const BenchCommand &command, Session &session,
                            const NamedTensors &inputs, const Sizes &sizes) {
  Progress progress("Timing");
  DeviceTensors tensors = RX_TRY(stageRandomInputs(session, inputs, command.seed, sizes));
  Measurement measurement{RX_TRY(timeRuns(session, tensors, command.warmups, command.runs))};
  if (command.perKernel)
    measurement.kernels = RX_TRY(timeKernels(session, tensors, command.runs));
  return measurement;
}

double gigabytesPerSecond(const KernelTime &time) {
  return 1e-3 * static_cast<double>(time.bytes) / time.microseconds.median;
}

double teraflopsPerSecond(const KernelTime &time) {
  return 1e-6 * static_cast<double>(time.flops) / time.microseconds.median;
}

Sizes sizesOf(const Session &session) {
  Sizes sizes;
  for (int64_t index : session.package().inputDimensions())
    sizes[session.package().dimensions[index].name] = session.dimensions()[index];
  return sizes;
}

void printJson(std::ostream &out, const BenchCommand &command, Session &session,
               const Measurement &measurement) {
  Json json = {{"device", session.device().description()},
               {"target", session.program().target},
               {"precision", session.package().precision},
               {"warmups", command.warmups},
               {"runs", command.runs},
               {"median_us", measurement.call.median},
               {"min_us", measurement.call.min},
               {"max_us", measurement.call.max},
               {"prepare_us", session.prepareMicroseconds()}};
  for (const auto &[name, size] : sizesOf(session))
    json["sizes"][name] = size;
  if (command.perKernel)
    json["kernels"] = Json::array();
  for (const KernelTime &time : measurement.kernels)
    json["kernels"].push_back({{"name", session.program().kernels[time.launch->kernel].name},
                               {"median_us", time.microseconds.median},
                               {"flops", time.flops},
                               {"bytes", time.bytes},
                               {"gb_per_s", gigabytesPerSecond(time)},
                               {"tflop_per_s", teraflopsPerSecond(time)}});
  out << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

void printText(std::ostream &out, const BenchCommand &command, Session &session,
               const Measurement &measurement) {
  const Spread &call = measurement.call;
  Sizes sizes = sizesOf(session);
  out << decimal(call.median) << " us per call" << (sizes.empty() ? "" : " at " + describe(sizes))
      << " on " << session.device().description() << " (median of " << command.runs << ", from "
      << decimal(call.min) << " to " << decimal(call.max) << ")\n"
      << decimal(session.prepareMicroseconds()) << " us once, to prepare weights\n";
  if (!command.perKernel)
    return;
  std::vector<std::vector<std::string>> rows = {
      {"kernel", "us", "GB/s", "TFLOP/s", "blocks", "threads", "VGPRs", "scratch"}};
  for (const KernelTime &time : measurement.kernels) {
    const KernelInfo &kernel = session.program().kernels[time.launch->kernel];
    rows.push_back({kernel.name, decimal(time.microseconds.median),
                    decimal(gigabytesPerSecond(time)), decimal(teraflopsPerSecond(time)),
                    toText(time.blocks), toText(kernel.threads), toText(kernel.vgprs),
                    toText(kernel.scratchBytes)});
  }
  printTable(out, rows);
}

/// One model at other sizes or another precision is another entry.
Result<> recordForGate(const BenchCommand &command, Session &session, const Sizes &sizes,
                       double microseconds) {
  std::string name = command.path.stem();
  for (const Port &input : session.package().inputs)
    name += toText(' ', input.largestType(session.package().dimensions));
  for (const auto &[dimension, size] : sizes)
    name += toText(' ', dimension, '=', size);
  std::optional<double> baseline = command.baselineMicroseconds;
  return profile::recordTiming(
      command.gateFile, session.device().description(), {session.package().precision, name},
      baseline ? std::optional(1e3 * *baseline) : std::nullopt, 1e3 * microseconds);
}

} // namespace

Result<> BenchCommand::run(std::ostream &out) const {
  std::optional<Package> package;
  Sizes sizes = at;
  NamedTensors given = RX_TRY(readNpyFiles(inputs));
  if (looksLikePackage(RX_TRY(mapFile(path)))) {
    package = RX_TRY(readPackage(path));
    ModelOptions forCompiling = modelOptions;
    std::erase_if(forCompiling.dimensions, [&](const auto &entry) {
      return !package->inputDimensions().empty() && entry.second == SizeRange(entry.second.max) &&
             sizes.emplace(entry.first, entry.second.max).second;
    });
    if (forCompiling != ModelOptions())
      return fail("'", path.string(), "' is compiled already, so options for compiling, such as ",
                  "--dim or --precision, cannot apply; drop them, or give the model");
    RX_TRY(chosenSizes(*package, given, sizes));
  }
  Machine machine = RX_TRY(Machine::choose(deviceOptions, kTargets.front().name));
  if (!machine.gpu)
    return fail("bench does not time the emulator, and ", machine.whyEmulated,
                "; run it on the target GPU, or check results with `rocm-graph verify`");
  if (!package)
    package = RX_TRY(compileModel(path, RX_TRY(targetNamed(machine.target)), modelOptions)).package;

  sizes = RX_TRY(chosenSizes(*package, given, sizes));
  sizes = withRoomInCaches(*package, sizes, sizes);
  std::unique_ptr<Session> session = RX_TRY(machine.load(*package));
  Measurement measurement = RX_TRY(measure(*this, *session, given, sizes));
  (json ? printJson : printText)(out, *this, *session, measurement);
  return gateFile.empty() ? Result<>()
                          : recordForGate(*this, *session, sizes, measurement.call.median);
}

} // namespace rx

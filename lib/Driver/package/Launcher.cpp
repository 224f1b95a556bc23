#include "Launcher.h"

#include "../Toolchain.h"
#include "../launcher/plan.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <iomanip>
#include <set>

namespace rx {
namespace {
using Space = BufferSlice::Space;

const std::map<std::string_view, std::string_view> kFixedFiles = {
#include "rx/LauncherFiles.inc"
};

/// A string literal. Names come from the model, so all but the plainest characters are escaped.
std::string literalOf(std::string_view text) {
  std::ostringstream literal;
  literal << '"' << std::oct << std::setfill('0');
  for (char character : text)
    if (character >= ' ' && character <= '~' && !std::strchr("\"\\?", character))
      literal << character;
    else
      literal << '\\' << std::setw(3) << int{static_cast<unsigned char>(character)};
  return literal.str() + '"';
}

template <class Range, class Print = std::identity>
std::string braced(const Range &items, Print print = {}) {
  return "{" + listOf(items, print) + "}";
}

std::string printSize(const SizeExpr &size) {
  using Op = SizeExpr::Op;
  static const std::map<Op, std::string_view> kFunctions = {{Op::FloorDiv, "floorDiv"},
                                                            {Op::CeilDiv, "ceilDiv"},
                                                            {Op::Mod, "mod"},
                                                            {Op::Min, "min"},
                                                            {Op::Max, "max"}};
  std::vector<std::string> pending;
  for (auto [op, value] : size.terms) {
    if (op == Op::Constant) {
      pending.push_back(toText(value, size.terms.size() > 1 ? "L" : ""));
    } else if (op == Op::Dimension) {
      pending.push_back(toText("c.d[", value, ']'));
    } else {
      std::string rhs = std::move(pending.back());
      pending.pop_back();
      std::string &lhs = pending.back();
      lhs = kFunctions.contains(op) ? toText(kFunctions.at(op), '(', lhs, ", ", rhs, ')')
                                    : toText('(', lhs, op == Op::Add ? " + " : " * ", rhs, ')');
    }
  }
  return pending.front();
}

std::string printAddress(const BufferSlice &slice) {
  constexpr std::array<std::string_view, BufferSlice::kSpaceCount> kMembers = {
      "input", "output", "weight", "prepared", "arena", "fault", "exchange", "runNumber"};
  return toText("c.", kMembers[static_cast<size_t>(slice.space)], '[', slice.index, ']',
                slice.offset == SizeExpr(0) ? "" : " + " + printSize(slice.offset));
}

std::string printArgument(const KernelArgument &argument) {
  const auto *slice = std::get_if<BufferSlice>(&argument);
  return slice ? printAddress(*slice) : printSize(std::get<SizeExpr>(argument));
}

struct StepPrinter {
  std::ostream &out;
  const Program &program;
  std::string indent = "  ";

  void operator()(const Steps &steps) const {
    for (const Step &step : steps)
      std::visit(*this, step.action);
  }

  StepPrinter nested() const { return {out, program, indent + "  "}; }

  void operator()(const LaunchStep &launch) const {
    out << indent << "c.launch(" << launch.kernel << ", " << printSize(launch.grid) << ", "
        << braced(launch.arguments, printArgument) << "); // "
        << literalOf(program.kernels[launch.kernel].name) << '\n';
  }

  void operator()(const IfStep &branch) const {
    out << indent << "if (" << printSize(branch.condition) << " > 0) {\n";
    nested()(branch.whenPositive);
    out << indent << "} else {\n";
    nested()(branch.otherwise);
    out << indent << "}\n";
  }

  void operator()(const LoopStep &loop) const {
    out << indent << "for (int64_t trip = 0; trip < " << printSize(loop.trips) << "; ++trip) {\n"
        << indent << "  c.d[" << loop.counter << "] = trip;\n";
    nested()(loop.body);
    out << indent << "}\n";
  }

  void operator()(const ReadSizeStep &read) const {
    out << indent << "c.read(" << read.dimension << ", " << printAddress(read.source) << ");\n";
  }
};

void printBucket(const StepPrinter &print, const Package &package, const Bucket &bucket) {
  std::ostream &out = print.out;
  std::vector<int64_t> given = package.inputDimensions();
  std::string holds, resets;
  for (int64_t index = 0; const auto &[name, min, max] : bucket.narrow(package.dimensions)) {
    std::string value = toText("c.d[", index, ']');
    if (std::ranges::count(given, index++) > 0)
      holds += toText(holds.empty() ? "" : " && ", min, " <= ", value, " && ", value, " <= ", max);
    else
      resets += toText("    ", value, " = ", min, ";\n");
  }
  out << "  " << (holds.empty() ? "" : "if (" + holds + ") ") << "{\n" << resets;
  for (const auto &[condition, complaint] : bucket.requirements)
    out << "    if (" << printSize(condition) << " <= 0)\n      throw std::runtime_error("
        << literalOf(complaint) << ");\n";
  print.nested()(bucket.setup);
  print.nested()(bucket.main.steps);
  out << "    return;\n  }\n";
}

void printRoutines(std::ostream &out, const Package &package, const Program &program) {
  StepPrinter print{out, program};
  out << "static void prepare_" << program.target << "([[maybe_unused]] Context &c) {\n";
  print(program.plan.prepare.steps);
  out << "}\n\nstatic void run_" << program.target << "([[maybe_unused]] Context &c) {\n";
  for (const Bucket &bucket : program.plan.buckets)
    printBucket(print, package, bucket);
  out << "  throw std::runtime_error(\"there is no plan for these sizes\");\n}\n\n";
}

void printPorts(std::ostream &out, std::string_view function, const Package &package,
                std::span<const Port> ports) {
  out << "std::vector<Tensor> " << function << "([[maybe_unused]] const Context &c) {\n"
      << "  return {\n";
  for (const Port &port : ports) {
    std::vector<SizeExpr> room = port.shape;
    for (SizeExpr &extent : room)
      if (!extent.usesOnly(package.inputDimensions()))
        extent = extent.rangeOver(package.dimensions)->max;
    if (port.cache)
      room[port.cache->axis] = port.cache->capacity;
    out << "      {" << literalOf(port.name) << ", " << literalOf(port.element.name()) << ", "
        << port.element.bits() << ", " << braced(port.shape, printSize) << ", "
        << braced(room, printSize) << ", " << (port.cache ? port.cache->partner : -1) << "},\n";
  }
  out << "  };\n}\n\n";
}

std::set<int64_t> weightsOf(std::span<const Routine *const> routines) {
  std::set<int64_t> indices;
  for (const Routine *routine : routines)
    for (const BufferSlice *slice : slicesOf(*routine))
      if (slice->space == Space::Weight)
        indices.insert(slice->index);
  return indices;
}

void printProgram(std::ostream &out, const Package &package, const Program &program) {
  const Plan &plan = program.plan;
  std::vector<const Routine *> routines = plan.routines();
  std::set<int64_t> resident = weightsOf(std::span(routines).subspan(1));
  std::set<int64_t> passing = weightsOf(std::span(routines).first(1));
  std::erase_if(passing, [&](int64_t index) { return resident.contains(index); });
  int64_t arenaBytes = 0;
  for (const Bucket &bucket : plan.buckets)
    arenaBytes = std::max(arenaBytes,
                          bucket.main.arenaBytes.rangeOver(bucket.narrow(package.dimensions))->max);

  out << "    Program{" << literalOf(program.target) << ",\n     {\n";
  for (size_t index = 0; index < program.codeObjects.size(); ++index)
    out << "         " << literalOf(unitName(program, index) + ".hsaco") << ",\n";
  out << "     },\n     {\n";
  for (const KernelInfo &kernel : program.kernels)
    out << "         {" << literalOf(kernel.name) << ", " << kernel.codeObject << ", "
        << kernel.threads << ", " << kernel.dynamicLdsBytes << "},\n";
  out << "     },\n";
  for (const std::string &list :
       {braced(resident), braced(passing), braced(plan.preparedBytes), braced(plan.exchangeBytes)})
    out << "     " << list << ",\n";
  out << "     " << plan.prepare.arenaBytes.rangeOver(package.dimensions)->max << ", " << arenaBytes
      << ", prepare_" << program.target << ", run_" << program.target << "},\n";
}

std::string printPlans(const Package &package, std::span<const Program *const> programs) {
  std::ostringstream out;
  out << "// This model's tensors and launches, written by rocm-graph.\n\n"
      << "#include \"plan.h\"\n\n#include <stdexcept>\n\nnamespace model {\n\n"
      << "const std::vector<Dimension> kDimensions = {\n";
  for (const auto &[name, min, max] : package.dimensions)
    out << "    {" << literalOf(name) << ", " << min << ", " << max << "},\n";
  out << "};\nconst std::vector<int> kRanges = " << braced(package.inputDimensions())
      << ";\nconst std::vector<Weight> kWeights = {\n";
  for (int64_t offset = 0; const PackageWeight &weight : package.weights) {
    int64_t bytes = weight.tensor.type.bytes();
    out << "    {" << offset << ", " << bytes << ", " << model::checksumOf(weight.tensor.data.view)
        << "U}, // " << literalOf(weight.name) << '\n';
    offset += bytes;
  }
  out << "};\n\n";
  printPorts(out, "inputsOf", package, package.inputs);
  printPorts(out, "outputsOf", package, package.outputs);
  for (const Program *program : programs)
    printRoutines(out, package, *program);
  out << "const std::vector<Program> kPrograms = {\n";
  for (const Program *program : programs)
    printProgram(out, package, *program);
  out << "};\n\n} // namespace model\n";
  return out.str();
}

std::string printKernelRules(std::span<const Program *const> programs) {
  std::ostringstream out;
  for (const Program *program : programs) {
    out << "all:";
    for (size_t index = 0; index < program->codeObjects.size(); ++index)
      out << " ../" << unitName(*program, index) << ".hsaco";
    out << "\n../" << program->target << "-%.hsaco: ../" << program->target << "-%.hip\n\t$(CLANG)";
    for (const std::string &flag : codeObjectFlags(*findTarget(program->target)))
      out << ' ' << flag;
    out << " - -o $@ < $<\n";
  }
  return out.str();
}

} // namespace

std::string unitName(const Program &program, size_t index) {
  return toText(program.target, '-', index);
}

ProjectFiles launcherOf(const Package &package) {
  std::vector<const Program *> programs;
  for (const Program &program : package.programs)
    if (findTarget(program.target)->isAmd)
      programs.push_back(&program);
  if (programs.empty())
    return {};

  ProjectFiles files;
  const Path folder = "launcher";
  for (auto [name, text] : kFixedFiles)
    files[folder / name] = {
        Bytes::own(toText(text, name == "Makefile" ? printKernelRules(programs) : ""))};
  std::string plans = printPlans(package, programs);
  std::string kernels = listOf(programs, &Program::codeHash);
  std::string stamp = digestOf(std::array<std::string_view, 2>{plans, kernels});
  files[folder / "plan.cc"] = {
      Bytes::own(toText(plans, "\nconst std::string model::kStamp = ", literalOf(stamp), ";\n"))};
  std::vector<Bytes> &weights = files[folder / "weights.bin"] = {Bytes::own(stamp)};
  for (const PackageWeight &weight : package.weights)
    weights.push_back(weight.tensor.data);
  return files;
}

} // namespace rx

#include "Toolchain.h"

#include "Cache.h"
#include "TemporaryFolder.h"
#include "emulator/abi.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/TargetParser/Host.h"

#include <set>

namespace rx {

static Result<std::string> findClang() {
  std::string name = llvm::sys::Process::GetEnv("ROCM_GRAPH_CLANG").value_or("clang-22");
  llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName(name);
  if (!path || !llvm::sys::fs::can_execute(*path))
    return fail("cannot find ", name,
                "; install clang-22 and lld-22, or set ROCM_GRAPH_CLANG to clang 22's path");
  return *path;
}

/// Changes with whatever changes the output of a run with these flags, as an upgrade does.
static Result<std::string> describeClang(std::span<const std::string> flags) {
  std::string clang = RX_TRY(findClang());
  llvm::sys::fs::file_status status;
  if (std::error_code error = llvm::sys::fs::status(clang, status))
    return fail("cannot read ", clang, ": ", error.message());
  return toText(clang, ' ', status.getSize(), ' ',
                status.getLastModificationTime().time_since_epoch().count(), ' ',
                listOf(flags, std::identity()));
}

Result<Bytes> runClang(std::span<const std::string> flags, std::string_view source) {
  std::string clang = RX_TRY(findClang());
  TemporaryFolder folder = RX_TRY(createTemporaryFolder());
  std::string input = *folder / "input", output = *folder / "output", log = *folder / "log";
  StagedFiles files;
  RX_TRY(files.add(input, source));
  RX_TRY(files.commit());

  // Read from standard input, the source has no temporary name that could reach the output.
  llvm::SmallVector<llvm::StringRef> arguments = {clang};
  arguments.append(flags.begin(), flags.end());
  arguments.append({"-ferror-limit=3", "-", "-o", output});
  std::string cause;
  if (llvm::sys::ExecuteAndWait(clang, arguments, std::nullopt, {input, log, log}, 0, 0, &cause)) {
    constexpr size_t kMostLogBytes = 6000;
    return fail("clang could not build the generated kernels: ", cause, "\n",
                mapFile(log).value_or(Bytes()).view.substr(0, kMostLogBytes));
  }
  return mapFile(output);
}

std::vector<std::string> codeObjectFlags(const Target &target) {
  // Version 5 loads on every ROCm from 6.0; clang's default needs 6.3. RX_KERNEL turns packed fp32
  // back on.
  return std::vector<std::string>(
      {"-xhip", "--cuda-device-only", "-nogpuinc", "-nogpulib", "--no-gpu-bundle-output", "-O3",
       "-std=c++17", "-mcode-object-version=5", "-fuse-cuid=none", "-Xclang=-target-feature",
       "-Xclang=-packed-fp32-ops", toText("--offload-arch=", target.name)});
}

Result<Bytes> buildCodeObject(const Target &target, const std::string &source) {
  if (!target.isAmd)
    return runNvrtc(source);
  std::vector<std::string> flags = codeObjectFlags(target);
  return cached(RX_TRY(describeClang(flags)), source, [&] { return runClang(flags, source); });
}

Result<std::string> tryCompiler(const Target &target) {
  const std::string source = "extern \"C\" __attribute__((global)) void empty() {}";
  if (!target.isAmd) {
    RX_TRY(runNvrtc(source));
    return "NVRTC";
  }
  std::string clang = RX_TRY(findClang());
  if (Result<Bytes> built = runClang(codeObjectFlags(target), source); !built)
    return fail(clang, " cannot build a kernel; install clang-22 and lld-22\n", built.error());
  return clang;
}

/// Libraries are built for this CPU alone, and machines may share a home folder.
static std::string describeHostCpu() {
  std::set<std::string> features;
  for (const auto &feature : llvm::sys::getHostCPUFeatures())
    if (feature.second)
      features.insert(feature.first().str());
  return toText(llvm::sys::getHostCPUName().str(), ' ', listOf(features, std::identity()));
}

bool isWorthOptimizing(const Plan &plan) {
  constexpr double kLeastWorkPerLaunch = 1e5;
  double work = 0, launches = 0;
  for (const Routine *routine : plan.routines())
    for (const LaunchStep *launch : launchesOf(*routine)) {
      work += static_cast<double>(launch->facts.flops) + static_cast<double>(launch->facts.bytes);
      ++launches;
    }
  return work > kLeastWorkPerLaunch * launches;
}

Result<Path> buildEmulatorLibrary(const std::string &source, bool optimizes) {
  std::vector<std::string> flags(std::begin(kRxEmulatorFlags), std::end(kRxEmulatorFlags));
  if (!optimizes)
    flags.emplace_back("-O0");
  std::string recipe = toText(RX_TRY(describeClang(flags)), ' ', describeHostCpu());
  return cachedLibrary(recipe, source, [&] { return runClang(flags, source); });
}

} // namespace rx

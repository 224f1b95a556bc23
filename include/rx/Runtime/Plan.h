#pragma once

#include "rx/Runtime/SizeExpr.h"

#include <map>
#include <variant>

namespace rx {

/// Kernels read and write up to this many bytes at once, and assume that buffers allow it.
inline constexpr int64_t kBufferAlignment = 16;

/// The fault flags are two 64-bit words, which kernels set when an index is out of range and when
/// a block has given up waiting for another.
inline constexpr int64_t kFaultFlagBytes = 16;

/// The most `If` and `Loop` steps that may enclose a step.
inline constexpr int kMostPlanNesting = 64;

/// Part of a device buffer.
struct BufferSlice {
  /// The arena and the fault flag are one buffer each. `Prepared` buffers are written by the
  /// prepare routine, and read by the main one. An `Exchange` belongs to one launch, whose blocks
  /// pass values through it. It starts as zeros, and keeps its contents from run to run. So does
  /// the `RunNumber`, one 64-bit integer, to which a model that draws random numbers first adds 1.
  enum class Space : uint8_t {
    Input,
    Output,
    Weight,
    Prepared,
    Arena,
    FaultFlag,
    Exchange,
    RunNumber
  };
  static constexpr size_t kSpaceCount = 8;

  Space space = Space::Arena;
  int64_t index = 0;
  SizeExpr offset, bytes;

  bool operator==(const BufferSlice &) const = default;
};

/// A pointer, or a 64-bit integer.
using KernelArgument = std::variant<BufferSlice, SizeExpr>;

/// What `inspect` and `bench` say about a launch.
struct LaunchFacts {
  std::string label, skeleton;
  /// The ONNX nodes that were fused into it.
  std::vector<std::string> nodes;
  int64_t flops = 0, bytes = 0;
};

struct Step;
using Steps = std::vector<Step>;

/// Skipped when `grid`, the number of blocks, is 0.
struct LaunchStep {
  int64_t kernel = 0;
  SizeExpr grid;
  std::vector<KernelArgument> arguments;
  LaunchFacts facts;

  /// Facts do not change what runs.
  bool operator==(const LaunchStep &other) const {
    return kernel == other.kernel && grid == other.grid && arguments == other.arguments;
  }
};

/// Runs `whenPositive` if `condition` is above 0.
struct IfStep {
  SizeExpr condition;
  Steps whenPositive, otherwise;

  bool operator==(const IfStep &) const;
};

/// Runs `body` with dimension `counter` at 0, 1, ... while it is below `trips`. That is evaluated
/// before each trip, so a body that reads a size back can end the loop.
struct LoopStep {
  int64_t counter = 0;
  SizeExpr trips;
  Steps body;

  bool operator==(const LoopStep &) const;
};

/// Waits for the GPU, then sets `dimension` to the 64-bit integer in `source`. A value outside the
/// dimension's range fails the run.
struct ReadSizeStep {
  BufferSlice source;
  int64_t dimension = 0;

  bool operator==(const ReadSizeStep &) const = default;
};

struct Step {
  std::variant<LaunchStep, IfStep, LoopStep, ReadSizeStep> action;

  bool operator==(const Step &) const = default;
};

struct Routine {
  Steps steps;
  /// The arena has room for the largest value that this can take.
  SizeExpr arenaBytes;

  bool operator==(const Routine &) const = default;
};

/// Something that the inputs' sizes must satisfy together.
struct Requirement {
  /// Above 0 if they do.
  SizeExpr condition;
  std::string complaint;

  bool operator==(const Requirement &) const = default;
};

/// What runs for some of the inputs' sizes.
struct Bucket {
  /// Runs on every call.
  Routine main;
  /// Launches that put sizes in the arena, where `main` reads them and never writes. They run
  /// before it unless those sizes are there already, and are no part of its graph.
  Steps setup;
  /// By index, the dimensions that have ranges of their own here, inside the package's.
  std::map<int64_t, SizeExpr::Range> ranges;
  std::vector<Requirement> requirements;

  /// The package's `dimensions`, with those ranges.
  std::vector<Dimension> narrow(std::span<const Dimension> dimensions) const;

  bool operator==(const Bucket &) const = default;
};

struct Plan {
  /// Runs at load.
  Routine prepare;
  /// A call runs the first whose ranges hold its inputs' sizes. A model of fixed sizes has one.
  std::vector<Bucket> buckets;
  std::vector<int64_t> preparedBytes, exchangeBytes;

  /// `prepare`, then each bucket's `main`.
  std::vector<const Routine *> routines() const;

  bool operator==(const Plan &) const = default;
};

/// Calls `visit` on every step, at any depth, in the order written.
void forEachStep(const Steps &steps, const std::function<void(const Step &)> &visit);

std::vector<const LaunchStep *> launchesOf(const Routine &routine);

/// The slices that any step of `routine` names.
std::vector<const BufferSlice *> slicesOf(const Routine &routine);

} // namespace rx

// What each `rocm-graph` command does. Results go to `out`; notes and progress to standard error.
#pragma once

#include "rx/Support/Files.h"
#include "rx/Support/SizeRange.h"

#include <iosfwd>
#include <map>
#include <optional>

namespace rx {

using NamedFiles = std::map<std::string, Path>;
using Sizes = std::map<std::string, int64_t>;

/// How a model is read and compiled.
struct ModelOptions {
  std::map<std::string, SizeRange> dimensions;
  /// The most parts that ranges are cut into, each with kernels of its own.
  int mostBuckets = 20;
  /// Whether an output that is an input with more rows shares its buffer.
  bool cacheInPlace = false;
  std::map<std::string, int64_t> bounds;
  /// Inputs that become constants, as .npy files.
  NamedFiles constants;
  /// A name from `kPrecisions`.
  std::string precision = "fp32";
  bool forceRewrites = false;
  /// A seed that picks a point of each tuning space, in place of any record. For testing.
  std::optional<uint64_t> randomSchedules;
  /// The tuning database: empty for the user's own, or "none".
  Path database;
  /// Tuning records that take the place of the database's.
  Path configFile;
  /// Hand-written kernels that take the place of generated ones.
  std::vector<Path> overrides;

  bool operator==(const ModelOptions &) const = default;
};

/// Where kernels run: on the GPU, unless there is none, it is not `target`, or `emulate` is set.
struct DeviceOptions {
  std::string target;
  bool emulate = false;
  /// Whether the emulator may run hand-written kernels, which can do all that a program can.
  bool allowsHostCode = false;
};

struct CompileCommand {
  Path model, output, emitFolder;
  /// Empty for the GPU present.
  std::vector<std::string> targets;
  ModelOptions modelOptions;

  Result<> run(std::ostream &out) const;
};

struct InspectCommand {
  Path package;
  /// Empty for all.
  std::string target;
  bool json = false;

  Result<> run(std::ostream &out) const;
};

struct RunCommand {
  Path package, outputFolder;
  NamedFiles inputs;
  DeviceOptions deviceOptions;

  Result<> run(std::ostream &out) const;
};

struct VerifyCommand {
  /// Models, and folders that hold backend tests.
  std::vector<Path> paths;
  NamedFiles inputs;
  ModelOptions modelOptions;
  DeviceOptions deviceOptions;
  /// Where in their ranges dimensions are checked; the others are checked at several sizes.
  Sizes at;
  uint64_t seed = 0;
  /// Replaces the bound on a model's error that the precision implies.
  std::optional<double> tolerance;
  bool irOnly = false;
  /// Holds backend tests to the reference too, and generates kernels even if none is to run.
  bool thorough = false;
  /// Checks a few blocks of each kernel instead of the whole model.
  bool sampleBlocks = false;
  /// Also prints the memory traffic of those blocks.
  bool counters = false;

  /// Whether everything passed.
  Result<bool> run(std::ostream &out) const;
};

struct BenchCommand {
  /// A package or a model.
  Path path;
  NamedFiles inputs;
  ModelOptions modelOptions;
  DeviceOptions deviceOptions;
  /// Where in their ranges dimensions are timed; the others are timed at their largest.
  Sizes at;
  uint64_t seed = 0;
  int warmups = 3, runs = 30;
  bool perKernel = false, json = false;
  /// Gets the time of a call, beside what another implementation takes.
  Path gateFile;
  std::optional<double> baselineMicroseconds;

  Result<> run(std::ostream &out) const;
};

/// One of `count` parts, from 0.
struct Share {
  int index = 0, count = 1;
};

struct TuneCommand {
  Path model, output;
  NamedFiles inputs;
  ModelOptions modelOptions;
  /// Empty for the GPU's.
  std::string target;
  /// Ranks by the compiled code and the cost model, and needs no GPU.
  bool isStatic = false;
  std::string strategy;
  uint64_t seed = 0;
  /// The budget, which counts the trials that the database holds already.
  std::optional<double> seconds;
  std::optional<int64_t> trials;
  /// What another implementation of the whole model takes.
  std::optional<double> baselineMicroseconds;
  double timeoutSeconds = 30;
  /// Builds at a time; 0 for one a core.
  int jobs = 0;
  std::vector<int> gpus = {0};
  Share shard;

  /// Forks, so the calling process must not have started threads or opened a GPU.
  Result<> run(std::ostream &out) const;
};

struct MergeCommand {
  std::vector<Path> sources;
  Path database;

  Result<> run(std::ostream &out) const;
};

struct TrialsCommand {
  Path database;

  Result<> run(std::ostream &out) const;
};

} // namespace rx

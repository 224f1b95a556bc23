#pragma once

#include "rx/Runtime/Plan.h"
#include "rx/Support/Files.h"
#include "rx/Support/HostTensor.h"

namespace rx {

inline constexpr uint64_t kPackageVersion = 2;

/// How an input, and the output that extends it, lie in their one buffer: row-major, with `axis` at
/// `capacity`.
struct CachePlace {
  int64_t axis = 0, capacity = 0;
  /// The index of the other port.
  int64_t partner = 0;

  bool operator==(const CachePlace &) const = default;
};

/// An input or an output of the model.
struct Port {
  std::string name;
  ElementType element;
  std::vector<SizeExpr> shape;
  /// For an integer input: inclusive bounds on values that suit its uses, to draw test data from.
  int64_t sampleMin = 0, sampleMax = 1;
  std::optional<CachePlace> cache;

  /// Its type when the dimensions have these values.
  HostType typeAt(std::span<const int64_t> dimensions) const;
  /// A type at least as large as any that it can have. Requires a validated package.
  HostType largestType(std::span<const Dimension> dimensions) const;
  /// The dense type whose layout a value of `type` has in this port's buffer.
  HostType inBuffer(HostType type) const;
};

struct PackageWeight {
  std::string name;
  HostTensor tensor;
  /// Whether it is also an optional input.
  bool replaceable = false;
};

struct KernelInfo {
  std::string name;
  /// Which of the program's code objects defines it.
  int64_t codeObject = 0;
  int64_t threads = 0, dynamicLdsBytes = 0;
  /// As the code object states them: registers and scratch per thread, static LDS per block.
  int64_t vgprs = 0, ldsBytes = 0, scratchBytes = 0;
};

/// A place where a law applied, whether or not it paid.
struct RewriteRecord {
  std::string law, node, detail;
  int64_t flopsBefore = 0, flopsAfter = 0, bytesBefore = 0, bytesAfter = 0;
  bool fired = false;
};

/// A tuning record that chose a kernel's schedule or a contraction's lowering.
struct TunedChoice {
  std::string site, name;
  /// The GPU that it was timed on, or "modelled".
  std::string device;
  std::map<std::string, int64_t> config;
  double microseconds = 0, untunedMicroseconds = 0;
};

/// The model, compiled for one target.
struct Program {
  std::string target;
  /// One module for each bucket of the plan.
  std::vector<Bytes> scheduledIr;
  /// The digest of the generated source text.
  std::string codeHash;
  std::vector<Bytes> codeObjects;
  std::vector<KernelInfo> kernels;
  Plan plan;
  std::vector<RewriteRecord> rewrites;
  std::vector<TunedChoice> tuning;
};

/// The contents of an `.rxp` file.
struct Package {
  std::string precision;
  std::vector<Dimension> dimensions;
  std::vector<Port> inputs, outputs;
  std::vector<PackageWeight> weights;
  std::vector<Program> programs;

  /// The indices of the dimensions that a caller chooses: those that are an axis of some input.
  /// The others count trips, or are read back.
  std::vector<int64_t> inputDimensions() const;

  /// Fails, naming the targets that it has, if there is no code for `target`.
  Result<const Program *> programFor(std::string_view target) const;
};

/// Checks that every index in the package exists and that no size can overflow.
Result<> validatePackage(const Package &package);

/// Equal packages give equal files. Weights are written from where they lie, each content once.
Result<> writePackage(StagedFiles &files, const Path &path, const Package &package);

/// Checks and validates the file. Weights and code objects point into it.
Result<Package> parsePackage(const Bytes &file);
Result<Package> readPackage(const Path &path);

/// Whether the file starts as a package does.
bool looksLikePackage(const Bytes &file);

} // namespace rx

// What ran on a GPU, whichever profiler recorded it.
#pragma once

#include "rx/Support/Files.h"

#include <map>
#include <optional>
#include <set>

namespace rx::profile {

using Shape = std::vector<int64_t>;

/// An argument of a PyTorch operator.
struct Operand {
  /// "bfloat16" and the like for a tensor. Empty for anything else.
  std::string type;
  int elementBytes = 0;
  Shape shape, strides;
  /// A scalar or a list of them, as text. Empty if it was not recorded.
  std::string value;
  /// The shapes in a list of tensors.
  std::vector<Shape> items;

  bool isTensor() const { return elementBytes > 0; }
};

enum class Category : uint8_t {
  Gemm,
  Convolution,
  Attention,
  Elementwise,
  /// Norms and softmax too.
  Reduction,
  /// Moves values and computes none.
  Layout,
  Gather,
  /// A copy or a fill that is no kernel.
  Transfer,
  Collective,
  Other
};

/// What does the arithmetic. A pair is an fp32 product made of three fp16 ones.
enum class Unit : uint8_t { Fp32, Tf32, Fp16, Bf16, Fp8, Fp16Pairs };

/// The least that one call must do. A multiply-add is 2, and each tensor moves once.
struct Work {
  double flops = 0, bytes = 0;
  Unit unit = Unit::Fp32;
};

struct Time {
  int64_t count = 0;
  double microseconds = 0;

  Time &operator+=(const Time &other) {
    count += other.count;
    microseconds += other.microseconds;
    return *this;
  }
};

/// An operator with one set of arguments, or a kernel that no operator is known to have launched.
struct Site {
  std::string name;
  bool isOperator = false;
  std::vector<Operand> operands;
  /// For a kernel of ours: the ONNX nodes in it.
  std::vector<std::string> nodes;
  Time calls;
  std::map<std::string, Time> kernels;
  Category category = Category::Other;
  std::optional<Work> work;
};

struct Call {
  size_t site;
  double microseconds;
};

enum class Source : uint8_t { Torch, Rocprof, Timed, Modelled };

struct Profile {
  Source source = Source::Torch;
  /// The GPUs of the machine, as the driver names them.
  std::set<std::string> devices;
  /// The GPU's compute units, or 0 if they are not known.
  int64_t processors = 0;
  std::vector<Site> sites;
  /// Calls of operators that ran on one stream with nothing between them.
  std::vector<std::vector<Call>> sequences;
  Time kernels, transfers;
  /// Between the first event and the last, with nothing running.
  std::optional<double> idleMicroseconds;
  std::vector<std::string> notes;
};

/// Reads a torch.profiler trace, or rocprofv3's CSV, JSON or database. It tells them apart by their
/// contents, and never holds the file in memory.
Result<Profile> readTrace(const Path &path);

} // namespace rx::profile

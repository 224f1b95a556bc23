// Between model.cc, which is the same for every model, and plan.cc, which is this model's.
#pragma once

#include "model.h"

#include <initializer_list>

namespace model {

/// What a routine acts on. Addresses are integers, as are all other arguments of kernels.
class Context {
public:
  /// Does nothing if there are no blocks.
  virtual void launch(int kernel, int64_t blocks, std::initializer_list<int64_t> arguments) = 0;
  /// Waits, and sets a dimension to the 64-bit integer at `address`.
  virtual void read(int dimension, int64_t address) = 0;

  /// Each dimension's value.
  Sizes d;
  Sizes input, output, weight, prepared, arena, fault, exchange, runNumber;

protected:
  ~Context() = default;
};

struct Kernel {
  const char *name;
  int codeObject;
  unsigned threads, ldsBytes;
};

/// Where a weight lies in weights.bin.
struct Weight {
  int64_t offset, bytes;
};

struct Program {
  const char *target;
  std::vector<const char *> codeObjects;
  std::vector<Kernel> kernels;
  /// The weights that calls read, and those that only `prepare` does.
  std::vector<int> residentWeights, passingWeights;
  Sizes preparedBytes, exchangeBytes;
  int64_t prepareArenaBytes, arenaBytes;
  void (*prepare)(Context &), (*run)(Context &);
};

extern const std::vector<Dimension> kDimensions;
/// The dimensions that a caller chooses.
extern const std::vector<int> kRanges;
extern const std::vector<Weight> kWeights;
extern const std::vector<Program> kPrograms;
std::vector<Tensor> inputsOf(const Context &c);
std::vector<Tensor> outputsOf(const Context &c);

// Divisors are positive.
inline int64_t floorDiv(int64_t a, int64_t b) { return a / b - (a % b < 0); }
inline int64_t ceilDiv(int64_t a, int64_t b) { return a / b + (a % b > 0); }
inline int64_t mod(int64_t a, int64_t b) { return a - floorDiv(a, b) * b; }
inline int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
inline int64_t max(int64_t a, int64_t b) { return a < b ? b : a; }

} // namespace model

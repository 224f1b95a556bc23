// Between model.cc, which is the same for every model, and plan.cc, which is this model's.
#pragma once

#include "model.h"

#include <cstring>
#include <initializer_list>
#include <string_view>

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

/// Each step can be undone, so a change to any one word changes the result.
inline uint64_t checksumOf(std::string_view bytes) {
  constexpr uint64_t kOddFactor = 0x9e3779b97f4a7c15;
  uint64_t sum = bytes.size();
  auto add = [&](const char *start, size_t size) {
    uint64_t word = 0;
    std::memcpy(&word, start, size);
    sum = (sum ^ word) * kOddFactor;
    sum ^= sum >> 32;
  };
  for (; bytes.size() >= sizeof sum; bytes.remove_prefix(sizeof sum))
    add(bytes.data(), sizeof sum);
  if (!bytes.empty())
    add(bytes.data(), bytes.size());
  return sum;
}

/// Where a weight lies in weights.bin, counted from the end of the stamp.
struct Weight {
  int64_t offset, bytes;
  uint64_t checksum;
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

/// weights.bin starts with this, if it and the code objects were written with this plan.
extern const std::string kStamp;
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

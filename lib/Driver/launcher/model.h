// Runs one compiled model, with nothing but HIP. Every failure is a std::runtime_error.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

/// What a hipStream_t points to.
struct ihipStream_t;

namespace model {
using Sizes = std::vector<int64_t>;

struct Dimension {
  const char *name;
  int64_t min, max;
};

struct Tensor {
  const char *name, *type;
  int64_t elementBits;
  Sizes shape;
  /// The shape that its buffer must have room for. A shared buffer is laid out at this shape.
  Sizes room;
  /// The output that must have the same buffer as this input, or the reverse; else -1.
  int sharedWith;

  int64_t bytesAt(const Sizes &extents) const {
    int64_t bits = elementBits;
    for (int64_t extent : extents)
      bits *= extent;
    return (bits + 7) / 8;
  }
};

class Launcher;

/// Lives on the GPU that is current. One thread at a time may use it. Runs share working memory,
/// so one on another stream than the last first waits for that.
class Model {
public:
  /// `folder` holds the code objects and launcher/weights.bin.
  explicit Model(const std::string &folder);
  ~Model();

  /// The sizes that a caller chooses. They start at their least.
  static std::vector<Dimension> ranges();
  void resize(const Sizes &sizes);

  /// At those sizes. A shape that depends on data is that of the last run.
  std::vector<Tensor> inputs() const;
  std::vector<Tensor> outputs() const;

  /// Queues a run on device pointers, aligned to 16 bytes. Only inputs may overlap. It waits
  /// wherever data decides a branch, a loop or a size.
  void run(ihipStream_t *stream, const std::vector<void *> &inputs,
           const std::vector<void *> &outputs);
  /// Fails if a run since the last wait met an index out of range.
  void wait(ihipStream_t *stream);

private:
  std::unique_ptr<Launcher> launcher;
};

} // namespace model

#pragma once

#include "rx/IR/Ops.h"
#include "rx/Support/Limits.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <stdexcept>

// libonnx reports bad input by exception, so the importer does too. None leaves this library, and
// none crosses a frame of MLIR, which is built without them.

namespace rx::import {

struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void refuse(const char *format, Args &&...args) {
  throw Refusal(llvm::formatv(format, std::forward<Args>(args)...).str());
}

template <class... Args>
void require(bool condition, const char *format, Args &&...args) {
  if (!condition)
    refuse(format, std::forward<Args>(args)...);
}

/// Prefixes whatever `body` refuses with `subject`.
template <class Body>
auto concerning(const Twine &subject, Body &&body) {
  try {
    return body();
  } catch (const std::runtime_error &error) {
    throw Refusal((subject + ": " + error.what()).str());
  }
}

/// Turns the diagnostic of a failed `body` into a refusal.
inline void requireSuccess(MLIRContext *context, function_ref<LogicalResult()> body) {
  std::string message;
  ScopedDiagnosticHandler capture(context, [&](Diagnostic &error) { message = error.str(); });
  if (failed(body()))
    throw Refusal(message);
}

inline std::string describe(ArrayRef<int64_t> values) {
  ArrayRef<int64_t> shown = values.take_front(2 * kMaxRank);
  return llvm::formatv("[{0}{1}]", llvm::make_range(shown.begin(), shown.end()),
                       shown.size() < values.size() ? ", ..." : "");
}

inline void requireShapeOf(Value x, ArrayRef<int64_t> shape, StringRef name) {
  if (shapeOf(x) != shape)
    refuse("{0} must have shape {1}, not {2}", name, describe(shape), describe(shapeOf(x)));
}

/// Keeps index arithmetic on `shape` inside 64 bits.
inline void requireSize(ArrayRef<int64_t> shape, int64_t limit = kMaxElements) {
  int64_t count = 1;
  for (int64_t extent : shape) {
    if (extent < 0)
      refuse("shape {0} has a negative size", describe(shape));
    if (llvm::MulOverflow(count, std::max<int64_t>(extent, 1), count) || count > limit)
      refuse("shape {0} is past the limit of {1} elements", describe(shape), limit);
  }
}

inline void requireRank(int64_t rank) {
  require(rank <= kMaxRank, "rank {0} is past the limit of {1}", rank, kMaxRank);
}

inline void requireListLength(int64_t length) {
  require(length <= kMaxListLength, "a list of {0} is past the limit of {1} elements", length,
          kMaxListLength);
}

/// The limits on a tensor that a model names.
inline void requireShape(ArrayRef<int64_t> shape) {
  requireRank(std::ssize(shape));
  requireSize(shape);
}

} // namespace rx::import

// ONNX Runtime's C++ API reports failure by exception, so this library does too. `guarded` keeps
// them from crossing its C interface.
#pragma once

#include "rx/Support/Files.h"

#include <onnxruntime_cxx_api.h>

#include <optional>
#include <stdexcept>

namespace rx::ort {

inline constexpr const char *kProviderName = "RocmGraphExecutionProvider";

using Shape = std::vector<int64_t>;

template <class T>
T valueOf(Result<T> result) {
  if (!result)
    throw std::runtime_error(result.error());
  return detail::takeValue(result);
}

template <class Work>
OrtStatus *guarded(Work work) noexcept try {
  work();
  return nullptr;
} catch (const std::exception &error) {
  // Python would answer ORT_EP_FAIL by moving the whole session to the CPU.
  return Ort::GetApi().CreateStatus(ORT_FAIL, toText("rocm-graph: ", error.what()).c_str());
}

inline void say(const Ort::Logger &logger, OrtLoggingLevel level, const std::string &message) {
  (void)logger.LogMessage(level, "rocm-graph", 0, kProviderName, message.c_str());
}

/// The `rocm-graph` that was installed with this library.
Path compilerPath();

} // namespace rx::ort

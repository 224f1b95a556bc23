// Errors, files and device memory.
#pragma once

#include <hip/hip_runtime_api.h>

#include <fstream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace model {
using Handle = std::shared_ptr<void>;

inline void require(bool holds, const std::string &problem) {
  if (!holds)
    throw std::runtime_error(problem);
}

inline void check(hipError_t status) {
  if (status != hipSuccess)
    throw std::runtime_error(std::string("HIP: ") + hipGetErrorString(status));
}

/// By default, all of it.
inline std::vector<char> readFile(const std::string &path, int64_t offset = 0, int64_t bytes = -1) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  require(file.good(), "cannot open " + path);
  std::vector<char> contents(bytes < 0 ? static_cast<int64_t>(file.tellg()) : bytes);
  require(file.seekg(offset).read(contents.data(), contents.size()).good(), path + " is cut short");
  return contents;
}

inline Handle allocate(int64_t bytes) {
  void *memory = nullptr;
  check(hipMalloc(&memory, bytes > 0 ? bytes : 1));
  return {memory, hipFree};
}

/// Both copies are complete on return.
inline void upload(void *device, std::vector<char> host, hipStream_t stream = nullptr) {
  if (!host.empty())
    check(hipMemcpyHtoDAsync(device, host.data(), host.size(), stream));
  check(hipStreamSynchronize(stream));
}

inline void download(void *host, void *device, int64_t bytes, hipStream_t stream = nullptr) {
  if (bytes > 0)
    check(hipMemcpyDtoHAsync(host, device, bytes, stream));
  check(hipStreamSynchronize(stream));
}

} // namespace model

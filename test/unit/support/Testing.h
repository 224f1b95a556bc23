#pragma once

#include "rx/Support/Files.h"
#include "rx/Support/HostTensor.h"

#include <gtest/gtest.h>

#include <cstdlib>

namespace rx {

struct TemporaryFolder {
  Path path;

  TemporaryFolder() {
    std::string pattern = testing::TempDir() + "rx-test-XXXXXX";
    path = mkdtemp(pattern.data());
  }
  ~TemporaryFolder() { std::filesystem::remove_all(path); }
};

template <class T>
testing::AssertionResult succeeds(const Result<T> &result) {
  return result ? testing::AssertionSuccess() : testing::AssertionFailure() << result.error();
}

template <class T>
testing::AssertionResult failsWith(const Result<T> &result, std::string_view part) {
  if (result)
    return testing::AssertionFailure() << "it succeeded";
  if (result.error().find(part) == std::string::npos)
    return testing::AssertionFailure() << "it failed with: " << result.error();
  return testing::AssertionSuccess();
}

inline HostTensor tensorOf(std::string_view typeName, std::vector<int64_t> shape,
                           const std::vector<ElementType::Number> &values) {
  ElementType element = ElementType::named(typeName).value();
  std::string bytes(values.size() * element.bytes, 0);
  for (size_t i = 0; i < values.size(); ++i)
    element.store(values[i], &bytes[i * element.bytes]);
  return {{element, std::move(shape)},
          Bytes::own(element.isPacked() ? packCodes(bytes, element.bits()) : std::move(bytes))};
}

using Values = std::vector<ElementType::Number>;

inline Values valuesOf(const HostTensor &tensor) {
  Values values;
  for (int64_t i = 0; i < tensor.type.count(); ++i)
    values.push_back(tensor.at(i));
  return values;
}

} // namespace rx

#pragma once

#include "MockGpu.h"
#include "Packages.h"
#include "rx/Support/SharedLibrary.h"

#include <array>

namespace rx {

inline const std::array<std::string, 1> kMockLibrary = {RX_MOCK_GPU};

/// Starts with a fresh mock GPU, and fails if anything is left on it. The mock has HIP's library
/// name and is loaded already, so the C API finds it first.
class MockGpuTest : public testing::Test {
protected:
  MockGpuTest() { gpu = {}; }

  void TearDown() override {
    EXPECT_EQ(gpu.liveBytes, 0);
    EXPECT_EQ(gpu.liveObjects, 0);
  }

  SharedLibrary library =
      SharedLibrary::open(kMockLibrary, SharedLibrary::Lifetime::Process).value();
  MockGpu &gpu = *static_cast<MockGpu *>(library.find("mockGpu"));
};

} // namespace rx

#include "rx/Runtime/Session.h"
#include "MockGpuTest.h"

#include <cmath>

using namespace rx;

namespace {

NamedTensors inputOf(const Values &values) {
  return {{"x", tensorOf("int64", {std::ssize(values)}, values)}};
}

class SessionTest : public MockGpuTest {
protected:
  static Result<std::unique_ptr<Session>> load(const Package &package) {
    RX_TRY(validatePackage(package));
    return Session::create(package, RX_TRY(openHipGpu(0, kMockLibrary)));
  }

  static Values run(Session &session, const NamedTensors &inputs) {
    auto outputs = session.runOnHost(inputs);
    EXPECT_TRUE(succeeds(outputs));
    return outputs ? valuesOf(outputs->front()) : Values();
  }

  alignas(16) std::array<int64_t, 8> x = {10, 20}, y = {};
  std::array<void *, 1> inputs = {x.data()}, outputs = {y.data()};
};

TEST_F(SessionTest, PreparesOnceAndFreesWhatOnlyThatNeeded) {
  auto session = load(preparedPackage()).value();
  EXPECT_EQ(gpu.launches, 2);
  EXPECT_NEAR(session->prepareMicroseconds(), 10, 0.1);
  EXPECT_EQ(gpu.liveBytes, /*arena*/ 256 + /*prepared*/ 16 + /*b*/ 16);
  EXPECT_EQ(run(*session, inputOf({10, 20})), (Values{1111, 2122}));
  EXPECT_EQ(gpu.launches, 4);
}

TEST_F(SessionTest, FeedingAWeightPreparesAgain) {
  auto session = load(preparedPackage()).value();
  for (int i = 0; i < 2; ++i)
    ASSERT_TRUE(succeeds(session->run(nullptr, inputs, outputs)));
  NamedTensors fed = inputOf({10, 20});
  fed["w"] = tensorOf("int64", {2}, {5, 7});
  EXPECT_EQ(run(*session, fed), (Values{1115, 2127}));
  ASSERT_TRUE(succeeds(session->run(nullptr, inputs, outputs)));
  EXPECT_EQ(y[1], 2127);
}

TEST_F(SessionTest, RefusesInputsThatDoNotFit) {
  auto session = load(preparedPackage()).value();
  auto with = [&](const char *name, const HostTensor &tensor) {
    NamedTensors tensors = inputOf({1, 2});
    tensors[name] = tensor;
    return session->runOnHost(tensors);
  };
  EXPECT_TRUE(failsWith(session->runOnHost({}), "input 'x' (int64[2]) is missing"));
  EXPECT_TRUE(failsWith(with("x", tensorOf("int32", {2}, {1, 2})), "'x' is int32[2]"));
  EXPECT_TRUE(failsWith(with("x", tensorOf("int64", {2, 1}, {1, 2})), "takes int64[2]"));
  EXPECT_TRUE(failsWith(with("w", tensorOf("int64", {1}, {1})), "'w' is int64[1]"));
  EXPECT_TRUE(failsWith(with("b", tensorOf("int64", {2}, {1, 2})), "no input 'b'"));
}

TEST_F(SessionTest, RefusesMisalignedAndNullPointers) {
  auto session = load(preparedPackage()).value();
  EXPECT_TRUE(failsWith(session->run(nullptr, std::array<void *, 1>{&x[1]}, outputs), "'x'"));
  EXPECT_TRUE(failsWith(session->run(nullptr, inputs, std::array<void *, 1>{}), "'y'"));
}

TEST_F(SessionTest, ReplaysAGraphOnTheCallersStreamOnceBuffersRepeat) {
  auto session = load(preparedPackage()).value();
  int stream = 0;
  for (x[0] = 0; x[0] < 5; ++x[0]) {
    ASSERT_TRUE(succeeds(session->run(&stream, inputs, outputs)));
    EXPECT_EQ(y[0], 1101 + x[0]);
    EXPECT_EQ(gpu.lastStream, &stream);
  }
  EXPECT_EQ(gpu.instantiations, 1);
  EXPECT_EQ(gpu.replays, 4);

  ASSERT_TRUE(succeeds(session->run(&stream, inputs, std::array<void *, 1>{&y[2]})));
  EXPECT_EQ(y[2], 1106);
  gpu.callerIsCapturing = true;
  ASSERT_TRUE(succeeds(session->run(&stream, inputs, outputs)));
  EXPECT_EQ(gpu.replays, 4);
}

TEST_F(SessionTest, NumbersReplayedRunsAndKeepsSessionsApart) {
  Package package = emptyPackage(1);
  BufferSlice number = slice(Space::RunNumber, 1);
  package.programs[0].plan.buckets[0].main.steps = {
      launch(kAddScalar, 1, {number, 1, number}),
      launch(kAddScalar, 1, {number, 0, slice(Space::Output, 1)})};
  auto session = load(package).value();
  for (int64_t count = 1; count <= 4; ++count) {
    ASSERT_TRUE(succeeds(session->run(nullptr, inputs, outputs)));
    EXPECT_EQ(y[0], count);
  }
  EXPECT_EQ(gpu.replays, 3);
  auto other = Session::share(session->loadedPackage(), nullptr).value();
  EXPECT_EQ(run(*other, inputOf({0})), Values{(int64_t{1} << 40) + 1});
  EXPECT_EQ(run(*load(package).value(), inputOf({0})), Values{1});
}

TEST_F(SessionTest, BranchesAndLoopsOnDimensions) {
  auto session = load(branchingPackage()).value();
  EXPECT_EQ(run(*session, inputOf({1, 2, 3, 4, 5, 6})), (Values{2, 3, 4, 5, 6, 7}));
  EXPECT_EQ(run(*session, inputOf({10, 20, 30, 40, 50})), (Values{10, 0, 32, 0, 54}));
  EXPECT_EQ(run(*session, inputOf({})), Values());
  EXPECT_TRUE(failsWith(session->runOnHost(inputOf(Values(9))), "'n' is 9"));
}

TEST_F(SessionTest, AGraphBelongsToItsDimensions) {
  auto session = load(branchingPackage()).value();
  x = {1, 2, 3, 4};
  for (size_t n : {3, 3, 3, 1, 1, 1}) {
    y = {};
    ASSERT_TRUE(succeeds(session->adaptTo(inputOf(Values(n)))));
    ASSERT_TRUE(succeeds(session->run(nullptr, inputs, outputs)));
    EXPECT_EQ(y[2], n == 3 ? 5 : 0);
  }
  EXPECT_EQ(gpu.instantiations, 2);
}

TEST_F(SessionTest, PicksTheBucketThatHoldsTheSizes) {
  auto session = load(bucketedPackage()).value();
  EXPECT_EQ(run(*session, inputOf({1, 2, 3})), (Values{2, 3, 4}));
  EXPECT_EQ(run(*session, inputOf({1, 2, 3, 4})), (Values{5, 2, 3, 4}));
  EXPECT_EQ(session->outputRoom(0).count(), 4);
  EXPECT_EQ(run(*session, inputOf({7})), Values{8});
  EXPECT_TRUE(failsWith(session->resize(std::array<int64_t, 1>{9}), "'n' is 9"));
}

TEST_F(SessionTest, ReplaysOneGraphWhileOnlyTheSetupChanges) {
  auto session = load(bucketedPackage()).value();
  x = {10, 20, 30, 40};
  for (int64_t n : {4, 5, 6, 7, 7, 7}) {
    ASSERT_TRUE(succeeds(session->resize({&n, 1})));
    ASSERT_TRUE(succeeds(session->run(nullptr, inputs, outputs)));
    EXPECT_EQ(y[0], 10 + n);
  }
  EXPECT_EQ(gpu.instantiations, 1);
  EXPECT_EQ(gpu.replays, 5);
}

TEST_F(SessionTest, ReadsSizesBackAndSkipsEmptyGrids) {
  auto session = load(readingPackage()).value();
  EXPECT_EQ(run(*session, inputOf({3, 5, 7, 9})), (Values{4, 6, 8}));
  EXPECT_EQ(run(*session, inputOf({0, 5, 7, 9})), Values());
  EXPECT_EQ(gpu.launches, 3);
  EXPECT_TRUE(failsWith(session->runOnHost(inputOf({5, 5, 7, 9})), "'kept' is 5"));
  for (x[0] = 1; x[0] < 4; ++x[0]) {
    ASSERT_TRUE(succeeds(session->run(nullptr, inputs, outputs)));
    EXPECT_EQ(session->outputType(0).count(), x[0]);
  }
}

TEST_F(SessionTest, ReplaysARunThatOnlyEndsWithReadingSizes) {
  Package package = readingPackage();
  Steps &steps = package.programs[0].plan.buckets[0].main.steps;
  steps = {steps[0], launch(kAddScalar, 4, {slice(Space::Input, 4), 1, slice(Space::Output, 4)}),
           steps[1]};
  auto session = load(package).value();
  for (x[0] = 1; x[0] < 4; ++x[0]) {
    ASSERT_TRUE(succeeds(session->run(nullptr, inputs, outputs)));
    ASSERT_TRUE(succeeds(session->wait(nullptr)));
    EXPECT_EQ(session->outputType(0).count(), x[0]);
  }
  EXPECT_EQ(gpu.instantiations, 1);
  x[0] = 5;
  ASSERT_TRUE(succeeds(session->run(nullptr, inputs, outputs)));
  EXPECT_TRUE(failsWith(session->wait(nullptr), "past its bound of 4"));
  EXPECT_TRUE(succeeds(session->wait(nullptr)));
}

TEST_F(SessionTest, ReportsAFaultOnceAndRecovers) {
  Package package = emptyPackage(2);
  package.programs[0].plan.buckets[0].main.steps = {launch(
      kFaultIfNegative, 2, {slice(Space::Input, 2), BufferSlice{Space::FaultFlag, 0, 0, 4}})};
  auto session = load(package).value();
  EXPECT_TRUE(failsWith(session->runOnHost(inputOf({1, -1})), "index is out of range"));
  EXPECT_TRUE(succeeds(session->runOnHost(inputOf({1, 1}))));
}

TEST_F(SessionTest, LaunchesNothingOutsideItsBuffers) {
  Package package = preparedPackage();
  package.programs[0].plan.buckets[0].main.arenaBytes = 8;
  EXPECT_TRUE(failsWith(load(package).value()->run(nullptr, inputs, outputs), "outside"));
}

TEST_F(SessionTest, RefusesAGridPastHipsLimit) {
  Package package = emptyPackage(2);
  package.programs[0].plan.buckets[0].main.steps = {launch(kAdd, 1 << 26, {})};
  EXPECT_TRUE(
      failsWith(load(package).value()->run(nullptr, inputs, outputs), "more than one launch"));
}

TEST_F(SessionTest, RefusesAnotherGpuByName) {
  gpu.archName = "gfx90a:xnack+";
  EXPECT_TRUE(failsWith(load(preparedPackage()), "no code for gfx90a, only for gfx942"));
  gpu.archName = "gfx1100";
  EXPECT_TRUE(succeeds(load(preparedPackage("gfx1100"))));
}

TEST_F(SessionTest, ReportsRunningOutOfMemory) {
  gpu.memoryLimit = 1000;
  EXPECT_TRUE(failsWith(load(preparedPackage()), "4096 bytes on the GPU: hipMalloc failed"));
}

TEST_F(SessionTest, CudaRunsTheSamePlanAndRaisesItsSharedMemoryLimit) {
  Package package = preparedPackage("sm_90");
  package.programs[0].kernels[kAdd].dynamicLdsBytes = 100000;
  auto session = Session::create(package, openCudaGpu(0, kMockLibrary).value()).value();
  ASSERT_TRUE(session->run(nullptr, inputs, outputs) && session->run(nullptr, inputs, outputs));
  EXPECT_EQ(gpu.replays, 1);
  EXPECT_EQ(run(*session, inputOf({10, 20})), (Values{1111, 2122}));
  EXPECT_EQ(gpu.dynamicLdsLimit, 100000);
}

TEST_F(SessionTest, CopiesACacheInAndOutAtItsPitch) {
  auto session = load(cachePackage()).value();
  EXPECT_EQ(run(*session, {{"x", tensorOf("int64", {2, 2}, {1, 2, 3, 4})}}),
            (Values{1, 2, 101, 3, 4, 103}));
}

TEST_F(SessionTest, RefusesCachesThatDisagree) {
  for (CachePlace place : {CachePlace{1, 5, 0}, {0, 4, 0}, {2, 4, 0}, {1, 4, 1}}) {
    Package package = cachePackage();
    package.outputs[0].cache = place;
    EXPECT_TRUE(failsWith(load(package), "cannot share a buffer"));
  }
}

TEST(Emulator, PoisonsFreshMemory) {
  auto emulator = openEmulator("gfx942", {}).value();
  DeviceHandle memory = emulator->allocate(12).value();
  EXPECT_EQ(reinterpret_cast<uintptr_t>(memory.get()) % 256, 0u);
  EXPECT_TRUE(std::isnan(static_cast<float *>(memory.get())[2]));
}

} // namespace

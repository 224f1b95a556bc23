#include "MockGpuTest.h"
#include "rocm_graph.h"

#include <atomic>
#include <fstream>
#include <thread>

using namespace rx;

namespace {
using Loaded = std::unique_ptr<rocm_graph_session, decltype(&rocm_graph_free)>;

/// The buffers of one caller. Its address serves as its stream.
struct Caller {
  alignas(16) std::array<int64_t, 8> x = {}, y = {};

  int run(const Loaded &session, const int64_t *sizes = nullptr) {
    void *input = x.data(), *output = y.data();
    return rocm_graph_run_sized(session.get(), this, sizes, &input, &output);
  }
  int wait(const Loaded &session) { return rocm_graph_wait(session.get(), this); }
};

testing::AssertionResult refused(bool hasFailed, std::string_view part) {
  return failsWith(hasFailed ? Result<>(fail(rocm_graph_last_error())) : Result<>(), part);
}

int64_t outputExtent(const Loaded &session) {
  int64_t extent = -1;
  EXPECT_EQ(rocm_graph_output_shape(session.get(), 0, &extent), 0);
  return extent;
}

Package faultingPackage() {
  Package package = emptyPackage(2);
  package.programs[0].plan.buckets[0].main.steps = {launch(
      kFaultIfNegative, 2, {slice(Space::Input, 2), BufferSlice{Space::FaultFlag, 0, 0, 4}})};
  return package;
}

class CApiTest : public MockGpuTest {
protected:
  void write(const Package &package) {
    StagedFiles files;
    ASSERT_TRUE(writePackage(files, path, package) && files.commit());
  }

  Loaded load() { return {rocm_graph_load(path.c_str(), 0), rocm_graph_free}; }

  Loaded load(const Package &package) {
    write(package);
    Loaded session = load();
    EXPECT_TRUE(session) << rocm_graph_last_error();
    return session;
  }

  TemporaryFolder folder;
  Path path = folder.path / "p.rxp";
  Caller a, b;
};

TEST_F(CApiTest, LoadsQueriesAndRuns) {
  EXPECT_TRUE(refused(!load(), "p.rxp"));
  Loaded session = load(preparedPackage());
  EXPECT_TRUE(refused(!rocm_graph_load(path.c_str(), 1), "none is number 1"));
  EXPECT_STREQ(rocm_graph_gpu_target(0), "gfx942");
  EXPECT_STREQ(rocm_graph_target(session.get()), "gfx942");
  EXPECT_EQ(rocm_graph_input_count(session.get()), 1);
  EXPECT_EQ(rocm_graph_range_count(session.get()), 0);
  rocm_graph_tensor tensor;
  EXPECT_TRUE(refused(rocm_graph_input(session.get(), 1, &tensor), "no tensor 1"));
  ASSERT_EQ(rocm_graph_output(session.get(), 0, &tensor), 0);
  EXPECT_EQ(toText(tensor.name, ' ', tensor.type, ' ', tensor.shape[0], ' ', tensor.bytes),
            "y int64 2 16");

  void *x = rocm_graph_allocate(session.get(), 16), *y = rocm_graph_allocate(session.get(), 16);
  a.x = {10, 20};
  EXPECT_EQ(rocm_graph_upload(session.get(), nullptr, x, a.x.data(), 16), 0);
  EXPECT_EQ(rocm_graph_run(session.get(), nullptr, &x, &y), 0);
  EXPECT_EQ(rocm_graph_wait(session.get(), nullptr), 0);
  EXPECT_EQ(rocm_graph_download(session.get(), nullptr, a.y.data(), y, 16), 0);
  EXPECT_EQ(a.y[1], 2122);
  EXPECT_EQ(rocm_graph_deallocate(session.get(), x), 0);
  EXPECT_TRUE(refused(rocm_graph_deallocate(session.get(), x), "did not come from"));
}

TEST_F(CApiTest, RefusesNullsAndNegativeSizes) {
  Loaded session = load(preparedPackage());
  EXPECT_TRUE(refused(!rocm_graph_load(nullptr, 0), "is null"));
  EXPECT_TRUE(refused(rocm_graph_wait(nullptr, nullptr), "is null"));
  EXPECT_TRUE(refused(rocm_graph_input(session.get(), 0, nullptr), "is null"));
  EXPECT_TRUE(refused(rocm_graph_run(session.get(), nullptr, nullptr, nullptr), "is null"));
  EXPECT_TRUE(refused(!rocm_graph_allocate(session.get(), -1), "-1 bytes"));
  EXPECT_TRUE(refused(rocm_graph_upload(session.get(), nullptr, &a, &b, -1), "negative"));
  EXPECT_TRUE(refused(!rocm_graph_load_emulated(path.c_str(), nullptr, "/no/such/program"),
                      "cannot start '/no/such/program'"));
  rocm_graph_free(nullptr);
}

TEST_F(CApiTest, OnlyInputsMayOverlap) {
  Package package = preparedPackage();
  package.inputs.push_back({"wide", kInt64, {6}});
  package.outputs.push_back({"z", kInt64, {2}});
  Loaded session = load(package);
  alignas(16) std::array<int64_t, 12> pool = {};
  auto run = [&](int x, int wide, int y, int z) {
    std::array<void *, 2> inputs = {&pool[x], &pool[wide]}, outputs = {&pool[y], &pool[z]};
    return rocm_graph_run(session.get(), nullptr, inputs.data(), outputs.data());
  };
  EXPECT_EQ(run(4, 2, 0, 8), 0);
  EXPECT_TRUE(refused(run(0, 2, 0, 8), "'y' overlaps 'x'"));
  EXPECT_TRUE(refused(run(2, 0, 4, 8), "'y' overlaps 'wide'"));
  EXPECT_TRUE(refused(run(0, 0, 8, 8), "overlaps"));
}

TEST_F(CApiTest, GivesSizesAndLayoutsBeforeARun) {
  Loaded session = load(branchingPackage());
  rocm_graph_range range;
  ASSERT_EQ(rocm_graph_range_count(session.get()), 1);
  ASSERT_EQ(rocm_graph_range_at(session.get(), 0, &range), 0);
  EXPECT_EQ(toText(range.name, ' ', range.min, ' ', range.max), "n 0 8");

  int64_t extent = 9, size = 0, shape = 0;
  const int64_t *shapes = &extent;
  EXPECT_TRUE(refused(rocm_graph_find_sizes(session.get(), &shapes, &size), "'n' is 9"));
  extent = 6;
  ASSERT_EQ(rocm_graph_find_sizes(session.get(), &shapes, &size), 0);
  rocm_graph_layout layout = {&shape};
  ASSERT_EQ(rocm_graph_output_layout(session.get(), &size, 0, &layout), 0);
  EXPECT_EQ(toText(shape, ' ', layout.bytes, ' ', layout.shared_with, ' ', layout.depends_on_data),
            "6 48 -1 0");

  EXPECT_TRUE(refused(a.run(session), "no sizes were given"));
  ASSERT_EQ(a.run(session, &size) || a.wait(session), 0);
  EXPECT_EQ(a.y, (std::array<int64_t, 8>{1, 1, 1, 1, 1, 1}));
  EXPECT_EQ(outputExtent(session), 6);
}

TEST_F(CApiTest, DescribesAndChecksASharedBuffer) {
  Loaded session = load(cachePackage());
  int64_t past = 1;
  std::array<int64_t, 2> shape, strides;
  rocm_graph_layout layout = {shape.data(), strides.data()};
  ASSERT_EQ(rocm_graph_output_layout(session.get(), &past, 0, &layout), 0);
  EXPECT_EQ(shape, (std::array<int64_t, 2>{2, 2}));
  EXPECT_EQ(strides, (std::array<int64_t, 2>{4, 1}));
  EXPECT_EQ(layout.bytes, 64);
  EXPECT_EQ(layout.shared_with, 0);
  EXPECT_TRUE(refused(a.run(session, &past), "give both the same buffer"));
  past = 4;
  EXPECT_TRUE(refused(a.run(session, &past), "its buffer holds 4"));
}

TEST_F(CApiTest, ReplacesWeightsBetweenQueuedRuns) {
  Loaded session = load(preparedPackage());
  rocm_graph_tensor tensor;
  ASSERT_EQ(rocm_graph_weight_count(session.get()), 1);
  ASSERT_EQ(rocm_graph_weight(session.get(), 0, &tensor), 0);
  EXPECT_STREQ(tensor.name, "w");

  gpu.interleaves = true;
  std::array<int64_t, 2> values = {5, 7};
  const void *weights = values.data();
  ASSERT_EQ(a.run(session) || a.run(session), 0);
  ASSERT_EQ(rocm_graph_replace_weights(session.get(), &weights), 0);
  EXPECT_EQ(a.y[1], 2102);
  values = {};
  weights = nullptr;
  ASSERT_EQ(rocm_graph_replace_weights(session.get(), &weights), 0);
  ASSERT_EQ(a.run(session) || b.run(session) || a.wait(session) || b.wait(session), 0);
  EXPECT_EQ(a.y[1], 2107);
  EXPECT_EQ(b.y[1], 2107);
}

TEST_F(CApiTest, ALoadedPackagesFileMayBeOverwritten) {
  for (bool prepareReadsIt : {true, false}) {
    // Now only preparing reads the weight that is not replaceable, unless it reads both.
    Package package = preparedPackage();
    package.weights[0].replaceable = false;
    package.weights[1].replaceable = true;
    if (prepareReadsIt)
      package.programs[0].plan.prepare.steps[1] = launch(
          kAdd, 2, {slice(Space::Arena, 2), slice(Space::Weight, 2, 1), slice(Space::Prepared, 2)});
    Loaded session = load(package);
    std::string zeros(file_size(path), 0);
    std::ofstream(path) << zeros;
    std::array<int64_t, 2> values = {5, 7};
    const void *weights = values.data();
    ASSERT_EQ(rocm_graph_replace_weights(session.get(), &weights), 0);
    ASSERT_EQ(a.run(session) || a.wait(session), 0);
    EXPECT_EQ(a.y[1], prepareReadsIt ? 2 + 60 + 7 + 7 : 2 + 100 + 7);
  }
}

TEST_F(CApiTest, OverlappingRunsShareWeightsButNoArena) {
  Loaded session = load(preparedPackage());
  int64_t loadedBytes = gpu.liveBytes;
  ASSERT_EQ(a.run(session) || a.wait(session) || b.run(session) || b.wait(session), 0);
  EXPECT_EQ(gpu.liveBytes, loadedBytes);

  gpu.interleaves = true;
  for (int round = 0; round < 3; ++round) {
    a.x[0] = 10 + round, b.x[0] = 20 + round;
    ASSERT_EQ(a.run(session) || b.run(session) || a.wait(session) || b.wait(session), 0);
    EXPECT_EQ(a.y[0], 1111 + round);
    EXPECT_EQ(b.y[0], 1121 + round);
  }
  EXPECT_EQ(gpu.liveBytes, loadedBytes + /*arena*/ 256);
  EXPECT_EQ(gpu.follows, 0);
}

TEST_F(CApiTest, FaultsAndShapesBelongToTheirStream) {
  Loaded faulting = load(faultingPackage());
  a.x[0] = -1;
  ASSERT_EQ(a.run(faulting) || b.run(faulting), 0);
  EXPECT_EQ(*static_cast<const int *>(rocm_graph_fault_flags(faulting.get(), &a)), 1);
  EXPECT_EQ(*static_cast<const int *>(rocm_graph_fault_flags(faulting.get(), &b)), 0);
  EXPECT_EQ(b.wait(faulting), 0);
  EXPECT_TRUE(refused(a.wait(faulting), "out of range"));
  EXPECT_EQ(a.wait(faulting), 0);

  Loaded reading = load(readingPackage());
  int64_t extent = 0;
  rocm_graph_layout layout = {&extent};
  ASSERT_EQ(rocm_graph_output_layout(reading.get(), nullptr, 0, &layout), 0);
  EXPECT_TRUE(extent == 4 && layout.depends_on_data);
  a.x[0] = 3, b.x[0] = 1;
  ASSERT_EQ(a.run(reading) || b.run(reading) || a.wait(reading), 0);
  EXPECT_EQ(rocm_graph_fault_flags(reading.get(), &b), nullptr);
  std::thread([&] {
    EXPECT_EQ(outputExtent(reading), 3);
    EXPECT_EQ(b.wait(reading), 0);
    EXPECT_EQ(outputExtent(reading), 1);
  }).join();
  EXPECT_EQ(outputExtent(reading), 3);
}

TEST_F(CApiTest, StreamsThatAreNotWaitedForTakeBoundedMemoryAndKeepTheirFaults) {
  Loaded session = load(faultingPackage());
  int64_t laneBytes = gpu.liveBytes;
  gpu.interleaves = true;
  std::vector<Caller> callers(100);
  callers[3].x[0] = callers[99].x[0] = -1;
  for (Caller &caller : callers)
    ASSERT_EQ(caller.run(session), 0);
  EXPECT_EQ(gpu.liveBytes, 32 * laneBytes);
  for (Caller &caller : callers)
    EXPECT_EQ(caller.wait(session) != 0, caller.x[0] < 0);
}

TEST_F(CApiTest, RunsWhoseBlocksWaitForEachOtherDoNotOverlap) {
  // y = x + 1, through a buffer that all runs share, which stands for the GPU's processors.
  Package package = emptyPackage(2);
  package.programs[0].plan.exchangeBytes = {16};
  package.programs[0].plan.preparedBytes = {16};
  BufferSlice contended = slice(Space::Prepared, 2);
  package.programs[0].plan.buckets[0].main.steps = {
      launch(kAddScalar, 2, {slice(Space::Input, 2), 1, contended}),
      launch(kAddScalar, 2, {contended, 0, slice(Space::Arena, 2)}),
      launch(kAddScalar, 2, {contended, 0, slice(Space::Output, 2)})};
  package.programs[0].plan.buckets[0].main.arenaBytes = 16;
  Loaded session = load(package);
  gpu.interleaves = true;
  ASSERT_EQ(a.run(session) || a.run(session), 0);
  EXPECT_EQ(gpu.follows, 0);
  for (int round = 0; round < 3; ++round) {
    a.x[0] = 10 + round, b.x[0] = 20 + round;
    ASSERT_EQ(a.run(session) || b.run(session) || a.wait(session) || b.wait(session), 0);
    EXPECT_EQ(a.y[0], 11 + round);
    EXPECT_EQ(b.y[0], 21 + round);
  }
}

TEST_F(CApiTest, ACapturedRunAllocatesNothingAndReportsOnAnyStream) {
  Loaded faulting = load(faultingPackage()), bucketed = load(bucketedPackage());
  int64_t size = 4;
  gpu.callerIsCapturing = true;
  EXPECT_TRUE(refused(a.run(bucketed, &size), "run once at these sizes before capturing"));
  gpu.callerIsCapturing = false;
  ASSERT_EQ(b.run(bucketed, &size) || b.run(faulting), 0);

  gpu.callerIsCapturing = true;
  gpu.memoryLimit = 0;
  a.x[0] = -1;
  ASSERT_EQ(a.run(bucketed, &size) || a.run(faulting), 0);
  EXPECT_EQ(a.y[0], 3);
  EXPECT_EQ(*static_cast<const int *>(rocm_graph_fault_flags(faulting.get(), &a)), 1);
  gpu.callerIsCapturing = false;
  EXPECT_TRUE(refused(rocm_graph_wait(faulting.get(), nullptr), "out of range"));
}

TEST_F(CApiTest, ARunThatReadsSizesBackCannotBeCaptured) {
  Package package = readingPackage();
  Loaded midway = load(package);
  package.programs[0].plan.buckets[0].main.steps.pop_back();
  Loaded atTheEnd = load(package);
  gpu.callerIsCapturing = true;
  EXPECT_TRUE(refused(a.run(midway), "run it outside the graph"));
  EXPECT_TRUE(refused(a.run(atTheEnd), "run it outside the graph"));
}

TEST_F(CApiTest, EightThreadsRunAtOnceWhileWeightsChange) {
  constexpr int kThreads = 8, kRuns = 100000;
  Loaded session = load(preparedPackage());
  int64_t loadedBytes = gpu.liveBytes;
  std::atomic<int> wrong = 0;
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < kThreads; ++thread)
    threads.emplace_back([&, thread] {
      Caller caller;
      // Some have a stream each, some share the default one, and some use the per-thread handle.
      void *stream =
          std::array<void *, 3>{&caller, nullptr, reinterpret_cast<void *>(2)}[thread % 3];
      void *input = caller.x.data(), *output = caller.y.data();
      for (int run = thread; run < kRuns; run += kThreads) {
        caller.x[0] = run;
        wrong += rocm_graph_run(session.get(), stream, &input, &output) ||
                 rocm_graph_wait(session.get(), stream) || caller.y[0] != run + 1101;
      }
    });
  for (int64_t second = 0; second < 20; ++second) {
    std::array<int64_t, 2> values = {1, second};
    const void *weights = values.data();
    EXPECT_EQ(rocm_graph_replace_weights(session.get(), &weights), 0);
  }
  threads.clear();
  EXPECT_EQ(wrong, 0);
  EXPECT_LT(gpu.liveBytes, loadedBytes + kThreads * 256);
}

TEST_F(CApiTest, AThousandLoadsLeaveNothing) {
  write(preparedPackage());
  for (a.x[0] = 0; a.x[0] < 1000; ++a.x[0]) {
    Loaded session = load();
    ASSERT_EQ(a.run(session) || a.run(session) || a.wait(session), 0);
    ASSERT_EQ(a.y[0], a.x[0] + 1101);
  }
}

} // namespace

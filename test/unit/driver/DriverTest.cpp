#include "../support/Testing.h"
#include "BucketPolicy.h"
#include "Compare.h"
#include "OutputNames.h"
#include "RandomInputs.h"
#include "Report.h"
#include "Timing.h"
#include "Toolchain.h"

#include <algorithm>
#include <cmath>
#include <set>

using namespace rx;

namespace {

Result<> compareFloats(const Values &actual, const Values &expected, double bound = 1e-5) {
  return compare(tensorOf("float32", {std::ssize(actual)}, actual),
                 tensorOf("float32", {std::ssize(expected)}, expected), Tolerance::scaled(bound));
}

TEST(Report, WarnsOnlyIfEveryRunIsLongToEmulate) {
  Step large{LaunchStep{.facts = {.flops = 20'000'000'000}}};
  Plan plan{.buckets = {{.main = {{large, large}}}}};
  EXPECT_NE(warnOfLongEmulation(plan).find("40 GFLOP"), std::string::npos);
  plan.buckets.push_back({.main = {{large, {IfStep{.whenPositive = {large}}}}}});
  EXPECT_EQ(warnOfLongEmulation(plan), "");
}

TEST(Compare, NanAndInfinityMustMatch) {
  EXPECT_TRUE(succeeds(compareFloats({NAN, INFINITY, 1}, {NAN, INFINITY, 1})));
  EXPECT_FALSE(compareFloats({NAN, 1}, {1, 1}));
  EXPECT_FALSE(compareFloats({1, 1}, {NAN, 1}));
  EXPECT_FALSE(compareFloats({-INFINITY}, {INFINITY}));
  EXPECT_FALSE(compareFloats({3e38}, {INFINITY}));
  EXPECT_FALSE(compareFloats({INFINITY, 2}, {INFINITY, 1}));
}

TEST(Compare, TinyOutputsGetNoAbsoluteSlack) {
  EXPECT_FALSE(compareFloats({0, 0}, {1e-20, 2e-20}));
  EXPECT_FALSE(compareFloats({1e-20}, {0}));
}

TEST(Compare, BoundsTheNormAndEachElement) {
  Values ones(10000, 1), oneWrong = ones;
  oneWrong[7] = 1.0005;
  EXPECT_TRUE(failsWith(compareFloats(oneWrong, ones), "1 of 10000 elements differ; [7]"));
  EXPECT_TRUE(failsWith(compareFloats(Values(10000, 1.00005), ones), "relative error is 5e-05"));
  EXPECT_TRUE(succeeds(compareFloats(Values(10000, 1.000005), ones)));
}

TEST(Compare, IntegersAndTypesAreExact) {
  Tolerance loose = Tolerance::scaled(1);
  HostTensor largest = tensorOf("int64", {1}, {INT64_MAX});
  EXPECT_FALSE(compare(tensorOf("int64", {1}, {INT64_MAX - 1}), largest, loose));
  EXPECT_TRUE(failsWith(compare(tensorOf("int64", {}, {INT64_MAX}), largest, loose), "int64[1]"));
}

TEST(OutputNames, AreSafeAndDistinct) {
  EXPECT_EQ(fileNamesFor({"a/b", "a_b", "A_B", "../x", "", "-rf", "logits.0", "logits.0", "a_b-2"}),
            (std::vector<std::string>{"a_b-3.npy", "a_b.npy", "A_B-4.npy", "_._x.npy", "output.npy",
                                      "_rf.npy", "logits.0.npy", "logits.0-2.npy", "a_b-2.npy"}));
  auto longNames = fileNamesFor({std::string(999, 'x') + "1", std::string(999, 'x') + "2"});
  EXPECT_NE(longNames[0], longNames[1]);
  EXPECT_LT(longNames[1].size(), 255u);
}

TEST(RandomInputs, IntegersCoverTheirRangeAndNoMore) {
  Port port{"ids", {NumberKind::Signed, 4}, {}, 0, 3};
  std::mt19937_64 generator(1);
  Values values = valuesOf({{port.element, {200}}, randomElements(port, 200, generator)});
  EXPECT_EQ(std::set(values.begin(), values.end()), (std::set<ElementType::Number>{0, 1, 2, 3}));
}

TEST(BucketPolicy, EverySizeIsInExactlyOneBucket) {
  for (int most : {1, 2, 5, 12, 64}) {
    std::vector<SizeRanges> buckets = cutIntoBuckets({{"a", {0, 9}}, {"b", {3, 300}}}, 0, most);
    EXPECT_LE(std::ssize(buckets), most);
    for (int64_t a = 0; a <= 9; ++a)
      for (int64_t b = 3; b <= 300; ++b)
        ASSERT_EQ(std::ranges::count_if(
                      buckets, [&](auto &bucket) { return holds(bucket, {{"a", a}, {"b", b}}); }),
                  1);
  }
}

TEST(BucketPolicy, OneStandsAloneAndSizesThatFillTheGpuAreCutCoarsely) {
  auto ends = [](double flopsPerRow) {
    std::vector<int64_t> largest;
    for (const SizeRanges &bucket : cutIntoBuckets({{"n", {1, 256}}}, 256 * flopsPerRow, 12))
      largest.push_back(bucket.at("n").max);
    return largest;
  };
  EXPECT_EQ(ends(8e9), (std::vector<int64_t>{1, 4, 8, 16, 32, 64, 256}));
  EXPECT_EQ(ends(1e12), (std::vector<int64_t>{1, 4, 16, 64, 256}));
  EXPECT_EQ(ends(1e3), (std::vector<int64_t>{1, 32, 64, 128, 256}));
}

TEST(Timing, TakesTheMedian) {
  EXPECT_EQ(Spread::of({9, 1, 2}).median, 2);
  EXPECT_EQ(Spread::of({9, 1, 2, 4}).median, 3);
}

/// `heavy` has 1 KiB of LDS on AMD, and an array that it indexes at run time, which needs scratch.
constexpr const char *kKernels = R"(
#ifdef __CUDACC_RTC__
#define KERNEL extern "C" __global__
#else
#define KERNEL extern "C" __attribute__((global))
#endif
KERNEL void light(int *p) { *p = 1; }
KERNEL void heavy(int *p) {
  __attribute__((shared)) static volatile int lds[256];
  volatile int array[1000];
  array[p[0]] = lds[p[1]];
  *p = array[p[2]];
})";

class CodeObjects : public testing::TestWithParam<const char *> {};

TEST_P(CodeObjects, AreReproducibleAndStateTheirResources) {
  const Target &target = *findTarget(GetParam());
  Result<Bytes> codeObject = buildCodeObject(target, kKernels);
  if (failsWith(codeObject, "needs NVRTC"))
    GTEST_SKIP() << codeObject.error();
  ASSERT_TRUE(succeeds(codeObject));
  EXPECT_TRUE(codeObject->view == buildCodeObject(target, kKernels).value().view);

  Program program{.codeObjects = {*codeObject}, .kernels = {{"light"}, {"heavy"}}};
  ASSERT_TRUE(succeeds(readKernelResources(target, program)));
  const KernelInfo &light = program.kernels[0], &heavy = program.kernels[1];
  EXPECT_TRUE(light.vgprs > 0 && light.vgprs <= 16) << light.vgprs;
  EXPECT_EQ(light.scratchBytes + light.ldsBytes, 0);
  EXPECT_GE(heavy.scratchBytes, 4000);
  if (target.isAmd)
    EXPECT_EQ(heavy.ldsBytes, 1024);

  program.kernels = {{"absent"}};
  EXPECT_TRUE(failsWith(readKernelResources(target, program), "absent"));
  EXPECT_TRUE(failsWith(buildCodeObject(target, "nonsense"), "nonsense"));
}

INSTANTIATE_TEST_SUITE_P(Targets, CodeObjects, testing::Values("gfx942", "gfx1100", "sm_90"));

} // namespace

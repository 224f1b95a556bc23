#include "Packages.h"

#include <cstring>
#include <random>

using namespace rx;

namespace {

std::string fileOf(const Package &package) {
  TemporaryFolder folder;
  StagedFiles files;
  EXPECT_TRUE(succeeds(writePackage(files, folder.path / "p.rxp", package)));
  EXPECT_TRUE(succeeds(files.commit()));
  return std::string(mapFile(folder.path / "p.rxp").value().view);
}

Result<Package> parse(std::string file) { return parsePackage(Bytes::own(std::move(file))); }

LaunchStep &firstLaunch(Routine &routine) { return std::get<LaunchStep>(routine.steps[0].action); }

TEST(SizeExpr, DividesTowardTheNamedSide) {
  auto apply = [](Op op, int64_t lhs) { return SizeExpr::binary(op, lhs, 4).evaluate({}); };
  EXPECT_EQ(apply(Op::FloorDiv, -5), -2);
  EXPECT_EQ(apply(Op::FloorDiv, 5), 1);
  EXPECT_EQ(apply(Op::CeilDiv, -5), -1);
  EXPECT_EQ(apply(Op::CeilDiv, 5), 2);
  EXPECT_EQ(apply(Op::Mod, -5), 3);
  EXPECT_EQ(apply(Op::Min, 5), 4);
  EXPECT_EQ(apply(Op::Max, 5), 5);
}

TEST(SizeExpr, RangesHoldEveryValue) {
  std::vector<Dimension> dimensions = {{"a", -3, 4}, {"b", 1, 5}};
  std::mt19937 generator(1);
  std::function<SizeExpr(int)> draw = [&](int depth) {
    if (depth == 0)
      return generator() % 3 ? SizeExpr::dimension(generator() % 2)
                             : SizeExpr(static_cast<int>(generator() % 9) - 2);
    auto op = static_cast<Op>(static_cast<int>(Op::Add) + generator() % 7);
    SizeExpr lhs = draw(depth - 1);
    return SizeExpr::binary(op, lhs, draw(static_cast<int>(generator() % depth)));
  };
  int accepted = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    SizeExpr expr = draw(3);
    auto range = expr.rangeOver(dimensions);
    accepted += range.has_value();
    for (int64_t a = -3; range && a <= 4; ++a)
      for (int64_t b = 1; b <= 5; ++b) {
        int64_t value = expr.evaluate(std::array{a, b});
        ASSERT_TRUE(range->min <= value && value <= range->max) << trial;
      }
  }
  EXPECT_GT(accepted, 200);
}

TEST(SizeExpr, RefusesWhatItCouldNotEvaluate) {
  std::vector<Dimension> dimensions = {{"n", 0, INT64_MAX / 2}};
  SizeExpr n = SizeExpr::dimension(0), deep = n, dangling = n;
  for (size_t i = 0; i < SizeExpr::kMostPending; ++i)
    deep = SizeExpr::binary(Op::Max, n, deep);
  dangling.terms.push_back({Op::Add});
  EXPECT_TRUE(failsWith((n * 3).rangeOver(dimensions), "overflow"));
  EXPECT_TRUE(failsWith(SizeExpr::binary(Op::Mod, 1, n).rangeOver(dimensions), "divide by 0"));
  EXPECT_TRUE(failsWith(SizeExpr::dimension(1).rangeOver(dimensions), "does not exist"));
  EXPECT_TRUE(failsWith(deep.rangeOver(dimensions), "nested"));
  EXPECT_TRUE(failsWith(dangling.rangeOver(dimensions), "malformed"));
}

TEST(Package, ReadsBackEveryKindOfStep) {
  for (const Package &package : {preparedPackage(), branchingPackage(), readingPackage()}) {
    std::string file = fileOf(package);
    auto read = parse(file);
    ASSERT_TRUE(succeeds(read));
    EXPECT_TRUE(read->programs[0].plan == package.programs[0].plan);
    EXPECT_EQ(read->programs[0].codeObjects[0].view, "code");
    EXPECT_EQ(fileOf(*read), file);
  }
}

TEST(Package, StoresEqualWeightsOnceAndAligned) {
  Package package = preparedPackage();
  package.weights.push_back({"copy", tensorOf("int64", {1, 2}, {1, 2})});
  Bytes file = Bytes::own(fileOf(package));
  auto read = parsePackage(file);
  ASSERT_TRUE(succeeds(read));
  EXPECT_EQ(valuesOf(read->weights[1].tensor), (Values{1000, 2000}));
  EXPECT_EQ(read->weights[0].tensor.data.view.data(), read->weights[2].tensor.data.view.data());
  for (const PackageWeight &weight : read->weights)
    EXPECT_EQ((weight.tensor.data.view.data() - file.view.data()) % 256, 0);
}

TEST(Package, RefusesEveryFlippedByteAndTruncation) {
  std::string file = fileOf(preparedPackage());
  for (size_t i = 0; i < file.size(); ++i) {
    std::string damaged = file;
    damaged[i] ^= 1;
    ASSERT_FALSE(parse(damaged)) << i;
    ASSERT_FALSE(parse(file.substr(0, i))) << i;
  }
}

TEST(Package, NamesANewerVersion) {
  std::string file = fileOf(preparedPackage());
  file[8] = kPackageVersion + 1;
  EXPECT_TRUE(failsWith(parse(file), toText("format version ", kPackageVersion + 1)));
}

TEST(Package, RefusesABadManifestWhoseChecksumIsRight) {
  auto edited = [](std::string_view from, std::string_view to) {
    std::string file = fileOf(preparedPackage());
    file.replace(file.find(from), from.size(), to);
    std::string_view body(file.data(), file.size() - 8);
    uint64_t checksum = checksumOf({&body, 1});
    std::memcpy(&file[body.size()], &checksum, 8);
    return parse(file);
  };
  EXPECT_TRUE(succeeds(edited("fp32", "tf32")));
  EXPECT_TRUE(failsWith(edited("\"offset\":768", "\"offset\":-16"), "past its end"));
  EXPECT_TRUE(failsWith(edited("4096", "1e30"), "limit of 64 bits"));
  EXPECT_TRUE(failsWith(edited("\"mul\"", "\"pow\""), "unknown keyword"));
  EXPECT_TRUE(failsWith(edited("int64", "int63"), "unknown element type"));
  EXPECT_TRUE(failsWith(edited("\"grid\"", "\"grit\""), "grid"));
}

TEST(Package, ValidatesThePlanOnLoad) {
  auto loadAfter = [](const std::function<void(Package &, Plan &)> &spoil) {
    Package package = preparedPackage();
    spoil(package, package.programs[0].plan);
    return parse(fileOf(package));
  };
  EXPECT_TRUE(
      failsWith(loadAfter([](auto &, Plan &plan) { firstLaunch(plan.buckets[0].main).kernel = 3; }),
                "kernel 3"));
  EXPECT_TRUE(
      failsWith(loadAfter([](auto &, Plan &plan) { plan.preparedBytes.clear(); }), "buffer 0"));
  EXPECT_TRUE(failsWith(loadAfter([](auto &, Plan &plan) {
                          firstLaunch(plan.prepare).arguments[0] = slice(Space::Input, 2);
                        }),
                        "buffer 0"));
  EXPECT_TRUE(failsWith(loadAfter([](auto &, Plan &plan) {
                          firstLaunch(plan.buckets[0].main).grid = SizeExpr::dimension(0);
                        }),
                        "dimension 0"));
  EXPECT_TRUE(failsWith(loadAfter([](auto &, Plan &plan) {
                          for (int depth = 0; depth <= kMostPlanNesting; ++depth)
                            plan.buckets[0].main.steps = {
                                {IfStep{1, plan.buckets[0].main.steps, {}}}};
                        }),
                        "nested"));
  EXPECT_TRUE(failsWith(loadAfter([](auto &, Plan &plan) { plan.buckets.clear(); }), "nothing"));
  EXPECT_TRUE(failsWith(loadAfter([](Package &package, Plan &plan) {
                          package.dimensions = {{"n", 1, 4}};
                          plan.buckets[0].ranges[0] = {2, 5};
                        }),
                        "range of 'n'"));
  EXPECT_TRUE(failsWith(
      loadAfter([](auto &, Plan &plan) { plan.buckets[0].setup = plan.prepare.steps; }), "arena"));
  EXPECT_TRUE(failsWith(
      loadAfter([](Package &package, auto &) { package.weights[0].tensor.type.shape = {3}; }),
      "weight 'w'"));
  EXPECT_TRUE(failsWith(
      loadAfter([](Package &package, auto &) { package.programs[0].kernels[0].threads = 0; }),
      "impossible block"));
  EXPECT_TRUE(failsWith(loadAfter([](Package &package, auto &) {
                          package.programs[0].kernels[0].ldsBytes = INT64_MAX;
                        }),
                        "impossible block"));
  EXPECT_TRUE(
      failsWith(loadAfter([](auto &, Plan &plan) { plan.preparedBytes.push_back(INT64_MAX); }),
                "impossible size"));
}

TEST(Package, RefusesAnInputWhoseSizeARunWouldChange) {
  Package package = branchingPackage();
  package.inputs[0].shape.push_back(SizeExpr::dimension(1) * 2);
  EXPECT_TRUE(failsWith(validatePackage(package), "follows a size that no input gives"));
  package.inputs[0].shape.back() = SizeExpr::dimension(1);
  EXPECT_TRUE(failsWith(validatePackage(package), "a run changes the size of an input"));

  package = branchingPackage();
  package.programs[0].plan.buckets[0].main.steps = {{ReadSizeStep{{Space::Arena, 0, 0, 8}, 0}}};
  EXPECT_TRUE(failsWith(validatePackage(package), "a run changes the size of an input"));
}

} // namespace

#include "Model.h"

#include "llvm/Support/ScopedPrinter.h"
#include <gtest/gtest.h>

#include <set>

namespace rx {
namespace {

std::string textOf(Operation *op) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  op->print(stream, OpPrintingFlags().enableDebugInfo());
  return text;
}

struct Case {
  const char *model, *target;
  Precision precision = Precision::Fp32;
  /// Small attentions are fused only by force.
  bool force = false;
};

class Spaces : public testing::TestWithParam<Case>, protected Model {
protected:
  Spaces()
      : Model(readInput(toText(GetParam().model, ".onnxtxt")),
              {findTarget(GetParam().target), GetParam().precision, GetParam().force}) {}

  std::string hipOf(ModuleOp unscheduled) {
    std::string text;
    for (const EmittedKernel &kernel : emit(*schedule(unscheduled)).kernels)
      text += kernel.text;
    return text;
  }

  template <class Op>
  void checkSpaces(ModuleOp module, size_t most) {
    std::string before = textOf(module);
    module.walk([&](Op op) {
      std::vector<Candidate> space = pointsOf(op);
      std::set<Config> distinct;
      for (const Candidate &point : space) {
        distinct.insert(point.config);
        EXPECT_TRUE(point.modelledSeconds > 0 && std::isfinite(point.modelledSeconds));
      }
      EXPECT_EQ(distinct.size(), space.size());
      EXPECT_LE(space.size(), most);
      EXPECT_TRUE(
          std::ranges::equal(space, pointsOf(op), {}, &Candidate::config, &Candidate::config));
    });
    EXPECT_EQ(textOf(module), before);
  }
};

TEST_P(Spaces, AreDistinctBoundedAndRepeatable) {
  checkSpaces<ContractOp>(*rewritten, 16);
  checkSpaces<KernelOp>(*fuse(*rewritten), 128);
}

TEST_P(Spaces, StartWithWhatNoConfigGives) {
  auto first = [](size_t /*count*/) { return size_t{0}; };
  auto last = [](size_t count) { return count - 1; };
  Module fused = fuse(*rewritten);
  std::string usual = hipOf(*fused);
  EXPECT_EQ(hipOf(*configure<KernelOp>(*fuse(*configure<ContractOp>(*rewritten, first)), first)),
            usual);
  EXPECT_NE(hipOf(*configure<KernelOp>(*fused, last)), usual);
}

TEST_P(Spaces, GiveEachPointAScheduleOfItsOwn) {
  constexpr size_t kPoints = 6;
  Module fused = fuse(*rewritten);
  std::vector<size_t> counts;
  std::vector<std::set<std::string>> schedules;
  for (size_t point : llvm::seq(kPoints)) {
    counts.clear();
    Module scheduled = schedule(*configure<KernelOp>(
        *fused, [&](size_t count) { return point % counts.emplace_back(count); }));
    schedules.resize(counts.size());
    auto own = schedules.begin();
    scheduled->walk([&](KernelOp kernel) {
      kernel->removeAttr(kConfigAttr);
      (own++)->insert(llvm::to_string(kernel->getAttrDictionary()));
    });
  }
  for (auto [count, distinct] : llvm::zip_equal(counts, schedules))
    EXPECT_EQ(distinct.size(), std::min(count, kPoints));
}

std::string nameOf(const testing::TestParamInfo<Case> &info) {
  return toText(info.param.model, '_', info.param.target);
}

INSTANTIATE_TEST_SUITE_P(, Spaces,
                         testing::Values(Case{"streams", "sm_90"}, Case{"products", "sm_90"},
                                         Case{"products", "gfx942", Precision::Tf32},
                                         Case{"sequences", "gfx1100", Precision::Fp32, true}),
                         nameOf);

} // namespace
} // namespace rx

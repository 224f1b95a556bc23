#include "../../../passes/contract/Staircase.h"
#include "rx/Analysis/Relayout.h"

#include <gtest/gtest.h>

#include <random>

namespace rx {
namespace {

// A patch that is too small would have lanes read outside it.
TEST(Staircase, ReachHoldsEveryTile) {
  MLIRContext context;
  std::mt19937 random(0); // NOLINT(bugprone-random-generator-seed)
  auto upTo = [&](int64_t most) { return std::uniform_int_distribution<int64_t>(1, most)(random); };
  for (int trial = 0; trial < 300; ++trial) {
    Shape extents, strides;
    for (int64_t digits = upTo(4); digits > 0; --digits) {
      extents.push_back(upTo(7));
      strides.push_back(upTo(40) - 10);
    }
    auto offsetOf = [&](int64_t index) {
      int64_t offset = 0;
      for (auto [extent, stride] : llvm::reverse(llvm::zip(extents, strides)))
        offset += std::exchange(index, index / extent) % extent * stride;
      return offset;
    };
    // The schedule reads back what lowering wrote.
    AffineExpr index = getAffineDimExpr(0, &context),
               written = Staircase(extents, strides).at(index);
    Staircase read(written, index);
    int64_t tile = upTo(24);
    Interval reach = read.reach(tile);
    for (int64_t i : llvm::seq(countOf(extents))) {
      ASSERT_EQ(evaluateAt(written, {i}), offsetOf(i));
      ASSERT_EQ(read.at(i), offsetOf(i));
      ASSERT_EQ(offsetOf(i) % read.phases(), 0);
      int64_t distance = offsetOf(i) - offsetOf(i - i % tile);
      ASSERT_TRUE(reach.min <= distance && distance <= reach.max) << "trial " << trial;
    }
  }
}

TEST(Staircase, ReachCountsOnlyTheRowsThatATileCanCross) {
  Staircase image({100, 32}, {34, 1});
  EXPECT_EQ(image.reach(32).max, 31);
  EXPECT_EQ(image.reach(64).max, 65);
  EXPECT_EQ(image.reach(24).max, 25);
}

} // namespace
} // namespace rx

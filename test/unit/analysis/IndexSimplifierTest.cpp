#include "rx/Analysis/IndexSimplifier.h"

#include "Points.h"
#include "rx/IR/Builder.h"

#include "mlir/Support/DebugStringHelper.h"

#include <gtest/gtest.h>

namespace rx {
namespace {

struct IndexSimplifierTest : testing::Test {
  IndexSimplifierTest() { context.loadDialect<RxDialect>(); }

  AffineExpr dim(unsigned position) { return getAffineDimExpr(position, &context); }

  Indices identity(size_t rank) {
    return Indices(AffineMap::getMultiDimIdentityMap(rank, &context).getResults());
  }

  /// Constants share factors, so that the rules for digits come into play.
  AffineExpr randomExpr(Dice &dice, ArrayRef<AffineExpr> leaves, int depth) {
    if (depth == 0)
      return leaves[dice.roll(0, std::ssize(leaves) - 1)];
    constexpr std::array<int64_t, 8> kConstants = {2, 2, 3, 4, 5, 6, 8, 12};
    auto constant = [&] { return kConstants[dice.roll(0, kConstants.size() - 1)]; };
    AffineExpr x = randomExpr(dice, leaves, depth - 1);
    int64_t a = constant(), b = constant();
    switch (dice.roll(0, 9)) {
    case 0:
      return x + dice.roll(-9, 9);
    case 1:
      return x * dice.roll(-6, 6);
    case 2:
      return x.floorDiv(a);
    case 3:
      return x.ceilDiv(a);
    case 4:
      return x % a;
    case 5:
      return x.floorDiv(a) % b * dice.roll(a - 1, a) + x % a;
    case 6:
      return x.floorDiv(a) * dice.roll(a - 1, a) + x % a;
    case 7:
      return x - randomExpr(dice, leaves, depth - 1);
    default:
      return x * a + randomExpr(dice, leaves, static_cast<int>(dice.roll(0, depth - 1)));
    }
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
};

TEST_F(IndexSimplifierTest, KeepsValuesAndBoundsThem) {
  for (unsigned seed = 0; seed < 1500; ++seed) {
    Dice dice(seed);
    // The last axis counts the values of the symbol. Dimension 1 may be negative.
    Shape extents = {dice.roll(1, 13), dice.roll(1, 5), dice.roll(1, 3)};
    int64_t lowest = dice.roll(-4, 2), smallest = dice.roll(1, 3);
    IndexSimplifier simplifier(&context, extents[0]);
    AffineExpr shifted = simplifier.addDimension({lowest, lowest + extents[1] - 1});
    AffineExpr symbol = simplifier.addSymbol(
        DimensionAttr::get(&context, "n", smallest, smallest + extents[2] - 1));
    Indices leaves = {dim(0), shifted};
    if (seed % 3 == 0)
      leaves.append({symbol, shifted * symbol, dim(0).floorDiv(symbol), shifted % symbol});

    AffineExpr expr = randomExpr(dice, leaves, static_cast<int>(dice.roll(1, 4)));
    AffineExpr simple = simplifier.simplify(expr);
    Indices guard = simplifier.simplifyGuard({expr, 8 - expr});
    SCOPED_TRACE(testing::Message() << "seed " << seed << ": " << debugString(expr) << " became "
                                    << debugString(simple));
    for (Shape point : pointsOf(extents)) {
      point[1] += lowest;
      auto at = [&](AffineExpr e) { return valueOf(e, point, smallest + point[2]); };
      int64_t value = at(expr);
      ASSERT_EQ(at(simple), value);
      for (Interval range : {simplifier.rangeOf(expr), simplifier.rangeOf(simple)})
        ASSERT_TRUE(range.min <= value && value <= range.max);
      ASSERT_EQ(llvm::all_of(guard, [&](AffineExpr e) { return at(e) >= 0; }),
                value >= 0 && value <= 8);
    }
  }
}

TEST_F(IndexSimplifierTest, ReshapesComeBackToTheIdentity) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    int64_t count = std::array{24, 60, 64, 210, 360, 1 << 20}[seed % 6];
    Shape first = dice.factor(count, 4), shape = first;
    IndexSimplifier simplifier(&context, first);
    Indices indices = identity(first.size());
    for (const Shape &next : {dice.factor(count, 4), first}) {
      indices = simplifier.simplify(delinearize(linearize(&context, indices, shape), next));
      shape = next;
    }
    for (auto [axis, index] : llvm::enumerate(indices))
      EXPECT_EQ(debugString(index), first[axis] == 1 ? "0" : "d" + std::to_string(axis))
          << "seed " << seed;
  }
}

TEST_F(IndexSimplifierTest, RangesRemoveDivisions) {
  IndexSimplifier simplifier(&context, {100, 4, 5});
  EXPECT_EQ(simplifier.simplify((dim(0) * 4 + dim(1)).floorDiv(8)), dim(0).floorDiv(2));
  EXPECT_EQ(simplifier.simplify((dim(0) * 4 + dim(1)) % 4), dim(1));
  EXPECT_EQ(simplifier.simplify((dim(0) * 4 + dim(2)) % 4), dim(2) % 4);
}

TEST_F(IndexSimplifierTest, UsesTheRangeOfANamedDimension) {
  IndexSimplifier simplifier(&context, {});
  AffineExpr n = simplifier.addSymbol(DimensionAttr::get(&context, "n", 9, 15));
  EXPECT_EQ(simplifier.simplify(n % 8), n - 8);
  EXPECT_EQ(simplifier.simplify(n.ceilDiv(8)), 2);
  EXPECT_EQ(simplifier.simplifyGuard({n - 9, n - 10, n - 10}), Indices{n - 10});
  EXPECT_EQ(simplifier.simplifyGuard({n - 10, n - 16}),
            Indices{getAffineConstantExpr(-1, &context)});
}

} // namespace
} // namespace rx

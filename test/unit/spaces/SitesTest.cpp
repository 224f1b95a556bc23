#include "tune/Sites.h"
#include "Workspace.h"

#include <gtest/gtest.h>

namespace rx {
namespace {

constexpr const char *kLayers = R"(
!x = tensor<8x4xf32>
!half = tensor<4x3xf32>
!w = tensor<4x6xf32>
!y = tensor<8x6xf32>
func.func @main(%x: !x, %y: !x) -> (!y, !y, !y) {
  %a = rx.weight "a" : tensor<3x3xf32>
  %b = rx.weight "b" : !half
  %p = rx.view %a at affine_map<(i, j) -> (i, j)> where affine_map<(i, j) -> (2 - i)>
    else (0.0 : f32) : tensor<3x3xf32> to !half
  %w = rx.concat %p, %b along 1 : !half, !half to !w
  %0 = rx.contract %x [0, 2], %w [2, 1] : !x, !w to !y loc("first")
  %1 = rx.contract %y [0, 2], %w [2, 1] : !x, !w to !y loc("second")
  %2 = rx.contract %y [0, 2], %w [2, 1] : !x, !w to !y
  %3 = math.exp %2 : !y
  return %0, %1, %3 : !y, !y, !y
})";

TEST(Sites, AreEqualLayersWithTheirFollowersAndTheirPadding) {
  std::shared_ptr<Workspace> workspace = Workspace::create();
  Result<OwningOpRef<ModuleOp>> module = workspace->parse(kLayers);
  ASSERT_TRUE(module) << module.error();
  std::vector<Site> sites = contractionSites(**module, Precision::Fp32);
  ASSERT_EQ(sites.size(), 2);
  EXPECT_EQ(sites[0].ops.size(), 2);
  EXPECT_TRUE(StringRef(sites[1].standalone).contains("math.exp"));
  EXPECT_TRUE(StringRef(sites[0].standalone).contains("tensor<3x3xf32> to tensor<4x3xf32>"));
  EXPECT_NE(contractionSites(**module, Precision::Tf32)[0].record.key.site,
            sites[0].record.key.site);
}

TEST(Sites, KeepThePaddingOfWeightsThatWereFoldedInFloat64) {
  std::shared_ptr<Workspace> workspace = Workspace::create();
  Result<OwningOpRef<ModuleOp>> module = workspace->parse(R"(
!half = tensor<4x3xf64>
func.func @main(%x: tensor<8x4xf32>) -> tensor<8x6xf32> {
  %a = rx.weight "a" : !half
  %zeros = arith.constant dense<0.0> : !half
  %wide = rx.concat %a, %zeros along 1 : !half, !half to tensor<4x6xf64>
  %w = arith.truncf %wide : tensor<4x6xf64> to tensor<4x6xf32>
  %0 = rx.contract %x [0, 2], %w [2, 1] : tensor<8x4xf32>, tensor<4x6xf32> to tensor<8x6xf32>
  return %0 : tensor<8x6xf32>
})");
  ASSERT_TRUE(module) << module.error();
  std::vector<Site> sites = contractionSites(**module, Precision::Fp32);
  ASSERT_EQ(sites.size(), 1);
  EXPECT_TRUE(StringRef(sites[0].standalone).contains("dense<0.0"));
}

} // namespace
} // namespace rx

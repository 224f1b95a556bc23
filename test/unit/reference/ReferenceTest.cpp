#include "rx/Reference/Reference.h"

#include "mlir/Parser/Parser.h"

#include <gtest/gtest.h>

namespace rx::reference {
namespace {

using Floats = std::vector<double>;
using Ints = std::vector<int64_t>;

class ReferenceTest : public testing::Test {
protected:
  ReferenceTest() { context.loadDialect<RxDialect>(); }

  /// The value `%y`, of `type`, that `body` defines. Empty on failure.
  Tensor run(const std::string &type, const std::string &body, const Options &options = {}) {
    auto module = parseSourceString<ModuleOp>(
        "func.func @main() -> " + type + " {\n" + body + "\nreturn %y : " + type + "\n}", &context);
    if (!module) {
      ADD_FAILURE() << error;
      return {};
    }
    auto results = evaluate(module->lookupSymbol<func::FuncOp>(kMainFunction), {}, options);
    return succeeded(results) ? results->front() : Tensor();
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  std::string error;
  ScopedDiagnosticHandler handler{&context, [this](Diagnostic &message) { error = message.str(); }};
};

TEST_F(ReferenceTest, KeepsFloat64UnlessAskedForPlainFloat32) {
  const std::string x = "%x = arith.constant dense<[1.0e8, 1.0, -1.0e8]> : tensor<3xf32>\n";
  for (const std::string &body :
       {x + "%y = rx.reduce add %x along [0] : tensor<3xf32> to tensor<f32>",
        x + R"(%ones = arith.constant dense<1.0> : tensor<3xf32>
               %y = rx.contract %x [0], %ones [0] : tensor<3xf32>, tensor<3xf32> to tensor<f32>)",
        std::string(R"(%big = arith.constant dense<1.0e8> : tensor<f32>
                       %one = arith.constant dense<1.0> : tensor<f32>
                       %sum = arith.addf %big, %one : tensor<f32>
                       %y = arith.subf %sum, %big : tensor<f32>)")}) {
    EXPECT_EQ(run("tensor<f32>", body).floats, Floats{1});
    EXPECT_EQ(run("tensor<f32>", body, {.plainFloat32 = true}).floats, Floats{0});
  }
}

TEST_F(ReferenceTest, TruncationRoundsToNearestEven) {
  Tensor y = run("tensor<3xf16>", R"(
    %x = arith.constant dense<[2049.0, 2051.0, 70000.0]> : tensor<3xf32>
    %y = arith.truncf %x : tensor<3xf32> to tensor<3xf16>)");
  EXPECT_EQ(y.floats, (Floats{2048, 2052, INFINITY}));
  EXPECT_EQ(y.toBytes(), (std::vector<char>{0x00, 0x68, 0x02, 0x68, 0x00, 0x7c}));
  EXPECT_EQ(Tensor::fromBytes(y.type, y.toBytes()).floats, y.floats);
}

TEST_F(ReferenceTest, IntegersWrapAndNeverTrap) {
  auto apply = [&](const std::string &op) {
    return run("tensor<3xi8>", R"(%a = arith.constant dense<[-128, -7, 5]> : tensor<3xi8>
                                  %b = arith.constant dense<[-1, 2, 0]> : tensor<3xi8>
                                  %y = arith.)" +
                                   op + " %a, %b : tensor<3xi8>")
        .ints;
  };
  EXPECT_EQ(apply("addi"), (Ints{127, -5, 5}));
  EXPECT_EQ(apply("divsi"), (Ints{-128, -3, 0}));
  EXPECT_EQ(apply("floordivsi"), (Ints{-128, -4, 0}));
  EXPECT_EQ(apply("divui"), (Ints{0, 124, 0}));
  EXPECT_EQ(apply("maxui"), (Ints{-1, -7, 5}));
}

TEST_F(ReferenceTest, MaximumPropagatesNan) {
  Tensor y = run("tensor<f32>", R"(
    %x = arith.constant dense<[1.0, 0x7FC00000, 2.0]> : tensor<3xf32>
    %y = rx.reduce max %x along [0] : tensor<3xf32> to tensor<f32>)");
  EXPECT_TRUE(std::isnan(y.floats.at(0)));
}

TEST_F(ReferenceTest, NestedViewsKeepTheirOwnFills) {
  EXPECT_EQ(run("tensor<4xi64>", R"(
    %x = rx.iota : tensor<2xi64>
    %inner = rx.view %x at affine_map<(i) -> (i - 1)> where affine_map<(i) -> (i - 1)> else (7 : i64)
        : tensor<2xi64> to tensor<3xi64>
    %y = rx.view %inner at affine_map<(i) -> (i)> where affine_map<(i) -> (2 - i)> else (9 : i64)
        : tensor<3xi64> to tensor<4xi64>)")
                .ints,
            (Ints{7, 0, 1, 9}));
}

TEST_F(ReferenceTest, RefusesViewThatLeavesItsSource) {
  // The offset stays inside the source; only the index along one axis does not.
  run("tensor<3xi64>", R"(
    %x = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi64>
    %y = rx.view %x at affine_map<(i) -> (0, i)> : tensor<2x2xi64> to tensor<3xi64>)");
  EXPECT_EQ(error, "a view reads outside its source");
}

TEST_F(ReferenceTest, GathersFromViewTooLargeToStore) {
  auto pick = [&](const std::string &indices) {
    return run("tensor<2xi64>", "%i = arith.constant dense<" + indices + R"(> : tensor<2xi64>
      %x = rx.iota : tensor<10xi64>
      %wide = rx.view %x at affine_map<(i, j) -> (j mod 10)> : tensor<10xi64> to tensor<2x1000000000000xi64>
      %y = rx.gather %wide[%i] : tensor<2x1000000000000xi64>, tensor<2xi64> to tensor<2xi64>)")
        .ints;
  };
  EXPECT_EQ(pick("[123456789012, -1]"), (Ints{2, 9}));
  EXPECT_EQ(pick("[0, 1000000000000]"), Ints{});
  EXPECT_EQ(error, "index 1000000000000 is out of range for an axis of size 1000000000000");
}

TEST_F(ReferenceTest, ContractFollowsItsLabels) {
  EXPECT_EQ(run("tensor<3x2xi32>", R"(
    %a = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
    %b = arith.constant dense<[[[1, 0], [0, 1]], [[1, 1], [2, 2]], [[0, 0], [0, 10]]]> : tensor<3x2x2xi32>
    %y = rx.contract %a [2, 1], %b [0, 1, 2] : tensor<2x2xi32>, tensor<3x2x2xi32> to tensor<3x2xi32>)")
                .ints,
            (Ints{1, 4, 4, 12, 0, 40}));
}

TEST_F(ReferenceTest, OverridesOnlyReplaceableWeights) {
  static constexpr char kBytes[] = {1, 2};
  weightsOf(&context).add("w", kBytes, nullptr);
  Options options;
  options.overrides["w"] = {RankedTensorType::get({2}, IntegerType::get(&context, 8)), {}, {5, 6}};
  const char *type = "tensor<2xi8>";
  EXPECT_EQ(run(type, R"(%y = rx.weight "w" : tensor<2xi8>)", options).ints, (Ints{1, 2}));
  EXPECT_EQ(run(type, R"(%y = rx.weight "w" replaceable : tensor<2xi8>)", options).ints,
            (Ints{5, 6}));
}

} // namespace
} // namespace rx::reference

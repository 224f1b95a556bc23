// FileCheck shows that a law fired. This runs each function of those tests before and after.

#include "rx/IR/Ops.h"
#include "rx/Passes/Pipeline.h"
#include "rx/Reference/Reference.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/MemoryBuffer.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

namespace rx {
namespace {

using reference::Tensor;

/// Past this, poisoning each input element in turn is slow.
constexpr size_t kMaxPoisoned = 64;

class LawsKeepValues : public testing::TestWithParam<bool> {
protected:
  Tensor randomTensor(Type type) {
    Tensor tensor{cast<RankedTensorType>(type)};
    if (tensor.isFloat())
      tensor.floats.resize(tensor.type.getNumElements());
    else
      tensor.ints.resize(tensor.type.getNumElements());
    for (int64_t &element : tensor.ints)
      element = static_cast<int64_t>(random() % 2);
    for (double &element : tensor.floats)
      element = std::uniform_real_distribution<>(-2, 2)(random);
    return tensor;
  }

  static void expectSame(func::FuncOp before, func::FuncOp after, ArrayRef<Tensor> inputs) {
    auto expected = reference::evaluate(before, inputs),
         actual = reference::evaluate(after, inputs);
    ASSERT_TRUE(succeeded(expected) && succeeded(actual));
    for (auto [want, got] : llvm::zip_equal(*expected, *actual)) {
      ASSERT_EQ(want.ints, got.ints);
      for (auto [a, b] : llvm::zip_equal(want.floats, got.floats))
        if (std::isfinite(a))
          ASSERT_NEAR(a, b, 1e-6 * (1 + std::abs(a)));
        else
          ASSERT_FALSE(std::isfinite(b));
    }
  }

  void check(StringRef text) {
    MLIRContext context(MLIRContext::Threading::DISABLED);
    context.loadDialect<RxDialect>();
    auto original = parseSourceString<ModuleOp>(text, &context);
    ASSERT_TRUE(original);
    original->walk([&](WeightOp weight) {
      auto bytes = std::make_shared<std::vector<char>>(randomTensor(weight.getType()).toBytes());
      weightsOf(&context).add(weight.getKey(), *bytes, bytes);
    });
    OwningOpRef<ModuleOp> rewritten = original->clone();
    PassManager passes(&context);
    buildAlgebraPipeline(passes, GetParam());
    ASSERT_TRUE(succeeded(passes.run(*rewritten)));

    auto before = cast<func::FuncOp>(original->front()),
         after = cast<func::FuncOp>(rewritten->front());
    SCOPED_TRACE(before.getName().str());
    auto inputs = llvm::map_to_vector(before.getArgumentTypes(),
                                      [&](Type type) { return randomTensor(type); });
    // Forcing may merge thin factors into a matrix too large to interpret quickly.
    if (inputs[0].floats.size() > 4096)
      return;
    expectSame(before, after, inputs);
    // A NaN must reach the same results as before, and no others.
    for (double &element : MutableArrayRef(inputs[0].floats).take_front(kMaxPoisoned)) {
      double saved = std::exchange(element, std::numeric_limits<double>::quiet_NaN());
      expectSame(before, after, inputs);
      element = saved;
    }
    ++checked;
  }

  std::mt19937 random;
  int checked = 0;
};

TEST_P(LawsKeepValues, OnEveryLitTest) {
  for (const auto &entry : std::filesystem::directory_iterator(RX_ALGEBRA_TESTS)) {
    if (entry.path().extension() != ".mlir")
      continue;
    SCOPED_TRACE(entry.path().filename().string());
    auto file = llvm::MemoryBuffer::getFile(entry.path().string());
    ASSERT_TRUE(file);
    random.seed(1);
    for (StringRef text : llvm::split((*file)->getBuffer(), "// -----"))
      check(text.str());
  }
  EXPECT_GT(checked, 0);
}

INSTANTIATE_TEST_SUITE_P(Force, LawsKeepValues, testing::Bool());

} // namespace
} // namespace rx

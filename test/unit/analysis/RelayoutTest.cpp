#include "rx/Analysis/Relayout.h"

#include "Points.h"
#include "rx/Analysis/IndexSimplifier.h"
#include "rx/IR/Builder.h"

#include "mlir/Support/DebugStringHelper.h"

#include <gtest/gtest.h>
#include <map>

namespace rx {
namespace {

/// One view that stands for a chain of them.
struct Chain {
  Chain(MLIRContext *context, const Shape &source)
      : source(source), shape(source),
        map(AffineMap::getMultiDimIdentityMap(source.size(), context)) {}

  AffineExpr dim(size_t position) const { return getAffineDimExpr(position, map.getContext()); }
  Indices dims(size_t rank) const {
    return Indices(AffineMap::getMultiDimIdentityMap(rank, map.getContext()).getResults());
  }

  Chain &view(const Shape &next, const Indices &indices) {
    map =
        AffineMap::get(next.size(), 0, IndexSimplifier(map.getContext(), next).apply(map, indices),
                       map.getContext());
    shape = next;
    return *this;
  }

  Chain &reshape(const Shape &next) {
    return view(next, delinearize(linearize(map.getContext(), dims(next.size()), next), shape));
  }

  Chain &swap(size_t a, size_t b) {
    Shape next = shape;
    Indices indices = dims(shape.size());
    std::swap(next[a], next[b]);
    std::swap(indices[a], indices[b]);
    return view(next, indices);
  }

  Chain &slice(size_t axis, int64_t start, int64_t length, int64_t step = 1) {
    Shape next = shape;
    Indices indices = dims(shape.size());
    next[axis] = length;
    indices[axis] = dim(axis) * step + start;
    return view(next, indices);
  }

  /// Reads `axis` as overlapping windows, or repeats it if `step` is 0.
  Chain &slide(size_t axis, int64_t size, int64_t step) {
    Shape next = shape;
    Indices indices = dims(shape.size());
    next[axis] -= (size - 1) * step;
    next.push_back(size);
    indices[axis] = dim(axis) + dim(shape.size()) * step;
    return view(next, indices);
  }

  void randomStep(Dice &dice, bool mayCrop) {
    int64_t axis = dice.roll(0, std::ssize(shape) - 1), extent = shape[axis];
    int64_t start = dice.roll(0, std::min<int64_t>(extent - 1, 3)), rest = extent - start;
    switch (dice.roll(0, mayCrop ? 11 : 3)) {
    case 0:
    case 1:
      reshape(dice.factor(countOf(shape), 4));
      break;
    case 2:
    case 3:
      swap(axis, dice.roll(0, std::ssize(shape) - 1));
      break;
    case 4:
      slice(axis, start, (rest + 1) / 2, 2);
      break;
    case 5:
      slice(axis, extent - 1, rest, -1);
      break;
    case 6:
      slide(axis, std::min<int64_t>(extent, 2), dice.roll(0, 1));
      break;
    default:
      slice(axis, start, dice.roll(std::max<int64_t>(rest - 2, 1), rest));
    }
  }

  Shape source, shape;
  AffineMap map;
};

struct RelayoutTest : testing::Test {
  RelayoutTest() {
    context.loadDialect<RxDialect>();
    module = ModuleOp::create(UnknownLoc::get(&context));
  }

  ViewOp build(const Chain &chain, ArrayRef<AffineExpr> guard = {}) {
    auto builder = OpBuilder::atBlockEnd(module->getBody());
    auto source = WeightOp::create(builder, module->getLoc(),
                                   RankedTensorType::get(chain.source, builder.getF32Type()), "w");
    auto view = ViewOp::create(builder, module->getLoc(), source.getType().clone(chain.shape),
                               source, AffineMapAttr::get(chain.map), AffineMapAttr(), TypedAttr());
    if (!guard.empty()) {
      view.setGuard(AffineMap::get(chain.shape.size(), 0, guard, &context));
      view.setFillAttr(builder.getF32FloatAttr(0));
    }
    return view;
  }

  /// Whether each element that the view reads maps to the one place that reads it, and every other
  /// element to a place outside the result.
  static testing::AssertionResult inverts(std::optional<AffineMap> inverse, const Chain &chain) {
    testing::AssertionResult wrong = testing::AssertionFailure()
                                     << debugString(chain.map) << " from "
                                     << testing::PrintToString(chain.source) << " to "
                                     << testing::PrintToString(chain.shape);
    if (!inverse)
      return wrong << " was not inverted";
    std::map<Shape, Shape> readers;
    for (const Shape &point : pointsOf(chain.shape))
      if (!readers.emplace(valuesOf(chain.map.getResults(), point), point).second)
        return wrong << " reads an element twice";
    for (const Shape &element : pointsOf(chain.source)) {
      Shape place = valuesOf(inverse->getResults(), element);
      bool isInside = llvm::all_of_zip(
          place, chain.shape, [](int64_t i, int64_t extent) { return i >= 0 && i < extent; });
      auto reader = readers.find(element);
      if (reader == readers.end() ? isInside : reader->second != place)
        return wrong << ": " << debugString(*inverse) << " misplaces "
                     << testing::PrintToString(element);
    }
    return testing::AssertionSuccess();
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;
};

TEST_F(RelayoutTest, EveryInverseIsExact) {
  constexpr unsigned kChains = 2000;
  unsigned relayouts = 0, crops = 0;
  for (unsigned seed = 0; seed < kChains; ++seed) {
    Dice dice(seed);
    Chain chain(&context, dice.factor(std::array{12, 30, 36, 48, 64}[seed % 5], 3));
    for (int64_t steps = dice.roll(1, 5); steps > 0; --steps)
      chain.randomStep(dice, seed % 4 != 0);
    ViewOp view = build(chain);
    if (std::optional<AffineMap> inverse = invertRelayout(view)) {
      ++relayouts;
      EXPECT_EQ(countOf(chain.shape), countOf(chain.source)) << "seed " << seed;
      EXPECT_TRUE(inverts(inverse, chain)) << "seed " << seed;
    }
    if (std::optional<AffineMap> inverse = invertCrop(view)) {
      crops += countOf(chain.shape) < countOf(chain.source) ? 1 : 0;
      EXPECT_TRUE(inverts(inverse, chain)) << "seed " << seed;
    }
  }
  // Declining everything would be exact too.
  EXPECT_GT(relayouts, kChains / 5);
  EXPECT_GT(crops, kChains / 20);
}

TEST_F(RelayoutTest, InvertsDepthToSpace) {
  Chain chain(&context, {12, 3, 5});
  chain.reshape({3, 2, 2, 3, 5}).swap(1, 3).swap(2, 3).swap(3, 4).reshape({3, 6, 10});
  EXPECT_TRUE(inverts(invertRelayout(build(chain)), chain));
}

TEST_F(RelayoutTest, InvertsTheCropOfInterleavedPhases) {
  Chain chain(&context, {3, 2, 5});
  chain.swap(1, 2).reshape({3, 10}).slice(1, 1, 8);
  EXPECT_FALSE(invertRelayout(build(chain)));
  EXPECT_TRUE(inverts(invertCrop(build(chain)), chain));
}

TEST_F(RelayoutTest, DeclinesGuardedAndEmptyViews) {
  Chain whole(&context, {4, 3}), empty(&context, {4, 0});
  for (ViewOp view : {build(whole, whole.dim(0) - 1), build(empty)}) {
    EXPECT_FALSE(invertRelayout(view));
    EXPECT_FALSE(invertCrop(view));
  }
}

} // namespace
} // namespace rx

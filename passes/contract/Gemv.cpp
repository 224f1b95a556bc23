// A product with few rows, as each layer has in decoding. It waits for its launch and its weights,
// so it reads those in the best order, and takes in the norm that comes before it.

#include "Gemv.h"

#include "../algebra/Read.h"
#include "rx/Analysis/Narrow.h"
#include "rx/Analysis/Relayout.h"
#include "rx/Analysis/Uses.h"

namespace rx {
namespace {

using algebra::Domain;
using algebra::Read;

/// A layer has at most this many rows, and is at least this deep and this wide.
constexpr int64_t kMostRows = 4, kLeastSide = 128;
/// Each result finds a norm's statistics for itself. With more terms that costs more than a launch.
constexpr int64_t kMostNormedTerms = 1 << 20, kDeepestNormed = 4096;
constexpr int kLongestNorm = 24;

/// `weights`, stored so that the terms of one sum are neighbours. Then a row needs few threads, and
/// the rows spread over the whole GPU.
Read alongDepth(TensorBuilder &builder, const Domain &domain, const Read &weights) {
  Value narrow = factorBeneath(weights.source);
  Value source = narrow ? narrowFactor(builder, weights.source) : weights.source;
  Read stored = domain.throughViews({source, weights.indices});
  AffineExpr offset = domain.simplifier().simplify(
      linearize(domain.context, stored.indices, shapeOf(stored.source)));
  if (LinearForm::of(offset).factorOf(builder.dim(domain.kept)) == 1)
    return weights;
  Shape labels = algebra::listOf(domain.dimsOf(weights));
  Value ordered =
      builder.make<MaterializeOp>(domain.build(builder, {source, weights.indices}, labels));
  return {narrow ? widenFactor(builder, ordered) : ordered,
          llvm::map_to_vector<6>(labels, [&](int64_t label) { return builder.dim(label); })};
}

/// Rebuilds a norm over the whole domain of a product, so that its reductions sweep the same rows
/// as the product's. Bit-exact but for the order of the sums.
class NormSpreader {
public:
  NormSpreader(TensorBuilder &builder, const Domain &domain) : builder(builder), domain(domain) {}

  /// Whether elementwise work leads from a reduction along the depth to `read`.
  bool isNormed(const Read &outer, int depth = kLongestNorm) {
    Read read = resolve(outer);
    auto [entry, isNew] = normed.try_emplace(read.source, false);
    if (!isNew)
      return entry->second;
    Operation *op = read.source.getDefiningOp();
    // The sum of a residual stream is stored anyway.
    bool isStep = isElementwise(op) && (!isa<arith::AddFOp>(op) || addsConstant(op));
    bool result = sweptBy(read) ||
                  (isStep && depth > 0 && llvm::any_of(op->getOperands(), [&](Value operand) {
                     return isNormed({operand, read.indices}, depth - 1);
                   }));
    return normed[read.source] = result;
  }

  /// `read` over the labels of the results, and also over the depth if it varies along that.
  Value spread(const Read &outer, bool isSwept = false) {
    Read read = resolve(outer);
    AffineMap map = AffineMap::get(domain.size(), 0, read.indices, domain.context);
    if (Value known = built.lookup({read.source, map}))
      return known;
    Operation *op = read.source.getDefiningOp();
    bool varies = domain.dimsOf(read)[domain.kept];
    Value result;
    if (std::optional<Read> source = sweptBy(read)) {
      result =
          builder.reduce(cast<ReduceOp>(op).getKind(), whole(spread(*source, true)), domain.kept);
    } else if (isNormed(read) || (isSwept && isElementwise(op) && op->hasOneUse())) {
      result = builder.reapply(op, llvm::map_to_vector(op->getOperands(), [&](Value operand) {
                                 Value own = spread({operand, read.indices});
                                 return varies ? whole(own) : own;
                               }));
    } else {
      result = domain.build(builder, read, llvm::to_vector(llvm::seq(domain.kept + varies)));
    }
    return built[{read.source, map}] = result;
  }

  /// `value`, repeated along the depth if it lacks that.
  Value whole(Value value) const {
    return rankOf(value) == domain.size() ? value
                                          : builder.unreduce(value, domain.extents, domain.kept);
  }

private:
  Read resolve(Read read) const {
    for (auto view = read.source.getDefiningOp<ViewOp>(); view && !view.getGuard();
         view = read.source.getDefiningOp<ViewOp>()) {
      std::optional<Read> inner = domain.enterView(read);
      if (!inner)
        break;
      read = *inner;
    }
    return read;
  }

  /// Whether `sum` adds a bias or an epsilon.
  static bool addsConstant(Operation *sum) {
    return llvm::any_of(sum->getOperands(), [](Value operand) {
      Value source = beneathViews(operand);
      if (auto widen = source.getDefiningOp<arith::ExtFOp>())
        source = beneathViews(widen.getIn());
      return splatOf(source) ||
             isa_and_nonnull<WeightOp, arith::ConstantOp>(source.getDefiningOp());
    });
  }

  /// What `read` reduces, if it is a statistic of a row as long as the depth.
  std::optional<Read> sweptBy(const Read &read) const {
    auto reduce = read.source.getDefiningOp<ReduceOp>();
    if (!reduce || reduce.getReducedCount() != domain.extents.back() ||
        domain.dimsOf(read)[domain.kept] || reduce->hasAttr(kLabelAttr))
      return std::nullopt;
    return Read{reduce.getSource(), domain.simplifier().simplify(reducedElement(
                                        reduce, read.indices, builder.dim(domain.kept)))};
  }

  TensorBuilder &builder;
  const Domain &domain;
  DenseMap<Value, bool> normed;
  DenseMap<std::pair<Value, AffineMap>, Value> built;
};

/// Whether only products read `value`, so that it need not be stored if they compute it.
bool isOnlyMultiplied(Value value) {
  return llvm::all_of(value.getUsers(), [](Operation *user) {
    return isa<ContractOp>(user) || (isa<ViewOp>(user) && isOnlyMultiplied(user->getResult(0)));
  });
}

} // namespace

Value multiplyAndReduce(TensorBuilder &builder, const Product &product,
                        std::array<bool, 2> isWeight) {
  Domain domain{builder.getContext(), product.extents, product.rank};
  size_t side = countOf(product.sides[0].operand) > countOf(product.sides[1].operand) ? 0 : 1;
  bool isLayer =
      domain.size() == domain.kept + 1 &&
      product.sizeOf(product.batch) * product.sizeOf(product.sides[1 - side].free) <= kMostRows &&
      std::min(product.sizeOf(product.sides[side].free), domain.extents.back()) >= kLeastSide;
  std::array<Value, 2> factors;
  for (auto [index, own, factor] : llvm::enumerate(product.sides, factors)) {
    Read read{own.operand, domain.simplifier().simplify(llvm::map_to_vector<6>(
                               own.labels, [&](int64_t label) { return builder.dim(label); }))};
    NormSpreader norm(builder, domain);
    if (isLayer && index == side && isWeight[side])
      factor = domain.build(builder, alongDepth(builder, domain, read),
                            llvm::to_vector(llvm::seq(domain.size())));
    else if (isLayer && index != side && countOf(domain.extents) <= kMostNormedTerms &&
             domain.extents.back() <= kDeepestNormed &&
             isOnlyMultiplied(beneathViews(own.operand)) && norm.isNormed(read))
      factor = norm.whole(norm.spread(read));
    else
      factor = builder.broadcast(own.operand, product.extents, own.labels);
  }
  Value terms = isa<FloatType>(elementOf(factors[0]))
                    ? builder.make<arith::MulFOp>(factors[0], factors[1])
                    : builder.make<arith::MulIOp>(factors[0], factors[1]);
  Value sum =
      builder.reduce(Combiner::Add, terms, llvm::to_vector(llvm::seq(product.rank, rankOf(terms))));
  sum.getDefiningOp()->setAttr(kLabelAttr, builder.getStringAttr("gemv"));
  return sum;
}

} // namespace rx

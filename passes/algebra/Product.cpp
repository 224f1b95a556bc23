#include "Product.h"

namespace rx::algebra {

/// Multiplies `value` by the number of points in `dims`.
static Value repeatSum(TensorBuilder &builder, const Domain &domain, Value value,
                       const DimSet &dims) {
  auto count = static_cast<double>(countOf(domain.extentsOf(listOf(dims))));
  return count == 1 ? value : builder.make<arith::MulFOp>(value, builder.splatLike(value, count));
}

Value buildSum(TensorBuilder &builder, const Domain &domain, const Read &read,
               ArrayRef<int64_t> dims, const DimSet &summed) {
  DimSet varying = summed & domain.dimsOf(read);
  Shape all(dims);
  all.append(listOf(varying));
  Value value = domain.build(builder, read, all);
  if (varying.any())
    value = builder.reduce(Combiner::Add, value,
                           llvm::to_vector(llvm::seq<int64_t>(std::ssize(dims), std::ssize(all))));
  return repeatSum(builder, domain, value, summed & ~varying);
}

Compact buildContraction(TensorBuilder &builder, const Domain &domain, const Read &lhs,
                         const Read &rhs, const DimSet &summed) {
  DimSet left = domain.dimsOf(lhs), right = domain.dimsOf(rhs), shared = left & right & summed;
  Shape axes = listOf((left | right) & ~summed), labelled = axes;
  labelled.append(listOf(shared));
  auto operand = [&](const Read &read, const DimSet &used) {
    DimSet own = used & summed & ~shared;
    Shape dims = listOf(used & ~own), labels;
    // A sum that is stored keeps its source's layout.
    if (own.any())
      std::ranges::sort(dims, {}, [&](int64_t dim) {
        auto moves = [&](AffineExpr index) { return index.isFunctionOfDim(dim); };
        return std::pair(llvm::find_if(read.indices, moves), dim);
      });
    for (int64_t dim : dims)
      labels.push_back(llvm::find(labelled, dim) - labelled.begin());
    return std::pair(buildSum(builder, domain, read, dims, own), labels);
  };
  auto [a, aLabels] = operand(lhs, left);
  auto [b, bLabels] = operand(rhs, right);
  Value value = builder.contract(a, aLabels, b, bLabels, std::ssize(axes));
  return {repeatSum(builder, domain, value, summed & ~(left | right)), axes};
}

Value buildProduct(TensorBuilder &builder, Graph &graph, const Product &product) {
  const Domain &domain = product.domain;
  Read data = product.data, weights = product.weights;
  DimSet onlyWeights = domain.reducedDims() & domain.dimsOf(weights) & ~domain.dimsOf(data);
  Indices resultGuard;
  // Zeroing the weights of a term that is left out would let an infinity in the data through.
  for (AffineExpr condition : product.guard) {
    DimSet dims = domain.dimsOf(condition);
    if (!dims.anyCommon(domain.reducedDims())) {
      resultGuard.push_back(condition);
      continue;
    }
    bool narrowsWeights = !dims.test(onlyWeights);
    if (!narrowsWeights)
      data.guard.push_back(condition);
    if (narrowsWeights || !graph.isConstant(weights.source))
      weights.guard.push_back(condition);
  }
  if (!product.guard.empty()) {
    data = domain.clip(data);
    weights = domain.clip(weights);
  }
  Compact sum = buildContraction(builder, domain, data, weights, domain.reducedDims());
  return domain.spread(builder, sum.value, sum.axes, resultGuard);
}

} // namespace rx::algebra

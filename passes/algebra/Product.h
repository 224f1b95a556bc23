#pragma once

#include "Graph.h"

namespace rx::algebra {

/// The sum of `data * weights` over the reduced points of `domain` at which `guard` holds.
/// If only one of the two is constant, it is `weights`.
struct Product {
  Domain domain;
  Indices guard;
  Read data, weights;
};

/// Sums `read` over `summed`. The result has one axis for each of `dims`.
Value buildSum(TensorBuilder &builder, const Domain &domain, const Read &read,
               ArrayRef<int64_t> dims, const DimSet &summed);

/// Contracts two reads over the dimensions `summed`, each of which both have. A summed dimension
/// that only one has is summed in that operand first. The result's axes are the other dimensions.
Compact buildContraction(TensorBuilder &builder, const Domain &domain, const Read &lhs,
                         const Read &rhs, const DimSet &summed);

Value buildProduct(TensorBuilder &builder, Graph &graph, const Product &product);

/// Builds as many of `products` as it can by merging their windows, and removes those.
SmallVector<Value> mergeWindows(TensorBuilder &builder, Graph &graph,
                                SmallVectorImpl<Product> &products);

} // namespace rx::algebra

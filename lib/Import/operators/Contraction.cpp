#include "Contraction.h"

#include "Activation.h"
#include "Operators.h"
#include "rx/Analysis/Narrow.h"
#include "sizes/CarrySizes.h"

#include <map>

namespace rx::import {
namespace {

/// A tensor with a label on each axis. Axes with the same label run together.
struct Factor {
  Value value;
  Shape labels;

  bool has(int64_t label) const { return llvm::is_contained(labels, label); }
  int64_t axisOf(int64_t label) const { return llvm::find(labels, label) - labels.begin(); }
  int64_t extentOf(int64_t label) const { return has(label) ? shapeOf(value)[axisOf(label)] : 1; }
};

/// `factor` with its axes in the order of `labels`. A label that it repeats takes a diagonal, and
/// an axis whose label is left out has extent 1.
Factor arrange(Node &n, const Factor &factor, ArrayRef<int64_t> labels) {
  if (ArrayRef(factor.labels) == labels)
    return factor;
  Factor result{{}, Shape(labels)};
  Shape shape;
  for (int64_t label : labels)
    shape.push_back(factor.extentOf(label));
  Indices at;
  for (auto [label, extent] : llvm::zip_equal(factor.labels, shapeOf(factor.value))) {
    require(extent == factor.extentOf(label), "a diagonal of shape {0} is not square",
            describe(shapeOf(factor.value)));
    at.push_back(result.has(label) ? n.dim(result.axisOf(label)) : n.getAffineConstantExpr(0));
  }
  result.value = n.view(factor.value, shape, at);
  return result;
}

/// Sums over the labels that are not `needed`.
Factor sumOut(Node &n, const Factor &factor, function_ref<bool(int64_t)> needed) {
  Shape axes, labels;
  for (auto [axis, label] : llvm::enumerate(factor.labels))
    if (needed(label))
      labels.push_back(label);
    else
      axes.push_back(static_cast<int64_t>(axis));
  return {axes.empty() ? factor.value : n.sum(factor.value, axes), labels};
}

/// Drops the axes along which `factor` would broadcast to meet `other`.
Factor dropBroadcast(Node &n, const Factor &factor, const Factor &other) {
  Shape labels;
  for (int64_t label : factor.labels) {
    int64_t own = factor.extentOf(label), others = other.extentOf(label);
    require(own == others || own == 1 || others == 1, "shapes {0} and {1} do not fit together",
            describe(shapeOf(factor.value)), describe(shapeOf(other.value)));
    if (own != 1 || others == 1)
      labels.push_back(label);
  }
  return arrange(n, factor, labels);
}

/// `factor` with the extents of `other`, where sizes that vary must be equal.
Factor fitTo(Node &n, Factor factor, const Factor &other) {
  for (int64_t label : factor.labels)
    if (other.has(label))
      factor.value =
          fitAxis(n, factor.value, factor.axisOf(label), other.value, other.axisOf(label));
  return factor;
}

/// The product of `a` and `b`, summed over all labels but `kept`.
Factor multiply(Node &n, Factor a, Factor b, ArrayRef<int64_t> kept) {
  a = dropBroadcast(n, fitTo(n, a, b), b);
  b = dropBroadcast(n, b, a);
  a = sumOut(n, a, [&](int64_t label) { return llvm::is_contained(kept, label) || b.has(label); });
  b = sumOut(n, b, [&](int64_t label) { return llvm::is_contained(kept, label) || a.has(label); });
  Factor order{{}, Shape(kept)};
  for (int64_t label : a.labels)
    if (!order.has(label))
      order.labels.push_back(label);
  for (int64_t &label : llvm::concat<int64_t>(a.labels, b.labels))
    label = order.axisOf(label);
  return {n.contract(a.value, a.labels, b.value, b.labels, std::ssize(kept)), Shape(kept)};
}

/// Broadcast axes are labelled by their distance from the last of them, so that they line up.
Shape broadcastLabels(int64_t count) { return axisRange(-count, 0); }

enum MatrixLabel : int64_t { kRow, kColumn, kTerm };

Value matrixProduct(Node &n, Factor a, const Factor &b, ArrayRef<int64_t> kept) {
  a = fitTo(n, a, b);
  require(a.extentOf(kTerm) == b.extentOf(kTerm),
          "cannot multiply shapes {0} and {1}; their inner sizes must be equal",
          describe(shapeOf(a.value)), describe(shapeOf(b.value)));
  return multiply(n, a, b, kept).value;
}

Results gemm(Node &n) {
  Value a = asFactor(n, n.input(0)), b = asFactor(n, n.input(1));
  require(rankOf(a) == 2 && rankOf(b) == 2, "shapes {0} and {1} must both be matrices",
          describe(shapeOf(a)), describe(shapeOf(b)));
  auto scaled = [&](Value x, StringRef name) {
    double factor = n.getFloat(name);
    require(isFloat(x) || (factor == std::trunc(factor) && std::abs(factor) <= kMaxElements),
            "{0} must be a whole number for integer matrices", name);
    return factor == 1 ? x : n.mul(x, factor);
  };
  Factor lhs{a, n.getInt("transA") ? Shape{kTerm, kRow} : Shape{kRow, kTerm}};
  Factor rhs{b, n.getInt("transB") ? Shape{kColumn, kTerm} : Shape{kTerm, kColumn}};
  Value y = scaled(matrixProduct(n, lhs, rhs, {kRow, kColumn}), "alpha");
  // As in BLAS, C is not read when beta is zero.
  if (!n.has(2) || n.getFloat("beta") == 0)
    return y;
  return n.add(y, stretchLike(n, scaled(n.input(2), "beta"), y));
}

Results fusedGemm(Node &n) {
  SmallVector<double> parameters;
  for (StringRef name : {"activation_alpha", "activation_beta", "activation_gamma"})
    if (n.find(name))
      parameters.push_back(n.getFloat(name));
  return fusedActivation(n, gemm(n).front(), parameters);
}

Results fusedMatMul(Node &n) {
  auto operand = [&](size_t input, StringRef batchFlag, StringRef flag) {
    Value x = asFactor(n, n.inputOfRank(input, n.getInt(batchFlag) ? 3 : 1));
    Shape order = axisRange(0, rankOf(x));
    // The rows come before the batch axes.
    if (n.getInt(batchFlag))
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (n.getInt(flag) && order.size() > 1)
      std::swap(order.back(), order[order.size() - 2]);
    return n.transpose(x, order);
  };
  Value a = operand(0, "transBatchA", "transA"),
        y = matMul(n, a, operand(1, "transBatchB", "transB"));
  return n.getFloat("alpha") == 1 ? y : n.mul(y, n.getFloat("alpha"));
}

Results gemmGelu(Node &n) {
  n.inputOfRank(1, 2);
  Value y = multiplyInputs(n, 0, 1);
  return gelu(n, addRowBias(n, y, 2), /*isApproximate=*/true);
}

/// The first half of each row of a projection, gated by the second.
Results splitGelu(Node &n) {
  Value x = addRowBias(n, n.inputOfRank(0, 1), 1);
  int64_t axis = rankOf(x) - 1, half = shapeOf(x).back() / 2;
  require(shapeOf(x).back() % 2 == 0, "shape {0} does not split into halves", describe(shapeOf(x)));
  Value gate = gelu(n, n.viewAxis(x, axis, half, n.dim(axis) + half), /*isApproximate=*/false);
  return n.mul(n.viewAxis(x, axis, half, n.dim(axis)), gate);
}

/// The labels of one term of an equation, whose ellipsis stands for `ellipsis` axes.
Shape parseTerm(StringRef term, int64_t ellipsis) {
  auto [before, after] = term.split("...");
  require(llvm::all_of(before, llvm::isAlpha) && llvm::all_of(after, llvm::isAlpha),
          "term '{0}' of the equation must be letters and at most one '...'", term);
  Shape labels(before.begin(), before.end());
  if (term.contains("..."))
    labels.append(broadcastLabels(std::max<int64_t>(ellipsis, 0)));
  labels.append(after.begin(), after.end());
  return labels;
}

Results einsum(Node &n) {
  std::string equation = n.find("equation")->s();
  llvm::erase(equation, ' ');
  auto [left, right] = StringRef(equation).split("->");
  SmallVector<StringRef> terms(llvm::split(left, ','));
  SmallVector<Value> inputs = n.inputs();
  require(terms.size() == inputs.size(), "equation '{0}' does not have {1} operands", equation,
          inputs.size());

  SmallVector<Factor> factors;
  std::map<int64_t, int64_t> uses;
  for (auto [term, input] : llvm::zip_equal(terms, inputs)) {
    Factor factor{input, parseTerm(term, rankOf(input) + 3 - std::ssize(term))};
    require(std::ssize(factor.labels) == rankOf(input), "term '{0}' does not fit shape {1}", term,
            describe(shapeOf(input)));
    for (int64_t label : factor.labels)
      ++uses[label];
    factors.push_back(factor);
  }
  Shape output;
  if (StringRef(equation).contains("->"))
    output = parseTerm(right, uses.empty() ? 0 : -uses.begin()->first);
  else
    for (auto [label, count] : uses)
      if (label < 0 || count == 1)
        output.push_back(label);
  for (int64_t label : output) {
    require(uses.contains(label) && llvm::count(output, label) == 1,
            "each letter of output '{0}' must appear there once, and in an operand", right);
    ++uses[label];
  }

  // Takes the next operand's diagonals, and leaves in `uses` only what comes after it.
  auto take = [&](const Factor &factor) {
    llvm::SmallSetVector<int64_t, 8> distinct(factor.labels.begin(), factor.labels.end());
    for (int64_t label : factor.labels)
      --uses[label];
    return arrange(n, factor, distinct.getArrayRef());
  };
  Factor product = take(factors.front());
  for (const Factor &factor : llvm::drop_begin(factors)) {
    Factor next = take(factor);
    Shape kept;
    for (auto [label, count] : uses)
      if (count > 0 && (product.has(label) || next.has(label)))
        kept.push_back(label);
    product = multiply(n, product, next, &factor == &factors.back() ? output : kept);
  }
  return arrange(n, sumOut(n, product, [&](int64_t label) { return uses[label] > 0; }), output)
      .value;
}

constexpr Operator kOperators[] = {
    {"Einsum", 12, einsum},
    {"Gemm", 7, gemm},
    {"MatMul", 1, [](Node &n) -> Results { return multiplyInputs(n, 0, 1); }},
    {"com.microsoft.BiasSplitGelu", 1, splitGelu, {"X:F bias:F", "Y:F"}},
    {"com.microsoft.FusedGemm",
     1,
     fusedGemm,
     {"A:F B:F C:F?", "Y:F",
      "activation:string activation_alpha:float activation_beta:float activation_gamma:float "
      "alpha:float=1 beta:float=1 transA:int transB:int"}},
    {"com.microsoft.FusedMatMul",
     1,
     fusedMatMul,
     {"A:F B:F", "Y:F", "alpha:float=1 transA:int transB:int transBatchA:int transBatchB:int"}},
    {"com.microsoft.GemmFastGelu", 1, gemmGelu, {"X:F W:F bias:F?", "Y:F"}},
    {"com.microsoft.TransposeMatMul",
     1,
     fusedMatMul,
     {"A:F B:F", "Y:F", "alpha:float=1 transA:int transB:int"}},
};

} // namespace

Value asFactor(Node &n, Value x) {
  Type stored = storedTypeOf(n.getContext(), n.typeOfInput(0));
  // Attention fuses only if its products read the softmax itself.
  auto quotient = x.getDefiningOp<arith::DivFOp>();
  bool isSoftmax = quotient && quotient.getLhs().getDefiningOp<math::ExpOp>();
  // Rounding is for speed, which a product of tiny tensors does not gain.
  constexpr int64_t kTiny = 1024;
  bool isTiny = countOf(n.input(0)) <= kTiny && (!n.has(1) || countOf(n.input(1)) <= kTiny);
  if (!isa<Float16Type, BFloat16Type>(stored) || isSoftmax || isTiny)
    return x;
  return widenFactor(n, n.convertFloat(x, stored));
}

Value multiplyInputs(Node &n, size_t first, size_t second) {
  Value a = asFactor(n, n.inputOfRank(first, 1));
  return matMul(n, a, asFactor(n, n.inputOfRank(second, 1)));
}

Value matMul(Node &n, Value a, Value b) {
  Shape kept = broadcastLabels(std::max<int64_t>({rankOf(a), rankOf(b), 2}) - 2);
  auto label = [&](Value x, MatrixLabel own) {
    if (rankOf(x) == 1)
      return Factor{x, {kTerm}};
    kept.push_back(own);
    Factor factor{x, broadcastLabels(rankOf(x) - 2)};
    factor.labels.append({own == kRow ? kRow : kTerm, own == kRow ? kTerm : kColumn});
    return factor;
  };
  Factor lhs = label(a, kRow), rhs = label(b, kColumn);
  return matrixProduct(n, lhs, rhs, kept);
}

ArrayRef<Operator> contractionOperators() { return kOperators; }

} // namespace rx::import

#include "Bounds.h"
#include "Points.h"
#include "rx/IR/Attention.h"

namespace rx::reference {
namespace {

/// What rounding both factors to that many halves can do to a product.
double errorOfProducts(AttentionOp op) {
  return op.getHalves() == 1 ? 0x1p-9 : op.getHalves() == 2 ? 0x1p-20 : 0;
}

/// The sum of `lhs[i] * rhs[first + i]`, whose terms may each be off by `error`.
std::pair<double, double> boundDot(const Bounds &lhs, const Bounds &rhs, size_t first,
                                   double error) {
  size_t count = lhs.low.floats.size();
  const double *aLow = lhs.low.floats.data(), *aHigh = lhs.high.floats.data();
  const double *bLow = rhs.low.floats.data() + first, *bHigh = rhs.high.floats.data() + first;
  double sum = 0, radius = 0, magnitudes = 0;
  for (size_t i = 0; i < count; ++i) {
    double a = (aLow[i] + aHigh[i]) / 2, b = (bLow[i] + bHigh[i]) / 2;
    double exact = __builtin_fabs(a * b);
    double most = (__builtin_fabs(a) + aHigh[i] - a) * (__builtin_fabs(b) + bHigh[i] - b);
    sum += a * b;
    radius += most - exact;
    magnitudes += most;
  }
  radius += (error + (8 + std::sqrt(count)) * 0x1p-24) * magnitudes;
  return {sum - radius, sum + radius};
}

/// The exponent's argument is rounded too, at up to 16 times the size of a weight's own roundoff.
void applySoftmax(Bounds &scores, bool zeroesNan) {
  std::vector<double> &low = scores.low.floats, &high = scores.high.floats;
  double largest = *llvm::max_element(high), least = 0, most = 0;
  for (size_t i = 0; i < low.size(); ++i) {
    least += low[i] = std::exp(low[i] - largest) * (1 - 0x1p-19);
    most += high[i] = std::exp(high[i] - largest) * (1 + 0x1p-19) + 0x1p-28 / low.size();
  }
  bool isZero = zeroesNan && std::isinf(largest);
  for (size_t i = 0; i < low.size(); ++i) {
    low[i] = isZero ? 0 : low[i] / most;
    high[i] = isZero ? 0 : high[i] / least;
  }
}

Column strided(int64_t first, int64_t count, int64_t stride = 1) {
  Column offsets(count);
  for (auto [index, offset] : llvm::enumerate(offsets))
    offset = first + static_cast<int64_t>(index) * stride;
  return offsets;
}

} // namespace

Bounds PointwiseEvaluator::attention(Operation *anchor, int64_t offset) {
  auto op = cast<AttentionOp>(anchor);
  Shape shape = op.getScoreShape();
  int64_t depth = shapeOf(op.getKeys())[2], columns = shapeOf(op.getValues())[2];
  int64_t line = offset / columns, row = line % shape[1];
  int64_t first = std::max<int64_t>(row + op.getLower(), 0);
  auto scalar = [&](Value size) {
    return size ? std::clamp(at(size, strided(0, 1)).low.ints[0], -shape[1], shape[2]) : shape[2];
  };
  int64_t reach = std::min(op.getUpper(), scalar(op.getReach()));
  int64_t count = std::min(row + reach + 1, scalar(op.getKeyCount())) - first;
  int64_t firstKey = line / shape[1] * shape[2] + first;
  Bounds result = zeroBounds(elementOf(op), 1);
  if (count <= 0) {
    if (op.getSoftmax() && !op.getZeroesNan())
      makeUnknown(result, 0);
    return result;
  }

  // Replaces the end of `rows` by the `last` operand `index` at `offsets`, if this row sees that.
  auto withLast = [&](Bounds rows, size_t index, const Column &offsets) {
    if (op.getLast().empty() || first + count != scalar(op.getKeyCount()))
      return rows;
    Bounds last = at(op.getLast()[index], offsets);
    std::ranges::copy_backward(last.low.floats, rows.low.floats.end());
    std::ranges::copy_backward(last.high.floats, rows.high.floats.end());
    return rows;
  };
  int64_t batch = line / shape[1];

  // A row's weights serve all of its columns.
  std::pair key(op.getBody()->getTerminator(), line);
  if (!combinedElements.contains(key)) {
    Bounds query = at(op.getQueries(), strided(line * depth, depth));
    Bounds keys = withLast(at(op.getKeys(), strided(firstKey * depth, count * depth)), 0,
                           strided(batch * depth, depth));
    SmallVector<Bounds> arguments = {zeroBounds(elementOf(op), count)};
    for (int64_t i : llvm::seq(count)) {
      auto [low, high] = boundDot(query, keys, i * depth, errorOfProducts(op));
      arguments[0].low.floats[i] = low * op.getScale().convertToDouble();
      arguments[0].high.floats[i] = high * op.getScale().convertToDouble();
    }
    for (Value term : op.getTerms())
      arguments.push_back(at(term, strided(line * shape[2] + first, count)));
    auto weights = std::make_unique<Bounds>(inRegion(op.getScore(), arguments));
    if (op.getSoftmax())
      applySoftmax(*weights, op.getZeroesNan());
    combinedElements[key] = std::move(weights);
  }
  Bounds values =
      withLast(at(op.getValues(), strided(firstKey * columns + offset % columns, count, columns)),
               1, strided(batch * columns + offset % columns, 1));
  std::tie(result.low.floats[0], result.high.floats[0]) =
      boundDot(*combinedElements.at(key), values, 0, errorOfProducts(op));
  return result;
}

} // namespace rx::reference

// Resize along an axis whose size varies, before or after. Its taps cannot be put in a table, so
// kernels work them out, in integers so that ties stay exact.

#include "Rules.h"
#include "operators/Interpolation.h"

#include <numeric>

namespace rx::import {
namespace {

/// With this, the products of a size, a scale's digits and a position fit in 64 bits.
constexpr int64_t kMostSize = 1 << 24;

struct ResizedAxis {
  int64_t axis;
  Size output;
  /// The scale is `to / from`. Both are i64 scalars.
  Value to, from;
};

/// Output `i` lies at `numerators[i] / denominator`, which is a positive scalar.
struct Places {
  Value numerators, denominator;
};

StringRef coordinateMode(Node &n) {
  return n.getChoice("coordinate_transformation_mode",
                     {"asymmetric", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                      "align_corners", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

StringRef nearestMode(Node &n) {
  return n.getChoice("nearest_mode", {"floor", "ceil", "round_prefer_floor", "round_prefer_ceil"});
}

Places placesOf(Node &n, const ResizedAxis &axis, Value input) {
  StringRef mode = coordinateMode(n);
  Value at = n.positions(axis.output.extent(), 0), output = axis.output.scalar(n);
  auto over = [&](Value numerators, Value denominator) {
    return Places{numerators, n.max(denominator, 1)};
  };
  if (mode == "asymmetric")
    return over(n.mul(at, axis.from), axis.to);
  Value isSeveral = n.less(1, output);
  // The length is the scale times the input, which need not be whole.
  if (mode == "align_corners") {
    auto most = [&](Value scalar) { return static_cast<double>(n.sizes.facts.of(scalar).max()); };
    requireSupport(n, n.has(3) || most(input) * most(output) * most(axis.from) <= 0x1p56);
    Value shortened = n.sub(input, 1);
    return n.has(3) ? over(n.mul(at, shortened), n.sub(output, 1))
                    : over(n.mul(at, n.mul(shortened, axis.from)),
                           n.sub(n.mul(input, axis.to), axis.from));
  }
  Value centres = n.mul(n.add(n.mul(at, 2), 1), axis.from);
  if (mode != "tf_half_pixel_for_nn")
    centres = n.sub(centres, axis.to);
  if (mode == "half_pixel_symmetric")
    centres = n.add(centres, n.sub(n.mul(input, axis.to), n.mul(output, axis.from)));
  if (mode == "pytorch_half_pixel")
    centres = n.mul(centres, n.convert(isSeveral, n.getI64Type()));
  return over(centres, n.mul(axis.to, 2));
}

Value resizeNearest(Node &n, Value x, const ResizedAxis &axis) {
  Value input = n.sizes.of(x)[axis.axis].scalar(n);
  auto [numerators, denominator] = placesOf(n, axis, input);
  StringRef mode = nearestMode(n);
  if (mode.starts_with("round")) {
    numerators = n.add(n.mul(numerators, 2), n.sub(denominator, mode.ends_with("floor") ? 1 : 0));
    denominator = n.mul(denominator, 2);
  } else if (mode == "ceil") {
    numerators = n.add(numerators, n.sub(denominator, 1));
  } else if (n.version() < 11) {
    // Before the attribute existed, shrinking rounded up.
    numerators = n.add(numerators, n.select(n.less(axis.to, axis.from), n.sub(denominator, 1), 0));
  }
  Value picks = n.binary<arith::DivSIOp>(numerators, denominator);
  return readAlong(n, x, axis.axis, n.min(picks, n.sub(input, 1)), axis.output);
}

Value resizeSmoothly(Node &n, Value x, const ResizedAxis &axis, bool isCubic) {
  Sizes sizes = n.sizes.of(x);
  Value input = std::exchange(sizes[axis.axis], axis.output).scalar(n);
  auto [numerators, denominator] = placesOf(n, axis, input);
  int64_t reach = isCubic ? 2 : 1;
  Shape shape{axis.output.extent(), 2 * reach};
  // No place is below -1, so this quotient rounds down.
  Value floors = n.sub(n.binary<arith::DivSIOp>(n.add(numerators, denominator), denominator), 1);
  Value taps = n.add(n.broadcast(floors, shape, 0),
                     n.sub(n.positions(shape, 1), static_cast<double>(reach - 1)));
  Value gaps = n.abs(n.sub(n.mul(taps, denominator), n.broadcast(numerators, shape, 0)));
  Value distance = n.div(n.convert(gaps, elementOf(x)), n.convert(denominator, elementOf(x)));
  Value weights =
      isCubic ? cubicWeights(n, distance, n.getFloat("cubic_coeff_a")) : n.sub(1, distance);
  Value picks = n.max(n.min(taps, n.sub(input, 1)), 0);
  if (n.getInt("exclude_outside")) {
    weights = n.select(n.equal(picks, taps), weights, 0);
    Value total = n.sum(weights, 1);
    weights = n.div(weights, n.unreduce(n.select(n.equal(total, 0), 1, total), shape, 1));
  }
  Value picked = n.take(hidePadding(n, x, axis.axis), axis.axis, picks);
  Value terms = n.mul(picked, n.broadcast(weights, shapeOf(picked), {axis.axis, axis.axis + 1}));
  return n.sizes.own(n.sum(terms, axis.axis + 1), sizes);
}

/// Exporters rely on the product of a scale and a size being rounded to float before it is cut.
ResizedAxis scaledAxis(Node &n, int64_t axis, Size input, double scale) {
  constexpr int64_t kMostDenominator = 1000;
  require(scale >= 0x1p-10 && scale <= 0x1p10, "the scale of axis {0} is out of range", axis);
  auto givesSizes = [&](int64_t to, int64_t from) {
    return llvm::all_of(llvm::seq_inclusive<int64_t>(0, input.bound), [&](int64_t size) {
      return static_cast<int64_t>(static_cast<float>(scale * static_cast<double>(size))) ==
             size * to / from;
    });
  };
  int exponent = 0;
  auto digits = static_cast<int64_t>(std::ldexp(std::frexp(scale, &exponent), 24));
  int64_t unit = int64_t{1} << (24 - exponent), common = std::gcd(digits, unit);
  int64_t to = digits / common, from = unit / common;
  ResizedAxis resized{axis, {}, Size(to).scalar(n), Size(from).scalar(n)};
  // A scale such as 0.7 stands for a simpler fraction than the float that holds it.
  for (int64_t simple : llvm::seq_inclusive<int64_t>(1, kMostDenominator))
    if (double whole = std::round(scale * static_cast<double>(simple));
        static_cast<float>(whole / static_cast<double>(simple)) == scale) {
      if (givesSizes(static_cast<int64_t>(whole), simple))
        std::tie(to, from) = std::pair(static_cast<int64_t>(whole), simple);
      break;
    }
  requireSupport(n, givesSizes(to, from));
  resized.output = n.sizes.within(
      n.div(n.mul(input.value, static_cast<double>(to)), static_cast<double>(from)), kMaxElements);
  return resized;
}

/// How many times each element repeats, if that is all that happens; else 0.
int64_t repeatsOf(Node &n, const ResizedAxis &axis, bool isNearest) {
  std::optional<Formula> to = n.sizes.facts.formulaOf(axis.to);
  std::optional<Formula> from = n.sizes.facts.formulaOf(axis.from);
  int64_t times =
      (to && from ? to->dividedBy(*from) : std::nullopt).value_or(0).constant().value_or(0);
  StringRef mode = coordinateMode(n);
  bool repeats = isNearest && (mode == "asymmetric"
                                   ? nearestMode(n) == "floor"
                                   : mode == "half_pixel" && nearestMode(n).starts_with("round"));
  return times == 1 || (times > 1 && repeats) ? times : 0;
}

} // namespace

Results resizeRule(const Operator &fixed, Node &n) {
  Sizes inputs = n.sizes.of(n.input(0));
  auto rank = std::ssize(inputs);
  Shape axes = n.find("axes") ? resolveAxes(n.getInts("axes"), rank) : axisRange(0, rank);
  size_t scalesInput = n.version() < 11 ? 1 : 2;
  std::vector<double> scales = n.knownFloats(scalesInput);
  Shape known = followsRanges(n, 3) ? Shape() : n.knownInts(3);
  Sizes outputs = followsRanges(n, 3) ? sizesIn(n, 3) : Sizes(known.begin(), known.end());
  bool crops = coordinateMode(n) == "tf_crop_and_resize";
  // The operator's own builder refuses these, or reads its scales from an attribute.
  if (axes.empty() || outputs.size() + scales.size() != axes.size() ||
      (!outputs.empty() && !scales.empty()))
    return buildAndCarrySizes(fixed, n);

  StringRef mode = n.getChoice("mode", {"nearest", "linear", "cubic"});
  SmallVector<ResizedAxis> plan;
  Shape extents = extentsOf(outputs);
  for (auto [index, axis] : llvm::enumerate(axes)) {
    const Size &input = inputs[axis];
    if (!input.value && (outputs.empty() || !outputs[index].value))
      continue;
    requireSupport(n, outputs.empty() ||
                          n.getChoice("keep_aspect_ratio_policy",
                                      {"stretch", "not_larger", "not_smaller"}) == "stretch");
    if (outputs.empty() && scales[index] == 1)
      continue;
    requireSupport(n, input.bound <= kMostSize ||
                          (!outputs.empty() && n.sizes.same(input, outputs[index])));
    ResizedAxis resized = outputs.empty() ? scaledAxis(n, axis, input, scales[index])
                                          : ResizedAxis{axis, outputs[index],
                                                        outputs[index].scalar(n), input.scalar(n)};
    int64_t times = !outputs.empty() && n.sizes.same(input, outputs[index])
                        ? 1
                        : repeatsOf(n, resized, mode == "nearest");
    if (times == 0 || (times > 1 && crops)) {
      requireSupport(n, !crops && resized.output.bound <= kMostSize && input.bound > 0 &&
                            (mode == "nearest" || (isFloat(n.input(0)) && !n.getInt("antialias"))));
      n.sizes.expectOnHost(n,
                           n.any(n.less(0, input.scalar(n)), n.equal(resized.output.scalar(n), 0)),
                           "an empty axis cannot grow");
      plan.push_back(resized);
      times = 1;
    }
    if (outputs.empty())
      scales[index] = static_cast<double>(times);
    else
      extents[index] = input.extent() * times;
  }
  if (outputs.empty())
    n.operands[scalesInput].value = n.constant(std::ssize(scales), scales, n.getF32Type());
  else
    n.operands[3].value = vectorOf(n, extents);
  Value y = buildAndCarrySizes(fixed, n).front();
  for (const ResizedAxis &axis : plan)
    y = mode == "nearest" ? resizeNearest(n, y, axis) : resizeSmoothly(n, y, axis, mode == "cubic");
  return y;
}

} // namespace rx::import

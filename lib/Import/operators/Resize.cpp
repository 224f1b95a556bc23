#include "Interpolation.h"
#include "Operators.h"

#include <numeric>

namespace rx::import {
namespace {

struct ResizedAxis {
  int64_t axis, input, output;
  double scale;
  /// The part of the input that is resized, as fractions of it.
  double start = 0, end = 1;
};

int64_t toSize(double size) {
  require(size >= 0 && size <= kMaxResizeTable, "output size {0} is not between 0 and {1}", size,
          kMaxResizeTable);
  return static_cast<int64_t>(size);
}

std::vector<double> readScales(Node &n) {
  if (const onnx::AttributeProto *scales = n.find("scales"))
    return {scales->floats().begin(), scales->floats().end()};
  return n.knownFloats(n.version() < 11 ? 1 : 2);
}

StringRef readCoordinateMode(Node &n) {
  return n.getChoice("coordinate_transformation_mode",
                     {"asymmetric", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                      "align_corners", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

bool crops(Node &n) { return readCoordinateMode(n) == "tf_crop_and_resize"; }

SmallVector<ResizedAxis> planAxes(Node &n) {
  Value x = n.input(0);
  Shape axes = n.find("axes") ? resolveAxes(n.getInts("axes"), rankOf(x)) : axisRange(0, rankOf(x));
  Shape sizes = n.knownInts(3);
  std::vector<double> scales = readScales(n);
  require(sizes.size() + scales.size() == axes.size() && (sizes.empty() || scales.empty()),
          "it needs either {0} scales or {0} sizes", axes.size());
  for (auto [axis, size] : llvm::zip(axes, sizes))
    scales.push_back(static_cast<double>(size) / static_cast<double>(shapeOf(x)[axis]));
  StringRef policy =
      n.getChoice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  bool keepsRatio = !sizes.empty() && policy != "stretch";
  if (keepsRatio)
    llvm::fill(scales,
               policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales));

  std::vector<double> region(axes.size(), 0);
  region.resize(2 * axes.size(), 1);
  if (crops(n))
    region = n.knownFloats(1);
  require(region.size() == 2 * axes.size() &&
              llvm::all_of(region, [](double edge) { return std::abs(edge) <= kMaxResizeTable; }),
          "roi must be {0} numbers between -{1} and {1}", 2 * axes.size(), kMaxResizeTable);

  SmallVector<ResizedAxis> plan;
  for (auto [axis, scale, start, end] :
       llvm::zip(axes, scales, region, llvm::drop_begin(region, axes.size()))) {
    int64_t input = shapeOf(x)[axis];
    if ((scale == 1 && start == 0 && end == 1) || (input == 0 && !(scale > 1)))
      continue;
    require(scale > 0 && std::isfinite(scale), "the scale of axis {0} must be positive and finite",
            axis);
    double size = scale * static_cast<double>(input);
    // Exporters rely on the product being rounded to float before it is cut.
    plan.push_back({axis, input, toSize(sizes.empty() ? static_cast<float>(size) : size + 0.5),
                    scale, start, end});
  }
  return plan;
}

/// Where in the input each output lies.
std::vector<double> coordinates(Node &n, const ResizedAxis &axis) {
  StringRef mode = readCoordinateMode(n);
  auto input = static_cast<double>(axis.input), output = static_cast<double>(axis.output);
  // A scale that only restates the two sizes is used as their ratio, so that ties stay exact.
  bool isRatio = axis.scale == output / input;
  auto shrink = [&](double at) { return isRatio ? at * input / output : at / axis.scale; };
  double length = isRatio ? output : input * axis.scale;
  auto coordinate = [&](double at) {
    if (mode == "asymmetric")
      return shrink(at);
    if (mode == "tf_half_pixel_for_nn")
      return shrink(at + 0.5);
    if (mode == "tf_crop_and_resize") {
      double span = (axis.end - axis.start) * (input - 1);
      return axis.start * (input - 1) + (output > 1 ? at * span / (output - 1) : span / 2);
    }
    if (output == 1 && (mode == "align_corners" || mode == "pytorch_half_pixel"))
      return 0.0;
    if (mode == "align_corners")
      return at * (input - 1) / (length - 1);
    double centring = mode == "half_pixel_symmetric" ? input / 2 * (1 - output / length) : 0;
    return centring + shrink(at + 0.5) - 0.5;
  };
  std::vector<double> result;
  for (int64_t at : llvm::seq(axis.output))
    result.push_back(coordinate(static_cast<double>(at)));
  return result;
}

int64_t clampIndex(double index, const ResizedAxis &axis) {
  return static_cast<int64_t>(std::clamp(index, 0.0, static_cast<double>(axis.input - 1)));
}

Value resizeNearest(Node &n, Value x, const ResizedAxis &axis) {
  StringRef mode =
      n.getChoice("nearest_mode", {"floor", "ceil", "round_prefer_floor", "round_prefer_ceil"});
  // Before the attribute existed, shrinking rounded up.
  if (n.version() < 11 && axis.scale < 1)
    mode = "ceil";
  double slack = mode.starts_with("round") ? 0.5 : 0;
  bool roundsUp = mode == "ceil" || mode == "round_prefer_floor";
  Shape picks;
  for (double at : coordinates(n, axis))
    picks.push_back(clampIndex(roundsUp ? std::ceil(at - slack) : std::floor(at + slack), axis));
  auto isProportional = [&](int64_t at) { return picks[at] == at * axis.input / axis.output; };
  if (picks.empty() || !llvm::all_of(llvm::seq(axis.output), isProportional))
    return n.take(x, axis.axis, n.constant(axis.output, picks));
  int64_t common = std::gcd(axis.input, axis.output);
  return n.viewAxis(x, axis.axis, axis.output,
                    (n.dim(axis.axis) * (axis.input / common)).floorDiv(axis.output / common));
}

/// Keys' cubic convolution kernel.
double cubicWeight(double distance, double a) {
  if (distance <= 1)
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

Value resizeSmoothly(Node &n, Value x, const ResizedAxis &axis, bool isCubic) {
  // Antialiasing stretches the filter over all the inputs that shrink into one output.
  double squeeze = n.getInt("antialias") ? std::min(axis.scale, 1.0) : 1;
  int64_t reach = toSize(std::ceil((isCubic ? 2 : 1) / squeeze));
  Shape tableShape{axis.output, 2 * reach}, picks;
  requireSize(tableShape, kMaxResizeTable);
  double sharpness = n.getFloat("cubic_coeff_a");
  bool excludesOutside = n.getInt("exclude_outside");
  std::vector<double> weights;
  for (double at : coordinates(n, axis)) {
    double total = 0;
    for (int64_t tap : llvm::seq(1 - reach, reach + 1)) {
      double index = std::floor(at) + static_cast<double>(tap),
             distance = std::abs(index - at) * squeeze;
      picks.push_back(clampIndex(index, axis));
      double weight = isCubic ? cubicWeight(distance, sharpness) : std::max(1 - distance, 0.0);
      weights.push_back(excludesOutside && static_cast<double>(picks.back()) != index ? 0 : weight);
      total += weights.back();
    }
    for (double &weight : MutableArrayRef(weights).take_back(2 * reach))
      weight /= total == 0 ? 1 : total;
  }
  Value taps = n.take(x, axis.axis, n.constant(tableShape, picks));
  Value table = n.constant(tableShape, weights, elementOf(x));
  return n.sum(n.mul(taps, n.broadcast(table, shapeOf(taps), {axis.axis, axis.axis + 1})),
               axis.axis + 1);
}

/// Fills the outputs that a crop places outside the input.
Value extrapolate(Node &n, Value y, const ResizedAxis &axis) {
  std::vector<double> at = coordinates(n, axis);
  auto isInside = [&](double place) {
    return 0 <= place && place <= static_cast<double>(axis.input - 1);
  };
  int64_t first = llvm::find_if(at, isInside) - at.begin(), count = llvm::count_if(at, isInside);
  if (count == axis.output)
    return y;
  AffineExpr index = n.dim(axis.axis) - first;
  return n.view(y, shapeOf(y), n.dims(rankOf(y)), {index, count - 1 - index},
                n.scalar(elementOf(y), n.getFloat("extrapolation_value")));
}

/// The nearest value of the integer type of input 0.
Value roundToInput(Node &n, Value y) {
  Type element = elementOf(n.input(0));
  double range = std::ldexp(1, static_cast<int>(element.getIntOrFloatBitWidth()));
  double least = n.isUnsigned() ? 0 : -range / 2;
  double most = std::floor(std::nextafter(least + range, 0));
  return n.convert(n.min(n.max(n.make<math::RoundEvenOp>(y), least), most), element, false,
                   n.isUnsigned());
}

Results resize(Node &n) {
  StringRef mode = n.getChoice("mode", {"nearest", "linear", "cubic"});
  Value x = n.input(0);
  SmallVector<ResizedAxis> plan = planAxes(n);
  bool blendsIntegers = mode != "nearest" && !isFloat(x) && !plan.empty();
  if (blendsIntegers) {
    require(!elementOf(x).isInteger(1), "bools cannot be interpolated; use mode 'nearest'");
    x = n.convert(x, blendedTypeOf(x), n.isUnsigned());
  }
  for (const ResizedAxis &axis : plan)
    x = mode == "nearest" ? resizeNearest(n, x, axis) : resizeSmoothly(n, x, axis, mode == "cubic");
  if (crops(n))
    for (const ResizedAxis &axis : plan)
      x = extrapolate(n, x, axis);
  return blendsIntegers ? roundToInput(n, x) : x;
}

constexpr Operator kOperators[] = {
    {"Resize", 10, resize},
    {"Upsample", 7, resize},
};

} // namespace

ArrayRef<Operator> resizeOperators() { return kOperators; }

} // namespace rx::import

#include "Window.h"

#include "sizes/Arrange.h"
#include "sizes/CarrySizes.h"

namespace rx::import {

AffineExpr Slide::firstTapAt(AffineExpr position) const {
  int64_t inverse = 0, lag = dilation / pitch(), cycle = period();
  while (inverse * lag % cycle != 1 % cycle)
    ++inverse;
  return position.floorDiv(pitch()) * inverse % cycle;
}

void requireSizes(ArrayRef<int64_t> sizes, StringRef name, size_t count, int64_t least) {
  require(
      sizes.size() == count &&
          llvm::all_of(sizes,
                       [&](int64_t size) { return least <= size && size <= kMaxWindowAttribute; }),
      "{0} is {1}, but must be {2} numbers from {3} to {4}", name, describe(sizes), count, least,
      kMaxWindowAttribute);
}

Shape readSizes(Node &n, StringRef name, size_t count, int64_t least) {
  Shape sizes = n.getInts(name);
  if (sizes.empty())
    sizes.assign(count, least);
  requireSizes(sizes, name, count, least);
  return sizes;
}

SmallVector<Slide> readSlides(Node &n, ArrayRef<int64_t> input, ArrayRef<int64_t> kernel) {
  size_t count = input.size();
  Shape strides = readSizes(n, "strides", count, 1),
        dilations = readSizes(n, "dilations", count, 1);
  Shape pads = readSizes(n, "pads", 2 * count, 0);
  if (readAutoPad(n) == "VALID")
    llvm::fill(pads, 0);
  SmallVector<Slide> slides;
  for (size_t i : llvm::seq(count)) {
    require(kernel[i] > 0, "kernel {0} is empty", describe(kernel));
    requireSize({input[i], strides[i]}, kMaxViewElements);
    requireSize({kernel[i], dilations[i]});
    slides.push_back({input[i], kernel[i], strides[i], dilations[i], pads[i], pads[count + i]});
  }
  return slides;
}

StringRef readAutoPad(Node &n) {
  return n.getChoice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

void splitPadding(Slide &slide, int64_t total, bool upper) {
  int64_t half = llvm::divideFloorSigned(total, 2);
  slide.padBefore = upper ? half : total - half;
  slide.padAfter = total - slide.padBefore;
}

SmallVector<Slide> planSlides(Node &n, ArrayRef<int64_t> input, ArrayRef<int64_t> kernel) {
  SmallVector<Slide> slides = readSlides(n, input, kernel);
  StringRef mode = readAutoPad(n);
  for (Slide &s : slides) {
    if (mode.starts_with("SAME")) {
      s.output = llvm::divideCeilSigned(s.input, s.stride);
      int64_t total = (s.output - 1) * s.stride + s.span() - s.input;
      splitPadding(s, std::max<int64_t>(total, 0), mode == "SAME_UPPER");
      continue;
    }
    int64_t room = s.padBefore + s.input + s.padAfter - s.span();
    s.output = llvm::divideFloorSigned(room, s.stride) + 1;
    // No window starts beyond the input.
    if (n.getInt("ceil_mode"))
      s.output = std::min(llvm::divideCeilSigned(room, s.stride) + 1,
                          llvm::divideCeilSigned(s.padBefore + s.input, s.stride));
    require(s.output > 0, "a window of {0} does not fit in a padded axis of {1}", s.span(),
            room + s.span());
  }
  return slides;
}

/// Does to the true size `input` what `planSlides` did to its extent.
static void followSize(Node &n, Slide &s, Value input) {
  StringRef mode = readAutoPad(n);
  auto stride = static_cast<double>(s.stride), span = static_cast<double>(s.span());
  auto roundUp = [&](Value size) { return n.div(n.add(size, stride - 1), stride); };
  Value output;
  if (mode.starts_with("SAME")) {
    output = roundUp(input);
    Value total = n.max(n.sub(n.add(n.mul(output, stride), span - stride), input), 0);
    Size before = n.sizes.within(n.div(n.add(total, mode == "SAME_UPPER" ? 0 : 1), 2), s.span());
    s.padBefore = before.value ? 0 : before.bound;
    s.truePadBefore = before.value;
    s.overruns = s.span() > 1;
  } else {
    bool roundsUp = n.getInt("ceil_mode");
    Value front = n.add(input, static_cast<double>(s.padBefore));
    Value room = n.add(front, static_cast<double>(s.padAfter) - span + (roundsUp ? stride - 1 : 0));
    n.sizes.expectOnHost(n, n.less(-1, roundsUp ? n.min(room, n.sub(front, 1)) : room),
                         "its window does not fit in the input");
    output = n.div(n.max(n.add(room, stride), 0), stride);
    if (roundsUp)
      output = n.min(output, roundUp(front));
    s.overruns = s.padAfter > 0 || (roundsUp && s.stride > 1);
  }
  Size size = n.sizes.within(output, s.output);
  s.trueInput = input;
  s.trueOutput = size.value;
  s.output = size.extent();
}

SmallVector<Slide> planSlides(Node &n, Value x, ArrayRef<int64_t> kernel) {
  SmallVector<Slide> slides = planSlides(n, shapeOf(x).drop_front(2), kernel);
  Sizes sizes = sizesOf(n, x);
  for (auto [slide, size] : llvm::zip_equal(slides, llvm::drop_begin(sizes, 2))) {
    requireSupport(n, size.digits.empty());
    if (size.value)
      followSize(n, slide, size.value);
  }
  return slides;
}

void guardRange(Indices &guard, AffineExpr index, int64_t least, int64_t most, int64_t extent) {
  if (least < 0)
    guard.push_back(index);
  if (most >= extent)
    guard.push_back(extent - 1 - index);
}

static Value viewWindowsOfExtents(Node &n, Value x, Shape leading, Indices at,
                                  ArrayRef<Slide> slides, TypedAttr fill) {
  int64_t first = std::ssize(leading), count = std::ssize(slides);
  Shape shape = std::move(leading);
  shape.resize(first + 2 * count);
  Indices guard;
  for (int64_t i : llvm::seq(count)) {
    const Slide &s = slides[i];
    shape[first + i] = s.output;
    shape[first + count + i] = s.kernel;
    at.push_back(n.dim(first + i) * s.stride + n.dim(first + count + i) * s.dilation - s.padBefore);
    guardRange(guard, at.back(), -s.padBefore,
               (s.output - 1) * s.stride + s.span() - 1 - s.padBefore, s.input);
  }
  return n.view(x, shape, at, guard, fill);
}

Value viewWindows(Node &n, Value x, const Shape &leading, const Indices &at, ArrayRef<Slide> slides,
                  TypedAttr fill) {
  if (llvm::none_of(slides, std::mem_fn(&Slide::trueInput)))
    return viewWindowsOfExtents(n, x, leading, at, slides, fill);
  if (!fill)
    fill = n.getZeroAttr(elementOf(x));
  return bySizes(n, x, [&](ArrayRef<Value>) {
    Sizes inputs = n.sizes.of(x), sizes(leading.begin(), leading.end());
    for (auto [index, size] : llvm::zip_first(at, inputs))
      if (size.value) {
        requireSupport(n, isa<AffineDimExpr>(index));
        sizes[cast<AffineDimExpr>(index).getPosition()] = size;
      }
    SmallVector<Slide> moved(slides);
    bool isComputed = !isa<BlockArgument>(x) && !splatOf(x);
    for (auto [axis, s] : llvm::zip_equal(axisRange(std::ssize(at), rankOf(x)), moved)) {
      sizes.emplace_back(s.output, s.trueOutput);
      if (s.truePadBefore) {
        x = n.sizes.give(n, x, axis, {s.input, s.trueInput});
        s.input = (s.output - 1) * s.stride + s.span();
        x = shiftAlong(n, x, axis, s.truePadBefore, s.input, n.splat({}, fill));
      } else if (s.overruns || (s.trueInput && s.kernel * s.stride > 1 && isComputed)) {
        // Where no window reaches the padding, this still lets the work before it skip that.
        x = maskFrom(n, x, axis, s.trueInput, fill);
      }
    }
    for (const Slide &s : slides)
      sizes.emplace_back(s.kernel);
    return n.sizes.own(viewWindowsOfExtents(n, x, leading, at, moved, fill), sizes);
  });
}

} // namespace rx::import

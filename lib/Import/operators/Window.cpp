#include "Window.h"

namespace rx::import {

/// Keeps the product of two attributes, or of one and an extent, inside 64 bits.
constexpr int64_t kMaxAttribute = 1 << 22;

AffineExpr Slide::firstTapAt(AffineExpr position) const {
  int64_t inverse = 0, lag = dilation / pitch(), cycle = period();
  while (inverse * lag % cycle != 1 % cycle)
    ++inverse;
  return position.floorDiv(pitch()) * inverse % cycle;
}

void requireSizes(ArrayRef<int64_t> sizes, StringRef name, size_t count, int64_t least) {
  require(
      sizes.size() == count &&
          llvm::all_of(sizes, [&](int64_t size) { return least <= size && size <= kMaxAttribute; }),
      "{0} is {1}, but must be {2} numbers from {3} to {4}", name, describe(sizes), count, least,
      kMaxAttribute);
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

void guardRange(Indices &guard, AffineExpr index, int64_t least, int64_t most, int64_t extent) {
  if (least < 0)
    guard.push_back(index);
  if (most >= extent)
    guard.push_back(extent - 1 - index);
}

Value viewWindows(Node &n, Value x, Shape leading, Indices at, ArrayRef<Slide> slides,
                  TypedAttr fill) {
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

} // namespace rx::import

#include "Convolution.h"

#include "Contraction.h"

#include "Activation.h"
#include "sizes/CarrySizes.h"

namespace rx::import {

Convolution::Convolution(Node &n, Value x, Value w, bool isTransposed)
    : x(x), w(w), groups(n.getInt("group")) {
  auto requireFit = [&](bool fits) {
    require(fits, "weights {0} in {1} groups do not fit input {2}", describe(shapeOf(w)), groups,
            describe(shapeOf(x)));
  };
  requireFit(rankOf(x) >= 3 && rankOf(w) == rankOf(x) && groups > 0 &&
             shapeOf(w)[0] % groups == 0 && shapeOf(x)[1] % groups == 0);
  batch = shapeOf(x)[0];
  channels = shapeOf(w)[1];
  filters = shapeOf(w)[0] / groups;
  if (isTransposed)
    std::swap(channels, filters);
  requireFit(channels == shapeOf(x)[1] / groups &&
             groups <= kMaxElements / std::max<int64_t>(filters, 1));
  image = shapeOf(x).drop_front(2);
  kernel = shapeOf(w).drop_front(2);
  Shape declared = n.getInts("kernel_shape");
  require(declared.empty() || ArrayRef(declared) == kernel,
          "kernel_shape {0} does not fit weights {1}", describe(declared), describe(shapeOf(w)));
}

Value Convolution::windows(Node &n, ArrayRef<Slide> slides) const {
  return viewWindows(n, x, {batch, groups, channels}, {n.dim(0), n.dim(1) * channels + n.dim(2)},
                     slides);
}

Value Convolution::ungroup(Node &n, Value grouped, ArrayRef<Slide> slides,
                           ArrayRef<AffineExpr> spatial, ArrayRef<AffineExpr> guard) const {
  Shape shape{batch, groups * filters};
  for (const Slide &slide : slides)
    shape.push_back(slide.output);
  Indices at{n.dim(0)};
  llvm::append_range(at, delinearize(n.dim(1), {groups, filters}));
  llvm::append_range(at, spatial);
  return n.view(grouped, shape, at, guard);
}

Value addChannelBias(Node &n, Value y, size_t input) {
  // PyTorch exports a missing bias as zeros, and in three dimensions gives them the wrong shape.
  if (!n.has(input) || splatOf(n.input(input)) == n.getZeroAttr(elementOf(y)))
    return y;
  require(shapeOf(n.input(input)) == shapeOf(y).slice(1, 1),
          "bias {0} does not fit {1} output channels", describe(shapeOf(n.input(input))),
          shapeOf(y)[1]);
  return n.add(y, n.broadcast(n.input(input), shapeOf(y), 1));
}

namespace {

Shape join(std::initializer_list<Shape> parts) {
  Shape all;
  for (const Shape &part : parts)
    all.append(part);
  return all;
}

enum Label : int64_t { kBatch, kGroup, kFilter, kFirstSpatial };

Value convolution(Node &n) {
  Value x = asFactor(n, n.inputOfRank(0, 3));
  return addChannelBias(n, convolve(n, x, asFactor(n, n.input(1))), 2);
}

Results fusedConvolution(Node &n) {
  Value y = convolution(n);
  if (n.has(3)) {
    requireShapeOf(n.input(3), shapeOf(y), "Z");
    y = n.add(y, n.input(3));
  }
  const onnx::AttributeProto *given = n.find("activation_params");
  SmallVector<double> parameters;
  if (given)
    llvm::append_range(parameters, given->floats());
  return fusedActivation(n, y, parameters);
}

Results channelsLastConvolution(Node &n) {
  auto channelsFirst = [&](size_t input) {
    Value x = n.inputOfRank(input, 3);
    return n.transpose(x, join({{0, rankOf(x) - 1}, axisRange(1, rankOf(x) - 1)}));
  };
  Value x = channelsFirst(0), y = addChannelBias(n, convolve(n, x, channelsFirst(1)), 2);
  return n.transpose(y, join({{0}, axisRange(2, rankOf(y)), {1}}));
}

SmallVector<Slide> planTransposedSlides(Node &n, const Convolution &conv) {
  SmallVector<Slide> slides = readSlides(n, conv.image, conv.kernel);
  Shape extra = readSizes(n, "output_padding", slides.size(), 0),
        wanted = n.getInts("output_shape");
  require(wanted.empty() || wanted.size() == slides.size() || wanted.size() == slides.size() + 2,
          "output_shape {0} must have {1} sizes", describe(wanted), slides.size());
  requireShape(wanted);
  StringRef mode = readAutoPad(n);
  for (auto [i, s] : llvm::enumerate(slides)) {
    int64_t full = (s.input - 1) * s.stride + s.span() + extra[i];
    s.output = full - s.padBefore - s.padAfter;
    if (!wanted.empty() || mode.starts_with("SAME")) {
      s.output = wanted.empty() ? s.input * s.stride : wanted[wanted.size() - slides.size() + i];
      splitPadding(s, std::max<int64_t>(full - s.output, 0), mode == "SAME_UPPER");
    }
    require(s.output > 0, "the padding leaves no output along axis {0}", i + 2);
  }
  return slides;
}

/// One axis of a transposed convolution, as ordinary convolutions whose outputs interleave.
///
/// Input i and tap k meet at position i * stride + k * dilation. Writing k = phase + t * period,
/// that is step * stride + phase * dilation, where step = i + t * lag. So each phase is a stride-1
/// convolution over its own taps, and all phases read the same windows of the input.
struct Phases {
  explicit Phases(const Slide &s)
      : slide(s), pitch(s.pitch()), period(s.period()), lag(s.dilation / pitch),
        count(std::min(period, s.kernel)) {
    // Counting from the phase of output 0 leaves nothing to crop in front, so that a step is a
    // whole block of outputs. The phases that wrap around then look one step ahead, which widens
    // the union of all windows unless they include all the longer ones.
    if (s.dilation == 1 && count == period && longer() > 0 && s.padBefore % period >= longer())
      rotation = s.padBefore % period;
    int64_t crop = s.padBefore - rotation;
    int64_t reached = s.input + (tapsOf(0) - 1) * lag - (rotation > 0 ? 1 : 0);
    lowestStep = llvm::divideCeilSigned(crop - (period - 1) * s.dilation, s.stride);
    highestStep = (crop + s.output - 1) / s.stride;
    firstStep = std::max<int64_t>(lowestStep, 0);
    steps = std::max<int64_t>(std::min(highestStep + 1, reached) - firstStep, 1);
  }

  int64_t tapsOf(int64_t phase) const {
    return llvm::divideCeilSigned(slide.kernel - phase, period);
  }
  /// How many phases have one tap more than the rest.
  int64_t longer() const { return slide.kernel % period; }

  /// The phases from `first` up to `end`, which have equally many taps and look `ahead` by a step
  /// or none.
  struct Run {
    int64_t first, end, ahead;
  };

  /// In the order in which they are stored. Padding the shorter phases with zero weights instead
  /// would turn inf into NaN.
  SmallVector<Run> runs() const {
    SmallVector<Run> all{{0, longer(), 0}, {longer(), count, 0}};
    if (rotation > 0)
      all = {{rotation, count, 0}, {0, longer(), 1}, {longer(), rotation, 1}};
    llvm::erase_if(all, [](Run run) { return run.first == run.end; });
    return all;
  }

  /// Appends the step and the phase that hold output `index`; `guard` fails where none does.
  void find(AffineExpr index, Indices &at, Indices &guard) const {
    AffineExpr position = index + (slide.padBefore - rotation);
    AffineExpr phase = slide.firstTapAt(position);
    AffineExpr step =
        (lag == 1 ? position : position - phase * slide.dilation).floorDiv(slide.stride);
    at.append({step - firstStep, phase});
    if (pitch > 1)
      guard.push_back(-(position % pitch));
    guardRange(guard, step - firstStep, lowestStep - firstStep, highestStep - firstStep, steps);
    guardRange(guard, phase, 0, period - 1, count);
  }

  Slide slide;
  int64_t pitch, period, lag, count;
  /// The phase that is stored first.
  int64_t rotation = 0;
  /// The steps that outputs may ask for, and those among them that an input reaches.
  int64_t lowestStep, highestStep, firstStep, steps;
};

/// [batch, group, filter, step 0, phase 0, step 1, phase 1, ...] for one run of phases per axis.
Value convolveRuns(Node &n, const Convolution &conv, ArrayRef<Phases> axes,
                   ArrayRef<Phases::Run> runs) {
  int64_t count = std::ssize(axes), rank = kFirstSpatial + 2 * count, channel = rank;
  Shape taps = axisRange(channel + 1, channel + 1 + count), steps, phases, phaseCounts, tapCounts;
  Indices at{n.dim(0) * conv.channels + n.dim(2), n.dim(1)};
  SmallVector<Slide> slides;
  for (int64_t i : llvm::seq(count)) {
    const Phases &axis = axes[i];
    int64_t last = axis.tapsOf(runs[i].first) - 1;
    steps.push_back(kFirstSpatial + 2 * i);
    phases.push_back(steps.back() + 1);
    phaseCounts.push_back(runs[i].end - runs[i].first);
    tapCounts.push_back(last + 1);
    // Windows run forward through the input, so they meet the taps in reverse.
    at.push_back(n.dim(3 + i) + runs[i].first + (last - n.dim(3 + count + i)) * axis.period);
    slides.push_back({.input = axis.slide.input,
                      .kernel = last + 1,
                      .stride = 1,
                      .dilation = axis.lag,
                      .padBefore = last * axis.lag - axis.firstStep - runs[i].ahead,
                      .output = axis.steps});
  }
  Value windows = conv.windows(n, slides);
  Value weights = n.view(
      conv.w, join({{conv.groups, conv.filters, conv.channels}, phaseCounts, tapCounts}), at);
  return n.contract(windows, join({{kBatch, kGroup, channel}, steps, taps}), weights,
                    join({{kGroup, kFilter, channel}, phases, taps}), rank);
}

/// Joins the results of all runs along the axes for which `chosen` has none yet.
Value convolvePhases(Node &n, const Convolution &conv, ArrayRef<Phases> axes,
                     SmallVector<Phases::Run> chosen) {
  int64_t axis = std::ssize(chosen);
  if (axis == std::ssize(axes))
    return convolveRuns(n, conv, axes, chosen);
  SmallVector<Value> parts;
  chosen.emplace_back();
  for (Phases::Run run : axes[axis].runs()) {
    chosen.back() = run;
    parts.push_back(convolvePhases(n, conv, axes, chosen));
  }
  return n.concat(parts, kFirstSpatial + 2 * axis + 1);
}

Results transposedConvolution(Node &n) {
  // Each axis may double the number of contractions.
  constexpr size_t kMaxAxes = 6;
  Convolution conv(n, n.inputOfRank(0, 3), n.input(1), /*isTransposed=*/true);
  require(conv.kernel.size() <= kMaxAxes, "at most {0} spatial axes are supported", kMaxAxes);
  SmallVector<Slide> slides = planTransposedSlides(n, conv);
  SmallVector<Phases, 3> axes(slides.begin(), slides.end());
  Indices at, guard;
  for (int64_t i : llvm::seq(std::ssize(axes)))
    axes[i].find(n.dim(2 + i), at, guard);
  return addChannelBias(n, conv.ungroup(n, convolvePhases(n, conv, axes, {}), slides, at, guard),
                        2);
}

constexpr Operator kOperators[] = {
    {"Conv", 1, [](Node &n) -> Results { return convolution(n); }},
    {"ConvTranspose", 1, transposedConvolution},
    {"com.microsoft.FusedConv",
     1,
     fusedConvolution,
     {"X:F W:F B:F? Z:F?", "Y:F",
      "activation:string activation_params:floats auto_pad:string dilations:ints group:int=1 "
      "kernel_shape:ints pads:ints strides:ints"}},
    {"com.microsoft.NhwcConv",
     1,
     channelsLastConvolution,
     {"X:F W:F B:F?", "Y:F",
      "auto_pad:string dilations:ints group:int=1 kernel_shape:ints pads:ints strides:ints"}},
};

} // namespace

Value convolve(Node &n, Value x, Value w) {
  Convolution conv(n, x, w, /*isTransposed=*/false);
  requireSupport(n, llvm::none_of(sizesOf(n, w), std::mem_fn(&Size::value)));
  SmallVector<Slide> slides = planSlides(n, x, conv.kernel);
  int64_t count = std::ssize(slides), rank = kFirstSpatial + count, channel = rank;
  Shape taps = axisRange(channel + 1, channel + 1 + count);

  Indices at{n.dim(0) * conv.filters + n.dim(1)};
  llvm::append_range(at, llvm::drop_begin(n.dims(rank), 2));
  Value windows = conv.windows(n, slides);
  Value weights =
      n.view(conv.w, join({{conv.groups, conv.filters, conv.channels}, Shape(conv.kernel)}), at);
  Value y =
      n.contract(windows, join({{kBatch, kGroup, channel}, axisRange(kFirstSpatial, rank), taps}),
                 weights, join({{kGroup, kFilter, channel}, taps}), rank);
  return conv.ungroup(n, y, slides, ArrayRef<AffineExpr>(n.dims(2 + count)).drop_front(2));
}

ArrayRef<Operator> convolutionOperators() { return kOperators; }

} // namespace rx::import

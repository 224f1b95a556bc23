#include "Patch.h"

#include <numeric>

namespace rx {
namespace {

/// More taps than this share too little to matter, in a patch too large for LDS.
constexpr int64_t kMaxTaps = 512;
/// LDS serves this many neighbouring chunks at once.
constexpr int64_t kBankChunks = 8;

int64_t labelOf(LinearForm::Term term) { return cast<AffineDimExpr>(term.atom).getPosition(); }

bool usesLabelsOf(AffineExpr expr, const LinearForm &form) {
  return llvm::any_of(form.terms, [&](auto term) { return expr.isFunctionOfDim(labelOf(term)); });
}

} // namespace

std::optional<Patch::Slide> Patch::matchSlide(const Product &product, size_t axis) {
  const ProductSide &read = product.sides[1];
  LinearForm index = LinearForm::of(read.indices[axis]);
  Slide slide{.axis = axis, .u = index, .first = index.constant, .pitch = 0, .last = 0};
  bool hasFree = false, hasTap = false;
  for (LinearForm::Term term : index.terms) {
    if (!isa<AffineDimExpr>(term.atom) || llvm::is_contained(product.batch, labelOf(term)))
      return std::nullopt;
    (labelOf(term) < product.rank ? hasFree : hasTap) = true;
    slide.pitch = std::gcd(slide.pitch, term.factor);
  }
  auto usesLabels = [&](AffineExpr expr) { return usesLabelsOf(expr, index); };
  if (!hasFree || !hasTap || llvm::count_if(read.indices, usesLabels) > 1)
    return std::nullopt;

  slide.u.constant = 0;
  for (LinearForm::Term &term : slide.u.terms) {
    term.factor /= slide.pitch;
    int64_t span = term.factor * (product.extents[labelOf(term)] - 1);
    slide.u.constant -= std::min<int64_t>(span, 0);
    slide.last += std::abs(span);
  }
  slide.first -= slide.u.constant * slide.pitch;
  slide.valid = {0, slide.last};
  for (AffineExpr condition : llvm::make_filter_range(read.guard, usesLabels)) {
    LinearForm rest = LinearForm::of(condition);
    int64_t slope = rest.factorOf(slide.u.terms[0].atom) / slide.u.terms[0].factor;
    rest.add(slide.u, -slope);
    if (llvm::any_of(rest.terms, [](auto term) { return term.factor != 0; }))
      return std::nullopt;
    if (slope > 0)
      slide.valid.min = std::max(slide.valid.min, llvm::divideCeilSigned(-rest.constant, slope));
    else
      slide.valid.max = std::min(slide.valid.max, llvm::divideFloorSigned(rest.constant, -slope));
  }
  return slide.valid.min <= slide.valid.max ? std::optional(slide) : std::nullopt;
}

/// Tap `t` of a window with stride `s` becomes tap `t / s` of phase `t % s`, so that the window has
/// stride 1 over a deeper source. Does nothing if there is no such stride.
void Patch::foldStride(Product &product, Slide &slide) {
  int64_t stride = 0;
  SmallVector<LinearForm::Term *> taps;
  for (LinearForm::Term &term : slide.u.terms)
    if (labelOf(term) < product.rank)
      stride = std::gcd(stride, term.factor);
    else
      taps.push_back(&term);
  if (taps.size() != 1 || taps[0]->factor != 1 || slide.u.constant != 0 || stride < 2 ||
      product.extents[labelOf(*taps[0])] <= stride)
    return;

  AffineExpr tap = taps[0]->atom;
  AffineExpr phase = getAffineDimExpr(product.extents.size(), tap.getContext());
  product.summed.push_back(std::ssize(product.extents));
  product.extents.push_back(stride);
  int64_t &count = product.extents[labelOf(*taps[0])];
  ProductSide &filters = product.sides[0];
  filters.guard.push_back(count - 1 - tap);
  for (AffineExpr &expr : llvm::concat<AffineExpr>(filters.indices, filters.guard))
    expr = expr.replace(tap, tap * stride + phase);

  int64_t oldCount = std::exchange(count, llvm::divideCeilSigned(count, stride));
  taps[0]->factor = stride;
  for (LinearForm::Term &term : slide.u.terms)
    term.factor /= stride;
  slide.last = (slide.last - (oldCount - 1)) / stride + count - 1;
  slide.phase = phase;
  slide.stride = stride;
}

SmallVector<Patch, 0> Patch::choices(const Product &original, int side, bool mayPadTaps) {
  Product product = original;
  product.sides[side] = product.sides[side].throughView();
  product.sides[1 - side].readDirectly();
  SmallVector<Patch, 0> all = {Patch(product, side, {})};
  auto add = [&](Patch patch) {
    if (patch.product.sizeOf(patch.tapLabels) <= kMaxTaps)
      all.push_back(std::move(patch));
  };
  Product folded = product;
  SmallVector<Slide> shared, foldedShared;
  for (size_t axis : llvm::reverse(llvm::seq(side == 1 ? product.sides[1].indices.size() : 0)))
    if (std::optional<Slide> slide = matchSlide(product, axis)) {
      shared.push_back(*slide);
      add(Patch(product, side, shared));
      foldStride(folded, foldedShared.emplace_back(*slide));
      if (mayPadTaps && folded.summed.size() > product.summed.size())
        add(Patch(folded, side, foldedShared));
    }
  return all;
}

Patch::Patch(Product viewed, int side, ArrayRef<Slide> shared)
    : side(side), product(std::move(viewed)) {
  auto slideOf = [&](int64_t label) {
    return llvm::find_if(shared, [&](const Slide &slide) {
      return read().indices[slide.axis].isFunctionOfDim(label);
    });
  };
  SmallPtrSet<const Slide *, 4> placed;
  for (int64_t label : read().free)
    if (const Slide *slide = slideOf(label); slide == shared.end())
      digits.push_back({product.extents[label], label, std::nullopt});
    else if (placed.insert(slide).second)
      digits.push_back({slide->last + 1 - slide->sharedPadding(), label, *slide});
  spreadOverBanks();

  for (int64_t label : product.summed)
    (slideOf(label) == shared.end() ? depthLabels : tapLabels).push_back(label);
  // A chunk within one label has one stride, which is worth some padding.
  auto *chunked = llvm::find(depthLabels, product.chunkLabel);
  int64_t extent = chunked == depthLabels.end() ? 1 : product.extents[*chunked];
  auto padded = static_cast<int64_t>(llvm::alignTo(extent, kHalvesPerChunk));
  int64_t depth = product.sizeOf(depthLabels);
  bool isWorthPadding = chunked != depthLabels.end() &&
                        depth / extent * padded * 5 <=
                            static_cast<int64_t>(llvm::alignTo(depth, kHalvesPerChunk)) * 6;
  if (isWorthPadding)
    std::rotate(chunked, chunked + 1, depthLabels.end());
  depthExtents = product.extentsOf(depthLabels);
  if (isWorthPadding)
    depthExtents.back() = padded;
}

/// Lengthens the innermost shared axis until neighbouring lanes read different banks, where that
/// costs less than their conflicts would.
void Patch::spreadOverBanks() {
  auto digit = llvm::find_if(llvm::reverse(digits), [](Digit &digit) { return digit.slide; });
  if (digit == digits.rend())
    return;
  int64_t shortest = digit->extent, best = shortest;
  int64_t groups = std::min<int64_t>(product.sizeOf(read().free) / kBankChunks, 256);
  bool sharesRows = sharedAxes() > 1;
  digit->extent = 2 * shortest;
  size_t periods = staircaseOf(read().free).periods().size();
  double bestCost = std::numeric_limits<double>::infinity();
  for (digit->extent = shortest; digit->extent < shortest + 2 * kBankChunks; ++digit->extent) {
    Staircase columns = staircaseOf(read().free);
    // A tile can take several rows only if a gap shows where they end.
    if (sharesRows && columns.periods().size() < periods)
      continue;
    int64_t passes = 0, phases = columns.phases();
    for (int64_t group : llvm::seq(groups)) {
      std::array<int, kBankChunks> hits{};
      for (int64_t lane : llvm::seq(kBankChunks))
        ++hits[llvm::mod(columns.at(group * kBankChunks + lane) / phases, kBankChunks)];
      passes += *llvm::max_element(hits);
    }
    if (double cost = static_cast<double>(passes + groups) * std::sqrt(digit->extent);
        cost < bestCost)
      std::tie(best, bestCost) = std::pair(digit->extent, cost);
  }
  digit->extent = best;
}

/// The position as a function of `labels` flattened.
Staircase Patch::staircaseOf(ArrayRef<int64_t> labels) const {
  Shape strides(product.extents.size(), 0);
  int64_t stride = 1;
  for (const Digit &digit : llvm::reverse(digits)) {
    strides[digit.label] = stride;
    if (digit.slide)
      for (LinearForm::Term term : digit.slide->u.terms)
        strides[labelOf(term)] = term.factor * stride;
    stride *= digit.extent;
  }
  return {product.extentsOf(labels),
          llvm::map_to_vector<6>(labels, [&](int64_t label) { return strides[label]; })};
}

int64_t Patch::paddedDepth() const {
  return static_cast<int64_t>(llvm::alignTo(countOf(depthExtents), kHalvesPerChunk));
}

void Patch::describe(MatmulShape &shape, int64_t slices) const {
  shape.fresh = side == 0 ? FreshSide::Lhs : FreshSide::Rhs;
  shape.window.taps = static_cast<int>(product.sizeOf(tapLabels));
  shape.depth = shape.window.taps * kHalvesPerChunk *
                llvm::divideCeilSigned(paddedDepth(), kHalvesPerChunk * slices);
  shape.gathers = depthExtents.size() > 1 && depthExtents.back() % kHalvesPerChunk != 0;
  if (!digits.empty() && !digits.back().slide && !read().indices.empty()) {
    AffineExpr innermost = getAffineDimExpr(digits.back().label, read().source.getContext());
    shape.gathers |= skipsElements(LinearForm::of(read().indices.back()).factorOf(innermost));
  }
  shape.window.indices = staircaseOf(read().free);
  shape.window.tapOffsets = staircaseOf(tapLabels);
}

Indices Patch::locate(Indices &labels, AffineExpr batch, AffineExpr depth) const {
  for (auto [label, index] :
       llvm::zip(product.batch, delinearize(batch, product.extentsOf(product.batch))))
    labels[label] = index;
  Indices guard = {countOf(depthExtents) - 1 - depth};
  for (auto [label, index] : llvm::zip(depthLabels, delinearize(depth, depthExtents)))
    labels[label] = index;
  if (!depthLabels.empty() && depthExtents.back() != product.extents[depthLabels.back()])
    guard.push_back(product.extents[depthLabels.back()] - 1 - labels[depthLabels.back()]);
  return guard;
}

Value Patch::freshOperand(TensorBuilder &builder) const {
  Indices labels(product.extents.size(), builder.getAffineConstantExpr(0));
  Indices guard = locate(labels, builder.dim(0), builder.dim(2));
  Shape extents = llvm::map_to_vector<6>(digits, [](const Digit &digit) { return digit.extent; });
  Indices at = delinearize(builder.dim(1), extents), conditions = read().guard;
  int64_t last = 0;
  for (auto [digit, index] : llvm::zip(digits, at)) {
    labels[digit.label] = index;
    last = last * digit.extent + (digit.slide ? digit.slide->last : digit.extent - 1);
  }
  auto indices =
      llvm::map_to_vector<6>(read().indices, [&](AffineExpr e) { return e.replaceDims(labels); });
  for (auto [digit, index] : llvm::zip(digits, at))
    if (const std::optional<Slide> &slide = digit.slide) {
      AffineExpr u =
          slide->phase ? index * slide->stride + slide->phase.replaceDims(labels) : index;
      indices[slide->axis] = u * slide->pitch + slide->first;
      llvm::erase_if(conditions, [&](AffineExpr e) { return usesLabelsOf(e, slide->u); });
      guard.append({u - slide->valid.min, slide->valid.max - u});
    }
  for (AffineExpr condition : conditions)
    guard.push_back(condition.replaceDims(labels));
  return builder.view(read().source, {product.sizeOf(product.batch), last + 1, paddedDepth()},
                      indices, guard);
}

Value Patch::otherOperand(TensorBuilder &builder) const {
  const ProductSide &other = product.sides[1 - side];
  Indices labels(product.extents.size(), builder.getAffineConstantExpr(0));
  Indices guard = locate(labels, builder.dim(0), builder.dim(2) % paddedDepth());
  for (auto [group, index] : {std::pair(&other.free, builder.dim(1)),
                              std::pair(&tapLabels, builder.dim(2).floorDiv(paddedDepth()))})
    for (auto [label, digit] : llvm::zip(*group, delinearize(index, product.extentsOf(*group))))
      labels[label] = digit;
  auto atLabels = [&](AffineExpr expr) { return expr.replaceDims(labels); };
  guard.append(llvm::map_to_vector(other.guard, atLabels));
  return builder.view(other.operand,
                      {product.sizeOf(product.batch), product.sizeOf(other.free),
                       product.sizeOf(tapLabels) * paddedDepth()},
                      llvm::map_to_vector(other.indices, atLabels), guard);
}

AffineMapAttr Patch::window(TensorBuilder &builder) const {
  if (tapLabels.empty())
    return {};
  int64_t origin = 0;
  for (const Digit &digit : digits)
    origin = origin * digit.extent + (digit.slide ? digit.slide->u.constant : 0);
  return AffineMapAttr::get(AffineMap::get(2, 0,
                                           staircaseOf(read().free).at(builder.dim(0)) +
                                               staircaseOf(tapLabels).at(builder.dim(1)) + origin));
}

} // namespace rx

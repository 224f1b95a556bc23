#include "rx/Analysis/Liveness.h"

#include "rx/Analysis/Relayout.h"
#include "rx/IR/Append.h"

#include <random>

namespace rx {

/// Digits are stored as runs of axis, stride, extent and the index of a size in `kLiveAttr`.
constexpr StringLiteral kBuffersAttr = "rx.live_buffers", kDomainAttr = "rx.live_domain";
constexpr size_t kDigitFields = 4;
/// The indices of the dense buffers.
constexpr StringLiteral kDenseAttr = "rx.dense";
/// Runs of the index of a buffer that is appended, its axis, its capacity and the index of a size.
constexpr StringLiteral kAppendedAttr = "rx.appended";

ExtentsAttr hostSizeAttrOf(Value scalar) {
  auto argument = dyn_cast_or_null<BlockArgument>(scalar);
  Operation *owner = argument ? argument.getOwner()->getParentOp() : nullptr;
  if (auto function = dyn_cast_or_null<func::FuncOp>(owner))
    return function.getArgAttrOfType<ExtentsAttr>(argument.getArgNumber(), kHostSizeAttr);
  return isa_and_nonnull<KernelOp>(owner)
             ? hostSizeAttrOf(owner->getOperand(argument.getArgNumber()))
             : nullptr;
}

AffineExpr LiveDigit::at(ArrayRef<AffineExpr> indices, ArrayRef<int64_t> shape) const {
  AffineExpr upper = indices[axis].floorDiv(stride);
  return leads(shape) ? upper : upper % extent;
}

static SmallVector<int64_t> divisorsOf(int64_t n) {
  SmallVector<int64_t> divisors;
  for (int64_t divisor = 1; divisor * divisor <= n; ++divisor)
    if (n % divisor == 0)
      divisors.append({divisor, n / divisor});
  return divisors;
}

/// Whether `expr` is at least 0 wherever all of `guard` is: it is still so, less multiples of
/// those.
static bool isNatural(AffineExpr expr, ArrayRef<AffineExpr> guard, IndexSimplifier &simplifier) {
  LinearForm rest = LinearForm::of(simplifier.simplify(expr));
  for (AffineExpr condition : guard) {
    LinearForm known = LinearForm::of(simplifier.simplify(condition));
    if (!known.terms.empty())
      rest.add(known,
               -std::max<int64_t>(rest.factorOf(known.terms[0].atom) / known.terms[0].factor, 0));
  }
  return simplifier.rangeOf(rest.toExpr(expr.getContext())).min >= 0;
}

/// `index` less its terms that cannot carry into a multiple of `stride` where `guard` holds.
static AffineExpr dropLowTerms(AffineExpr index, int64_t stride, ArrayRef<AffineExpr> guard,
                               IndexSimplifier &simplifier) {
  LinearForm low = LinearForm::of(simplifier.simplify(index));
  llvm::erase_if(low.terms, [&](LinearForm::Term term) { return term.factor % stride == 0; });
  AffineExpr rest = low.toExpr(index.getContext());
  auto holds = [&](AffineExpr expr) {
    return simplifier.rangeOf(simplifier.simplify(expr)).min >= 0 ||
           isNatural(expr, guard, simplifier);
  };
  return holds(rest) && holds(stride - 1 - rest) ? index - rest : index;
}

std::optional<LiveDigit> findDigit(AffineExpr expr, AffineExpr size, ArrayRef<AffineExpr> indices,
                                   ArrayRef<int64_t> shape, ArrayRef<int64_t> extents,
                                   ArrayRef<AffineExpr> guard) {
  IndexSimplifier simplifier(expr.getContext(), extents);
  expr = simplifier.simplify(expr);
  if (isa<AffineConstantExpr>(expr) || countOf(extents) == 0)
    return std::nullopt;
  // Trying a few points rules out most strides cheaply. The simplifier proves the one that is left.
  std::minstd_rand random(1); // NOLINT(bugprone-random-generator-seed)
  SmallVector<Shape> points(4);
  for (Shape &point : points)
    for (int64_t extent : extents)
      point.push_back(static_cast<int64_t>(random() * random() % extent));
  llvm::erase_if(points, [&](const Shape &point) {
    return llvm::any_of(guard,
                        [&](AffineExpr condition) { return evaluateAt(condition, point) < 0; });
  });

  int64_t extent = simplifier.rangeOf(expr).max + 1;
  for (auto [axis, index, length] : llvm::enumerate(indices, shape)) {
    LiveDigit digit{static_cast<int64_t>(axis), 1, length, size};
    if (simplifier.simplify(index) == expr)
      return digit;
    if (extent < 1 || length % extent != 0)
      continue;
    digit.extent = extent;
    for (int64_t stride : divisorsOf(length / extent)) {
      digit.stride = stride;
      bool mayBe = llvm::all_of(points, [&](const Shape &point) {
        return evaluateAt(index, point) / stride % extent == evaluateAt(expr, point);
      });
      if (!mayBe)
        continue;
      Indices coarse(indices);
      if (!guard.empty())
        coarse[axis] = dropLowTerms(index, stride, guard, simplifier);
      if (simplifier.simplify(digit.at(coarse, shape)) == expr)
        return digit;
    }
  }
  return std::nullopt;
}

Indices RangedSizes::add(ExtentsAttr extents) {
  Indices symbols;
  for (DimensionAttr dimension : extents.getDimensions()) {
    if (!llvm::is_contained(dimensions, dimension))
      dimensions.push_back(dimension);
    symbols.push_back(
        getAffineSymbolExpr(llvm::find(dimensions, dimension) - dimensions.begin(), context));
  }
  return llvm::map_to_vector<6>(extents.getSizes().getValue().getResults(), [&](AffineExpr size) {
    return LinearForm::of(size.replaceSymbols(symbols)).toExpr(context);
  });
}

AffineExpr RangedSizes::heldBy(Value scalar) {
  ExtentsAttr size = hostSizeAttrOf(scalar);
  return size ? add(size).front() : nullptr;
}

ExtentsAttr RangedSizes::attributeOf(ArrayRef<AffineExpr> sizes) const {
  AffineMap map = AffineMap::get(0, dimensions.size(), sizes, context);
  return ExtentsAttr::get(context, AffineMapAttr::get(map), dimensions);
}

Interval RangedSizes::rangeOf(AffineExpr size) const {
  IndexSimplifier simplifier(context, {});
  for (DimensionAttr dimension : dimensions)
    simplifier.addSymbol(dimension);
  return simplifier.rangeOf(simplifier.simplify(size));
}

bool RangedSizes::grows(AffineExpr size, Operation *op) const {
  return llvm::any_of(llvm::seq(dimensions.size()), [&](unsigned symbol) {
    return size.isFunctionOfSymbol(symbol) && isGrowing(op, dimensions[symbol].getName());
  });
}

SmallVector<double> RangedSizes::leastShares(const LiveDigits &digits, int64_t axes) const {
  SmallVector<double> shares(axes, 1);
  for (const LiveDigit &digit : digits)
    shares[digit.axis] *=
        static_cast<double>(std::clamp<int64_t>(rangeOf(digit.size).min, 1, digit.extent)) /
        static_cast<double>(digit.extent);
  return shares;
}

bool RangedSizes::covers(const LiveDigit &wide, const LiveDigit &narrow) const {
  return wide.axis == narrow.axis && wide.stride == narrow.stride && wide.extent == narrow.extent &&
         (wide.size == narrow.size || rangeOf(wide.size - narrow.size).min >= 0);
}

bool RangedSizes::covers(const LiveDigits &wide, const LiveDigits &narrow) const {
  return llvm::all_of(wide, [&](const LiveDigit &digit) {
    return llvm::any_of(narrow, [&](const LiveDigit &other) { return covers(digit, other); });
  });
}

LiveDigits RangedSizes::either(const LiveDigits &a, const LiveDigits &b) const {
  LiveDigits common;
  for (const LiveDigit &digit : llvm::concat<const LiveDigit>(a, b))
    if (LiveDigits one = {digit}; covers(one, a) && covers(one, b) && !covers(one, common))
      common.push_back(digit);
  return common;
}

static std::optional<LiveDigits> decode(Attribute attribute, ArrayRef<int64_t> shape,
                                        ArrayRef<AffineExpr> sizes) {
  auto array = dyn_cast_or_null<DenseI64ArrayAttr>(attribute);
  if (!array || array.size() % kDigitFields != 0)
    return std::nullopt;
  LiveDigits digits;
  for (ArrayRef<int64_t> rest = array; !rest.empty(); rest = rest.drop_front(kDigitFields)) {
    auto isIndex = [](int64_t index, size_t count) { return static_cast<size_t>(index) < count; };
    auto fits = [&](int64_t factor) { return factor >= 1 && factor <= shape[rest[0]]; };
    if (!isIndex(rest[0], shape.size()) || !fits(rest[1]) || !fits(rest[2]) ||
        !isIndex(rest[3], sizes.size()))
      return std::nullopt;
    digits.push_back({rest[0], rest[1], rest[2], sizes[rest[3]]});
  }
  return digits;
}

std::optional<Liveness> Liveness::of(KernelOp kernel) {
  auto sizes = kernel->getAttrOfType<ExtentsAttr>(kLiveAttr);
  auto buffers = kernel->getAttrOfType<ArrayAttr>(kBuffersAttr);
  auto dense = kernel->getAttrOfType<DenseI64ArrayAttr>(kDenseAttr);
  if (!sizes || !buffers || !dense ||
      buffers.size() != kernel.getNumOperands() + kernel.getNumResults())
    return std::nullopt;
  Liveness liveness(RangedSizes(kernel.getContext()));
  liveness.sizes = liveness.table.add(sizes);
  for (Value buffer : llvm::concat<Value>(kernel.getInputs(), kernel.getResults())) {
    int64_t index = std::ssize(liveness.buffers);
    std::optional<LiveDigits> digits = decode(buffers[index], shapeOf(buffer), liveness.sizes);
    if (!digits)
      return std::nullopt;
    liveness.buffers.push_back({*digits, llvm::is_contained(dense.asArrayRef(), index)});
  }
  if (auto appended = kernel->getAttrOfType<DenseI64ArrayAttr>(kAppendedAttr))
    for (ArrayRef<int64_t> rest = appended; rest.size() >= 4; rest = rest.drop_front(4)) {
      if (static_cast<size_t>(rest[0]) >= buffers.size() ||
          static_cast<size_t>(rest[3]) >= liveness.sizes.size())
        return std::nullopt;
      Buffer &buffer = liveness.buffers[rest[0]];
      buffer = {buffer.digits, buffer.isDense, liveness.sizes[rest[3]], rest[1], rest[2]};
    }
  std::optional<LiveDigits> domain =
      decode(kernel->getAttr(kDomainAttr), kernel.getDomain(), liveness.sizes);
  if (!domain)
    return std::nullopt;
  liveness.domain = *domain;
  return liveness;
}

BlockArgument Liveness::inputHolding(KernelOp kernel, AffineExpr size) {
  if (table.grows(size, kernel))
    for (BlockArgument input : kernel.getBody()->getArguments())
      if (table.heldBy(input) == size)
        return input;
  return {};
}

void Liveness::attachTo(KernelOp kernel) const {
  Builder builder(kernel);
  Indices used;
  auto numberOf = [&](AffineExpr size) -> int64_t {
    if (!llvm::is_contained(used, size))
      used.push_back(size);
    return llvm::find(used, size) - used.begin();
  };
  auto encode = [&](const LiveDigits &digits) {
    Shape fields;
    for (auto [axis, stride, extent, size] : digits)
      fields.append({axis, stride, extent, numberOf(size)});
    return builder.getDenseI64ArrayAttr(fields);
  };
  SmallVector<Attribute> encoded;
  Shape dense, appended;
  for (const Buffer &buffer : buffers) {
    if (buffer.isDense)
      dense.push_back(std::ssize(encoded));
    if (buffer.start)
      appended.append({std::ssize(encoded), buffer.axis, buffer.capacity, numberOf(buffer.start)});
    encoded.push_back(encode(buffer.digits));
  }
  if (!appended.empty())
    kernel->setAttr(kAppendedAttr, builder.getDenseI64ArrayAttr(appended));
  kernel->setAttr(kBuffersAttr, builder.getArrayAttr(encoded));
  kernel->setAttr(kDenseAttr, builder.getDenseI64ArrayAttr(dense));
  kernel->setAttr(kDomainAttr, encode(domain));
  kernel->setAttr(kLiveAttr, table.attributeOf(used));
}

} // namespace rx

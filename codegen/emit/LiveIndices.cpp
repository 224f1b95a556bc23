#include "LiveIndices.h"

#include "rx/IR/Builder.h"

#include "llvm/ADT/StringExtras.h"

namespace rx {

using llvm::formatv;

static size_t positionOf(const Liveness &liveness, AffineExpr size) {
  return llvm::find(liveness.sizes, size) - liveness.sizes.begin();
}

static std::string nameOf(const Liveness &liveness, AffineExpr size) {
  return formatv("{0}(size{1})", indexType(liveness.table.rangeOf(size).max),
                 positionOf(liveness, size));
}

static std::string divisorOf(const LiveDigit &digit) {
  return formatv("by{0}_{1}", digit.axis, digit.stride);
}

LiveIndices::LiveIndices(KernelOp kernel, Code &code)
    : kernel(kernel), code(code), liveness(Liveness::of(kernel)) {
  if (liveness)
    for (AffineExpr size : liveness->sizes)
      sizeVariables.push_back(code.variable({nameOf(*liveness, size)},
                                            liveness->table.rangeOf(size), Code::Scope::Outer));
}

ArrayRef<int64_t> LiveIndices::shapeOfBuffer(unsigned buffer) const {
  unsigned inputs = kernel->getNumOperands();
  return shapeOf(buffer < inputs ? kernel->getOperand(buffer) : kernel->getResult(buffer - inputs));
}

AffineExpr LiveIndices::below(AffineExpr size, AffineExpr index) {
  return code.simplifier.simplify(sizeVariables[positionOf(*liveness, size)] - 1 - index);
}

AffineExpr LiveIndices::spread(int64_t axis, AffineExpr index) {
  if (!liveness)
    return index;
  ArrayRef<int64_t> domain = kernel.getDomain();
  // What is left of `index` counts in steps of `unit`.
  AffineExpr placed = getAffineConstantExpr(0, kernel.getContext());
  int64_t unit = 1;
  for (const LiveDigit &digit : liveness->domain) {
    if (digit.axis != axis)
      continue;
    AffineExpr upper = code.simplifier.simplify(index.floorDiv(digit.stride / unit));
    if (digit.leads(domain)) {
      certain.push_back(below(digit.size, upper));
      break;
    }
    placed = placed + index % (digit.stride / unit) * unit;
    unit = digit.stride * digit.extent;
    Code::Scope scope = code.scopeOf(upper);
    std::string parts = code.define(scope, "auto", false,
                                    formatv("{0}.divide({1})", divisorOf(digit), code.print(upper)))
                            .name;
    AffineExpr own = code.variable({parts + ".remainder"}, digit.extent, scope);
    certain.push_back(below(digit.size, own));
    placed = placed + own * digit.stride;
    index = code.variable({parts + ".quotient"}, domain[axis] / unit, scope);
  }
  return code.simplifier.simplify(placed + index * unit);
}

Indices LiveIndices::spread(Indices point) {
  for (auto [axis, index] : llvm::enumerate(point))
    index = spread(static_cast<int64_t>(axis), code.simplifier.simplify(index));
  return point;
}

void LiveIndices::assumeBelow(ExtentsAttr size, AffineExpr index) {
  if (!liveness || !size)
    return;
  if (AffineExpr own = liveness->table.add(size).front(); llvm::is_contained(liveness->sizes, own))
    certain.push_back(below(own, index));
}

Indices LiveIndices::guardOf(unsigned buffer, ArrayRef<AffineExpr> indices) {
  Indices guard;
  if (liveness)
    for (const LiveDigit &digit : liveness->buffers[buffer].digits)
      if (AffineExpr condition = below(digit.size, digit.at(indices, shapeOfBuffer(buffer)));
          !llvm::is_contained(certain, condition))
        guard.push_back(condition);
  return code.simplifier.simplifyGuard(guard);
}

/// The axes up to the last that ranges number a dense buffer's rows.
static int64_t rowAxesOf(const LiveDigits &digits) {
  return std::ranges::max(digits, {}, &LiveDigit::axis).axis + 1;
}

static std::string extentOf(const Liveness &liveness, const LiveDigits &digits,
                            ArrayRef<int64_t> shape, int64_t axis) {
  const LiveDigit *digit = std::ranges::find(digits, axis, &LiveDigit::axis);
  return digit == digits.end() ? std::to_string(shape[axis]) : nameOf(liveness, digit->size);
}

std::optional<LiveIndices::DenseSize> LiveIndices::denseSizeOf(unsigned buffer) const {
  if (!liveness || !liveness->buffers[buffer].isDense || liveness->buffers[buffer].digits.empty())
    return std::nullopt;
  const LiveDigits &digits = liveness->buffers[buffer].digits;
  ArrayRef<int64_t> shape = shapeOfBuffer(buffer);
  DenseSize size{formatv("{0}(1)", indexType(countOf(shape))),
                 countOf(shape.drop_front(rowAxesOf(digits))),
                 llvm::any_of(digits, [&](const LiveDigit &digit) {
                   return liveness->table.rangeOf(digit.size).min < 1;
                 })};
  for (int64_t axis : llvm::seq(rowAxesOf(digits)))
    size.rows += " * " + extentOf(*liveness, digits, shape, axis);
  return size;
}

AffineExpr LiveIndices::offsetOf(unsigned buffer, ArrayRef<AffineExpr> indices) {
  MLIRContext *context = kernel.getContext();
  ArrayRef<int64_t> shape = shapeOfBuffer(buffer);
  if (liveness && liveness->buffers[buffer].start) {
    const Liveness::Buffer &rows = liveness->buffers[buffer];
    Indices place(indices);
    Shape cache(shape);
    for (auto [axis, index, extent] : llvm::enumerate(place, cache))
      if (std::cmp_equal(axis, rows.axis)) {
        index = index + sizeVariables[positionOf(*liveness, rows.start)];
        extent = rows.capacity;
      }
    return code.simplifier.simplify(linearize(context, place, cache));
  }
  std::optional<DenseSize> dense = denseSizeOf(buffer);
  int64_t axes = dense ? rowAxesOf(liveness->buffers[buffer].digits) : 0;
  if (axes <= 1)
    return code.simplifier.simplify(linearize(context, indices, shape));

  // Under a guard an index may be anywhere, so the row is computed with wrapping integers.
  Indices outer = code.simplifier.simplify(indices.take_front(axes));
  int64_t rows = countOf(shape.take_front(axes));
  std::string row = "0";
  for (auto [axis, index] : llvm::enumerate(outer))
    row = formatv(
        "({0}) * {1} + U{2}({3})", row,
        extentOf(*liveness, liveness->buffers[buffer].digits, shape, static_cast<int64_t>(axis)),
        indexType(rows).drop_front(), code.print(index));
  bool isVector = llvm::any_of(outer, [&](AffineExpr index) { return code.variesByLane(index); });
  Code::Scope scope = code.scopeOf(outer);
  Lanes named = code.define(scope, indexType(rows), isVector,
                            formatv("within({0}({1}), {2})", indexType(rows), row, rows));
  return code.simplifier.simplify(
      code.variable(named, rows, scope) * dense->rowLength +
      linearize(context, indices.drop_front(axes), shape.drop_front(axes)));
}

SmallVector<std::string> liveParametersOf(KernelOp kernel) {
  SmallVector<std::string> parameters;
  if (std::optional<Liveness> liveness = Liveness::of(kernel))
    for (auto [index, size] : llvm::enumerate(liveness->sizes))
      if (!liveness->inputHolding(kernel, size))
        parameters.push_back(formatv("I64 size{0}", index));
  return parameters;
}

std::string livePrologueOf(KernelOp kernel) {
  std::string text;
  std::optional<Liveness> liveness = Liveness::of(kernel);
  if (!liveness)
    return text;
  for (auto [index, size] : llvm::enumerate(liveness->sizes))
    if (BlockArgument input = liveness->inputHolding(kernel, size))
      text += formatv("const I64 size{0} = loadOne(in{1});\n", index, input.getArgNumber());
  for (const LiveDigit &digit : liveness->domain)
    if (!digit.leads(kernel.getDomain()))
      text += formatv("const Divisor<{0}> {1}{{{2}};\n",
                      indexType(kernel.getDomain()[digit.axis] / digit.stride), divisorOf(digit),
                      nameOf(*liveness, digit.size));
  return text;
}

std::optional<std::string> liveExtentOf(KernelOp kernel, int64_t axis) {
  int64_t fixed = kernel.getDomain()[axis];
  std::string sizes;
  if (std::optional<Liveness> liveness = Liveness::of(kernel))
    for (const LiveDigit &digit : liveness->domain)
      if (digit.axis == axis) {
        fixed /= digit.extent;
        sizes += " * " + nameOf(*liveness, digit.size);
      }
  if (sizes.empty())
    return std::nullopt;
  return formatv("Index({0}){1}", fixed, sizes);
}

} // namespace rx

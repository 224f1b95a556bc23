#include "Scalars.h"

#include "rx/IR/Relaxed.h"

#include "llvm/Support/FormatVariadic.h"

namespace rx {
namespace {

/// {0} to {2} are the operands and {3} is the result's type.
struct Spelling {
  StringLiteral op;
  const char *format;
};

constexpr Spelling kSpellings[] = {
    {"arith.addf", "{0} + {1}"},
    {"arith.subf", "{0} - {1}"},
    {"arith.mulf", "{0} * {1}"},
    {"arith.divf", "divide({0}, {1})"},
    {"arith.remf", "floatRemainder({0}, {1})"},
    {"arith.negf", "-({0})"},
    {"arith.maximumf", "maximum({0}, {1})"},
    {"arith.minimumf", "minimum({0}, {1})"},
    {"arith.maxnumf", "{0} > {1} || {1} != {1} ? {0} : {1}"},
    {"arith.minnumf", "{0} < {1} || {1} != {1} ? {0} : {1}"},
    {"arith.addi", "add({0}, {1})"},
    {"arith.subi", "wrap<{3}>(asUnsigned({0}) - asUnsigned({1}))"},
    {"arith.muli", "multiply({0}, {1})"},
    {"arith.divsi", "quotient({0}, {1})"},
    {"arith.remsi", "rx::remainder({0}, {1})"},
    {"arith.divui", "wrap<{3}>(quotient(asUnsigned({0}), asUnsigned({1})))"},
    {"arith.remui", "wrap<{3}>(rx::remainder(asUnsigned({0}), asUnsigned({1})))"},
    {"arith.maxsi", "maximum({0}, {1})"},
    {"arith.minsi", "minimum({0}, {1})"},
    {"arith.maxui", "asUnsigned({0}) < asUnsigned({1}) ? {1} : {0}"},
    {"arith.minui", "asUnsigned({1}) < asUnsigned({0}) ? {1} : {0}"},
    {"arith.andi", "{3}({0} & {1})"},
    {"arith.ori", "{3}({0} | {1})"},
    {"arith.xori", "{3}({0} ^ {1})"},
    {"arith.shli", "wrap<{3}>(U64({0}) << ({1} & 63))"},
    {"arith.shrui", "wrap<{3}>(U64(asUnsigned({0})) >> ({1} & 63))"},
    {"arith.shrsi", "wrap<{3}>(I64({0}) >> ({1} & 63))"},
    {"arith.select", "{0} ? {1} : {2}"},
    {"arith.bitcast", "bitCast<{3}>({0})"},
    {"arith.extf", "{3}({0})"},
    {"arith.truncf", "{3}({0})"},
    {"arith.extsi", "{3}(asSigned({0}))"},
    {"arith.extui", "{3}(asUnsigned({0}))"},
    {"arith.trunci", "wrap<{3}>({0})"},
    {"arith.sitofp", "{3}(asSigned({0}))"},
    {"arith.uitofp", "{3}(asUnsigned({0}))"},
    {"arith.fptosi", "toInteger<{3}>({0})"},
    {"arith.fptoui", "toInteger<{3}>({0})"},
    {"math.absf", "rx::abs({0})"},
    {"math.absi", "{0} < 0 ? wrap<{3}>(0 - asUnsigned({0})) : {0}"},
    {"math.copysign", "copySign({0}, {1})"},
    {"math.sqrt", "rx::sqrt({0})"},
    {"math.rsqrt", "divide({3}(1), rx::sqrt({0}))"},
    {"math.floor", "rx::floor({0})"},
    {"math.ceil", "rx::ceil({0})"},
    {"math.trunc", "rx::trunc({0})"},
    {"math.roundeven", "roundEven({0})"},
    {"math.fma", "rx::fma({0}, {1}, {2})"},
    {"math.exp", "math::exp({0})"},
    {"math.expm1", "math::expm1({0})"},
    {"math.log", "math::log({0})"},
    {"math.log1p", "math::log1p({0})"},
    {"math.tanh", "math::tanh({0})"},
    {"math.erf", "math::erf({0})"},
    {"math.sin", "math::sin({0})"},
    {"math.cos", "math::cos({0})"},
    {"math.atan", "math::atan({0})"},
    {"math.powf", "math::pow({0}, {1})"},
};

/// Of ops that `rx-relax-functions` has marked.
constexpr Spelling kRelaxedSpellings[] = {
    {"arith.divf", "{0} * arch::rcp({1})"},
    {"math.exp", "math::beside_one::exp({0})"},
    {"math.tanh", "math::beside_one::tanh({0})"},
    {"math.erf", "math::beside_one::erf({0})"},
};

/// In the order of `arith::CmpFPredicate` and `arith::CmpIPredicate`.
constexpr const char *kFloatComparisons[] = {
    "false",
    "{0} == {1}",
    "{0} > {1}",
    "{0} >= {1}",
    "{0} < {1}",
    "{0} <= {1}",
    "{0} < {1} || {0} > {1}",
    "{0} == {0} && {1} == {1}",
    "!({0} < {1} || {0} > {1})",
    "!({0} <= {1})",
    "!({0} < {1})",
    "!({0} >= {1})",
    "!({0} > {1})",
    "{0} != {1}",
    "{0} != {0} || {1} != {1}",
    "true",
};
constexpr const char *kIntegerComparisons[] = {
    "{0} == {1}",
    "{0} != {1}",
    "asSigned({0}) < asSigned({1})",
    "asSigned({0}) <= asSigned({1})",
    "asSigned({0}) > asSigned({1})",
    "asSigned({0}) >= asSigned({1})",
    "asUnsigned({0}) < asUnsigned({1})",
    "asUnsigned({0}) <= asUnsigned({1})",
    "asUnsigned({0}) > asUnsigned({1})",
    "asUnsigned({0}) >= asUnsigned({1})",
};

const char *formatIn(ArrayRef<Spelling> spellings, Operation *op) {
  for (const Spelling &spelling : spellings)
    if (spelling.op == op->getName().getStringRef())
      return spelling.format;
  return nullptr;
}

const char *formatOf(Operation *op) {
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return kFloatComparisons[static_cast<size_t>(compare.getPredicate())];
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return kIntegerComparisons[static_cast<size_t>(compare.getPredicate())];
  // Dividing by a power of two is multiplying, which compilers see in the plain form.
  if (auto divisor = isa<arith::DivFOp>(op) ? splatOf(op->getOperand(1)) : TypedAttr())
    if (cast<FloatAttr>(divisor).getValue().getExactInverse(nullptr))
      return "{0} / {1}";
  const char *relaxed = isRelaxed(op) ? formatIn(kRelaxedSpellings, op) : nullptr;
  return relaxed ? relaxed : formatIn(kSpellings, op);
}

bool isNarrowFloat(Type type) { return isa<Float16Type, BFloat16Type, Float8E4M3FNUZType>(type); }

} // namespace

StringRef typeName(Type element) {
  if (auto integer = dyn_cast<IntegerType>(element))
    for (auto [bits, name] :
         {std::pair(1U, "bool"), {8, "I8"}, {16, "I16"}, {32, "I32"}, {64, "I64"}})
      if (integer.getWidth() == bits)
        return name;
  if (isNarrowFloat(element))
    return element.isF16() ? "F16" : element.isBF16() ? "BF16" : "F8";
  if (element.isF32())
    return "float";
  return element.isF64() ? "double" : "";
}

std::string literalOf(TypedAttr value) {
  StringRef type = typeName(value.getType());
  if (auto integer = dyn_cast<IntegerAttr>(value)) {
    int64_t number = integer.getValue().getSExtValue();
    if (number == std::numeric_limits<int64_t>::min())
      return "I64(1ULL << 63)";
    return llvm::formatv("{0}({1})", type, number);
  }
  APFloat number = cast<FloatAttr>(value).getValue();
  if (!number.isFinite() || isNarrowFloat(value.getType())) {
    APInt bits = number.bitcastToAPInt();
    return llvm::formatv("bitCast<{0}>(U{1}({2:x}))", type, bits.getBitWidth(),
                         bits.getZExtValue());
  }
  // The default precision reads back exactly.
  SmallString<32> digits;
  number.toString(digits);
  if (digits.find_first_of(".E") == StringRef::npos)
    digits += ".0";
  return (digits + (value.getType().isF32() ? "f" : "")).str();
}

std::string scalarExpression(Operation *op, ArrayRef<std::string> operands) {
  const char *format = formatOf(op);
  if (!format)
    return {};
  bool keepsBits = isa<arith::SelectOp, arith::BitcastOp>(op);
  std::array<std::string, 3> arguments;
  for (auto [argument, text, operand] : llvm::zip(arguments, operands, op->getOperands()))
    argument = !keepsBits && isNarrowFloat(elementOf(operand)) ? "toF32(" + text + ")" : text;
  Type result = elementOf(op->getResult(0));
  bool rounds = !keepsBits && isNarrowFloat(result);
  // Going through the nearest float would round twice.
  Type source = elementOf(op->getOperand(0));
  bool isWide = rounds && !source.isF32() && bytesOf(source) >= 4;
  StringRef type = isWide ? "double" : rounds ? "float" : typeName(result);
  std::string expression =
      llvm::formatv(/*Validate=*/false, format, arguments[0], arguments[1], arguments[2], type);
  if (isWide)
    expression = "roundToOdd(" + expression + ")";
  return rounds ? llvm::formatv("to{0}({1})", typeName(result), expression).str() : expression;
}

StringRef combinerName(Combiner kind) {
  constexpr std::array<StringLiteral, 4> kNames = {"add", "multiply", "maximum", "minimum"};
  return kNames[static_cast<size_t>(kind)];
}

} // namespace rx

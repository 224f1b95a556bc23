#include "Source.h"

#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>

namespace rx::reference {
namespace {

using FloatUnary = double (*)(double);
using FloatBinary = double (*)(double, double);
/// Takes sign-extended operands.
using SignedBinary = int64_t (*)(int64_t, int64_t);
/// Takes zero-extended operands.
using UnsignedBinary = uint64_t (*)(uint64_t, uint64_t);

FloatUnary floatUnary(StringRef name) {
  return llvm::StringSwitch<FloatUnary>(name)
      .Case("arith.negf", [](double x) { return -x; })
      .Cases({"arith.extf", "arith.truncf"}, [](double x) { return x; })
      .Case("math.absf", fabs)
      .Case("math.atan", atan)
      .Case("math.ceil", ceil)
      .Case("math.cos", cos)
      .Case("math.erf", erf)
      .Case("math.exp", exp)
      .Case("math.expm1", expm1)
      .Case("math.floor", floor)
      .Case("math.log", log)
      .Case("math.log1p", log1p)
      .Case("math.rsqrt", [](double x) { return 1 / sqrt(x); })
      .Case("math.sin", sin)
      .Case("math.sqrt", sqrt)
      .Case("math.tanh", tanh)
      .Case("math.trunc", trunc)
      .Default(nullptr);
}

FloatBinary floatBinary(StringRef name) {
  return llvm::StringSwitch<FloatBinary>(name)
      .Case("arith.addf", [](double a, double b) { return a + b; })
      .Case("arith.subf", [](double a, double b) { return a - b; })
      .Case("arith.mulf", [](double a, double b) { return a * b; })
      .Case("arith.divf", [](double a, double b) { return a / b; })
      .Case("arith.remf", fmod)
      .Case("arith.maximumf", maximum)
      .Case("arith.minimumf", minimum)
      .Case("arith.maxnumf", fmax)
      .Case("arith.minnumf", fmin)
      .Case("math.copysign", copysign)
      .Case("math.powf", pow)
      .Default(nullptr);
}

/// The processor traps on both of the cases that this sets aside.
int64_t quotient(int64_t a, int64_t b) {
  return b == 0 ? 0 : b == -1 ? static_cast<int64_t>(-static_cast<uint64_t>(a)) : a / b;
}
int64_t remainder(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

SignedBinary signedBinary(StringRef name) {
  return llvm::StringSwitch<SignedBinary>(name)
      .Case("arith.divsi", quotient)
      .Case("arith.remsi", remainder)
      .Case("arith.floordivsi",
            [](int64_t a, int64_t b) { return quotient(a, b) - (remainder(a, b) && (a ^ b) < 0); })
      .Case("arith.ceildivsi",
            [](int64_t a, int64_t b) { return quotient(a, b) + (remainder(a, b) && (a ^ b) >= 0); })
      .Case("arith.maxsi", [](int64_t a, int64_t b) { return std::max(a, b); })
      .Case("arith.minsi", [](int64_t a, int64_t b) { return std::min(a, b); })
      .Case("arith.shrsi", [](int64_t a, int64_t b) { return a >> std::min<uint64_t>(b, 63); })
      .Default(nullptr);
}

UnsignedBinary unsignedBinary(StringRef name) {
  return llvm::StringSwitch<UnsignedBinary>(name)
      .Case("arith.addi", [](uint64_t a, uint64_t b) { return a + b; })
      .Case("arith.subi", [](uint64_t a, uint64_t b) { return a - b; })
      .Case("arith.muli", [](uint64_t a, uint64_t b) { return a * b; })
      .Case("arith.divui", [](uint64_t a, uint64_t b) { return b ? a / b : 0; })
      .Case("arith.ceildivui", [](uint64_t a, uint64_t b) { return b ? a / b + (a % b != 0) : 0; })
      .Case("arith.remui", [](uint64_t a, uint64_t b) { return b ? a % b : 0; })
      .Case("arith.andi", [](uint64_t a, uint64_t b) { return a & b; })
      .Case("arith.ori", [](uint64_t a, uint64_t b) { return a | b; })
      .Case("arith.xori", [](uint64_t a, uint64_t b) { return a ^ b; })
      .Case("arith.maxui", [](uint64_t a, uint64_t b) { return std::max(a, b); })
      .Case("arith.minui", [](uint64_t a, uint64_t b) { return std::min(a, b); })
      .Case("arith.shli", [](uint64_t a, uint64_t b) { return b < 64 ? a << b : 0; })
      .Case("arith.shrui", [](uint64_t a, uint64_t b) { return b < 64 ? a >> b : 0; })
      .Default(nullptr);
}

bool compareFloats(arith::CmpFPredicate predicate, double a, double b) {
  using enum arith::CmpFPredicate;
  auto among = [&](auto... choices) { return ((predicate == choices) || ...); };
  if (std::isunordered(a, b))
    return among(UEQ, UGT, UGE, ULT, ULE, UNE, UNO, AlwaysTrue);
  if (among(ORD, AlwaysTrue))
    return true;
  if (a == b)
    return among(OEQ, OGE, OLE, UEQ, UGE, ULE);
  return among(ONE, UNE) || (a < b ? among(OLT, OLE, ULT, ULE) : among(OGT, OGE, UGT, UGE));
}

bool compareIntegers(arith::CmpIPredicate predicate, unsigned bits, int64_t a, int64_t b) {
  using enum arith::CmpIPredicate;
  auto among = [&](auto... choices) { return ((predicate == choices) || ...); };
  if (a == b)
    return among(eq, sle, sge, ule, uge);
  return among(ne) || (asSigned(bits, a) < asSigned(bits, b) ? among(slt, sle) : among(sgt, sge)) ||
         (asUnsigned(bits, a) < asUnsigned(bits, b) ? among(ult, ule) : among(ugt, uge));
}

/// Saturates, and gives 0 for NaN.
uint64_t floatToInteger(double value, unsigned bits, bool isUnsigned) {
  llvm::APSInt result(bits, isUnsigned);
  bool exact = false;
  APFloat(value).convertToInteger(result, APFloat::rmTowardZero, &exact);
  return result.getZExtValue();
}

double integerToFloat(APInt value, bool isSigned, Type element) {
  APFloat result(cast<FloatType>(element).getFloatSemantics());
  result.convertFromAPInt(value, isSigned, APFloat::rmNearestTiesToEven);
  return result.convertToDouble();
}

/// Fills `result` with `function` of the operands' elements, whose cell types are `In`.
template <class... In, class Function>
void mapElements(ArrayRef<const Source *> operands, Tensor &result, Function function) {
  using Out = std::invoke_result_t<Function, In...>;
  auto &cells = cellsOf<Out>(result);
  std::tuple<std::array<In, kBatch>...> batches;
  for (int64_t first = 0; first < std::ssize(cells); first += kBatch) {
    int64_t count = std::min(kBatch, std::ssize(cells) - first);
    std::apply(
        [&](auto &...batch) {
          size_t operand = 0;
          (operands[operand++]->readRange(first, count, batch.data()), ...);
          for (int64_t i = 0; i < count; ++i)
            cells[first + i] = function(batch[i]...);
        },
        batches);
  }
}

/// False if `op` is unknown. Leaves integers unwrapped, and floats unrounded.
bool compute(Operation *op, ArrayRef<const Source *> in, Tensor &out) {
  StringRef name = op->getName().getStringRef();
  Type element = out.type.getElementType();
  unsigned bits = in[0]->type.getElementTypeBitWidth(), outBits = element.getIntOrFloatBitWidth();
  bool isSigned = isa<arith::ExtSIOp, arith::SIToFPOp, arith::FPToSIOp>(op);

  if (FloatUnary function = floatUnary(name))
    mapElements<double>(in, out, function);
  // A tie in the model's own type must be one here: QuantizeLinear depends on it.
  else if (isa<math::RoundEvenOp>(op))
    mapElements<double>(in, out, [&](double x) { return nearbyint(roundTo(element, x)); });
  else if (isa<arith::DivFOp>(op) && llvm::any_of(op->getUsers(), llvm::IsaPred<math::RoundEvenOp>))
    mapElements<double, double>(
        in, out, [&](double a, double b) { return roundTo(element, a) / roundTo(element, b); });
  else if (FloatBinary function = floatBinary(name))
    mapElements<double, double>(in, out, function);
  else if (SignedBinary function = signedBinary(name))
    mapElements<int64_t, int64_t>(in, out, [&](int64_t a, int64_t b) {
      return function(asSigned(bits, a), asSigned(bits, b));
    });
  else if (UnsignedBinary function = unsignedBinary(name))
    mapElements<int64_t, int64_t>(in, out, [&](int64_t a, int64_t b) {
      return function(asUnsigned(bits, a), asUnsigned(bits, b));
    });
  else if (auto compare = dyn_cast<arith::CmpFOp>(op))
    mapElements<double, double>(in, out, [kind = compare.getPredicate()](double a, double b) {
      return compareFloats(kind, a, b);
    });
  else if (auto compare = dyn_cast<arith::CmpIOp>(op))
    mapElements<int64_t, int64_t>(in, out,
                                  [&, kind = compare.getPredicate()](int64_t a, int64_t b) {
                                    return compareIntegers(kind, bits, a, b);
                                  });
  else if (isa<arith::SelectOp>(op))
    withCellType(out.type, [&]<class T>() {
      mapElements<int64_t, T, T>(in, out,
                                 [](int64_t condition, T a, T b) { return condition ? a : b; });
    });
  else if (isa<math::AbsIOp>(op))
    mapElements<int64_t>(in, out, [](int64_t x) { return quotient(x, x < 0 ? -1 : 1); });
  else if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op))
    mapElements<int64_t>(in, out, [&](int64_t x) {
      return isSigned ? static_cast<uint64_t>(asSigned(bits, x)) : asUnsigned(bits, x);
    });
  else if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    mapElements<int64_t>(in, out, [&](int64_t x) {
      return integerToFloat(APInt(bits, asUnsigned(bits, x)), isSigned, element);
    });
  else if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
    mapElements<double>(in, out, [&](double x) { return floatToInteger(x, outBits, !isSigned); });
  else if (isa<arith::BitcastOp>(op))
    out = Tensor::fromBytes(out.type, in[0]->store().toBytes());
  else
    return false;
  return true;
}

} // namespace

FailureOr<Tensor> evaluateElementwise(Operation *op, ArrayRef<const Source *> operands,
                                      bool plainFloat32) {
  Tensor result = zeros(typeOf(op->getResult(0)));
  if (!compute(op, operands, result))
    return emitError(op->getLoc()) << "the reference cannot evaluate " << op->getName();
  Type element = result.type.getElementType();
  unsigned bits = element.getIntOrFloatBitWidth();
  for (int64_t &value : result.ints)
    value = wrapTo(bits, value);
  if (plainFloat32 || isa<arith::TruncFOp>(op))
    for (double &value : result.floats)
      value = roundTo(element, value);
  return result;
}

} // namespace rx::reference

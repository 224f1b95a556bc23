#include "Operators.h"

namespace rx::import {
namespace {

Results castTo(Node &n, DataType type) {
  if (type == n.typeOfInput(0) && !narrowFormatOf(type)) {
    n.resultType = type;
    return n.input(0);
  }
  Rounding rounding{.saturates = n.getInt("saturate") != 0};
  StringRef mode = n.getChoice("round_mode", {"up", "down", "nearest"});
  if (mode != "up")
    rounding.direction = mode == "down" ? Rounding::Direction::Down : Rounding::Direction::Nearest;
  return n.castTo({n.input(0), n.typeOfInput(0)}, type, rounding);
}

Results bitCast(Node &n) {
  DataType from = n.typeOfInput(0), to = n.getType("to");
  require(hostTypeOf(from).element.bits() == hostTypeOf(to).element.bits(),
          "{0} and {1} must have equally many bits", nameOf(from), nameOf(to));
  n.resultType = to;
  Type source = storedTypeOf(n.getContext(), from), target = storedTypeOf(n.getContext(), to);
  Value x = n.convert(n.input(0), source);
  // A bool is a byte that is 0 or 1.
  x = source.isInteger(1) || target.isInteger(1) ? n.convert(x, target) : n.bitcast(x, target);
  const NarrowFormat *format = narrowFormatOf(to);
  return format ? fromLowBits(n, x, *format) : n.widen(x);
}

constexpr Operator kOperators[] = {
    {"BitCast", 26, bitCast},
    {"Cast", 6, [](Node &n) { return castTo(n, n.getType("to")); }},
    {"CastLike", 15, [](Node &n) { return castTo(n, n.typeOfInput(1)); }},
};

} // namespace

ArrayRef<Operator> castOperators() { return kOperators; }

} // namespace rx::import

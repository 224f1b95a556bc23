#include "ParseFormula.h"

#include "llvm/ADT/StringExtras.h"

namespace rx::import {
namespace {
using Parsed = std::optional<Formula>;

struct Parser {
  bool consume(StringRef token) {
    text = text.ltrim();
    return text.consume_front(token);
  }

  Parsed factor() {
    if (consume("(")) {
      Parsed inner = sum();
      return consume(")") ? inner : std::nullopt;
    }
    StringRef word =
        text.take_while([](char c) { return llvm::isAlnum(c) || StringRef("_.:").contains(c); });
    text = text.drop_front(word.size());
    int32_t number = 0;
    return word.getAsInteger(10, number) ? lookup(word) : Parsed(number);
  }

  Parsed product() {
    Parsed left = factor();
    while (left) {
      bool divides = consume("//");
      if (!divides && !consume("*"))
        break;
      Parsed right = factor();
      if (!right || formulas.magnitudeOf(*left) * formulas.magnitudeOf(*right) > 0x1p50 ||
          (divides && formulas.rangeOf(*right).min <= 0))
        return std::nullopt;
      left = divides ? formulas.quotient(*left, *right) : *left * *right;
      if (!formulas.isManageable(*left))
        return std::nullopt;
    }
    return left;
  }

  Parsed sum() {
    Formula total;
    for (int64_t sign = consume("-") ? -1 : 1; sign != 0; sign = consume("+")   ? 1
                                                                 : consume("-") ? -1
                                                                                : 0) {
      Parsed term = product();
      if (!term || !formulas.isManageable(total = total + *term * sign))
        return std::nullopt;
    }
    return total;
  }

  StringRef text;
  Formulas &formulas;
  function_ref<Parsed(StringRef)> lookup;
};

} // namespace

std::optional<Formula> parseFormula(StringRef text, Formulas &formulas,
                                    function_ref<std::optional<Formula>(StringRef)> lookup) {
  // This also limits how deep the parser recurses.
  constexpr size_t kMostLength = 256;
  Parser parser{text, formulas, lookup};
  Parsed size = text.size() <= kMostLength ? parser.sum() : std::nullopt;
  return parser.text.trim().empty() ? size : std::nullopt;
}

} // namespace rx::import

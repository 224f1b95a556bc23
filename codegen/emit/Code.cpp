#include "Code.h"

#include "llvm/ADT/StringExtras.h"

namespace rx {

StringRef indexType(int64_t extent) {
  return extent < std::numeric_limits<int32_t>::max() - (1 << 20) ? "I32" : "I64";
}

std::string indented(StringRef text) {
  std::string result;
  for (StringRef line : llvm::split(text, '\n'))
    if (!line.empty())
      result += ("  " + line + "\n").str();
  return result;
}

Code::Code(MLIRContext *context, int64_t width) : simplifier(context, {}), width(width) {
  lane = variable({"e"}, width, Scope::Inner);
}

AffineExpr Code::variable(Lanes value, int64_t extent, Scope scope) {
  return variable(std::move(value), Interval{0, std::max<int64_t>(extent - 1, 0)}, scope);
}

AffineExpr Code::variable(Lanes value, Interval range, Scope scope) {
  variables.push_back({std::move(value), scope});
  return simplifier.addDimension(range);
}

AffineExpr Code::vectorVariable(StringRef name, int64_t extent, Scope scope) {
  return variable({name.str()}, extent / width, scope) * width + lane;
}

bool Code::anyVariable(AffineExpr expr, function_ref<bool(const Variable &)> test) const {
  bool found = false;
  expr.walk([&](AffineExpr part) {
    if (auto dim = dyn_cast<AffineDimExpr>(part))
      found |= test(variables[dim.getPosition()]);
  });
  return found;
}

Code::Scope Code::scopeOf(ArrayRef<AffineExpr> exprs) const {
  for (AffineExpr expr : exprs)
    if (anyVariable(expr, [](const Variable &variable) { return variable.scope == Scope::Inner; }))
      return Scope::Inner;
  return Scope::Outer;
}

bool Code::variesByData(AffineExpr expr) const {
  return anyVariable(expr, [](const Variable &variable) { return variable.value.isVector; });
}

bool Code::variesByLane(AffineExpr expr) const {
  return expr.isFunctionOfDim(cast<AffineDimExpr>(lane).getPosition()) || variesByData(expr);
}

static int64_t magnitude(Interval range) { return std::max(-range.min, range.max); }

std::string Code::printAtom(AffineExpr atom) {
  if (auto dim = dyn_cast<AffineDimExpr>(atom))
    return variables[dim.getPosition()].value.element();
  Scope scope = scopeOf(atom);
  if (std::string known = scopes[static_cast<size_t>(scope)].atoms.lookup(atom); !known.empty())
    return known;

  // Unsigned division is cheaper, and rounds down; a multiple of the divisor lifts the dividend.
  auto binary = cast<AffineBinaryOpExpr>(atom);
  int64_t divisor = cast<AffineConstantExpr>(binary.getRHS()).getValue();
  Interval range = simplifier.rangeOf(binary.getLHS());
  int64_t lift = llvm::divideCeilSigned(std::max<int64_t>(-range.min, 0), divisor);
  bool isQuotient = atom.getKind() == AffineExprKind::FloorDiv;
  StringRef type = indexType(magnitude(simplifier.rangeOf(atom)) + lift);
  std::string expression = llvm::formatv(
      "{0}(U{1}({2}) {3} {4})", type, indexType(range.max + lift * divisor).drop_front(),
      print(binary.getLHS() + lift * divisor), isQuotient ? '/' : '%', divisor);
  if (isQuotient && lift > 0)
    expression = llvm::formatv("({0} - {1})", expression, lift);
  if (variesByLane(atom))
    return expression;
  std::string name = freshName("i");
  line(scope, "const {0} {1} = {2};", type, name, expression);
  return scopes[static_cast<size_t>(scope)].atoms[atom] = name;
}

std::string Code::print(AffineExpr expr) {
  LinearForm form = LinearForm::of(expr);
  int64_t bound = std::abs(form.constant);
  for (auto [atom, factor] : form.terms)
    bound += std::abs(factor) * magnitude(simplifier.rangeOf(atom));
  bool isWide = indexType(bound) == "I64";

  std::string sum;
  auto add = [&](bool isNegative, const std::string &term) {
    if (sum.empty())
      sum = (isNegative ? "-" : "") + term;
    else
      sum += (isNegative ? " - " : " + ") + term;
  };
  for (auto [atom, factor] : form.terms) {
    std::string term = isWide ? "I64(" + printAtom(atom) + ")" : printAtom(atom);
    add(factor < 0, std::abs(factor) == 1 ? term : term + " * " + std::to_string(std::abs(factor)));
  }
  if (form.constant != 0 || sum.empty())
    add(form.constant < 0, std::to_string(std::abs(form.constant)));
  return sum;
}

Lanes Code::printGuard(ArrayRef<AffineExpr> guard) {
  if (guard.empty())
    return {"true"};
  auto conditions = llvm::map_to_vector(guard, [&](AffineExpr e) { return print(e) + " >= 0"; });
  return define(scopeOf(guard), "bool",
                llvm::any_of(guard, [&](AffineExpr expr) { return variesByLane(expr); }),
                llvm::join(conditions, " && "));
}

std::string Code::declare(StringRef type, bool isVector) const {
  return isVector ? llvm::formatv("Vec<{0}, {1}>", type, width).str() : type.str();
}

Lanes Code::define(Scope scope, StringRef type, bool isVector, const Twine &expression) {
  Lanes value{freshName("v"), isVector};
  if (isVector)
    line(scope, "{0} {1}; RX_EACH({2}) {1}[e] = {3};", declare(type, true), value.name, width,
         expression.str());
  else
    line(scope, "const {0} {1} = {2};", type, value.name, expression.str());
  return value;
}

std::string Code::take(Scope scope) {
  return std::exchange(scopes[static_cast<size_t>(scope)], Statements()).text;
}

} // namespace rx

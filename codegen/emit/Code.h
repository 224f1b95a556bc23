#pragma once

#include "rx/Analysis/IndexSimplifier.h"

#include "llvm/Support/FormatVariadic.h"

#include <string>

namespace rx {

/// One element, or one for each lane `e` of a short vector.
struct Lanes {
  std::string name;
  bool isVector = false;

  std::string element() const { return isVector ? name + "[e]" : name; }
};

/// The text of a functor while it grows, with the index variables that it may name.
///
/// There are two scopes. A statement goes to the inner one, a loop's body, only if it depends on an
/// inner variable.
class Code {
public:
  enum class Scope : uint8_t { Outer, Inner };

  /// Vectors have `width` lanes.
  Code(MLIRContext *context, int64_t width);

  /// An index from 0 to `extent - 1`, held in `value`.
  AffineExpr variable(Lanes value, int64_t extent, Scope scope);
  AffineExpr variable(Lanes value, Interval range, Scope scope);
  /// The index of a lane of vector `name`, among `extent` elements.
  AffineExpr vectorVariable(StringRef name, int64_t extent, Scope scope);

  Scope scopeOf(ArrayRef<AffineExpr> exprs) const;
  bool variesByLane(AffineExpr expr) const;
  /// Whether `expr` depends on an index that each lane loaded for itself.
  bool variesByData(AffineExpr expr) const;

  /// `expr` as C++, in 32 bits where its range allows. Quotients and remainders get names.
  std::string print(AffineExpr expr);
  /// Whether all of `guard` is at least 0.
  Lanes printGuard(ArrayRef<AffineExpr> guard);

  /// A new constant. `expression` may name `e` if it `isVector`.
  Lanes define(Scope scope, StringRef type, bool isVector, const Twine &expression);
  std::string freshName(StringRef prefix) { return (prefix + Twine(names++)).str(); }
  /// The C++ type of a value.
  std::string declare(StringRef type, bool isVector) const;

  template <class... Args>
  void line(Scope scope, const char *format, Args &&...args) {
    text(scope) += llvm::formatv(format, std::forward<Args>(args)...).str() + "\n";
  }
  std::string &text(Scope scope) { return scopes[static_cast<size_t>(scope)].text; }
  /// Ends the scope, whose names are then forgotten.
  std::string take(Scope scope);

  IndexSimplifier simplifier;
  int64_t width;
  AffineExpr lane;

private:
  struct Variable {
    Lanes value;
    Scope scope;
  };
  struct Statements {
    std::string text;
    DenseMap<AffineExpr, std::string> atoms;
  };

  std::string printAtom(AffineExpr atom);
  bool anyVariable(AffineExpr expr, function_ref<bool(const Variable &)> test) const;

  SmallVector<Variable> variables;
  std::array<Statements, 2> scopes;
  unsigned names = 0;
};

/// The narrowest index type that holds `extent`, with room for a block's overshoot.
StringRef indexType(int64_t extent);

/// `text` moved right by one level.
std::string indented(StringRef text);

} // namespace rx

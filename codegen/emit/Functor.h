#pragma once

#include "Evaluator.h"

#include "llvm/ADT/StringExtras.h"

namespace rx {

/// Defines `name` with these `parameters`, and all that `evaluator` has printed.
inline std::string defineLambda(StringRef name, const Twine &parameters, Evaluator &evaluator) {
  std::string body = evaluator.code.take(Code::Scope::Outer);
  body += evaluator.takeInner();
  return llvm::formatv("auto {0} = [&]({1}) RX_LAMBDA {{\n{2}};\n", name, parameters.str(),
                       indented(body));
}

/// Prints a lambda that stands on its own.
class Functor : public Evaluator {
public:
  using Evaluator::Evaluator;

  /// Adds parameters that are indices.
  Indices takeIndices(ArrayRef<StringRef> names, ArrayRef<int64_t> extents) {
    Indices indices;
    for (auto [name, extent] : llvm::zip_equal(names, extents)) {
      parameters.push_back((indexType(extent) + " " + name).str());
      indices.push_back(
          code.simplifier.simplify(code.variable({name.str()}, extent, Scope::Inner)));
    }
    return indices;
  }

  /// The statement that gives it this name.
  std::string define(StringRef name) {
    return defineLambda(name, llvm::join(parameters, ", "), *this);
  }

  SmallVector<std::string> parameters;
};

} // namespace rx

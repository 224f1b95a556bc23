// With `--dim NAME=A..B`, most sizes follow from the named dimensions, so the host knows them
// before a run starts. Ranged.h says how they reach the kernels.
#pragma once

#include "Constants.h"
#include "Formulas.h"

namespace rx::import {

/// The arguments of `@main` that are sizes, and what the host must check of the dimensions.
class HostSizes {
public:
  HostSizes(func::FuncOp main, Constants &constants)
      : formulas(main.getContext()), main(main), constants(constants) {}

  bool isInUse() const { return !scalars.empty(); }
  /// The i64 scalar that is `formula`. The model's own inputs must all have been added.
  Value scalarOf(Arithmetic &b, const Formula &formula);
  /// The same for a formula that is no constant.
  Value argumentFor(const Formula &formula);
  /// Null unless `value` is one of those arguments.
  const Formula *formulaOf(Value value) const;

  /// Fails any run in which `truth` does not hold, and refuses if it never does. `b` names the node
  /// that needs it. False if only some runs reach `b`, so that the host cannot tell.
  bool expect(Arithmetic &b, const Formula &truth, const Twine &meaning);
  /// The same, and `resolved` knows from then on.
  bool expectEqual(Arithmetic &b, const Formula &first, const Formula &second,
                   const Twine &meaning);
  /// `formula` without the dimensions that were found to follow from others.
  Formula resolved(Formula formula) const;

  /// Puts the arguments into the type of `@main`, and the checks on the module.
  void declare();
  static void dropUnused(func::FuncOp main);

  Formulas formulas;

private:
  func::FuncOp main;
  Constants &constants;
  std::map<Formula, Value> scalars;
  DenseMap<Value, const Formula *> meanings;
  llvm::MapVector<Attribute, StringAttr> checks;
  /// The atom of a dimension, and what it equals. None names an earlier one.
  std::vector<std::pair<unsigned, Formula>> aliases;
};

} // namespace rx::import

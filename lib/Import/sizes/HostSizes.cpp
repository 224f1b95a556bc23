#include "HostSizes.h"

#include "rx/IR/Ranged.h"

namespace rx::import {

Value HostSizes::scalarOf(Arithmetic &b, const Formula &formula) {
  if (Interval range = formulas.rangeOf(formula); range.min == range.max)
    return b.splat({}, b.getI64IntegerAttr(range.min));
  return argumentFor(formula);
}

Value HostSizes::argumentFor(const Formula &formula) {
  auto [entry, isNew] = scalars.try_emplace(formula);
  if (isNew) {
    entry->second = main.front().addArgument(
        RankedTensorType::get({}, IntegerType::get(main.getContext(), 64)), main.getLoc());
    meanings[entry->second] = &entry->first;
    constants.seal(entry->second);
  }
  return entry->second;
}

const Formula *HostSizes::formulaOf(Value value) const { return meanings.lookup(value); }

bool HostSizes::expect(Arithmetic &b, const Formula &truth, const Twine &meaning) {
  Interval range = formulas.rangeOf(truth);
  if (range.min > 0)
    return true;
  if (b.getInsertionBlock() != &main.front())
    return false;
  require(range.max > 0, "{0}, whichever sizes in range the dimensions have; change --dim",
          meaning.str());
  StringRef node = cast<NameLoc>(b.getLoc()).getName();
  checks.insert({formulas.attributeOf(truth), b.getStringAttr("node '" + node + "': " + meaning)});
  formulas.assume(truth);
  return true;
}

bool HostSizes::expectEqual(Arithmetic &b, const Formula &first, const Formula &second,
                            const Twine &meaning) {
  Formula gap = resolved(first - second);
  if (gap == 0)
    return true;
  if (!expect(b, formulas.isEqual(first, second), meaning))
    return false;
  // Only sums of dimensions are solved, so that an alias never makes a formula much larger.
  for (const auto &[monomial, factor] : gap.terms)
    if (monomial.size() > 1 || (monomial.size() == 1 && !formulas.isDimension(monomial[0])))
      return true;
  for (const auto &[monomial, factor] : llvm::reverse(gap.terms))
    if (!monomial.empty() && std::abs(factor) == 1) {
      if (Formula rest = Formula(monomial, 1) - gap * factor; !rest.constant())
        aliases.emplace_back(monomial[0], rest);
      break;
    }
  return true;
}

Formula HostSizes::resolved(Formula formula) const {
  for (const auto &[dimension, equal] : aliases) {
    Formula sum;
    for (const auto &[monomial, factor] : formula.terms) {
      Formula product = factor;
      double magnitude = std::abs(static_cast<double>(factor));
      for (unsigned atom : monomial) {
        Formula part = atom == dimension ? equal : Formula({atom}, 1);
        if ((magnitude *= formulas.magnitudeOf(part)) > 0x1p56)
          return formula;
        product = product * part;
      }
      sum = sum + product;
    }
    formula = sum;
  }
  return formula;
}

void HostSizes::declare() {
  if (!isInUse())
    return;
  Builder b(main.getContext());
  SmallVector<DictionaryAttr> attributes;
  main.getAllArgAttrs(attributes);
  for (Value size : main.front().getArguments().drop_front(attributes.size()))
    attributes.push_back(
        b.getDictionaryAttr(b.getNamedAttr(kHostSizeAttr, formulas.attributeOf(*formulaOf(size)))));
  main.setFunctionType(b.getFunctionType(main.front().getArgumentTypes(), main.getResultTypes()));
  main.setAllArgAttrs(attributes);

  SmallVector<Attribute> pairs;
  for (auto [truth, message] : checks)
    pairs.push_back(b.getArrayAttr({truth, message}));
  if (!pairs.empty())
    main->getParentOp()->setAttr(kRequiresAttr, b.getArrayAttr(pairs));
}

void HostSizes::dropUnused(func::FuncOp main) {
  llvm::BitVector unused(main.getNumArguments());
  for (BlockArgument x : main.getArguments())
    unused[x.getArgNumber()] = x.use_empty() && main.getArgAttr(x.getArgNumber(), kHostSizeAttr);
  requireSuccess(main.getContext(), [&] { return main.eraseArguments(unused); });
}

} // namespace rx::import

#include "Epilogue.h"

namespace rx {

/// Bounds the search, which keeps the passes linear.
constexpr size_t kMaxEpilogueOps = 128;

std::optional<Epilogue> Epilogue::leadingTo(Value value) {
  SetVector<Operation *> reached;
  auto reach = [&](Value next) {
    Operation *op = next.getDefiningOp();
    auto view = dyn_cast_or_null<ViewOp>(op);
    if (countOf(next) >= countOf(value) &&
        (isElementwise(op) || isa_and_nonnull<ContractOp>(op) || (view && !view.getGuard())))
      reached.insert(op);
  };
  reach(value);
  Epilogue epilogue;
  for (size_t next = 0; next < reached.size(); ++next) {
    auto contract = dyn_cast<ContractOp>(reached[next]);
    if (reached.size() > kMaxEpilogueOps || (contract && epilogue.contract))
      return std::nullopt;
    if (contract)
      epilogue.contract = contract;
    else
      llvm::for_each(reached[next]->getOperands(), reach);
  }
  if (!epilogue.contract)
    return std::nullopt;
  epilogue.ops.insert(epilogue.contract);
  for (size_t next = 0; next < epilogue.ops.size(); ++next)
    for (Operation *user : epilogue.ops[next]->getUsers())
      if (reached.contains(user))
        epilogue.ops.insert(user);
  return epilogue;
}

bool Epilogue::servesOnly(Operation *user) const {
  return llvm::all_of(ops, [&](Operation *op) {
    return llvm::all_of(op->getUsers(),
                        [&](Operation *other) { return other == user || ops.contains(other); });
  });
}

int64_t innermostLabelOf(ContractOp contract) {
  int64_t innermost = rankOf(contract) - 1;
  while (innermost > 0 && shapeOf(contract)[innermost] == 1)
    --innermost;
  return innermost;
}

int64_t rowsOf(ContractOp contract) {
  bool inLhs = llvm::is_contained(contract.getLhsLabels(), innermostLabelOf(contract));
  int64_t rows = 1;
  for (int64_t label : inLhs ? contract.getRhsLabels() : contract.getLhsLabels())
    rows *= label < rankOf(contract) ? shapeOf(contract)[label] : 1;
  return rows;
}

} // namespace rx

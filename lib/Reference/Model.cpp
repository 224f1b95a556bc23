#include "rx/Reference/Model.h"

#include "RangedShapes.h"
#include "Scalars.h"
#include "rx/IR/Control.h"
#include "rx/IR/RunNumber.h"

namespace rx::reference {
namespace {
using Tensors = std::vector<Tensor>;

/// Copies `count` elements.
void copy(const Tensor &from, int64_t first, int64_t count, Tensor &to, int64_t at) {
  withCellType(from.type, [&]<class T>() {
    std::copy_n(cellsOf<T>(from).begin() + first, count, cellsOf<T>(to).begin() + at);
  });
}

/// The elements of `tensor` from `first` on that fill `shape`.
Tensor part(const Tensor &tensor, int64_t first, ArrayRef<int64_t> shape) {
  Tensor result = zeros(tensor.type.clone(shape));
  copy(tensor, first, countOf(shape), result, 0);
  return result;
}

class ProgramRunner {
public:
  explicit ProgramRunner(const Options &options) : options(options) {}

  /// What `region` passes on.
  FailureOr<Tensors> run(Region &region, Tensors arguments) {
    define(region.getArguments(), std::move(arguments));
    for (Operation &op : region.front().without_terminator()) {
      FailureOr<Tensors> results = step(&op);
      if (failed(results))
        return failure();
      define(op.getResults(), std::move(*results));
    }
    return read(region.front().getTerminator()->getOperands());
  }

private:
  void define(ValueRange names, Tensors tensors) {
    for (auto [name, tensor] : llvm::zip_equal(names, tensors))
      values[name] = std::move(tensor);
  }

  Tensors read(ValueRange names) const {
    Tensors tensors;
    for (Value name : names)
      tensors.push_back(values.at(name));
    return tensors;
  }

  FailureOr<Tensors> step(Operation *op) {
    if (auto call = dyn_cast<func::CallOp>(op))
      return evaluate(calleeOf(call), read(call.getOperands()), options);
    if (auto branch = dyn_cast<IfOp>(op))
      return run(op->getRegion(values.at(branch.getCondition()).ints[0] != 0 ? 0 : 1), {});
    if (auto loop = dyn_cast<LoopOp>(op))
      return repeat(loop);
    return emitError(op->getLoc()) << "a program cannot hold " << op->getName();
  }

  FailureOr<Tensors> repeat(LoopOp loop) {
    Tensors states = read(loop.getInitial()), stacks;
    for (Value stack : loop.getStacks())
      stacks.push_back(zeros(typeOf(stack)));
    int64_t most = loop.getTrips().getMax();
    for (int64_t trip = 0; trip < (loop.getOpen() ? states[0].ints[0] : most); ++trip) {
      if (trip == most)
        return emitError(loop.getLoc()) << "the loop passes its bound of " << most << " trips";
      Tensors arguments;
      for (Value rows : loop.getScanned())
        arguments.push_back(part(values.at(rows), trip * shapeOf(rows)[1], shapeOf(rows)[1]));
      llvm::append_range(arguments, states);
      FailureOr<Tensors> passed = run(loop.getBody(), std::move(arguments));
      if (failed(passed))
        return failure();
      for (auto [row, stack] : llvm::zip_equal(llvm::drop_begin(*passed, states.size()), stacks))
        copy(row, 0, row.type.getNumElements(), stack, trip * row.type.getNumElements());
      passed->resize(states.size());
      states = std::move(*passed);
    }
    llvm::append_range(states, stacks);
    return states;
  }

  const Options &options;
  DenseMap<Value, Tensor> values;
};

} // namespace

FailureOr<Tensors> evaluateModel(ModuleOp module, ArrayRef<Tensor> inputs, const Options &options,
                                 int64_t run) {
  FunctionOpInterface main = mainOf(module);
  auto function = dyn_cast<func::FuncOp>(*main);
  Tensors given = inputs.vec();
  if (BlockArgument number = runNumberOf(main))
    given.push_back({typeOf(number), {}, {run}});
  RangedShapes ranged(main);
  FailureOr<Tensors> arguments = ranged.argumentsFor(given);
  if (failed(arguments))
    return failure();
  FailureOr<Tensors> results =
      function ? evaluate(function, *arguments, options)
               : ProgramRunner(options).run(main.getFunctionBody(), std::move(*arguments));
  if (failed(results))
    return failure();
  ranged.crop(*results);

  DenseMap<Attribute, AffineExpr> sizes;
  for (auto [index, result] : llvm::enumerate(*results))
    if (Attribute dimension = main.getResultAttr(index, kSizeAttr))
      sizes[dimension] = getAffineConstantExpr(result.ints[0], module.getContext());
  results->resize(outputCountOf(main));
  for (auto [index, result] : llvm::enumerate(*results))
    if (auto shape = main.getResultAttrOfType<ExtentsAttr>(index, kTrueShapeAttr)) {
      auto symbols = llvm::map_to_vector(shape.getDimensions(),
                                         [&](Attribute dimension) { return sizes.at(dimension); });
      AffineMap known = shape.getSizes().getValue().replaceDimsAndSymbols({}, symbols, 0, 0);
      result = part(result, 0, known.getConstantResults());
    }
  return results;
}

} // namespace rx::reference

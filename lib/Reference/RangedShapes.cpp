#include "RangedShapes.h"

#include "Scalars.h"
#include "rx/IR/Ranged.h"

namespace rx::reference {

/// Copies the elements at the indices that both tensors have.
static void copyCorner(const Tensor &from, Tensor &to) {
  Shape corner;
  for (auto [a, b] : llvm::zip_equal(from.type.getShape(), to.type.getShape()))
    corner.push_back(std::min(a, b));
  auto offsetIn = [&](const Tensor &tensor, int64_t index) {
    int64_t offset = 0, stride = 1;
    for (auto [size, extent] : llvm::reverse(llvm::zip_equal(corner, tensor.type.getShape()))) {
      offset += index % size * stride;
      index /= size;
      stride *= extent;
    }
    return offset;
  };
  withCellType(from.type, [&]<class T>() {
    for (int64_t index : llvm::seq(countOf(corner)))
      cellsOf<T>(to)[offsetIn(to, index)] = cellsOf<T>(from)[offsetIn(from, index)];
  });
}

static Tensor spoiled(RankedTensorType type) {
  Tensor tensor = zeros(type);
  for (auto [index, cell] : llvm::enumerate(tensor.floats))
    cell = std::array{INFINITY, NAN, -INFINITY}[index % 3];
  unsigned bits = type.getElementTypeBitWidth();
  for (auto [index, cell] : llvm::enumerate(tensor.ints))
    cell = bits == 1 ? 1 : index % 3 == 1 ? llvm::minIntN(bits) : llvm::maxIntN(bits);
  return tensor;
}

Shape RangedShapes::evaluate(Attribute extents) const {
  auto known = cast<ExtentsAttr>(extents);
  auto symbols = llvm::map_to_vector(known.getDimensions(), [&](DimensionAttr dimension) {
    return getAffineConstantExpr(sizes.lookup(dimension.getName()), known.getContext());
  });
  return Shape(
      known.getSizes().getValue().replaceDimsAndSymbols({}, symbols, 0, 0).getConstantResults());
}

LogicalResult RangedShapes::learnDimensions(ArrayRef<Tensor> inputs) {
  FunctionOpInterface function = main;
  for (auto [index, input] : llvm::enumerate(inputs)) {
    auto shape = function.getArgAttrOfType<ExtentsAttr>(index, kRangedShapeAttr);
    if (!shape)
      continue;
    for (auto [size, extent] :
         llvm::zip(shape.getSizes().getValue().getResults(), input.type.getShape()))
      if (auto symbol = dyn_cast<AffineSymbolExpr>(size)) {
        DimensionAttr dimension = shape.getDimensions()[symbol.getPosition()];
        if (extent < dimension.getMin() || extent > dimension.getMax())
          return emitError(function.getLoc())
                 << "dimension '" << dimension.getName() << "' cannot be " << extent;
        sizes.try_emplace(dimension.getName(), extent);
      }
  }
  return success();
}

FailureOr<std::vector<Tensor>> RangedShapes::argumentsFor(ArrayRef<Tensor> inputs) {
  std::vector<Tensor> arguments(inputs.begin(), inputs.end());
  if (failed(learnDimensions(inputs.take_front(main.getNumArguments()))))
    return failure();
  for (auto [index, type] : llvm::enumerate(main.getArgumentTypes())) {
    auto padded = cast<RankedTensorType>(type);
    if (Attribute size = main.getArgAttr(index, kHostSizeAttr))
      arguments.push_back({padded, {}, {evaluate(size).front()}});
    Attribute shape = main.getArgAttr(index, kRangedShapeAttr);
    if (!shape || index >= inputs.size())
      continue;
    if (inputs[index].type != padded.clone(evaluate(shape)))
      return emitError(main.getLoc()) << "input " << index << " does not fit the dimensions";
    copyCorner(inputs[index], arguments[index] = spoiled(padded));
  }
  if (auto checks = main->getParentOp()->getAttrOfType<ArrayAttr>(kRequiresAttr))
    for (ArrayAttr check : checks.getAsRange<ArrayAttr>())
      if (evaluate(check[0]).front() <= 0)
        return emitError(main.getLoc()) << cast<StringAttr>(check[1]).getValue();
  return arguments;
}

void RangedShapes::crop(MutableArrayRef<Tensor> results) const {
  FunctionOpInterface function = main;
  for (auto [index, result] : llvm::enumerate(results))
    if (Attribute shape = function.getResultAttr(index, kRangedShapeAttr)) {
      Tensor padded = std::exchange(result, zeros(result.type.clone(evaluate(shape))));
      copyCorner(padded, result);
    }
}

} // namespace rx::reference

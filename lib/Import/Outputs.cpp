#include "Outputs.h"

#include "Inputs.h"
#include "Rounding.h"
#include "rx/IR/Ranged.h"
#include "sizes/Arrange.h"

namespace rx::import {
namespace {

class OutputList {
public:
  OutputList(Arithmetic &b, TrueSizes &sizes) : b(b), sizes(sizes) {
    for (const TrueSizes::Report &report : sizes.reports())
      dimensions.insert({report.size, report.dimension});
  }

  void add(StringRef name, Value x, DataType type) {
    b.setLoc(x.getLoc());
    HostType host = hostTypeOf(type, shapeOf(x));
    NamedAttrList &port = attributes.emplace_back(portAttributes(b, name, host));
    if (sizes.isBounded(x)) {
      require(!host.element.isPacked(), "output '{0}' is packed, so its size cannot vary", name);
      x = dependsOnData(x) ? flattened(name, x, port) : ranged(x, port);
    }
    results.push_back(host.element.narrow ? pack(b, x, *host.element.narrow)
                                          : b.convert(x, storedTypeOf(b.getContext(), type)));
  }

  void finish(func::FuncOp main) {
    for (auto [size, dimension] : dimensions) {
      results.push_back(size);
      attributes.emplace_back().set(kSizeAttr, dimension);
    }
    func::ReturnOp::create(b, main.getLoc(), results);
    main.setType(b.getFunctionType(main.getArgumentTypes(), ValueRange(results).getTypes()));
    main.setAllResultAttrs(llvm::map_to_vector(
        attributes, [&](const NamedAttrList &list) { return list.getDictionary(b.getContext()); }));
  }

private:
  bool dependsOnData(Value x) {
    return llvm::any_of(sizes.of(x), [&](const Size &size) { return !sizes.formulaOf(size); });
  }

  Value ranged(Value x, NamedAttrList &port) {
    Formulas &formulas = sizes.host.formulas;
    auto shape =
        llvm::map_to_vector(sizes.of(x), [&](const Size &size) { return *sizes.formulaOf(size); });
    port.set(kRangedShapeAttr, formulas.shapeAttributeOf(shape));
    Shape largest = llvm::map_to_vector<6>(
        shape, [&](const Formula &size) { return formulas.rangeOf(size).max; });
    requireShape(largest);
    return shapeOf(x) == ArrayRef(largest) ? x : cropOrPad(b, x, largest);
  }

  /// `x` with its elements first, and all padding after them.
  Value flattened(StringRef name, Value x, NamedAttrList &port) {
    port.set(kTrueShapeAttr, trueShapeOf(name, x));
    SizedBuilder sized(b, sizes);
    Shape largest = llvm::map_to_vector<6>(sizes.of(x), std::mem_fn(&Size::bound));
    return b.reshape(cropOrPad(b, flatten(sized, x), countOf(largest)), largest);
  }

  ExtentsAttr trueShapeOf(StringRef name, Value x) {
    Indices extents;
    SmallVector<DimensionAttr> symbols;
    for (auto [axis, size] : llvm::enumerate(sizes.of(x))) {
      extents.push_back(size.value ? b.getAffineSymbolExpr(symbols.size())
                                   : b.getAffineConstantExpr(size.bound));
      if (!size.value)
        continue;
      DimensionAttr &dimension = dimensions[size.value];
      if (!dimension)
        dimension = sizes.newDimension(b.getContext(), name + ":" + Twine(axis), size.bound);
      symbols.push_back(dimension);
    }
    AffineMap map = AffineMap::get(0, symbols.size(), extents, b.getContext());
    return ExtentsAttr::get(b.getContext(), AffineMapAttr::get(map), symbols);
  }

  Arithmetic &b;
  TrueSizes &sizes;
  SmallVector<Value> results;
  std::vector<NamedAttrList> attributes;
  llvm::MapVector<Value, DimensionAttr> dimensions;
};

} // namespace

NamedAttrList portAttributes(Builder &b, StringRef name, const HostType &type) {
  NamedAttrList attributes = irAttributesOf(b.getContext(), type);
  attributes.set(kNameAttr, b.getStringAttr(name));
  return attributes;
}

void returnOutputs(Arithmetic &b, func::FuncOp main, const onnx::GraphProto &graph,
                   ArrayRef<TypedValue> outputs, TrueSizes &sizes) {
  OutputList list(b, sizes);
  for (auto [declared, output] : llvm::zip_equal(graph.output(), outputs)) {
    onnx::TypeProto whole = withoutOptional(declared.type());
    DataType type =
        (output.elements ? whole.sequence_type().elem_type() : whole).tensor_type().elem_type();
    for (auto [index, x] : llvm::enumerate(output.tensors())) {
      require(type == onnx::TensorProto::UNDEFINED || type == output.type,
              "output '{0}' is declared {1} but computed as {2}; export the model again",
              declared.name(), nameOf(type), nameOf(output.type));
      list.add(output.elements ? elementName(declared.name(), index) : declared.name(), x,
               output.type);
    }
  }
  list.finish(main);
  roundWhereMade(main);
}

} // namespace rx::import

#include "rx/Import/HostTypes.h"

namespace rx {

RankedTensorType irTypeOf(MLIRContext *context, const HostType &type) {
  Builder builder(context);
  auto [kind, bytes, narrow] = type.element;
  Type element = builder.getIntegerType(kind == NumberKind::Bool ? 1 : 8 * bytes);
  if (kind == NumberKind::BrainFloat)
    element = builder.getBF16Type();
  else if (kind == NumberKind::Float && bytes == 2)
    element = builder.getF16Type();
  else if (kind == NumberKind::Float && !narrow)
    element = bytes == 4 ? builder.getF32Type() : builder.getF64Type();
  return RankedTensorType::get(type.element.isPacked() ? std::vector{type.bytes()} : type.shape,
                               element);
}

NamedAttrList irAttributesOf(MLIRContext *context, const HostType &type) {
  Builder builder(context);
  NamedAttrList attributes;
  if (type.element.narrow)
    attributes.set(kFormatAttr, builder.getStringAttr(type.element.name()));
  else if (type.element.kind == NumberKind::Unsigned)
    attributes.set(kUnsignedAttr, builder.getUnitAttr());
  if (type.element.isPacked())
    attributes.set(kShapeAttr, builder.getDenseI64ArrayAttr(type.shape));
  return attributes;
}

HostType hostTypeOf(RankedTensorType type, DictionaryAttr attributes) {
  Type element = type.getElementType();
  NumberKind kind = attributes.contains(kUnsignedAttr) ? NumberKind::Unsigned : NumberKind::Signed;
  if (element.isInteger(1))
    kind = NumberKind::Bool;
  else if (isa<FloatType>(element))
    kind = element.isBF16() ? NumberKind::BrainFloat : NumberKind::Float;
  HostType host{{kind, static_cast<int>(bytesOf(element))}, type.getShape().vec()};
  if (auto format = attributes.getAs<StringAttr>(kFormatAttr))
    host.element = ElementType::named(format.getValue()).value_or(host.element);
  if (auto shape = attributes.getAs<DenseI64ArrayAttr>(kShapeAttr))
    host.shape = shape.asArrayRef().vec();
  return host;
}

} // namespace rx

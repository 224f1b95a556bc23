#pragma once

#include "rx/Reference/Reference.h"

namespace rx::reference {

/// The nearest value of the float type `element`, ties to even.
double roundTo(Type element, double value);

/// The low `bits` of `value`, as `Tensor` holds them.
inline int64_t wrapTo(unsigned bits, uint64_t value) {
  return bits == 1 ? static_cast<int64_t>(value & 1) : llvm::SignExtend64(value, bits);
}

inline int64_t asSigned(unsigned bits, int64_t value) { return llvm::SignExtend64(value, bits); }

inline uint64_t asUnsigned(unsigned bits, int64_t value) {
  return value & llvm::maskTrailingOnes<uint64_t>(bits);
}

/// IEEE 754's maximum: it propagates NaN, and +0 is above -0.
inline double maximum(double a, double b) {
  return a > b || std::isnan(a) || (a == b && !std::signbit(a)) ? a : b;
}

inline double minimum(double a, double b) { return -maximum(-a, -b); }

/// `T` is `double` or `int64_t`.
template <class T, class TensorRef>
auto &cellsOf(TensorRef &tensor) {
  if constexpr (std::is_floating_point_v<T>)
    return tensor.floats;
  else
    return tensor.ints;
}

template <class T>
T cellOf(Attribute scalar) {
  if constexpr (std::is_floating_point_v<T>) {
    return cast<FloatAttr>(scalar).getValueAsDouble();
  } else {
    APInt value = cast<IntegerAttr>(scalar).getValue();
    return wrapTo(value.getBitWidth(), value.getZExtValue());
  }
}

/// Calls `body.operator()<T>()` with the type that holds elements of `type`.
template <class Body>
auto withCellType(RankedTensorType type, Body &&body) {
  if (isa<FloatType>(type.getElementType()))
    return body.template operator()<double>();
  return body.template operator()<int64_t>();
}

Tensor zeros(RankedTensorType type);

} // namespace rx::reference

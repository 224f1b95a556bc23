#include "Scalars.h"

#include <bit>
#include <cstring>

namespace rx::reference {

static APFloat narrow(Type element, double value) {
  APFloat result(value);
  bool inexact = false;
  result.convert(cast<FloatType>(element).getFloatSemantics(), APFloat::rmNearestTiesToEven,
                 &inexact);
  return result;
}

double roundTo(Type element, double value) {
  if (isa<Float32Type>(element))
    return static_cast<float>(value);
  return isa<Float64Type>(element) ? value : narrow(element, value).convertToDouble();
}

Tensor zeros(RankedTensorType type) {
  Tensor tensor{type};
  withCellType(type, [&]<class T>() { cellsOf<T>(tensor).resize(type.getNumElements()); });
  return tensor;
}

Tensor Tensor::fromBytes(RankedTensorType type, ArrayRef<char> bytes) {
  Type element = type.getElementType();
  size_t size = bytesOf(element);
  unsigned bits = element.getIntOrFloatBitWidth();
  assert(bytes.size() == size * type.getNumElements());
  auto word = [&](size_t index) {
    uint64_t value = 0;
    std::memcpy(&value, bytes.data() + index * size, size);
    return value;
  };
  Tensor tensor = zeros(type);
  for (size_t i = 0; i < tensor.ints.size(); ++i)
    tensor.ints[i] = bits == 1 ? word(i) != 0 : wrapTo(bits, word(i));
  bool isFloat32 = element.isF32();
  for (size_t i = 0; i < tensor.floats.size(); ++i)
    tensor.floats[i] =
        isFloat32 ? std::bit_cast<float>(static_cast<uint32_t>(word(i)))
                  : APFloat(cast<FloatType>(element).getFloatSemantics(), APInt(bits, word(i)))
                        .convertToDouble();
  return tensor;
}

std::vector<char> Tensor::toBytes() const {
  Type element = type.getElementType();
  size_t size = bytesOf(element);
  std::vector<char> bytes(size * type.getNumElements());
  auto put = [&](size_t index, uint64_t word) { std::memcpy(&bytes[index * size], &word, size); };
  for (size_t i = 0; i < ints.size(); ++i)
    put(i, ints[i]);
  bool isFloat32 = element.isF32();
  for (size_t i = 0; i < floats.size(); ++i)
    put(i, isFloat32 ? std::bit_cast<uint32_t>(static_cast<float>(floats[i]))
                     : narrow(element, floats[i]).bitcastToAPInt().getZExtValue());
  return bytes;
}

} // namespace rx::reference

#include "rx/Support/HostTensor.h"

#include "rx/Support/Result.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

static_assert(std::endian::native == std::endian::little);
static_assert(std::numeric_limits<rx::ElementType::Number>::digits >= 64);

namespace rx {
namespace {

struct BrainFloat {
  uint16_t bits = 0;

  BrainFloat() = default;
  explicit BrainFloat(ElementType::Number value) {
    auto wide = std::bit_cast<uint32_t>(static_cast<float>(value));
    bits = std::isnan(value) ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  explicit operator ElementType::Number() const {
    return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16);
  }
};

/// Calls `visit` with a value of the C++ type that stores `type`.
template <class Visit>
auto withStorageOf(ElementType type, Visit visit) {
  auto bySize = [&](auto one, auto two, auto four, auto eight) {
    switch (type.bytes) {
    case 1:
      return visit(one);
    case 2:
      return visit(two);
    case 4:
      return visit(four);
    default:
      return visit(eight);
    }
  };
  if (type.kind == NumberKind::BrainFloat)
    return visit(BrainFloat());
  if (type.kind == NumberKind::Float)
    return bySize(uint8_t{}, _Float16{}, float{}, double{});
  if (type.kind == NumberKind::Signed)
    return bySize(int8_t{}, int16_t{}, int32_t{}, int64_t{});
  return bySize(uint8_t{}, uint16_t{}, uint32_t{}, uint64_t{});
}

} // namespace

std::string ElementType::name() const {
  if (narrow)
    return std::string(narrow->name);
  constexpr std::array kPrefixes = {"bool", "int", "uint", "float", "bfloat"};
  std::string prefix = kPrefixes[static_cast<size_t>(kind)];
  return kind == NumberKind::Bool ? prefix : prefix + std::to_string(8 * bytes);
}

std::optional<ElementType> ElementType::named(std::string_view name) {
  using enum NumberKind;
  if (const NarrowFormat *format = NarrowFormat::named(name)) {
    NumberKind integer = format->kind == NarrowFormat::Kind::Signed ? Signed : Unsigned;
    return ElementType{format->isFloat() ? Float : integer, 1, format};
  }
  constexpr auto kTypes = std::to_array<ElementType>({{Float, 4},
                                                      {Float, 2},
                                                      {Float, 8},
                                                      {NumberKind::BrainFloat, 2},
                                                      {Bool, 1},
                                                      {Signed, 1},
                                                      {Signed, 2},
                                                      {Signed, 4},
                                                      {Signed, 8},
                                                      {Unsigned, 1},
                                                      {Unsigned, 2},
                                                      {Unsigned, 4},
                                                      {Unsigned, 8}});
  for (ElementType type : kTypes)
    if (type.name() == name)
      return type;
  return std::nullopt;
}

ElementType::Number ElementType::load(const char *element) const {
  if (narrow)
    return narrow->decode(static_cast<uint8_t>(*element));
  return withStorageOf(*this, [&](auto stored) {
    std::memcpy(&stored, element, sizeof stored);
    return static_cast<Number>(stored);
  });
}

void ElementType::store(Number value, char *element) const {
  if (narrow) {
    *element = static_cast<char>(narrow->encode(static_cast<double>(value)));
    return;
  }
  withStorageOf(*this, [&](auto stored) {
    stored = static_cast<decltype(stored)>(value);
    std::memcpy(element, &stored, sizeof stored);
  });
}

bool HostType::isValid() const {
  constexpr int64_t kMostElements = int64_t{1} << 56;
  int64_t product = 1;
  for (int64_t extent : shape) {
    if (extent < 0 || extent > kMostElements / product)
      return false;
    product *= std::max<int64_t>(extent, 1);
  }
  return true;
}

int64_t HostType::count() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

ElementType::Number HostTensor::at(int64_t index) const {
  if (const NarrowFormat *format = type.element.narrow)
    return format->decode(codeAt(data.view, format->bits, index));
  return type.element.load(data.view.data() + index * type.element.bytes);
}

std::ostream &operator<<(std::ostream &out, const HostType &type) {
  return out << type.element.name() << '[' << listOf(type.shape, std::identity()) << ']';
}

} // namespace rx

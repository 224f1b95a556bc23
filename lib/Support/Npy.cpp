#include "rx/Support/Npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <utility>

namespace rx {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
/// The letter of each `NumberKind` in a type code such as "<f4".
constexpr std::string_view kKindLetters = "biufV";
/// NumPy's own limit.
constexpr size_t kMostAxes = 64;

struct Header {
  std::optional<std::string_view> typeCode;
  const NarrowFormat *narrow = nullptr;
  std::optional<bool> columnMajor;
  std::optional<std::vector<int64_t>> shape;
};

/// Reads the header, a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)}.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : rest(text) {}

  Result<Header> parse() {
    Header header;
    bool valid = eat("{") && parseList("}", [&] { return parseEntry(header); });
    if (isStructured)
      return fail("it holds records, not numbers; save one field of the array");
    if (!valid || !header.typeCode || !header.columnMajor || !header.shape)
      return fail("its header is damaged; save it again with numpy.save");
    return header;
  }

private:
  void skipSpace() { rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n"), rest.size())); }

  bool eat(std::string_view token) {
    skipSpace();
    bool found = rest.starts_with(token);
    rest.remove_prefix(found ? token.size() : 0);
    return found;
  }

  template <class ParseItem>
  bool parseList(std::string_view close, ParseItem parseItem) {
    while (!eat(close)) {
      if (!parseItem())
        return false;
      if (!eat(","))
        return eat(close);
    }
    return true;
  }

  std::optional<std::string_view> parseString() {
    for (std::string_view quote : {"'", "\""})
      if (eat(quote)) {
        std::string_view text = rest.substr(0, rest.find(quote));
        rest.remove_prefix(text.size());
        return eat(quote) ? std::optional(text) : std::nullopt;
      }
    return std::nullopt;
  }

  bool parseExtent(std::vector<int64_t> &shape) {
    skipSpace();
    auto [end, error] =
        std::from_chars(rest.data(), rest.data() + rest.size(), shape.emplace_back());
    rest.remove_prefix(end - rest.data());
    eat("L"); // Python 2 wrote this after long integers.
    return error == std::errc() && shape.size() <= kMostAxes;
  }

  /// What follows the bracket in [('int4', '|u1')].
  bool parseNarrowRecord(Header &header) {
    header.narrow = NarrowFormat::named(eat("(") ? parseString().value_or("") : "");
    header.typeCode = eat(",") ? parseString() : std::nullopt;
    isStructured = !header.narrow || header.typeCode != "|u1" || !eat(")") || !eat("]");
    return !isStructured;
  }

  bool parseEntry(Header &header) {
    std::optional<std::string_view> key = parseString();
    if (!eat(":"))
      return false;
    if (key == "descr") {
      if (eat("["))
        return parseNarrowRecord(header);
      header.typeCode = parseString();
      return header.typeCode.has_value();
    }
    if (key == "fortran_order") {
      header.columnMajor = eat("True");
      return *header.columnMajor || eat("False");
    }
    std::vector<int64_t> &shape = header.shape.emplace();
    return key == "shape" && eat("(") && parseList(")", [&] { return parseExtent(shape); });
  }

  std::string_view rest;
  bool isStructured = false;
};

Result<ElementType> parseTypeCode(std::string_view code) {
  std::string_view bare = code.substr(std::min(code.find_first_not_of("<>|="), code.size()));
  if (size_t kind = bare.size() == 2 ? kKindLetters.find(bare[0]) : std::string_view::npos;
      kind != std::string_view::npos) {
    ElementType type{static_cast<NumberKind>(kind), bare[1] - '0'};
    if (ElementType::named(type.name()) == type)
      return type;
  }
  if (bare == "V1" || bare == "f1")
    return fail(
        "it does not say which one-byte type it holds; save x.view([(x.dtype.name, 'u1')])");
  return fail("its element type '", code.substr(0, 16),
              "' is not supported; save booleans, integers or floats of at most 64 bits");
}

/// `source` in row-major order, with each element's bytes reversed if `swapBytes`.
Bytes rearrange(std::string_view source, const HostType &type, bool columnMajor, bool swapBytes) {
  struct Axis {
    int64_t extent, stride, index;
  };
  int64_t size = type.element.bytes;
  std::vector<Axis> axes;
  for (int64_t stride = size;
       int64_t extent : columnMajor ? type.shape : std::vector{type.count()}) {
    axes.insert(axes.begin(), {extent, stride, 0});
    stride *= extent;
  }
  std::string result(source.size(), 0);
  const char *from = source.data();
  for (auto to = result.begin(); to != result.end(); to += size) {
    std::copy_n(from, size, to);
    if (swapBytes)
      std::reverse(to, to + size);
    for (Axis &axis : axes) {
      if (++axis.index < axis.extent) {
        from += axis.stride;
        break;
      }
      from -= axis.stride * (axis.extent - 1);
      axis.index = 0;
    }
  }
  return Bytes::own(std::move(result));
}

} // namespace

Result<HostTensor> parseNpy(const Bytes &file) {
  std::string_view rest = file.view;
  if (rest.starts_with("PK\3\4"))
    return fail("it is a zip archive such as .npz; save one array with numpy.save");
  if (!rest.starts_with(kMagic))
    return fail("it is not a .npy file; write it with numpy.save");
  auto cutShort = [] { return fail("it is cut short; copy or save it again"); };
  if (rest.size() < kMagic.size() + 6)
    return cutShort();
  int version = static_cast<unsigned char>(rest[kMagic.size()]);
  if (version < 1 || version > 3)
    return fail("it has .npy version ", version, "; save it as version 1, 2 or 3");
  rest.remove_prefix(kMagic.size() + 2);

  size_t headerBytes = 0;
  size_t lengthBytes = version == 1 ? 2 : 4;
  std::memcpy(&headerBytes, rest.data(), lengthBytes);
  rest.remove_prefix(lengthBytes);
  if (headerBytes > rest.size())
    return cutShort();
  Header header = RX_TRY(HeaderParser(rest.substr(0, headerBytes)).parse());
  rest.remove_prefix(headerBytes);

  std::string_view typeCode = header.typeCode.value_or("");
  HostType type{RX_TRY(parseTypeCode(typeCode)), header.shape.value_or(std::vector<int64_t>())};
  if (!type.isValid())
    return fail("its shape is impossible; save it again with numpy.save");
  if (std::cmp_less(rest.size(), type.bytes()))
    return cutShort();
  if (std::cmp_greater(rest.size(), type.bytes()))
    return fail("it has ", rest.size() - type.bytes(), " bytes after its ", type,
                " array; save one array per file");

  bool bigEndian = typeCode.starts_with('>');
  bool columnMajor = header.columnMajor == true;
  Bytes data = bigEndian || columnMajor ? rearrange(rest, type, columnMajor, bigEndian)
                                        : Bytes{rest, file.owner};
  if (header.narrow)
    type.element = ElementType::named(header.narrow->name).value_or(type.element);
  if (type.element.isPacked())
    data = Bytes::own(packCodes(data.view, type.element.bits()));
  return HostTensor{type, data};
}

Result<HostTensor> readNpy(const Path &path) {
  Result<HostTensor> tensor = parseNpy(RX_TRY(mapFile(path)));
  if (!tensor)
    return fail("cannot read '", path.string(), "': ", tensor.error());
  return tensor;
}

Result<> writeNpy(StagedFiles &files, const Path &path, const HostTensor &tensor) {
  const auto &[element, shape] = tensor.type;
  if (shape.size() > kMostAxes)
    return fail("cannot write '", path.string(), "': .npy files have at most ", kMostAxes,
                " axes; reshape the output");
  std::string description =
      element.narrow ? toText("[('", element.name(), "', '|u1')]")
                     : toText('\'', element.bytes == 1 ? '|' : '<',
                              kKindLetters[static_cast<size_t>(element.kind)], element.bytes, '\'');
  Bytes data = element.isPacked()
                   ? Bytes::own(unpackCodes(tensor.data.view, element.bits(), tensor.type.count()))
                   : tensor.data;
  std::string header =
      toText("{'descr': ", description, ", 'fortran_order': False, 'shape': (",
             listOf(shape, std::identity()), shape.size() == 1 ? ",)" : ")", ", }");
  // The format asks that the data start at a multiple of 64 bytes.
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ').push_back('\n');
  std::string versionAndLength = {1, 0, static_cast<char>(header.size() & 0xff),
                                  static_cast<char>(header.size() >> 8)};
  return files.add(path,
                   std::array<std::string_view, 4>{kMagic, versionAndLength, header, data.view});
}

} // namespace rx
